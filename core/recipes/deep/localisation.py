"""Trains the localisation of `deep`: its PCA sensor and its box head, and whether to use DETR's boxes."""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from itertools import chain

import numpy as np
from numpy.random import Generator

from foveate.core import boxes, sampling
from foveate.core.arrays import Floats
from foveate.core.deep import dinov2, fcos, patch_attention, proposals
from foveate.core.deep.dinov2 import Dinov2Sensor
from foveate.core.deep.proposals import Proposals, Proposer
from foveate.core.examples import Example
from foveate.core.nn.conv_net import ConvNet
from foveate.core.nn.optimiser import Loss, train
from foveate.core.pretrained.weights import DETR
from foveate.core.progress import Progress
from foveate.core.recipes.deep.crop_sampler import Crop
from foveate.core.recipes.feature_cache import FeatureCache, Key

SENSOR_SAMPLE = 5000

WIDTH, DILATIONS = 64, (1, 2, 4)
BATCH_CELLS = 700
CELLS_PER_STEP, MIN_STEPS = 330, 180  # about four rounds through the views; more learn them by heart
RATE, DROPOUT = 0.05, 0.15
SHUFFLED_CROPS = 0.15
FURTHER_STEPS, FURTHER_RATE = 0.35, 0.5  # fractions of the above, when going on from an earlier network

TRIAL_PHOTOS = 12
MIN_RECALL, MIN_RECALL_PER_LABEL = 0.55, 0.25
HOPELESS_RECALL, HOPELESS_AFTER = 0.15, 4
SECOND_THOUGHTS = 0.15  # an earlier choice stands unless recall is this far past the bound


def sensor(crops: Sequence[Crop], rng: Generator) -> Dinov2Sensor:
    """Fit the PCA. Half of its sample is from objects, so that their details are kept however small."""
    on_objects = np.concatenate([_targets(crop)[..., fcos.WEIGHT].ravel() for crop in crops], dtype=float)
    probabilities = on_objects / max(on_objects.sum(), 1e-9) + 1 / len(on_objects)
    rows = [crop.tokens.reshape(-1, dinov2.DEPTH) for crop in crops]
    ends = np.cumsum([len(each) for each in rows])
    drawn = np.split(rng.multinomial(SENSOR_SAMPLE, probabilities / probabilities.sum()), ends[:-1])
    return dinov2.learn(np.vstack([each.repeat(times, 0) for each, times in zip(rows, drawn, strict=True)]))


def train_box_head(
    crops: Sequence[Crop], inputs: Sequence[Floats], start: ConvNet | None, rng: Generator, progress: Progress
) -> ConvNet:
    """Train the FCOS-style head on the crops, whose features are `inputs`, or fine-tune `start`."""
    targets = [_targets(crop) for crop in crops]
    objects = sum(len(crop.xyxy) for crop in crops)
    cells_per_object = sum(each[..., fcos.CENTRAL].sum() for each in targets) / max(objects, 1)
    alike = sampling.grouped(range(len(inputs)), lambda i: inputs[i].shape)
    # A batch is one large crop or a few small ones, so large ones must start batches more often.
    sizes = np.array([math.prod(each.shape[:2]) for each in inputs])
    counts = np.maximum(np.rint(BATCH_CELLS / sizes), 1).astype(int)
    probabilities = 1 / counts / (1 / counts).sum()

    def sample_batch(rng: Generator) -> tuple[Floats, Loss]:
        first = rng.choice(len(inputs), p=probabilities)
        chosen = [first, *rng.choice(alike[inputs[first].shape], counts[first] - 1)]
        maps, right = np.stack([inputs[i] for i in chosen]), np.stack([targets[i] for i in chosen])
        maps *= rng.integers(256, size=maps.shape, dtype=np.uint8) >= round(256 * DROPOUT)
        maps /= 1 - DROPOUT
        for i in np.flatnonzero(rng.random(len(chosen)) < SHUFFLED_CROPS):
            maps[i], right[i] = dinov2.shuffled_channels(maps[i], rng), fcos.BACKGROUND
        return maps, partial(fcos.loss, targets=right, cells_per_object=cells_per_object)

    steps, rate = max(sizes.sum() / CELLS_PER_STEP, MIN_STEPS), RATE
    if start:
        steps, rate = steps * FURTHER_STEPS, rate * FURTHER_RATE
    else:
        start = ConvNet.new(patch_attention.INPUTS, WIDTH, DILATIONS, fcos.CHANNELS, rng)
        start.layers[-1].bias[:] = fcos.PRIOR
    return train(start, sample_batch, round(steps), rate, rng, progress, "training the box head")


def proposals_help(
    examples: Sequence[Example], before: bool | None, features: FeatureCache, progress: Progress
) -> bool:
    """Whether DETR boxes the objects of every label. It is never trained, so any photo is held out."""
    recalls, cached = defaultdict(list), features.table(Proposals, Proposer())
    for n, photo in enumerate(_trial_photos(examples), 1):
        if (key := Key.of(photo.id)) not in cached:
            DETR.fetch(progress)
            cached[key] = Proposer().propose(photo.picture(lambda *size: proposals.SIDE / min(size)).rgb)
        fits = cached[key].recall(boxes.as_boxes(photo.xyxy / (photo.size * 2)))
        for label, fit in zip(photo.labels, fits, strict=True):
            recalls[label].append(fit)
        progress(n / TRIAL_PHOTOS, "checking DETR's proposals")
        if n >= HOPELESS_AFTER and np.mean(list(chain(*recalls.values()))) < HOPELESS_RECALL:
            return False
    lean = 0 if before is None else SECOND_THOUGHTS if before else -SECOND_THOUGHTS
    means = [np.mean(each) + lean for each in recalls.values()]
    return bool(means and np.mean(means) >= MIN_RECALL and min(means) >= MIN_RECALL_PER_LABEL)


def _trial_photos(examples: Sequence[Example]) -> list[Example]:
    """A class-balanced sample. Photos go by their ids, so that a later training picks the same ones."""
    showing = defaultdict(list)
    for photo in sorted((example for example in examples if example.kind == "photo"), key=lambda e: e.id):
        for label in set(photo.labels):
            showing[label].append(photo)
    balanced = sampling.round_robin(showing[label] for label in sorted(showing))
    return list(dict.fromkeys(balanced))[:TRIAL_PHOTOS]


def _targets(crop: Crop) -> Floats:
    targets = fcos.targets(crop.xyxy, crop.ignored, *crop.tokens.shape[:2])
    targets[..., fcos.WEIGHT] *= crop.weight
    return targets
