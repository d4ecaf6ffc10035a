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
from foveate.core.datasets.scenes import SCENE_SIDE, Scene
from foveate.core.graph import Graph
from foveate.core.htm import whitened
from foveate.core.htm.whitened import Networks, Plan
from foveate.core.learning.conv_net import ConvNet
from foveate.core.learning.descent import Loss, descend, standardising
from foveate.core.progress import Progress, span

GLANCE_WIDTH, GLANCE_DILATIONS = 32, (1, 2, 4, 1, 2)
FIXATION_WIDTH, FIXATION_DILATIONS = 24, (1, 2, 4, 1)
CODEBOOK_SCENES = 32
WHITENING_LESSONS = 12
WHITENING_FLOOR = 0.03  # of the mean variance
FIXATIONS_PER_LESSON = 8
# How far a fixation's window is from the true box, as a share of its size: about the glance's own error.
SHIFT, ZOOM = 0.06, 0.12

Lesson = Callable[[Generator], tuple[Pixels, Loss]]


@dataclass(frozen=True, eq=False)
class Finder:
    """All of a `fast` detector that knows no labels."""

    networks: Networks
    glance: ConvNet
    fixation: ConvNet


@dataclass(frozen=True)
class Effort:
    """Steps of descent for each network, their rate, and the chance that a scene gets other colours."""

    glance_steps: int
    fixation_steps: int
    rate: float
    recolour: float

    def times(self, share: float) -> "Effort":
        return replace(
            self,
            glance_steps=round(share * self.glance_steps),
            fixation_steps=round(share * self.fixation_steps),
        )


def learn(
    start: Finder | Sequence[Plan],
    scenes: Sequence[Scene],
    effort: Effort,
    mirror: bool,
    rng: Generator,
    progress: Progress,
) -> Finder:
    """Go on from a finder, or begin with new HTMs of the given plans."""
    if isinstance(start, Finder):
        networks, glance, fixate = start.networks, start.glance, start.fixation
    else:
        full = [scene.rgb for scene in scenes if len(scene.rgb) == SCENE_SIDE]
        networks, glance, fixate = whitened.learn(start, np.array(full[:CODEBOOK_SCENES]), rng), None, None

    def varied(rng: Generator) -> Scene:
        scene = scenes[rng.integers(len(scenes))]
        if mirror and rng.random() < 0.5:
            scene = scene.mirrored()
        if rng.random() < effort.recolour:
            scene = replace(scene, rgb=np.asarray(cv2.transform(scene.rgb, np.eye(3)[rng.permutation(3)])))
        return scene

    depth = whitened.depth(networks)
    new_glance = ConvNet.new(depth, GLANCE_WIDTH, GLANCE_DILATIONS, votes.CHANNELS, rng)
    new_glance.layers[-1].bias[: len(votes.PRIOR)] = votes.PRIOR
    new_fixation = ConvNet.new(depth, FIXATION_WIDTH, FIXATION_DILATIONS, fixation.CHANNELS, rng)
    courses = (
        (
            glance,
            new_glance,
            learned.NODE_STEP,
            _glance_lesson,
            effort.glance_steps,
            "learning where to look",
        ),
        (
            fixate,
            new_fixation,
            fixation.NODE_STEP,
            _fixation_lesson,
            effort.fixation_steps,
            "learning outlines",
        ),
    )
    nets = []
    for i, (known, new, step, lesson, steps, stage) in enumerate(courses):
        believe = _beliefs(networks, step)
        mean, whitening = _whitening([believe(lesson(varied, rng)[0]) for _ in range(WHITENING_LESSONS)])

        def whitened_lesson(rng: Generator, believe=believe, lesson=lesson, mean=mean, whitening=whitening):
            pixels, loss = lesson(varied, rng)
            return (believe(pixels) - mean) @ whitening, loss

        net = standardising(known, -mean @ whitening, np.linalg.inv(whitening)) if known else new
        net = descend(
            net, whitened_lesson, steps, effort.rate, rng, span(progress, i / 2, (i + 1) / 2), stage
        )
        nets.append(standardising(net, mean, whitening))
    return Finder(networks, *nets)


def jittered(xyxy: Boxes, rng: Generator) -> Boxes:
    sizes = boxes.extents(xyxy)
    shifts = rng.normal(0, SHIFT, sizes.shape) * sizes.max(1, keepdims=True)
    return boxes.around(boxes.centres(xyxy) + shifts, sizes * np.exp(rng.normal(0, ZOOM, (len(xyxy), 1))))


def _glance_lesson(draw: Callable[[Generator], Scene], rng: Generator) -> tuple[Pixels, Loss]:
    scene = draw(rng)
    cells = (len(scene.rgb) // learned.CELL,) * 2
    figure = cv2.resize((scene.owners > 0).astype(np.float32), cells, interpolation=cv2.INTER_AREA)
    targets = votes.Targets.of(scene.xyxy / learned.CELL, scene.vague / learned.CELL, np.asarray(figure))
    return scene.rgb[None], targets.gradient


def _fixation_lesson(draw: Callable[[Generator], Scene], rng: Generator) -> tuple[Pixels, Loss]:
    views, parts = [], []
    while (wanted := FIXATIONS_PER_LESSON - sum(map(len, views))) > 0:
        scene = draw(rng)
        if len(chosen := rng.permutation(len(scene.xyxy))[: min(wanted, FIXATIONS_PER_LESSON // 2)]):
            seen = fixation.frames(jittered(scene.xyxy[chosen], rng))
            views.extend(fixation.views(scene.rgb, seen))
            parts.append(fixation.Targets.of(scene.owners, (chosen + 1).tolist(), scene.xyxy[chosen], seen))
    masks, edges = np.concatenate([p.masks for p in parts]), np.concatenate([p.edges for p in parts])
    return np.concatenate(views), fixation.Targets(masks, edges).gradient


def _beliefs(networks: Networks, step: int) -> Callable[[Pixels], Floats]:
    graph = Graph()
    beliefs = whitened.emit(graph, networks, graph.input([None, None, None, 3], np.uint8), step)
    session = graph.compile(graph.op("Transpose", beliefs, perm=[0, 2, 3, 1]), threads=1)
    return lambda pixels: session(pixels)[0]


def _whitening(samples: Sequence[Floats]) -> tuple[Floats, Floats]:
    rows = np.concatenate([sample.reshape(-1, sample.shape[-1]) for sample in samples])
    variances, axes = np.linalg.eigh(np.cov(rows.T))
    whitening = axes / np.sqrt(variances + WHITENING_FLOOR * variances.mean() + 1e-6) @ axes.T
    return rows.mean(0), whitening.astype(np.float32)
