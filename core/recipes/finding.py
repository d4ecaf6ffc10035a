"""Teaches the two networks of `fast` that find objects without naming them: the glance and the fixation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.random import Generator

from foveate.core import boxes
from foveate.core.arrays import Floats, Pixels
from foveate.core.attention import fixation, learned, votes
from foveate.core.boxes import Boxes
from foveate.core.chance import any_of
from foveate.core.datasets.scenes import SCENE_SIDE, Scene
from foveate.core.graph import Graph
from foveate.core.htm import whitened
from foveate.core.htm.whitened import Networks, Plan
from foveate.core.learning.conv_net import ConvNet
from foveate.core.learning.descent import Loss, descend, standardising
from foveate.core.progress import Progress, span

# The stages of each U-Net, from fine to coarse. A request's time is mostly theirs.
GLANCE = (24, (1, 1)), (48, (1, 1)), (80, (1, 1))
FIXATION = (16, (1, 1)), (48, (1, 2, 1))

CODEBOOK_SCENES = 32
WHITENING_LESSONS = 12
WHITENING_FLOOR = 0.03  # of the mean variance
FIXATIONS_A_SCENE, SCENES_A_FIXATION_LESSON = 4, 2
EDGE_ERROR, CUT, CUT_SHARE = 0.05, (0.1, 0.4), 0.15  # of a box's size, and of its edges

Lesson = Callable[[Generator], tuple[Pixels, Loss]]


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
    """Steps of descent for each network, their rate, and the chance that a scene gets other colours."""

    glance_steps: int
    fixation_steps: int
    rate: float
    recolour: float

    def times(self, share: float) -> "Effort":
        glance, fixate = round(share * self.glance_steps), round(share * self.fixation_steps)
        return replace(self, glance_steps=glance, fixation_steps=fixate)


def learn(
    start: Finder, scenes: Sequence[Scene], effort: Effort, mirror: bool, rng: Generator, progress: Progress
) -> Finder:
    peopled = [scene for scene in scenes if len(scene.xyxy)]
    if not peopled:
        return start

    def varied(pool: Sequence[Scene], rng: Generator) -> Scene:
        scene = any_of(pool, rng)
        if mirror and rng.random() < 0.5:
            scene = scene.mirrored()
        if rng.random() < effort.recolour:
            scene = replace(scene, rgb=np.asarray(cv2.transform(scene.rgb, np.eye(3)[rng.permutation(3)])))
        return scene

    def glance(rng: Generator) -> tuple[Pixels, Loss]:
        return _glance_lesson(varied(scenes, rng))

    def fixate(rng: Generator) -> tuple[Pixels, Loss]:
        return _fixation_lesson([varied(peopled, rng) for _ in range(SCENES_A_FIXATION_LESSON)], rng)

    def teach(net: ConvNet, step: int, lesson: Lesson, steps: int, part: Progress, stage: str) -> ConvNet:
        believe = _beliefs(start.networks, step)
        mean, whitening = _whitening([believe(lesson(rng)[0]) for _ in range(WHITENING_LESSONS)])

        def whitened_lesson(rng: Generator) -> tuple[Floats, Loss]:
            pixels, loss = lesson(rng)
            return (believe(pixels) - mean) @ whitening, loss

        if net.layers[-1].weights.any():  # an untaught network has nothing to keep
            net = standardising(net, -mean @ whitening, np.linalg.inv(whitening))
        return standardising(
            descend(net, whitened_lesson, steps, effort.rate, rng, part, stage), mean, whitening
        )

    first, second = span(progress, 0, 0.5), span(progress, 0.5, 1)
    return Finder(
        start.networks,
        teach(start.glance, learned.NODE_STEP, glance, effort.glance_steps, first, "learning where to look"),
        teach(start.fixation, fixation.NODE_STEP, fixate, effort.fixation_steps, second, "learning outlines"),
    )


def jittered(xyxy: Boxes, rng: Generator) -> Boxes:
    """Boxes with the glance's kinds of error: each edge a little off, and some that cut off a thin part."""
    sizes = np.tile(boxes.extents(xyxy), 2)
    errors = rng.normal(0, EDGE_ERROR, sizes.shape) * sizes.max(1, keepdims=True)
    cuts = (rng.random(sizes.shape) < CUT_SHARE) * rng.uniform(*CUT, sizes.shape) * sizes
    return boxes.as_boxes(xyxy + errors + cuts * (1, 1, -1, -1))


def _glance_lesson(scene: Scene) -> tuple[Pixels, Loss]:
    cells = (len(scene.rgb) // learned.CELL,) * 2
    figure = cv2.resize((scene.owners > 0).astype(np.float32), cells, interpolation=cv2.INTER_AREA)
    xyxy, vague = (boxes.as_boxes(each / learned.CELL) for each in (scene.xyxy, scene.vague))
    targets = votes.Targets.of(xyxy, vague, np.asarray(figure, np.float32))
    return scene.rgb[None], targets.gradient


def _fixation_lesson(scenes: Sequence[Scene], rng: Generator) -> tuple[Pixels, Loss]:
    views, parts = [], []
    for scene in scenes:
        chosen = np.resize(rng.permutation(len(scene.xyxy)), FIXATIONS_A_SCENE)
        seen = fixation.frames(jittered(scene.xyxy[chosen], rng))
        views.append(fixation.Retina(scene.rgb).views(seen))
        parts.append(fixation.Targets.of(scene.owners, (chosen + 1).tolist(), scene.xyxy[chosen], seen))
    masks, edges = np.concatenate([p.masks for p in parts]), np.concatenate([p.edges for p in parts])
    return np.concatenate(views), fixation.Targets(masks, edges).gradient


def _beliefs(networks: Networks, step: int) -> Callable[[Pixels], Floats]:
    graph = Graph()
    beliefs = whitened.emit(graph, networks, graph.input([None, None, None, 3], np.uint8), step)
    session = graph.compile(graph.op("Transpose", beliefs, perm=[0, 2, 3, 1]))
    return lambda pixels: session(pixels)[0]


def _whitening(samples: Sequence[Floats]) -> tuple[Floats, Floats]:
    """Neighbouring groups' beliefs rise and fall together, which would make descent crawl."""
    rows = np.concatenate([sample.reshape(-1, sample.shape[-1]) for sample in samples])
    variances, axes = np.linalg.eigh(np.cov(rows.T))
    whitening = axes / np.sqrt(variances + WHITENING_FLOOR * variances.mean() + 1e-6) @ axes.T
    return rows.mean(0), whitening.astype(np.float32)
