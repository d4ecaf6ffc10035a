"""Pretrains the HTMs and the class-agnostic localizer that every `fast` model starts from.

It needs PyTorch. Other processes compose scenes while this one learns from them.
"""

import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import astuple, dataclass, replace
from functools import cache
from multiprocessing.pool import Pool
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator
from threadpoolctl import threadpool_limits

from foveate.core import model_file, parallel
from foveate.core.arrays import Floats, Pixels
from foveate.core.fast import learned_attention, refinement
from foveate.core.fast.pyramid import MAX_SIZE, MIN_SIZE, Pyramid
from foveate.core.nn.conv_net import ConvNet
from foveate.core.nn.optimiser import standardising, unstandardising
from foveate.core.recipes import fast
from foveate.core.recipes.fast import batches
from foveate.core.recipes.fast.localisation import Localizer, Targets
from foveate.core.recipes.fast.photo_augmenter import PhotoAugmenter
from foveate.core.recipes.fast.scene_sampler import SceneSampler
from foveate.core.recipes.fast.scenes import SCENE_SIDE, Scene, any_side
from foveate.core.recipes.feature_cache import fingerprint
from foveate.core.sampling import any_of
from tools import augmentations, pictures, stock, teachers
from tools.real_scenes import RealScenes

SPRITES, GROUNDS, SCENES = 200, 100, 250  # of one set
REAL_SPRITES, REAL_GROUNDS = 0.4, 0.55  # the fractions that come from the labelled photos


@dataclass(frozen=True)
class Schedule:
    """Each of `sets` is followed by `steps`. `batches` has the batches of one step, by their cells a side."""

    sets: int
    steps: int
    batches: dict[int, int]
    rate: float


# For the proposal head, then for the refinement head.
FROM_NOTHING = Schedule(400, 12, {32: 96, 16: 8, 8: 24, 4: 8}, 0.03), Schedule(350, 24, {16: 512}, 0.03)
FURTHER = Schedule(550, 10, {32: 24, 16: 2, 8: 6, 4: 2}, 0.008), Schedule(250, 14, {16: 192}, 0.008)
SETS_AHEAD, REPORT_EVERY = 5, 25
STEPS_STORED = 1000  # how many steps' batches are kept: up to 13 GB


@dataclass(frozen=True, eq=False)
class BatchMaker:
    """Makes sets of batches, for the proposal head or else for the refinement head, from whitened beliefs."""

    localizer: Localizer
    photos: Path
    for_proposals: bool
    whitening: tuple[Floats, Floats] | None = None

    def batches(self, rng: Generator) -> Iterator[tuple[Floats, Targets]]:
        attention = self.localizer.attention()
        step = learned_attention.NODE_STEP if self.for_proposals else refinement.NODE_STEP
        believe = batches.believer(self.localizer.networks, step)
        batch: tuple[Pixels, Targets]
        for scene in scenes(self.photos, rng):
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


def build(photos: Path) -> None:
    """From nothing, which takes a GPU."""
    rng = np.random.default_rng(0)
    _train(Localizer.untrained(fast.PLANS, scenes(photos, rng), rng), photos, FROM_NOTHING, rng)


def build_further(photos: Path) -> None:
    """One more round on the shipped localizer, which takes about half an hour of two cores."""
    start = fast.pretrained_localizer()
    _train(start, photos, FURTHER, np.random.default_rng(list(fingerprint(model_file.dump(start)).encode())))


def _train(localizer: Localizer, photos: Path, schedules: tuple[Schedule, Schedule], rng: Generator) -> None:
    """The file is written after each head, so a run that is stopped keeps what it has finished."""
    with workers(photos) as pool:
        head = trained(BatchMaker(localizer, photos, for_proposals=True), schedules[0], pool, rng)
        _write(localizer := replace(localizer, proposal_head=head))
        head = trained(BatchMaker(localizer, photos, for_proposals=False), schedules[1], pool, rng)
        _write(replace(localizer, refinement_head=head))


def _write(localizer: Localizer) -> None:
    pictures.write(pictures.ROOT / "models", {fast.LOCALIZER_FILE: model_file.dump(localizer)})


def workers(photos: Path) -> Pool:
    """Forked once the pictures are in memory, and before the GPU is in use."""
    for shelf in (*augmentations.SHELVES, "photos"):
        stock.shelf(shelf)
    real_scenes(photos)
    cv2.setNumThreads(1)
    threadpool_limits(1)
    return Pool(max(1, parallel.core_count() - 1))


@cache
def real_scenes(folder: Path) -> RealScenes:
    return RealScenes.of(teachers.labelled_photos(folder))


def scenes(folder: Path, rng: Generator) -> list[Scene]:
    real = real_scenes(folder)
    sprites = [
        replace(any_of(real.cutouts, rng), label_id=0)
        if draw < REAL_SPRITES
        else augmentations.any_sprite(rng)
        for draw in rng.random(SPRITES)
    ]
    backgrounds = [
        real.ground(SCENE_SIDE, (MIN_SIZE, MAX_SIZE), rng)
        if draw < REAL_GROUNDS
        else augmentations.any_ground(rng)
        for draw in rng.random(GROUNDS)
    ]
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
