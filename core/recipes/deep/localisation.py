"""Trains the localisation of `deep`: it fits the PCA sensor, and fine-tunes the pretrained box head."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from importlib.resources import files

import numpy as np
from numpy.random import Generator

from foveate.core import model_file, sampling
from foveate.core.arrays import Floats
from foveate.core.deep import dinov2, fcos, patch_attention
from foveate.core.deep.dinov2 import Dinov2Sensor
from foveate.core.deep.grid_pyramid import GridPyramid
from foveate.core.deep.patch_attention import PatchAttention
from foveate.core.nn.conv_net import ConvNet
from foveate.core.nn.optimiser import Loss, dropout, train
from foveate.core.progress import Progress
from foveate.core.recipes.deep.crop_sampler import Crop

SENSOR_SAMPLE = 5000

HEAD_FILE = "encoders/box-head.safetensors"
BATCH_CELLS = 700
CELLS_PER_STEP, MIN_STEPS = 400, 100  # under two epochs; in more, it forgets what it was pretrained on
RATE, DROPOUT = 0.008, 0.3
SHUFFLED_CROPS = 0.1
BALANCE = 0.5  # the power of its label's rarity with which an object counts
FURTHER_STEPS, FURTHER_RATE = 0.35, 0.5  # fractions of the above, when going on from an earlier network


@dataclass(frozen=True, eq=False)
class BoxHead:
    """A class-agnostic head, and the sensor that it was pretrained with."""

    generic: Dinov2Sensor
    net: ConvNet

    def attention(self, levels: GridPyramid, sensor: Dinov2Sensor | None = None) -> PatchAttention:
        """The head as it was pretrained. It gives no weight yet to a user's `sensor`."""
        return PatchAttention(sensor or self.generic, self.net, levels, generic=self.generic)


@cache
def pretrained_head() -> BoxHead:
    return model_file.parse((files("foveate.models") / HEAD_FILE).read_bytes(), BoxHead)


def sensor(crops: Sequence[Crop], rng: Generator) -> Dinov2Sensor:
    """Fit the PCA. Half of its sample is from objects, so that their details are kept however small."""
    on_objects = np.concatenate([each[..., 0, fcos.WEIGHT].ravel() for each in _targets(crops)], dtype=float)
    probabilities = on_objects / max(on_objects.sum(), 1e-9) + 1 / len(on_objects)
    rows = [crop.tokens.reshape(-1, dinov2.DEPTH) for crop in crops]
    ends = np.cumsum([len(each) for each in rows])
    drawn = np.split(rng.multinomial(SENSOR_SAMPLE, probabilities / probabilities.sum()), ends[:-1])
    return dinov2.learn(np.vstack([each.repeat(times, 0) for each, times in zip(rows, drawn, strict=True)]))


def train_box_head(
    crops: Sequence[Crop], inputs: Sequence[Floats], start: ConvNet | None, rng: Generator, progress: Progress
) -> ConvNet:
    """Fine-tune the pretrained head on the crops, whose features are `inputs`, or go on from `start`."""
    stride = pretrained_head().net.stride
    inputs = [patch_attention.padded(each, stride) for each in inputs]
    targets = [patch_attention.padded(each, stride) for each in _targets(crops)]
    objects = sum(len(crop.xyxy) for crop in crops)
    cells_per_object = float(sum(each[..., 0, fcos.CENTRAL].sum() for each in targets)) / max(objects, 1)
    alike = sampling.grouped(range(len(inputs)), lambda i: inputs[i].shape)
    # A batch is one large crop or a few small ones, so large ones must start batches more often.
    sizes = np.array([math.prod(each.shape[:2]) for each in inputs])
    counts = np.maximum(np.rint(BATCH_CELLS / sizes), 1).astype(int)
    probabilities = 1 / counts / (1 / counts).sum()

    def sample_batch(rng: Generator) -> tuple[Floats, Loss]:
        first = rng.choice(len(inputs), p=probabilities)
        chosen = [first, *rng.choice(alike[inputs[first].shape], counts[first] - 1)]
        maps, right = np.stack([inputs[i] for i in chosen]), np.stack([targets[i] for i in chosen])
        dropout(maps[..., : patch_attention.INPUTS], DROPOUT, rng)
        for i in np.flatnonzero(rng.random(len(chosen)) < SHUFFLED_CROPS):
            maps[i], right[i] = dinov2.shuffled_channels(maps[i], rng), fcos.BACKGROUND
        return maps, partial(fcos.loss, targets=right, cells_per_object=cells_per_object)

    steps, rate = max(sizes.sum() / CELLS_PER_STEP, MIN_STEPS), RATE
    if start:
        steps, rate = steps * FURTHER_STEPS, rate * FURTHER_RATE
    return train(
        start or pretrained_head().net,
        sample_batch,
        round(steps),
        rate,
        rng,
        progress,
        "training the box head",
    )


def _targets(crops: Sequence[Crop]) -> list[Floats]:
    """Objects of rare labels count for more."""
    counts = np.bincount(np.concatenate([crop.label_ids for crop in crops]))
    rarities = np.maximum(counts, 1, dtype=np.float32) ** -BALANCE
    rarities *= counts.sum() / max(rarities @ counts, 1e-9)
    weights = (np.asarray(crop.weight * rarities[crop.label_ids], np.float32) for crop in crops)
    return [
        fcos.targets(crop.xyxy, own, crop.ignored, *crop.tokens.shape[:2])
        for crop, own in zip(crops, weights, strict=True)
    ]
