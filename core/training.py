"""From examples to a model that carries its scores on held-out examples."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from foveate.core import evaluation, holdout
from foveate.core.arrays import Indices
from foveate.core.detector import Detector
from foveate.core.errors import InvalidInput
from foveate.core.examples import Example
from foveate.core.model import Model
from foveate.core.presets import PRESET_NAMES, PRESETS
from foveate.core.progress import Progress, silent, span


def train(
    examples: Sequence[Example],
    preset: str = "auto",
    *,
    seed: int = 0,
    progress: Progress = silent,
    cache: Path | None = None,
) -> Model:
    """`cache` is a folder for this model alone, in which one training leaves work for the next."""
    if preset not in PRESET_NAMES:
        raise InvalidInput(f"There is no preset {preset[:80]!r}. Choose one of {', '.join(PRESET_NAMES)}.")
    name = preset if preset in PRESETS else "paper"
    labels = tuple(sorted({label for example in examples for label in example.labels}))
    if not labels:
        raise InvalidInput("There is no labelled object to learn from. Add examples with a label.")

    def learn(chosen: Indices, start: float, end: float) -> Detector:
        rng = np.random.default_rng(seed)
        return PRESETS[name].learn([examples[i] for i in chosen], labels, rng, span(progress, start, end))

    progress(0, "holding out")
    fold = holdout.hold_out(examples, holdout.sources(examples), seed=seed)
    detector = learn(fold.train, 0.05, 0.45)
    scores = evaluation.score(detector, [examples[i] for i in fold.held], span(progress, 0.45, 0.55))
    if len(everything := holdout.trainable(examples)) > len(fold.train):
        detector = learn(everything, 0.55, 1)
    return Model(detector, name, "It was asked for." if name == preset else "It is the only preset.", scores)
