"""Makes time out of still images: a random walk of the field of view (2018 paper, section 2.1)."""

import numpy as np

from foveate.core.arrays import Indices

MOVES = np.array([(y, x) for y in (-1, 0, 1) for x in (-1, 0, 1) if y or x])


def random_walk(walks: int, steps: int, extent: tuple[int, int], rng: np.random.Generator) -> Indices:
    """Positions `(walks, steps, 2)` as (row, column) on a grid of `extent`.

    Each walk starts anywhere, moves to one of the eight neighbours at each step, and bounces off the border.
    """
    start = rng.integers(extent, size=(walks, 1, 2))
    free = start + MOVES[rng.integers(len(MOVES), size=(walks, steps))].cumsum(1)
    last = np.subtract(extent, 1)
    return np.asarray(last - np.abs(free % np.maximum(2 * last, 1) - last), np.int64)
