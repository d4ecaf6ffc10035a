"""The three grey-level features of the 2013 paper. Both texture features use its displacement, [1, 0]."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from foveate.core.arrays import Floats, Pixels
from foveate.core.sensors.fields import LEVELS, Planes, flatten, histogram
from foveate.core.sensors.spaces import grey

# Most differences are small, so the bins double in width: 0-1, 2-3, 4-7, ..., 128-255.
DIFFERENCE_BINS = np.log2(np.maximum(np.arange(256), 1)).astype(np.uint8)


@dataclass(frozen=True)
class GreyPatches:
    """Grey levels from 0 to 1."""

    kind: Literal["grey"] = "grey"

    def planes(self, rgb: Pixels) -> Planes:
        return grey(rgb)[..., None] / np.float32(255)

    def patterns(self, fields: Planes) -> Floats:
        return flatten(fields)


@dataclass(frozen=True)
class Glc:
    """The grey-level co-occurrence matrix of a field: the fraction of each (level, level to its right)."""

    kind: Literal["glc"] = "glc"

    def planes(self, rgb: Pixels) -> Planes:
        return grey(rgb)[..., None] // (256 // LEVELS)

    def patterns(self, fields: Planes) -> Floats:
        return histogram(fields[..., :-1, 0] * LEVELS + fields[..., 1:, 0], LEVELS**2)


@dataclass(frozen=True)
class Gld:
    """Grey-level differences: how far each pixel is from the one to its right, and 0 in the last column.

    The papers do not say what a node receives. `form` is the field's `patch` of differences, their
    `histogram`, or four `statistics`: mean, root mean square, and the histogram's energy and entropy.
    """

    kind: Literal["gld"] = "gld"
    form: Literal["patch", "histogram", "statistics"] = "histogram"

    def planes(self, rgb: Pixels) -> Planes:
        levels = grey(rgb).astype(np.int16)
        return np.abs(np.diff(levels, append=levels[:, -1:])).astype(np.uint8)[..., None]

    def patterns(self, fields: Planes) -> Floats:
        if self.form == "patch":
            return flatten(fields) / np.float32(255)
        fractions = histogram(DIFFERENCE_BINS[fields[..., 0]], LEVELS)
        if self.form == "histogram":
            return fractions
        differences = flatten(fields) / 255
        entropy = -(fractions * np.log(np.maximum(fractions, 1e-9))).sum(-1) / np.log(LEVELS)
        statistics = [
            differences.mean(-1),
            np.sqrt((differences**2).mean(-1)),
            (fractions**2).sum(-1),
            entropy,
        ]
        return np.stack(statistics, -1, dtype=np.float32)
