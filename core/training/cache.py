"""The checkpoints and features that one training leaves for the next. Losing them costs only time."""

import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from foveate.core import model_file
from foveate.core.detector import Detector
from foveate.core.errors import InvalidInput
from foveate.core.examples import Example
from foveate.core.imaging.intensities import IntensityRange
from foveate.core.recipes.feature_cache import FeatureCache, fingerprint
from foveate.core.recipes.protocol import Recipe

MAX_CHANGED = 1 / 3  # of the examples; past it, going on from an earlier detector is no longer as good
REVISION = 6  # raise it when, within a release, the same inputs would give other cached values


@dataclass(frozen=True, eq=False)
class Checkpoint:
    """The detector of one fold.

    It has `seen` these example ids, in any of its runs, and must never be scored on them. `basis` has the
    digests of the examples of its first, full run.
    """

    detector: Detector
    seen: tuple[str, ...]
    basis: tuple[str, ...]

    def suits(self, examples: Sequence[Example]) -> bool:
        now = set(digests(examples))
        return len(now & set(self.basis)) >= (1 - MAX_CHANGED) * max(len(now), len(self.basis))


@dataclass(frozen=True, eq=False)
class Checkpoints:
    """`key` is that of the cache that stored them, and `dataset` a fingerprint of all examples."""

    folds: tuple[Checkpoint, ...]
    key: str
    dataset: str


@dataclass(frozen=True)
class Cache:
    """Two files for each preset in `folder`. Without a folder, nothing is kept.

    Files of another release, recipe, seed or range of intensities are ignored, and all are if it is `fresh`.
    """

    folder: Path | None
    preset: str
    recipe: Recipe
    seed: int
    fresh: bool = False
    intensities: IntensityRange | None = None

    def load(self, examples: Sequence[Example]) -> tuple[tuple[Checkpoint, ...], FeatureCache]:
        """Nothing if no example has changed: to go on would only make the same request give another model."""
        if self.folder and not self.fresh:
            with suppress(OSError, InvalidInput, SafetensorError):
                earlier = model_file.parse((self.folder / f"{self.preset}.folds").read_bytes(), Checkpoints)
                if earlier.key == self._key and earlier.dataset != fingerprint(digests(examples)):
                    stored = safetensors.numpy.load_file(self.folder / f"{self.preset}.notes")
                    # The two files are replaced one after the other, so they may be of two trainings.
                    if stored.pop(self._key, None) is not None:
                        return earlier.folds, FeatureCache(stored)
        return (), FeatureCache()

    def save(self, folds: Sequence[Checkpoint], features: FeatureCache, examples: Sequence[Example]) -> None:
        if not self.folder:
            return
        arrays = {path: array.copy("C") for path, array in features.in_use([e.id for e in examples]).items()}
        files = {
            "notes": safetensors.numpy.save(arrays | {self._key: np.zeros(1, np.uint8)}),
            "folds": model_file.dump(Checkpoints(tuple(folds), self._key, fingerprint(digests(examples)))),
        }
        with suppress(OSError):  # a full disk must not cost the user the model that was just trained
            self.folder.mkdir(parents=True, exist_ok=True)
            for part, data in files.items():
                with tempfile.TemporaryDirectory(dir=self.folder) as scratch:
                    (draft := Path(scratch, part)).write_bytes(data)
                    draft.replace(self.folder / f"{self.preset}.{part}")

    @property
    def _key(self) -> str:
        return fingerprint(version("foveate"), REVISION, self.recipe, self.seed, self.intensities)


def digests(examples: Sequence[Example]) -> tuple[str, ...]:
    """One for each example, which changes when anything that training reads of it does."""
    return tuple(fingerprint(example.record() | {"name": ""}) for example in examples)
