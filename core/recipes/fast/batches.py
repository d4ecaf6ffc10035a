"""Turns a scene into a training batch: the inputs and the targets of one of the two heads."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np
from numpy.random import Generator

from foveate.core import boxes
from foveate.core.arrays import Floats, Pixels
from foveate.core.boxes import Boxes
from foveate.core.fast import centernet, learned_attention, refinement, whitened
from foveate.core.fast.whitened import Networks
from foveate.core.recipes.fast.scenes import Scene

EDGE_ERROR, CUT, CUT_FRACTION = 0.05, (0.1, 0.4), 0.15  # of a box's size, and of its edges
ASTRAY = 0.25  # the IoU below which a window is on no object
OBJECTS_PER_SCENE, STRAYS_PER_SCENE = 5, 3
MADE_UP = (
    0.35  # the fraction of an object's windows that are jittered boxes, though the proposal head has one
)
WHITENING_FLOOR = 0.03  # of the mean variance


def for_proposals(scene: Scene) -> tuple[Pixels, centernet.Targets]:
    cells = (len(scene.rgb) // learned_attention.CELL,) * 2
    foreground = cv2.resize((scene.instances > 0).astype(np.float32), cells, interpolation=cv2.INTER_AREA)
    xyxy, ignored = (boxes.as_boxes(each / learned_attention.CELL) for each in (scene.xyxy, scene.ignored))
    return scene.rgb[None], centernet.Targets.of(xyxy, ignored, np.asarray(foreground, np.float32))


def for_refinement(scene: Scene, proposed: Boxes, rng: Generator) -> tuple[Pixels, refinement.Targets]:
    """RoIs on some of the objects, and on some of the `proposed` windows that are false positives."""
    overlaps = boxes.iou(proposed, scene.xyxy)
    objects = rng.permutation(len(scene.xyxy))[:OBJECTS_PER_SCENE]
    windows = jittered(scene.xyxy[objects], rng)
    for i, number in enumerate(objects):
        own = np.flatnonzero(overlaps[:, number] >= np.maximum(overlaps.max(1), ASTRAY))
        if len(own) and rng.random() > MADE_UP:
            windows[i] = proposed[rng.choice(own)]
    strays = proposed[(overlaps.max(1, initial=0) < ASTRAY) & ~scene.is_ignored(proposed)]
    strays = rng.permutation(strays)[:STRAYS_PER_SCENE]
    if not len(seen := refinement.frames(np.concatenate([windows, strays]))):
        seen = boxes.as_boxes([0, 0, *scene.instances.shape])  # nothing drew the proposal head
    numbers = np.pad(objects + 1, (0, len(seen) - len(objects)))
    targets = refinement.Targets.of(scene.instances, numbers, scene.xyxy, seen)
    return refinement.RoiResampler(scene.rgb).rois(seen), targets


def jittered(xyxy: Boxes, rng: Generator) -> Boxes:
    """Jitter boxes as the proposal head errs: each edge a little off, and some that cut off a thin part."""
    sizes = np.tile(boxes.extents(xyxy), 2)
    errors = rng.normal(0, EDGE_ERROR, sizes.shape) * sizes.max(1, keepdims=True)
    cuts = (rng.random(sizes.shape) < CUT_FRACTION) * rng.uniform(*CUT, sizes.shape) * sizes
    return boxes.as_boxes(xyxy + errors + cuts * (1, 1, -1, -1))


def believer(networks: Networks, step: int) -> Callable[[Pixels], Floats]:
    """A function from a stack of images to the HTMs' beliefs, channels last."""
    believe = whitened.believer(networks, step)
    return lambda pixels: believe(pixels).transpose(0, 2, 3, 1)


def whitening(beliefs: Sequence[Floats]) -> tuple[Floats, Floats]:
    """The mean and ZCA matrix of belief maps, whose correlated channels would slow the optimiser."""
    rows = np.concatenate([maps.reshape(-1, maps.shape[-1]) for maps in beliefs])
    return rows.mean(0), whitened.whitening(np.cov(rows.T), WHITENING_FLOOR)
