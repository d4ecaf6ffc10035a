"""The two colour features of the 2013 paper, each in any of its four colour spaces."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from foveate.core.arrays import Floats, Pixels
from foveate.core.sensors.fields import LEVELS, NEIGHBOUR_PAIRS, Planes, flatten, histogram
from foveate.core.sensors.spaces import Space, convert, gamut

COMPONENT_PAIRS = ((0, 1), (0, 2), (1, 2), (0, 0), (1, 1), (2, 2))


@dataclass(frozen=True)
class ColourPatches:
    """The three components of each pixel, scaled alike so that the space keeps its distances."""

    kind: Literal["colour"] = "colour"
    space: Space = "lab"

    def planes(self, rgb: Pixels) -> Planes:
        return np.asarray(convert(rgb, self.space) / gamut(self.space)[1].max())

    def patterns(self, fields: Planes) -> Floats:
        return flatten(fields)


@dataclass(frozen=True)
class Rsccm:
    """Six reduced-size colour co-occurrence matrices of a field, each of 8×8 frequencies.

    A matrix pairs one component of each pixel with another component of each of its eight neighbours
    inside the field. Each component's range over sRGB is cut into eight equal levels.
    """

    kind: Literal["rsccm"] = "rsccm"
    space: Space = "lab"

    def planes(self, rgb: Pixels) -> Planes:
        low, extent = gamut(self.space)
        return np.clip((convert(rgb, self.space) - low) * (LEVELS / extent), 0, LEVELS - 1).astype(np.uint8)

    def patterns(self, fields: Planes) -> Floats:
        nodes = fields.shape[:-3]
        ends = [[fields[end].reshape(*nodes, -1, 3) for end in pair] for pair in NEIGHBOUR_PAIRS]
        pixels = np.concatenate([end for pair in ends for end in pair], -2)
        neighbours = np.concatenate([end for pair in ends for end in pair[::-1]], -2)
        codes = [pixels[..., i] * LEVELS + neighbours[..., j] for i, j in COMPONENT_PAIRS]
        return np.concatenate([histogram(pairs[..., None], LEVELS**2) for pairs in codes], -1)
