"""Boxes `(n, 4)` as pixel `xyxy` with exclusive maxima."""

import numpy as np
from numpy.typing import ArrayLike

from foveate.core.arrays import Floats

Boxes = Floats


def as_boxes(rows: ArrayLike) -> Boxes:
    return np.asarray(rows, np.float32).reshape(-1, 4)


def extents(xyxy: Boxes) -> Floats:
    """Width and height, `(n, 2)`."""
    return xyxy[..., 2:] - xyxy[..., :2]


def centres(xyxy: Boxes) -> Floats:
    return (xyxy[..., :2] + xyxy[..., 2:]) / 2


def areas(xyxy: Boxes) -> Floats:
    return np.asarray(extents(xyxy).prod(-1), np.float32)


def around(points: ArrayLike, sizes: ArrayLike) -> Boxes:
    """Boxes of the given `sizes`, centred on `points`."""
    middle, half = np.asarray(points, np.float32), np.asarray(sizes, np.float32) / 2
    return np.concatenate([middle - half, middle + half], -1)


def clip(xyxy: Boxes, width: float, height: float) -> Boxes:
    return np.clip(xyxy, 0, np.array([width, height, width, height], np.float32))


def intersections(a: Boxes, b: Boxes) -> Floats:
    """The area that each box of `a` shares with each box of `b`, `(len(a), len(b))`."""
    sides = np.maximum(np.minimum(a[:, None, 2:], b[:, 2:]) - np.maximum(a[:, None, :2], b[:, :2]), 0)
    return np.asarray(sides[..., 0] * sides[..., 1], np.float32)


def iou(a: Boxes, b: Boxes) -> Floats:
    """Intersection over union, `(len(a), len(b))`."""
    shared = intersections(a, b)
    return np.asarray(shared / np.maximum(areas(a)[:, None] + areas(b) - shared, 1e-6), np.float32)
