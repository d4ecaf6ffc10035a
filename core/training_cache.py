"""What one training leaves for the next training of the same model. Losing it costs only time."""

import hashlib
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import safetensors.numpy
from safetensors import SafetensorError

from foveate.core import model_file
from foveate.core.detector import Detector
from foveate.core.errors import InvalidInput
from foveate.core.examples import Example
from foveate.core.recipes.protocol import EVERY_EXAMPLE, Notes

MOST_CHANGED = 1 / 3  # of the examples; past it, going on from an earlier detector is no longer as good


@dataclass(frozen=True, eq=False)
class Attempt:
    """The detector of one fold.

    It has `seen` these example ids, in any of its runs, and must never be scored on them. `basis` has the
    digests of the examples of its first, full run.
    """

    detector: Detector
    seen: tuple[str, ...]
    basis: tuple[str, ...]

    def suits(self, examples: Sequence[Example]) -> bool:
        now = set(digests(examples))
        return len(now & set(self.basis)) >= (1 - MOST_CHANGED) * max(len(now), len(self.basis))


@dataclass(frozen=True, eq=False)
class Attempts:
    folds: tuple[Attempt, ...]
    seed: int


@dataclass(frozen=True)
class Cache:
    """Two files for each preset in `folder`. Without a folder, nothing is kept."""

    folder: Path | None
    preset: str

    def load(self, seed: int) -> tuple[tuple[Attempt, ...], Notes]:
        if self.folder:
            with suppress(OSError, InvalidInput, SafetensorError):
                earlier = model_file.parse((self.folder / f"{self.preset}.folds").read_bytes(), Attempts)
                if earlier.seed == seed:
                    return earlier.folds, safetensors.numpy.load_file(self.folder / f"{self.preset}.notes")
        return (), {}

    def save(self, attempts: Attempts, notes: Notes, examples: Sequence[Example]) -> None:
        if not self.folder:
            return
        ids = {example.id for example in examples}
        length = len(next(iter(ids)))
        kept = {
            key: note.copy("C")
            for key, note in notes.items()
            if key[:length] in ids or key.startswith(EVERY_EXAMPLE)
        }
        with suppress(OSError):  # a full disk must not cost the user the model that was just trained
            self.folder.mkdir(parents=True, exist_ok=True)
            for part, data in ("notes", safetensors.numpy.save(kept)), ("folds", model_file.dump(attempts)):
                with tempfile.TemporaryDirectory(dir=self.folder) as scratch:
                    (draft := Path(scratch, part)).write_bytes(data)
                    draft.replace(self.folder / f"{self.preset}.{part}")


def digests(examples: Sequence[Example]) -> tuple[str, ...]:
    """One for each example, which changes when it is corrected."""
    return tuple(
        hashlib.sha256(repr((e.id, e.kind, e.labels)).encode() + e.xyxy.tobytes()).hexdigest()[:16]
        for e in examples
    )
