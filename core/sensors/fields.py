"""From a feature's planes to one pattern for each node of an HTM's first level.

A sensor works in two steps. `planes` turns a window into a feature image `(height, width, channels)`,
and `patterns` turns the nodes' square fields of it, `(..., side, side, channels)`, into vectors.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from foveate.core.arrays import Floats

LEVELS = 8
"""The quantisation levels of every co-occurrence matrix, Q in the 2013 paper."""

# Both ends of every pair of neighbours in planes `(..., height, width, channels)`, each pair once.
NEIGHBOUR_PAIRS = (
    (np.s_[..., :, :-1, :], np.s_[..., :, 1:, :]),
    (np.s_[..., :-1, :, :], np.s_[..., 1:, :, :]),
    (np.s_[..., :-1, :-1, :], np.s_[..., 1:, 1:, :]),
    (np.s_[..., :-1, 1:, :], np.s_[..., 1:, :-1, :]),
)

Planes = NDArray[Any]


def tile(planes: Planes, side: int) -> Planes:
    """Cut `(n, height, width, channels)` into fields `(n, rows, columns, side, side, channels)`."""
    count, height, width, channels = planes.shape
    return planes.reshape(count, height // side, side, width // side, side, channels).swapaxes(2, 3)


def flatten(fields: Planes) -> Floats:
    """Each field's values in reading order."""
    return np.asarray(fields.reshape(*fields.shape[:-3], -1), np.float32)


def histogram(codes: Planes, bins: int) -> Floats:
    """The fraction of each code in each field: `(..., height, width)` to `(..., bins)`."""
    rows = codes.reshape(-1, codes.shape[-2] * codes.shape[-1])
    counts = np.bincount((rows + bins * np.arange(len(rows))[:, None]).ravel(), minlength=bins * len(rows))
    return (counts.astype(np.float32) / np.float32(rows.shape[1])).reshape(*codes.shape[:-2], bins)
