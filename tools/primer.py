"""Trains the primer: the HTMs and the class-agnostic finder that every `fast` model starts from.

It needs PyTorch. Other processes compose scenes while this one learns from them.
"""

import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import astuple, dataclass, replace
from multiprocessing.pool import Pool

import cv2
import numpy as np
from numpy.random import Generator
from threadpoolctl import threadpool_limits

from foveate.core import cores, model_file
from foveate.core.arrays import Floats, Pixels
from foveate.core.fast import fixation, learned
from foveate.core.fast.learned import LearnedAttention
from foveate.core.fast.pyramid import Pyramid
from foveate.core.nn.conv_net import ConvNet
from foveate.core.nn.descent import standardising, unstandardising
from foveate.core.recipes import fast
from foveate.core.recipes.fast import lessons
from foveate.core.recipes.fast.album import Album
from foveate.core.recipes.fast.finding import Finder, Targets
from foveate.core.recipes.fast.scenes import Scene, any_side
from foveate.core.recipes.fast.studio import Studio
from tools import disguises, pictures, stock

SPRITES, GROUNDS, SCENES = 200, 100, 250  # of one set


@dataclass(frozen=True)
class Course:
    """Each of `sets` is followed by `steps`. `batches` has the lessons of one step, by their cells a side."""

    sets: int
    steps: int
    batches: dict[int, int]
    rate: float


# For the glance, then for the fixation.
FROM_NOTHING = Course(400, 12, {32: 96, 16: 8, 8: 24, 4: 8}, 0.03), Course(350, 24, {16: 512}, 0.03)
FURTHER = Course(230, 10, {32: 24, 16: 2, 8: 6, 4: 2}, 0.004), Course(75, 14, {16: 192}, 0.004)
SETS_AHEAD, REPORT_EVERY = 5, 25
STEPS_STORED = 2500  # how many steps' lessons are kept: up to 32 GB


@dataclass(frozen=True, eq=False)
class Teacher:
    """Makes sets of lessons, for the glance or else for the fixation, from whitened beliefs."""

    finder: Finder
    for_glance: bool
    whitening: tuple[Floats, Floats] | None = None

    def lessons(self, rng: Generator) -> Iterator[tuple[Floats, Targets]]:
        attention = LearnedAttention(self.finder.networks, self.finder.glance, Pyramid())
        step = learned.NODE_STEP if self.for_glance else fixation.NODE_STEP
        believe = lessons.believer(self.finder.networks, step)
        lesson: tuple[Pixels, Targets]
        for scene in scenes(rng):
            if self.for_glance:
                lesson = lessons.for_glance(scene)
            else:
                lesson = lessons.for_fixation(scene, attention.windows_at_one_level(scene.rgb).xyxy, rng)
            beliefs = believe(lesson[0])
            yield (beliefs - self.whitening[0]) @ self.whitening[1] if self.whitening else beliefs, lesson[1]

    def __call__(self, rng: Generator) -> dict[int, list[Floats]]:
        by_side = defaultdict(list)
        for maps, targets in self.lessons(rng):
            by_side[maps.shape[1]].append((maps, *astuple(targets)))
        return {
            side: [np.concatenate(field, dtype=np.float16) for field in zip(*rows, strict=True)]
            for side, rows in by_side.items()
        }


def build() -> None:
    """From nothing, which takes a GPU."""
    rng = np.random.default_rng(0)
    _train(Finder.untaught(fast.PLANS, scenes(rng), rng), FROM_NOTHING, rng)


def build_further() -> None:
    """Goes on from the shipped primer, for about ten minutes of two cores."""
    _train(fast.primer(), FURTHER, np.random.default_rng(1))


def _train(finder: Finder, courses: tuple[Course, Course], rng: Generator) -> None:
    with workers() as pool:
        finder = replace(finder, glance=taught(Teacher(finder, for_glance=True), courses[0], pool, rng))
        finder = replace(finder, fixation=taught(Teacher(finder, for_glance=False), courses[1], pool, rng))
    pictures.write(pictures.ROOT / "models", {fast.PRIMER: model_file.dump(finder)})


def workers() -> Pool:
    """Forked once the pictures are in memory, and before the GPU is in use."""
    for shelf in (*disguises.SHELVES, "photos"):
        stock.shelf(shelf)
    cv2.setNumThreads(1)
    threadpool_limits(1)
    return Pool(max(1, cores.available() - 1))


def scenes(rng: Generator) -> list[Scene]:
    sprites = [disguises.any_sprite(rng) for _ in range(SPRITES)]
    grounds = [disguises.any_ground(rng) for _ in range(GROUNDS)]
    studio = Studio([sprites], Album([], [], Pyramid()), grounds, mirror=True)
    return [disguises.photographed(studio.scene(rng, any_side(rng)), rng) for _ in range(SCENES)]


def taught(teacher: Teacher, course: Course, pool: Pool, rng: Generator) -> ConvNet:
    from tools import gpu  # nothing else needs PyTorch

    net = teacher.finder.glance if teacher.for_glance else teacher.finder.fixation
    loss = gpu.glance_loss if teacher.for_glance else gpu.fixation_loss
    sample = list(teacher.lessons(rng))
    gpu.require_agreement(net, loss, *sample[0], rng)
    whitening = lessons.whitening([maps for maps, _ in sample])
    student = gpu.Student(unstandardising(net, *whitening), loss, course.rate)
    stores = {side: gpu.Store(STEPS_STORED * batch, batch) for side, batch in course.batches.items()}
    for n, made in enumerate(pool.imap(replace(teacher, whitening=whitening), rng.spawn(course.sets))):
        for side, batch in made.items():
            stores[side].add(batch)
        if n >= SETS_AHEAD:
            student.study(list(stores.values()), course.steps, (n - SETS_AHEAD) / (course.sets - SETS_AHEAD))
        if n % REPORT_EVERY == 0:
            print(f"set {n} of {course.sets}: loss {student.mean_loss:.0f}", file=sys.stderr)
    return standardising(student.learned(), *whitening)
