"""Pretrains the class-agnostic box head that every `deep` model starts from, on a folder of everyday photos.

Labels, tokens and each round's weights are kept in the cache, so a run that was stopped goes on where it was.
"""

import sys
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import safetensors.numpy
from numpy.random import Generator
from numpy.typing import NDArray

from foveate.core import model_file, parallel
from foveate.core.arrays import Floats
from foveate.core.deep import dinov2, fcos, patch_attention
from foveate.core.deep.dinov2 import CELL, Dinov2Sensor, Tokens
from foveate.core.nn.conv import Conv
from foveate.core.nn.conv_net import ConvNet
from foveate.core.nn.optimiser import Loss, dropout, train
from foveate.core.recipes.deep.crop_sampler import Crop
from foveate.core.recipes.deep.localisation import HEAD_FILE, BoxHead
from foveate.core.recipes.feature_cache import fingerprint
from foveate.core.sampling import any_of
from tools import pictures, teachers
from tools.npm import CACHE
from tools.real_scenes import RealScenes

SIDES = 8, 12, 12, 16, 16, 16, 20, 20, 24, 32  # of a shard's scenes, in cells
SHARDS, CELLS_PER_SHARD = 80, 50_000
COMPONENTS = 768  # what the head reads of a token
COMPONENT_STEP = 0.125  # the unit in which a byte holds one
STAGES = (96, (1, 1, 1)), (96, (1, 1)), (128, (1, 2))  # of the U-Net, from fine to coarse
RATES, STEPS_PER_ROUND, BATCH_CELLS = (0.016, 0.012, 0.008, 0.004), 2500, 1800
DROPOUT, DECAY = 0.1, 0.05
CELLS_PER_OBJECT = 6  # how much an object weighs in the loss, beside a cell of background
FULL_WEIGHT_DENSITY = 0.04  # objects a cell; in a fuller scene, each counts for less

Shard = tuple[NDArray[np.int8], NDArray[np.float16]]
"""The head's inputs and targets for scenes of one size."""


def build(folder: Path) -> None:
    photos = teachers.labelled_photos(folder)
    work = CACHE / f"box-head-{fingerprint([photo.xyxy.tobytes() for photo in photos])}"
    scenes = cache(partial(RealScenes.of, photos))
    stored = [_kept(work / f"shard-{n}", partial(_shard, scenes, n)) for n in range(SHARDS)]
    sample = np.vstack(
        [
            safetensors.numpy.load_file(file)["tokens"][:, 1::4, 1::4].reshape(-1, dinov2.DEPTH)
            for file in stored[: len(SIDES)]
        ]
    )
    mean, projection = dinov2.principal_components(sample, COMPONENTS)
    shards = parallel.map(partial(_projected, mean, projection), stored)

    inputs, outputs = COMPONENTS + len(patch_attention.RAYS), fcos.SLOTS * fcos.CHANNELS
    net = ConvNet.new(inputs, *STAGES[0], outputs, np.random.default_rng(0), coarser=STAGES[1:])
    net.layers[-1].bias[:] = np.tile(fcos.PRIOR, fcos.SLOTS)
    for n in range(len(RATES)):
        net = model_file.parse(
            _kept(work / f"round-{n}", partial(_round, net, shards, n)).read_bytes(), ConvNet
        )
        pictures.write(pictures.ROOT / "models", {HEAD_FILE: model_file.dump(_folded(net, mean, projection))})


def _kept(file: Path, make: Callable[[], bytes]) -> Path:
    if not file.exists():
        pictures.write(file.parent, {"draft": make()})
        file.with_name("draft").replace(file)
        print(f"{file.name} is done", file=sys.stderr)
    return file


def _shard(scenes: Callable[[], RealScenes], number: int) -> bytes:
    side, sampler = SIDES[number % len(SIDES)], scenes()

    def sample(rng: Generator) -> tuple[Tokens, Floats]:
        rgb, xyxy, ignored = sampler.scene(side * CELL, rng)
        cell = np.float32(CELL)
        crop = Crop.of(dinov2.tokens(rgb), xyxy / cell, np.zeros(len(xyxy), np.int64), ignored / cell)
        weight = min(1, np.sqrt(FULL_WEIGHT_DENSITY * side**2 / max(len(crop.xyxy), 1)))
        weights = np.full(len(crop.xyxy), weight, np.float32)
        return crop.tokens, fcos.targets(crop.xyxy, weights, crop.ignored, side, side)

    tokens, targets = zip(
        *parallel.map(sample, np.random.default_rng(number).spawn(CELLS_PER_SHARD // side**2)), strict=True
    )
    return safetensors.numpy.save({"tokens": np.array(tokens), "targets": np.array(targets, np.float16)})


def _projected(mean: Floats, projection: Floats, file: Path) -> Shard:
    stored, axes = safetensors.numpy.load_file(file), projection.copy()
    inputs = [patch_attention.with_self_similarity((tokens - mean) @ axes) for tokens in stored["tokens"]]
    return np.rint(np.array(inputs) / COMPONENT_STEP).clip(-127, 127).astype(np.int8), stored["targets"]


def _round(start: ConvNet, shards: list[Shard], number: int) -> bytes:
    losses = []

    def sample_batch(rng: Generator) -> tuple[Floats, Loss]:
        inputs, targets = any_of(shards, rng)
        chosen = rng.choice(len(inputs), round(BATCH_CELLS / inputs.shape[1] ** 2), replace=False)
        maps = inputs[chosen] * np.float32(COMPONENT_STEP)
        dropout(maps, DROPOUT, rng)

        def loss(outputs: Floats) -> tuple[float, Floats]:
            value, gradient = fcos.loss(outputs, targets[chosen].astype(np.float32), CELLS_PER_OBJECT)
            losses.append(value)
            return value, gradient

        return maps, loss

    def report(done: float, _: str) -> None:
        if len(losses) >= STEPS_PER_ROUND // 5:
            print(f"round {number}, {done:.0%}: loss {np.mean(losses):.0f}", file=sys.stderr)
            losses.clear()

    rng = np.random.default_rng([1, number])
    return model_file.dump(
        train(start, sample_batch, STEPS_PER_ROUND, RATES[number], rng, report, "pretraining", DECAY)
    )


def _folded(net: ConvNet, mean: Floats, projection: Floats) -> BoxHead:
    """The same function, on what `PatchAttention.inputs` gives.

    The first layer's work on the tokens moves into the sensor. The inputs that are fitted to a user's
    examples start with no weight.
    """
    first = net.layers[0]
    of_tokens, of_rays = np.split(first.weights[0, 0], [COMPONENTS])
    axes = np.hstack([projection[:, : dinov2.DIMENSIONS - first.outputs], projection @ of_tokens])
    weights = np.vstack([np.eye(first.outputs, dtype=np.float32), of_rays])
    weights = np.pad(weights, [(2 * patch_attention.INPUTS - len(weights), 0), (0, 0)])
    layers = Conv(weights[None, None], first.bias), *net.layers[1:]
    return BoxHead(Dinov2Sensor(mean, axes.astype(np.float16)), replace(net, layers=layers))
