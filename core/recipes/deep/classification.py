"""Samples the classifier's training features for `deep`: belief vectors of objects and of background."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from foveate.core import boxes, parallel
from foveate.core.arrays import Floats, Indices
from foveate.core.boxes import Boxes
from foveate.core.deep import dinov2, patch_attention, patch_memory
from foveate.core.deep.patch_attention import PatchAttention
from foveate.core.deep.patch_memory import ALONE_SIDE, PatchMemory, TokenMemory
from foveate.core.examples import Example
from foveate.core.progress import Progress, span
from foveate.core.recipes.deep.crop_sampler import STAGE, Crop, CropSampler
from foveate.core.recipes.feature_cache import Key
from foveate.core.synthesis import clutter

MAX_ROIS = 4000
JITTER = 0.06  # of a box's sides, as attention's boxes are off
MAX_COVERED = 0.3  # of a window's area; a window with less of it on objects is background
BACKGROUNDS_PER_CROP = 3
BACKGROUND_LENGTHS = np.geomspace(2, 12, 16)  # cells
SHUFFLED_ROIS = 0.3
BACKGROUND_IMAGES = 60


@dataclass(frozen=True, eq=False)
class TrainingFeatures:
    """The background's label id is the number of labels."""

    memory: PatchMemory | TokenMemory
    beliefs: Floats
    label_ids: Indices


class CachedTokens(NamedTuple):
    """The class token of each of an example's boxes."""

    tokens: Floats


def of_crops(
    attention: PatchAttention, crops: Sequence[Crop], inputs: Sequence[Floats], labels: int, rng: Generator
) -> TrainingFeatures:
    """Sample RoIs from the crops. If there are too many, the commonest labels are thinned out most."""
    kept = min(1, MAX_ROIS / sum(crop.weight * len(crop.xyxy) + BACKGROUNDS_PER_CROP for crop in crops))
    counts = np.bincount(np.concatenate([crop.label_ids for crop in crops]), minlength=labels)
    probabilities = np.append(
        kept * counts.mean() / np.maximum(counts, 1) if kept < 1 else np.ones(labels), kept
    )

    def of_crop(i: int, rng: Generator) -> tuple[Floats, Indices]:
        crop, cells = crops[i], inputs[i]
        objects = crop.xyxy + rng.normal(0, JITTER, crop.xyxy.shape) * np.tile(boxes.extents(crop.xyxy), 2)
        backgrounds = _background_boxes(crop, attention.candidates(cells), rng)
        ids = np.append(crop.label_ids, np.full(len(backgrounds), labels))
        chosen = rng.random(len(ids)) < probabilities[ids] * np.where(ids < labels, crop.weight, 1)
        seen = patch_attention.roi_samples(
            cells[..., : dinov2.DIMENSIONS], np.vstack([objects, backgrounds])[chosen]
        )
        shuffled = [
            dinov2.shuffled_channels(each[None], rng) for each in seen[rng.random(len(seen)) < SHUFFLED_ROIS]
        ]
        return np.vstack([seen, *shuffled]), np.append(ids[chosen], np.full(len(shuffled), labels))

    found = parallel.map_seeded(of_crop, range(len(crops)), rng)
    roi_samples, label_ids = (np.concatenate(column) for column in zip(*found, strict=True))
    weights = (label_ids < labels) / np.bincount(label_ids)[label_ids] + 1e-12
    memory = patch_memory.learn(attention.sensor, roi_samples, weights, rng)
    beliefs = np.vstack(parallel.map(memory.beliefs, np.array_split(roi_samples, parallel.core_count())))
    return TrainingFeatures(memory, beliefs, label_ids)


def of_wholes(
    examples: Sequence[Example], sampler: CropSampler, rng: Generator, progress: Progress
) -> TrainingFeatures:
    """The class token of each example's boxes, and of some clutter as the background."""
    memory = TokenMemory()
    cached = sampler.features.table(CachedTokens, memory)

    def of_example(example: Example) -> Floats:
        key = Key.of(example.id, example.kind, example.xyxy.tobytes())
        if key not in cached:
            picture = example.picture(lambda *_: ALONE_SIDE / float(boxes.extents(example.xyxy).min()))
            squares = patch_memory.squares(picture.rgb, example.xyxy, example.size)
            cached[key] = CachedTokens(np.array([memory.belief(square) for square in squares]))
        return cached[key].tokens

    labelled = [example for example in examples if example.labels]
    photos = [*clutter.bundled_photos(), *sampler.own_backgrounds.values()]
    backgrounds = [clutter.background(photos, ALONE_SIDE, rng) for _ in range(BACKGROUND_IMAGES)]
    beliefs = parallel.map(of_example, labelled, span(progress, 0, 0.9), STAGE)
    beliefs += parallel.map(memory.belief, backgrounds, span(progress, 0.9, 1), STAGE)
    label_ids = [sampler.labels.index(label) for example in labelled for label in example.labels]
    return TrainingFeatures(
        memory, np.vstack(beliefs), np.array(label_ids + [len(sampler.labels)] * BACKGROUND_IMAGES)
    )


def _background_boxes(crop: Crop, candidates: Boxes, rng: Generator) -> Boxes:
    """Windows of background: the head's false positives first, then random ones."""
    size, count = np.array(crop.tokens.shape[1::-1]), (2 * BACKGROUNDS_PER_CROP, 2)
    anywhere = boxes.around(rng.uniform(0, size, count), rng.choice(BACKGROUND_LENGTHS, count))
    xyxy = boxes.clip(np.vstack([candidates, anywhere]), *size)
    covered = boxes.intersections(xyxy, np.vstack([crop.xyxy, crop.ignored])).sum(1)
    return np.asarray(xyxy[covered < MAX_COVERED * boxes.areas(xyxy)][:BACKGROUNDS_PER_CROP])
