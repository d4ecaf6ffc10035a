"""From examples to a model that carries its scores on held-out examples."""

from collections.abc import Sequence
from pathlib import Path

from foveate.core.examples import Example
from foveate.core.model import Model
from foveate.core.progress import Progress, silent


def train(
    examples: Sequence[Example],
    preset: str = "auto",
    *,
    seed: int = 0,
    progress: Progress = silent,
    cache: Path | None = None,
) -> Model:
    """`cache` is a folder for this model alone, in which one training leaves work for the next."""
    raise NotImplementedError
