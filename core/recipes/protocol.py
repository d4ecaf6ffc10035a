"""What training asks of a recipe."""

from collections.abc import Sequence
from typing import ClassVar, Protocol, runtime_checkable

from numpy.random import Generator

from foveate.core.detector import Detector
from foveate.core.examples import Example
from foveate.core.progress import Progress
from foveate.core.recipes.feature_cache import FeatureCache


class Recipe(Protocol):
    """Its `repr` shows every setting, because a cache is keyed by it."""

    max_folds: ClassVar[int]
    """How many times it may be run to score a small set."""

    def learn(
        self,
        examples: Sequence[Example],
        labels: tuple[str, ...],
        rng: Generator,
        progress: Progress,
        start: Detector | None = None,
        features: FeatureCache | None = None,
    ) -> Detector:
        """Train a detector. `start` is this recipe's result on most of the same examples, if there is one."""


@runtime_checkable
class Selective(Protocol):
    """A recipe with optional parts, which only held-out examples can justify."""

    def selected(
        self, folds: Sequence[tuple[Detector, Sequence[Example]]], features: FeatureCache, progress: Progress
    ) -> list[Detector]:
        """Each fold's detector with the parts that pay, from the examples that it did not learn from.

        A detector that is then learned from one of these as its `start` has the same parts.
        """


@runtime_checkable
class Abridgeable(Protocol):
    """A recipe whose worth a shorter training can show."""

    def abridged(self, examples: Sequence[Example]) -> Recipe:
        """That training, or the recipe itself if these examples leave nothing to shorten."""
