"""Boxes `(n, 4)` as pixel `xyxy` with exclusive maxima."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from foveate.core.arrays import Floats

Boxes = Floats
TINY = np.float32(1e-6)
MIN_INSIDE, MAX_INNER_AREA = 0.8, 0.7  # of a box that lies in another: of its own area, and of the other's


def as_boxes(rows: ArrayLike) -> Boxes:
    return np.asarray(rows, np.float32).reshape(-1, 4)


def extents(xyxy: Boxes) -> Floats:
    """Width and height, `(n, 2)`."""
    return xyxy[..., 2:] - xyxy[..., :2]


def centres(xyxy: Boxes) -> Floats:
    return (xyxy[..., :2] + xyxy[..., 2:]) / 2


def areas(xyxy: Boxes) -> Floats:
    return np.asarray((xyxy[..., 2] - xyxy[..., 0]) * (xyxy[..., 3] - xyxy[..., 1]), np.float32)


def around(points: ArrayLike, sizes: ArrayLike) -> Boxes:
    """Boxes of the given `sizes`, centred on `points`."""
    middle, half = np.asarray(points, np.float32), np.asarray(sizes, np.float32) / 2
    return np.concatenate([middle - half, middle + half], -1)


def clip(xyxy: Boxes, width: float, height: float) -> Boxes:
    return np.clip(xyxy, 0, np.array([width, height, width, height], np.float32))


def intersections(a: Boxes, b: Boxes) -> Floats:
    """The area that each box of `a` has in common with each box of `b`, `(len(a), len(b))`."""
    return _common_areas(a[:, None], b)


def iou(a: Boxes, b: Boxes) -> Floats:
    """Intersection over union of each box of `a` with each box of `b`, `(len(a), len(b))`."""
    return overlaps(a[:, None], b)[0]


def overlaps(a: Boxes, b: Boxes) -> tuple[Floats, Floats]:
    """Intersection over union, and over the smaller area, of boxes that broadcast against each other."""
    common, own, other = _common_areas(a, b), areas(a), areas(b)
    union, smaller = np.maximum(own + other - common, TINY), np.maximum(np.minimum(own, other), TINY)
    return np.asarray(common / union, np.float32), np.asarray(common / smaller, np.float32)


def nesting(xyxy: Boxes) -> NDArray[np.bool_]:
    """Whether each box lies in each other one that is clearly larger, `(inner, outer)`."""
    own = areas(xyxy)[:, None]
    return np.asarray((intersections(xyxy, xyxy) > MIN_INSIDE * own) & (own < MAX_INNER_AREA * own.T))


def _common_areas(a: Boxes, b: Boxes) -> Floats:
    # NumPy is several times slower over a last axis of two, so each side is computed on its own.
    width = np.minimum(a[..., 2], b[..., 2]) - np.maximum(a[..., 0], b[..., 0])
    height = np.minimum(a[..., 3], b[..., 3]) - np.maximum(a[..., 1], b[..., 1])
    return np.asarray(np.maximum(width, 0) * np.maximum(height, 0), np.float32)
