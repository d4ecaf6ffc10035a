"""Grey levels, and the four colour spaces of the 2013 paper."""

from functools import cache
from typing import Literal

import cv2
import numpy as np

from foveate.core.arrays import Floats, Pixels

Space = Literal["rgb", "i1i2i3", "uvw", "lab"]

OHTA = np.array([[1 / 3, 1 / 3, 1 / 3], [1 / 2, 0, -1 / 2], [-1 / 4, 1 / 2, -1 / 4]], np.float32)
XYZ_FROM_LINEAR_RGB = np.array(
    [[0.412453, 0.357580, 0.180423], [0.212671, 0.715160, 0.072169], [0.019334, 0.119193, 0.950227]],
    np.float32,
)


def grey(rgb: Pixels) -> Pixels:
    return np.asarray(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), np.uint8)


def convert(rgb: Pixels, space: Space) -> Floats:
    """An sRGB image `(height, width, 3)` in a space's customary units: white's lightness is 1 or 100."""
    if space == "uvw":
        return _uvw(rgb)
    unit = rgb * np.float32(1 / 255)
    if space == "lab":
        return np.asarray(cv2.cvtColor(unit, cv2.COLOR_RGB2Lab), np.float32)
    return np.asarray(unit @ OHTA.T) if space == "i1i2i3" else unit


@cache
def gamut(space: Space) -> tuple[Floats, Floats]:
    """The lowest value and the extent of each component, over all sRGB colours."""
    steps = np.arange(0, 256, 15, dtype=np.uint8)
    colours = convert(np.stack(np.meshgrid(steps, steps, steps), -1).reshape(1, -1, 3), space)[0]
    return colours.min(0), np.ptp(colours, axis=0)


def _uvw(rgb: Pixels) -> Floats:
    """CIE 1964 U*V*W* under D65.

    Black has no chromaticity, and the standard's W* is negative below 0.3% luminance, which would
    flip the hue. So W* stops at 0, where U* and V* vanish too.
    """
    unit = np.arange(256, dtype=np.float32) / 255
    linear = np.where(unit <= 0.04045, unit / 12.92, ((unit + 0.055) / 1.055) ** 2.4)
    xyz = linear[rgb] @ XYZ_FROM_LINEAR_RGB.T
    w = np.maximum(25 * np.cbrt(100 * xyz[..., 1:2]) - 17, 0)
    uv = 13 * w * (_chromaticity(xyz) - _chromaticity(XYZ_FROM_LINEAR_RGB.sum(1)))
    return np.concatenate([uv, w], -1, dtype=np.float32)


def _chromaticity(xyz: Floats) -> Floats:
    """CIE 1960 `(u, v)`."""
    total = np.maximum(xyz @ np.array([1, 15, 3], np.float32), np.float32(1e-9))
    return np.asarray(xyz[..., :2] * np.array([4, 6], np.float32) / total[..., None])
