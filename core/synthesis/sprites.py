"""Cut-outs made ready for pasting, and the changes of view that keep their label true."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from foveate.core import sampling
from foveate.core.arrays import Pixels
from foveate.core.examples import Example
from foveate.core.imaging import images

SPRITE_SIDE = 128
VISIBLE = 16  # of 255: fainter pixels, such as a soft shadow's rim, are outside the box
SHARPEST = 0.8  # a view is warped from the smallest copy that it still shrinks this much, or it would blur
THUMBNAIL_SIDE = 16
MAX_COMPARED = 1000
MIRROR_CLOSENESS = 0.6
MAX_KEPT = 5000  # up to 330 MB

_kept: WeakKeyDictionary[Example, Pixels] = WeakKeyDictionary()
"""A training asks for each sprite several times. Its pixels are kept for as long as the example lives."""


@dataclass(frozen=True, eq=False)
class Sprite:
    """One object, trimmed, with its colours multiplied by its alpha. `source` is its example's id."""

    rgba: Pixels
    label_id: int
    source: str
    variety: float = 1  # scales how far its views are turned and stretched
    is_crop: bool = False
    recolour: bool = False  # whether a crop's views may have other colours

    @classmethod
    def of(cls, example: Example, label_id: int) -> Sprite:
        if (rgba := _kept.get(example)) is None:
            rgba = _decoded(example)
            if len(_kept) < MAX_KEPT:
                _kept[example] = rgba
        return cls(rgba, label_id, example.id, is_crop=example.is_crop)

    def view(self, side: float, angle: float, stretch: float, mirror: bool) -> Pixels:
        """The object turned by `angle` degrees and widened by `stretch`, with a longer side of `side`."""
        linear = cv2.getRotationMatrix2D((0, 0), angle, 1)[:, :2] * (-stretch if mirror else stretch, 1)
        points = linear @ self._hull
        low = points.min(1) - 0.5
        extent = points.max(1) + 0.5 - low
        zoom = side / extent.max()
        halvings = min(max(0, int(math.log2(SHARPEST / zoom))), len(self._halves) - 1)
        matrix = np.empty((2, 3))
        matrix[:, :2] = linear * (zoom * 2**halvings)
        matrix[:, 2] = (linear.sum(1) * (2**halvings - 1) / 2 - low) * zoom - 0.5
        size = [max(1, round(length * zoom)) for length in extent]
        return np.asarray(cv2.warpAffine(self._halves[halvings], matrix, size), np.uint8)

    @cached_property
    def _hull(self) -> NDArray[np.float64]:
        """The corners `(2, n)` of the convex hull, from which the box of any view follows."""
        outlines, _ = cv2.findContours(_visible(self.rgba), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        points = np.concatenate(outlines or [np.zeros((1, 1, 2), np.int32)])
        return np.array(cv2.convexHull(points).reshape(-1, 2).T, np.float64)

    @cached_property
    def _halves(self) -> list[Pixels]:
        half = images.halve(self.rgba)
        return [self.rgba, half, images.halve(half)]


def _decoded(example: Example) -> Pixels:
    # Four times the size needed, since the object may fill little of its file.
    picture = example.picture(lambda *size: 4 * SPRITE_SIDE / max(size))
    alpha = np.full(picture.rgb.shape[:2], 255, np.uint8) if picture.alpha is None else picture.alpha
    rgba = np.asarray(cv2.merge([picture.rgb, alpha]), np.uint8)  # several times as quick as np.dstack
    # A copy, or the trimmed part would keep the whole picture alive.
    return images.fit(trimmed(rgba), SPRITE_SIDE).copy()


def trimmed(rgba: Pixels) -> Pixels:
    left, top, width, height = cv2.boundingRect(_visible(rgba))
    return rgba[top : top + height, left : left + width] if width else rgba


def may_mirror(objects: Sequence[tuple[Pixels, int]], rng: Generator) -> bool:
    """Whether mirroring keeps the labels true. It does not for arrows, or for `b` and `d`."""
    chosen = sampling.shuffled(objects, rng)[:MAX_COMPARED]
    labels = np.array([label for _, label in chosen])
    if len(set(labels)) < 2:
        return True
    small = np.array(
        [images.resize(pixels, (THUMBNAIL_SIDE,) * 2)[..., :3] for pixels, _ in chosen], np.float32
    )
    plain, mirrored = small.reshape(len(small), -1), small[:, :, ::-1].reshape(len(small), -1)
    norms = (plain * plain).sum(1)
    before, after = (
        np.where(labels[:, None] != labels, norms[:, None] + norms - 2 * view @ plain.T, np.inf).min(1)
        for view in (plain, mirrored)
    )
    closer = after < MIRROR_CLOSENESS**2 * before
    return all(closer[labels == label].mean() <= 0.5 for label in set(labels))


def _visible(rgba: Pixels) -> Pixels:
    return (rgba[..., 3] > VISIBLE).view(np.uint8)
