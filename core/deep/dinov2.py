"""DINOv2 as a sensor: a short vector for each cell of 14 × 14 pixels."""

from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from foveate.core.arrays import Floats, Pixels, StoredFloats, StoredHalves, require_shape
from foveate.core.imaging import tiling
from foveate.core.pretrained import dinov2
from foveate.core.pretrained.weights import DINOV2_NAME, Dinov2Name

CELL = dinov2.PATCH
DEPTH = len(dinov2.TAPS) * dinov2.WIDTH
DIMENSIONS, SIMILAR_DIMENSIONS = 256, 32
TILE, TILE_MARGIN = 34, 3  # cells. The network's cost for each cell grows with their number.
TOKEN_STEP = 0.2  # tokens lie within ±25, and a byte holds them finer than the network's own rounding

Tokens = NDArray[np.int8]
"""DINOv2's patch tokens, `(..., DEPTH)`, in units of `TOKEN_STEP`. They do not depend on any model."""


def tokens(image: Pixels, threads: int | None = 1) -> Tokens:
    """`(rows, columns, DEPTH)` for an image whose sides are multiples of `CELL`."""
    patches = dinov2.network(threads)(image)[1]
    return np.asarray(np.rint(patches / TOKEN_STEP).clip(-127, 127), np.int8)


def tiled_tokens(image: Pixels) -> Tokens:
    """The same on every core. A large image is seen tile by tile."""
    result = np.empty((image.shape[0] // CELL, image.shape[1] // CELL, DEPTH), np.int8)
    for tile in chain(*tiling.tiles(result.shape, TILE, TILE_MARGIN, even=True)):
        pixels = image[*(slice(span.start * CELL, span.stop * CELL) for span in tile.outer)]
        result[tile.outer][tile.inner] = tokens(pixels, None)[tile.inner]
    return result


@dataclass(frozen=True, eq=False)
class Dinov2Sensor:
    """A linear projection of DINOv2's tokens. Its first dimensions are principal components."""

    mean: StoredFloats
    projection: StoredHalves
    weights: Dinov2Name = DINOV2_NAME

    def __post_init__(self) -> None:
        require_shape("mean", self.mean, DEPTH)
        require_shape("projection", self.projection, DEPTH, DIMENSIONS)

    def reduce(self, tokens: Tokens) -> Floats:
        rows = tokens.reshape(-1, DEPTH).astype(np.float32)
        rows -= self.mean
        return np.asarray(rows @ self._projection).reshape(*tokens.shape[:-1], DIMENSIONS)

    @cached_property
    def _projection(self) -> Floats:
        return self.projection.astype(np.float32)


def shuffled_channels(cells: Floats, rng: Generator) -> Floats:
    """Shuffle the feature channels to make a synthetic negative that keeps the cells' self-similarity.

    A few backgrounds cannot stand for the whole world, and without these a model takes whatever is new to it
    for an object. Channels of similar variance change places and signs; any further ones stay.
    """
    order = rng.permuted(np.arange(DIMENSIONS).reshape(-1, SIMILAR_DIMENSIONS), axis=1).ravel()
    shuffled = cells.copy()
    shuffled[..., :DIMENSIONS] = cells[..., order] * rng.choice(np.array([-1, 1], np.float32), DIMENSIONS)
    return shuffled


def learn(sample: Tokens) -> Dinov2Sensor:
    mean, projection = principal_components(sample, DIMENSIONS)
    return Dinov2Sensor(mean, projection.astype(np.float16))


def principal_components(sample: Tokens, count: int) -> tuple[Floats, Floats]:
    """The mean of a few thousand tokens, and their half-whitened axes, scaled to a mean variance of 1."""
    from scipy.linalg import eigh  # serving does without SciPy

    mean, deviations = sample.mean(0, np.float32), sample.std(0, np.float32)
    scales = deviations + deviations.mean() + 1e-3  # tempers the few channels that are far louder
    scaled = (sample - mean) / scales
    variances, axes = eigh(scaled.T @ scaled / len(scaled), subset_by_index=(DEPTH - count, DEPTH - 1))
    spreads = np.sqrt(np.maximum(variances, 1e-3))
    projection = axes / scales[:, None] / np.sqrt(spreads * spreads.mean())
    return mean, projection[:, ::-1]
