"""The parts of a square over which the descriptors pool."""

import numpy as np

from foveate.core.arrays import Floats

CENTRE_SPREAD = 0.4  # of half of the side


def zones(side: int) -> Floats:
    """Weights `(side², 3)` of the centre, and of the upper and lower surround. A mirror changes none."""
    y, x = (np.indices((side, side)).reshape(2, -1) + 0.5) / side * 2 - 1
    centre = np.exp(-(x * x + y * y) / (2 * CENTRE_SPREAD**2))
    surround = (1 - centre) ** 2
    return np.stack([centre, surround * (y < 0), surround * (y > 0)], 1, dtype=np.float32)
