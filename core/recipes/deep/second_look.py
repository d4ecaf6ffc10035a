"""Tunes the refinement head of `fast` on the user's boxed photos, as the second look of `deep`."""

from collections.abc import Sequence
from dataclasses import replace

from numpy.random import Generator

from foveate.core import boxes
from foveate.core.arrays import Pixels
from foveate.core.examples import Example
from foveate.core.fast import refinement
from foveate.core.fast.foreground_memory import ForegroundMemory
from foveate.core.fast.pyramid import Pyramid
from foveate.core.progress import Progress
from foveate.core.recipes import fast
from foveate.core.recipes.fast import batches, localisation
from foveate.core.recipes.fast.photo_augmenter import PhotoAugmenter
from foveate.core.recipes.fast.scenes import SCENE_SIDE

STEPS, RATE = 140, 0.02
FURTHER_STEPS, FURTHER_RATE = 40, 0.008  # when going on from an earlier head


def learn(
    photos: Sequence[Example],
    labels: Sequence[str],
    mirror: bool,
    start: ForegroundMemory | None,
    rng: Generator,
    progress: Progress,
) -> ForegroundMemory:
    augmenter = PhotoAugmenter(photos, labels, Pyramid.for_examples(photos))

    def sample_batch(rng: Generator) -> tuple[Pixels, refinement.Targets]:
        return batches.for_refinement(augmenter.scene(SCENE_SIDE, mirror, rng), boxes.as_boxes([]), rng)

    steps, rate = (FURTHER_STEPS, FURTHER_RATE) if start else (STEPS, RATE)
    start = start or fast.pretrained_localizer().memory()
    believe = batches.believer(start.networks, refinement.NODE_STEP)
    net = localisation.fit(
        start.net, believe, sample_batch, steps, rate, rng, progress, localisation.STAGES[1]
    )
    return replace(start, net=net)
