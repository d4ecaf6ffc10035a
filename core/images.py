"""The one decoder of image files, for training, detection and search alike."""

import io
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from PIL import Image

from foveate.core.arrays import Pixels

MAX_PIXELS = 120_000_000

Detail = Callable[[int, int], float]
"""From an upright width and height to the share of that resolution that the caller needs."""


@dataclass(frozen=True, eq=False)
class Picture:
    """An upright image. `rgb` may be smaller than `size`, the full `(width, height)` that boxes refer to.

    Transparent parts of `rgb` are blended into black; `alpha` is None for an opaque image.
    """

    rgb: Pixels
    size: tuple[int, int]
    alpha: Pixels | None = None

    @classmethod
    def of(cls, rgb: Pixels) -> "Picture":
        return cls(rgb, (rgb.shape[1], rgb.shape[0]))


def decode(data: bytes, *, max_pixels: int = MAX_PIXELS, detail: Detail | None = None) -> Picture:
    """Read an image file. With `detail`, the pixels may be reduced, but never below what it asks for."""
    image = Image.open(io.BytesIO(data))
    rgba = np.asarray(image.convert("RGBA"))
    alpha = rgba[..., 3].copy() if rgba[..., 3].min() < 255 else None
    return Picture((rgba[..., :3] * (rgba[..., 3:] / 255)).astype(np.uint8), image.size, alpha)
