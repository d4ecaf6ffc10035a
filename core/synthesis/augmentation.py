"""Random geometric and photometric changes to a labelled photo."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from foveate.core import boxes
from foveate.core.arrays import Pixels
from foveate.core.boxes import Boxes

BRIGHTNESS, TINT = 0.12, 0.03  # standard deviations; small, because colour may be what tells labels apart
GREY = 0.12  # of the views of a photo
MAX_WIDENING = 0.25  # of its thickness, by which a typical tilt moves one end of an object

Doubles = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Affine:
    """`matrix` `(2, 3)` takes a photo's full-size pixels to a crop of `size`, a width and height."""

    matrix: Doubles
    size: tuple[int, int]

    @classmethod
    def random(
        cls,
        centre: Boxes | Doubles,
        side: int,
        scale: float,
        degrees: float,
        stretch: float,
        mirror: bool,
        rng: Generator,
    ) -> Affine:
        """A square around `centre`, stretched with this standard deviation, and perhaps mirrored."""
        linear = np.asarray(cv2.getRotationMatrix2D((0, 0), degrees, scale)[:, :2], np.float64)
        linear *= (-1 if mirror and rng.random() < 0.5 else 1) * np.exp(rng.normal(0, stretch)), 1
        return cls(np.c_[linear, side / 2 - linear @ centre], (side, side))

    def points(self, xy: Boxes) -> Doubles:
        return np.asarray(xy @ self.matrix[:, :2].T + self.matrix[:, 2])

    def boxes(self, xyxy: Boxes) -> Boxes:
        """The boxes of the inscribed ellipses, which stay tight under rotation (Kalra et al. 2021)."""
        sizes = np.sqrt(boxes.extents(xyxy) ** 2 @ (self.matrix[:, :2] ** 2).T)
        return boxes.around(self.points(boxes.centres(xyxy)), sizes)

    def warp(
        self, pixels: Pixels, full_size: tuple[int, int], fill: Sequence[float], zoom: int = 1
    ) -> Pixels:
        """Render the crop, `zoom` times as large, from `pixels` that show the photo at any resolution."""
        linear = zoom * self.matrix[:, :2] * full_size / pixels.shape[1::-1]
        matrix = np.c_[linear, zoom * self.matrix[:, 2] + linear.sum(1) / 2 - 0.5]
        return np.asarray(
            cv2.warpAffine(pixels, matrix, [zoom * n for n in self.size], borderValue=fill), np.uint8
        )


def tilt(xyxy: Boxes, degrees: float, rng: Generator) -> float:
    """A random angle of about so many degrees. It is smaller for thin objects, whose boxes it would widen."""
    extents = boxes.extents(xyxy)
    thinness = float(np.median(extents.min(1) / extents.max(1))) if len(xyxy) else 1
    return rng.normal(0, min(degrees, np.degrees(MAX_WIDENING * thinness)))


def relit(pixels: Pixels, rng: Generator) -> Pixels:
    """Jitter the brightness and the tint of RGB or premultiplied RGBA."""
    gains = np.exp(rng.normal(rng.normal(0, BRIGHTNESS), TINT, 3))
    return np.asarray(cv2.transform(pixels, np.diag([*gains, 1][: pixels.shape[2]])), np.uint8)


def sometimes_grey(rgb: Pixels, rng: Generator) -> Pixels:
    """Now and then, the image as a camera's night mode sees it: grey, from any mix of the colours."""
    if rng.random() >= GREY:
        return rgb
    return np.asarray(cv2.transform(rgb, np.tile(rng.dirichlet([2, 2, 2]), (3, 1))), np.uint8)
