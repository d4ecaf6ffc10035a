"""Teaches the two networks of `fast` that find objects without naming them: the glance and the fixation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import cycle, islice

import numpy as np
from numpy.random import Generator

from foveate.core import boxes
from foveate.core.arrays import Floats, Pixels
from foveate.core.chance import any_of
from foveate.core.fast import fixation, learned, votes, whitened
from foveate.core.fast.figure_memory import FigureMemory
from foveate.core.fast.learned import LearnedAttention
from foveate.core.fast.pyramid import TYPICAL, Pyramid
from foveate.core.fast.whitened import Networks, Plan
from foveate.core.nn.conv_net import ConvNet
from foveate.core.nn.descent import Loss, descend, standardising, unstandardising
from foveate.core.progress import Progress, span
from foveate.core.recipes.fast import lessons
from foveate.core.recipes.fast.scenes import SCENE_SIDE, Scene
from foveate.core.synthesis import collage
from foveate.core.synthesis.sprites import Sprite

# The stages of each U-Net, from fine to coarse. A request's time is mostly theirs.
GLANCE = (24, (1, 1)), (48, (1, 1)), (80, (1, 1))
FIXATION = (16, (1, 1)), (32, (1, 1)), (64, (1, 1))

STAGES = "learning where to look", "learning outlines"
CODEBOOK_SCENES = 32
WHITENING_LESSONS = 12
TRIALS_A_LABEL, LEAST_BOXED = 12, 0.7

Kind = Sequence[Sprite]
Targets = votes.Targets | fixation.Targets
Lesson = Callable[[Generator], tuple[Pixels, Targets]]


@dataclass(frozen=True, eq=False)
class Finder:
    """All of a `fast` detector that knows no labels."""

    networks: Networks
    glance: ConvNet
    fixation: ConvNet

    @classmethod
    def untaught(cls, plans: Sequence[Plan], scenes: Sequence[Scene], rng: Generator) -> "Finder":
        """New HTMs, and networks that know nothing yet."""
        full = [scene.rgb for scene in scenes if len(scene.rgb) == SCENE_SIDE]
        networks = whitened.learn(plans, np.array(full[:CODEBOOK_SCENES]), rng)
        depth = whitened.depth(networks)
        glance = ConvNet.new(depth, *GLANCE[0], votes.CHANNELS, rng, coarser=GLANCE[1:])
        glance.layers[-1].bias[: len(votes.PRIOR)] = votes.PRIOR
        return cls(
            networks, glance, ConvNet.new(depth, *FIXATION[0], fixation.CHANNELS, rng, coarser=FIXATION[1:])
        )


@dataclass(frozen=True)
class Effort:
    """Steps of descent for each network, and their rate."""

    glance_steps: int
    fixation_steps: int
    rate: float

    def times(self, share: float) -> "Effort":
        glance, fixate = round(share * self.glance_steps), round(share * self.fixation_steps)
        return replace(self, glance_steps=glance, fixation_steps=fixate)


def missed(finder: Finder, kinds: Sequence[Kind], mirror: bool, rng: Generator) -> list[Kind]:
    """The kinds of cut-outs that it fails to box even on a plain ground, such as those of loose pieces."""
    attention = LearnedAttention(finder.networks, finder.glance, Pyramid())
    memory, room = FigureMemory(finder.networks, finder.fixation), 2 * TYPICAL

    def is_boxed(sprite: Sprite, rng: Generator) -> bool:
        ground = np.full((room, room, 3), rng.integers(256, size=3), np.uint8)
        scene = collage.compose(ground, [(sprite, TYPICAL)], mirror, rng)
        windows = memory.look(scene.rgb, attention.windows_at_one_level(scene.rgb))[0]
        strongest = windows.xyxy[np.argsort(-windows.salience)[:1]]
        return bool(boxes.iou(strongest, scene.xyxy).max(initial=0) > 0.5)

    return [
        kind
        for kind in kinds
        if np.mean([is_boxed(sprite, rng) for sprite in islice(cycle(kind), TRIALS_A_LABEL)]) < LEAST_BOXED
    ]


def learn(
    start: Finder, scenes: Sequence[Scene], effort: Effort, mirror: bool, rng: Generator, progress: Progress
) -> Finder:
    if not any(len(scene.xyxy) for scene in scenes):
        return start

    def varied(rng: Generator) -> Scene:
        scene = any_of(scenes, rng)
        return scene.mirrored() if mirror and rng.random() < 0.5 else scene

    def teach(net: ConvNet, step: int, lesson: Lesson, steps: int, half: int) -> ConvNet:
        believe = lessons.believer(start.networks, step)
        mean, whitening = lessons.whitening([believe(lesson(rng)[0]) for _ in range(WHITENING_LESSONS)])

        def whitened_lesson(rng: Generator) -> tuple[Floats, Loss]:
            pixels, targets = lesson(rng)
            return (believe(pixels) - mean) @ whitening, targets.gradient

        net, part = unstandardising(net, mean, whitening), span(progress, half / 2, (half + 1) / 2)
        net = descend(net, whitened_lesson, steps, effort.rate, rng, part, STAGES[half])
        return standardising(net, mean, whitening)

    def glance_lesson(rng: Generator) -> tuple[Pixels, Targets]:
        return lessons.for_glance(varied(rng))

    def fixation_lesson(rng: Generator) -> tuple[Pixels, Targets]:
        scene = varied(rng)
        return lessons.for_fixation(scene, attention.windows_at_one_level(scene.rgb).xyxy, rng)

    glance = teach(start.glance, learned.NODE_STEP, glance_lesson, effort.glance_steps, 0)
    attention = LearnedAttention(start.networks, glance, Pyramid())
    outliner = teach(start.fixation, fixation.NODE_STEP, fixation_lesson, effort.fixation_steps, 1)
    return Finder(start.networks, glance, outliner)
