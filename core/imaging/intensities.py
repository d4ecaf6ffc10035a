"""From a sensor's values, of more than 8 bits, to grey levels: the window of scientific viewers."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from pydantic import FiniteFloat

from foveate.core.arrays import Pixels

SENSOR_DEPTHS = (8, 10, 12, 14, 16)
WIDENED = 257  # the factor that makes 16 bits of 8
MAX_OVERSHOOT = 1 / 8  # of the span: noise and resampling leave values a little outside their range
MIN_COUNTS = 255  # to stretch fewer would only magnify noise
NARROW = 1 / 4  # floats that fill less of a sensor's depth are not counts, but degrees, metres or the like
MAX_CLIPPED = 1 / 5  # of a frame's pixels. With more outside a model's range, it is of another sensor
MAX_VALUE = 1e30  # past it, a float stands for "no data"


@dataclass(frozen=True)
class IntensityRange:
    """The values that become black and white."""

    black: FiniteFloat
    white: FiniteFloat

    def __post_init__(self) -> None:
        if not -2 * MAX_VALUE < self.black < self.white < 2 * MAX_VALUE:
            raise ValueError("black must be below white")

    @classmethod
    def spanning(cls, ranges: Collection[Self]) -> Self | None:
        return cls(min(r.black for r in ranges), max(r.white for r in ranges)) if ranges else None

    def holds(self, values: np.ndarray) -> bool:
        return bool(np.mean((values < self.black) | (values > self.white)) <= MAX_CLIPPED)

    def levels(self, values: np.ndarray) -> Pixels:
        levels = np.subtract(values, self.black, dtype=np.float32)
        levels.clip(0, self.white - self.black, out=levels)
        levels *= 255 / (self.white - self.black)
        return np.asarray(np.rint(levels, out=levels), np.uint8)


def eight_bit(values: np.ndarray, wanted: IntensityRange | None) -> tuple[Pixels, IntensityRange | None]:
    """The levels, and the range that gave them: `wanted`, if that holds the frame, or else its own.

    Values that say for themselves what is white have no range: floats from 0 to 1, and widened bytes.
    """
    is_float = values.dtype.kind == "f"
    if values.dtype == np.uint16 and not (values[::16] % WIDENED).any() and not (values % WIDENED).any():
        return (values // WIDENED).astype(np.uint8), None
    values = values if values.dtype == np.uint16 else _finite(values)
    despeckled = cv2.medianBlur(np.ascontiguousarray(values), 3)  # without stuck pixels and columns
    low, high = float(despeckled.min()), float(despeckled.max())
    if is_float and low >= -MAX_OVERSHOOT and high <= 1 + MAX_OVERSHOOT:
        return IntensityRange(0, 1).levels(values), None
    chosen = wanted if wanted and wanted.holds(despeckled) else _own(low, high, is_float, values.ndim == 2)
    return chosen.levels(values), chosen


def _own(low: float, high: float, is_float: bool, is_grey: bool) -> IntensityRange:
    """Cameras put 10 to 14 bits into 16-bit files, so white is the top of the least depth that holds them.

    Black is 0, unless the values stand far from it, as those of a thermal camera or a CT scanner do.
    """
    white, span = next((2**depth - 1 for depth in SENSOR_DEPTHS if high < 2**depth), high), high - low
    is_narrow = low > span or (is_float and span < NARROW * white)
    if not (is_grey and is_narrow) and low >= -MAX_OVERSHOOT * span:
        return IntensityRange(0, white)
    margin = max((1e-4 * abs(high) if is_float else MIN_COUNTS) - span, 0) / 2
    return IntensityRange(low - margin, high + margin) if margin or span else IntensityRange(0, white)


def _finite(values: np.ndarray) -> np.ndarray:
    """As float32, with the lowest value wherever there is no data."""
    known = np.abs(values) < np.float64(MAX_VALUE)
    return np.where(known, values, values[known].min() if known.any() else 0).astype(np.float32)
