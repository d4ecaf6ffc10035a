"""Pretrains the HTMs and the class-agnostic localizer that every `fast` model starts from.

It needs PyTorch. Other processes compose scenes while this one learns from them.
"""

import multiprocessing
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import astuple, dataclass, replace
from multiprocessing.pool import Pool

import cv2
import numpy as np
from numpy.random import Generator
from threadpoolctl import threadpool_limits

from foveate.core import model_file, parallel
from foveate.core.arrays import Floats, Pixels
from foveate.core.fast import learned_attention, refinement
from foveate.core.fast.pyramid import Pyramid
from foveate.core.nn.conv_net import ConvNet
from foveate.core.nn.optimiser import standardising, unstandardising
from foveate.core.recipes import fast
from foveate.core.recipes.fast import batches
from foveate.core.recipes.fast.localisation import Localizer, Targets
from foveate.core.recipes.fast.photo_augmenter import PhotoAugmenter
from foveate.core.recipes.fast.scene_sampler import SceneSampler
from foveate.core.recipes.fast.scenes import Scene, any_side
from tools import augmentations, pictures, stock

SPRITES, GROUNDS, SCENES = 200, 100, 250  # of one set


@dataclass(frozen=True)
class Schedule:
    """Each of `sets` is followed by `steps`. `batches` has the batches of one step, by their cells a side."""

    sets: int
    steps: int
    batches: dict[int, int]
    rate: float


# For the proposal head, then for the refinement head.
FROM_NOTHING = Schedule(400, 12, {32: 96, 16: 8, 8: 24, 4: 8}, 0.03), Schedule(350, 24, {16: 512}, 0.03)
FURTHER = Schedule(230, 10, {32: 24, 16: 2, 8: 6, 4: 2}, 0.004), Schedule(75, 14, {16: 192}, 0.004)
SETS_AHEAD, REPORT_EVERY = 5, 25
STEPS_STORED = 2500  # how many steps' batches are kept: up to 32 GB


@dataclass(frozen=True, eq=False)
class BatchMaker:
    """Makes sets of batches, for the proposal head or else for the refinement head, from whitened beliefs."""

    localizer: Localizer
    for_proposals: bool
    whitening: tuple[Floats, Floats] | None = None

    def batches(self, rng: Generator) -> Iterator[tuple[Floats, Targets]]:
        attention = self.localizer.attention()
        step = learned_attention.NODE_STEP if self.for_proposals else refinement.NODE_STEP
        believe = batches.believer(self.localizer.networks, step)
        batch: tuple[Pixels, Targets]
        for scene in scenes(rng):
            if self.for_proposals:
                batch = batches.for_proposals(scene)
            else:
                batch = batches.for_refinement(scene, attention.windows_at_one_level(scene.rgb).xyxy, rng)
            beliefs = believe(batch[0])
            yield (beliefs - self.whitening[0]) @ self.whitening[1] if self.whitening else beliefs, batch[1]

    def __call__(self, rng: Generator) -> dict[int, list[Floats]]:
        by_side = defaultdict(list)
        for maps, targets in self.batches(rng):
            by_side[maps.shape[1]].append((maps, *astuple(targets)))
        return {
            side: [np.concatenate(field, dtype=np.float16) for field in zip(*rows, strict=True)]
            for side, rows in by_side.items()
        }


def build() -> None:
    """From nothing, which takes a GPU."""
    rng = np.random.default_rng(0)
    _train(Localizer.untrained(fast.PLANS, scenes(rng), rng), FROM_NOTHING, rng)


def build_further() -> None:
    """Goes on from the shipped localizer, for about ten minutes of two cores."""
    _train(fast.pretrained_localizer(), FURTHER, np.random.default_rng(1))


def _train(localizer: Localizer, schedules: tuple[Schedule, Schedule], rng: Generator) -> None:
    with workers() as pool:
        localizer = replace(
            localizer,
            proposal_head=trained(BatchMaker(localizer, for_proposals=True), schedules[0], pool, rng),
        )
        localizer = replace(
            localizer,
            refinement_head=trained(BatchMaker(localizer, for_proposals=False), schedules[1], pool, rng),
        )
    pictures.write(pictures.ROOT / "models", {fast.LOCALIZER_FILE: model_file.dump(localizer)})


def workers() -> Pool:
    """Forked once the pictures are in memory, and before the GPU is in use."""
    for shelf in (*augmentations.SHELVES, "photos"):
        stock.shelf(shelf)
    cv2.setNumThreads(1)
    threadpool_limits(1)
    return multiprocessing.get_context("fork").Pool(max(1, parallel.core_count() - 1))


def scenes(rng: Generator) -> list[Scene]:
    sprites = [augmentations.any_sprite(rng) for _ in range(SPRITES)]
    backgrounds = [augmentations.any_ground(rng) for _ in range(GROUNDS)]
    sampler = SceneSampler([sprites], PhotoAugmenter([], [], Pyramid()), backgrounds, mirror=True)
    return [augmentations.photographed(sampler.scene(rng, any_side(rng)), rng) for _ in range(SCENES)]


def trained(maker: BatchMaker, schedule: Schedule, pool: Pool, rng: Generator) -> ConvNet:
    from tools import gpu  # nothing else needs PyTorch

    net = maker.localizer.proposal_head if maker.for_proposals else maker.localizer.refinement_head
    loss = gpu.proposal_loss if maker.for_proposals else gpu.refinement_loss
    sample = list(maker.batches(rng))
    gpu.require_agreement(net, loss, *sample[0], rng)
    whitening = batches.whitening([maps for maps, _ in sample])
    student = gpu.Student(unstandardising(net, *whitening), loss, schedule.rate)
    stores = {side: gpu.Store(STEPS_STORED * batch, batch) for side, batch in schedule.batches.items()}
    for n, made in enumerate(pool.imap(replace(maker, whitening=whitening), rng.spawn(schedule.sets))):
        for side, batch in made.items():
            stores[side].add(batch)
        if n >= SETS_AHEAD:
            student.study(
                list(stores.values()), schedule.steps, (n - SETS_AHEAD) / (schedule.sets - SETS_AHEAD)
            )
        if n % REPORT_EVERY == 0:
            print(f"set {n} of {schedule.sets}: loss {student.mean_loss:.0f}", file=sys.stderr)
    return standardising(student.learned(), *whitening)
