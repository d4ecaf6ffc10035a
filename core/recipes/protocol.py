"""What training asks of a recipe."""

from collections.abc import Sequence
from typing import Any, ClassVar, Protocol

from numpy.random import Generator
from numpy.typing import NDArray

from foveate.core.detector import Detector
from foveate.core.examples import Example
from foveate.core.progress import Progress

Notes = dict[str, NDArray[Any]]
"""What a recipe computed about single examples, for its next run. Each key starts with an example's id."""

EVERY_EXAMPLE = "*"
"""Starts the key of a note that belongs to no one example."""


class Recipe(Protocol):
    most_folds: ClassVar[int]
    """How many times it may be run to score a small set."""

    def learn(
        self,
        examples: Sequence[Example],
        labels: tuple[str, ...],
        rng: Generator,
        progress: Progress,
        start: Detector | None = None,
        notes: Notes | None = None,
    ) -> Detector:
        """`start` is this recipe's result on most of the same examples, perhaps with other labels."""
