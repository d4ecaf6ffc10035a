"""Trains the second look of `deep` on the user's boxed photos: a refinement head and a classifier."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from foveate.core import boxes, parallel
from foveate.core.arrays import Floats, Indices, Pixels
from foveate.core.boxes import Boxes
from foveate.core.classifiers import kernel
from foveate.core.detections import Detections
from foveate.core.examples import Example
from foveate.core.fast import refinement
from foveate.core.fast.pyramid import MAX_SIZE, MIN_SIZE, Pyramid
from foveate.core.progress import Progress, span
from foveate.core.recipes import fast
from foveate.core.recipes.deep.classification import JITTER
from foveate.core.recipes.fast import batches, localisation
from foveate.core.recipes.fast.feature_sampler import WRONG
from foveate.core.recipes.fast.photo_augmenter import PhotoAugmenter
from foveate.core.recipes.fast.scenes import SCENE_SIDE, Scene
from foveate.core.second_look import SecondLook

STEPS, RATE = 140, 0.02
FURTHER_STEPS, FURTHER_RATE = 40, 0.008  # when going on from an earlier head
SCENES, OBJECTS_PER_SCENE, BACKGROUNDS_PER_SCENE = 500, 5, 2  # for the classifier
MAX_LANDMARKS = 1024


def learn(
    photos: Sequence[Example],
    labels: Sequence[str],
    mirror: bool,
    start: SecondLook | None,
    rng: Generator,
    progress: Progress,
) -> SecondLook:
    augmenter = PhotoAugmenter(photos, labels, Pyramid.for_examples(photos))

    def sample_batch(rng: Generator) -> tuple[Pixels, refinement.Targets]:
        return batches.for_refinement(augmenter.scene(SCENE_SIDE, mirror, rng), boxes.as_boxes([]), rng)

    steps, rate = (FURTHER_STEPS, FURTHER_RATE) if start else (STEPS, RATE)
    memory = start.memory if start else fast.pretrained_localizer().memory()
    believe = batches.believer(memory.networks, refinement.NODE_STEP)
    tuning, stage = span(progress, 0, 0.5), localisation.STAGES[1]
    net = localisation.fit(memory.net, believe, sample_batch, steps, rate, rng, tuning, stage)
    memory = replace(memory, net=net)

    def sample_rois(rng: Generator) -> tuple[Floats, Indices]:
        scene = augmenter.scene(SCENE_SIDE, mirror, rng)
        xyxy, label_ids = _windows(scene, len(labels), rng)
        return memory.extract(scene.rgb, Detections.windows(xyxy))[1], label_ids

    sampled = parallel.map(sample_rois, rng.spawn(SCENES), span(progress, 0.5, 1), "extracting features")
    beliefs, label_ids = map(np.concatenate, zip(*sampled, strict=True))
    classifier = kernel.learn(beliefs, label_ids, len(labels), rng, fast.COMPONENTS, MAX_LANDMARKS)
    return SecondLook(memory, classifier, (True,) * len(labels))


def _windows(scene: Scene, background_id: int, rng: Generator) -> tuple[Boxes, Indices]:
    """Jittered boxes of some objects and a few random boxes of background, with their label ids."""
    objects = rng.permutation(len(scene.xyxy))[:OBJECTS_PER_SCENE]
    shape = BACKGROUNDS_PER_SCENE, 2
    anywhere = boxes.around(rng.uniform(0, SCENE_SIDE, shape), rng.uniform(MIN_SIZE, MAX_SIZE, shape))
    anywhere = boxes.clip(anywhere, SCENE_SIDE, SCENE_SIDE)
    astray = anywhere[
        (boxes.iou(anywhere, scene.xyxy).max(1, initial=0) < WRONG) & ~scene.is_ignored(anywhere)
    ]
    own = scene.xyxy[objects]
    jittered = own + rng.normal(0, JITTER, own.shape) * np.tile(boxes.extents(own), 2)
    label_ids = np.append(scene.label_ids[objects], np.full(len(astray), background_id))
    return boxes.as_boxes([*jittered, *astray]), label_ids
