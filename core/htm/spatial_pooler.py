"""A codebook of patterns, and a Gaussian belief in each (2018 paper, section 2.1; 2013 paper, section 3)."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from foveate.core.arrays import Floats, Indices, StoredFloats, require_shape
from foveate.core.nn.graph import Graph, Value

MIN_SIMILARITY = 0.95
MAX_CENTRES = 2048
MIN_SIGMA = 1e-3
MAX_MAGNITUDE = 1e6  # far above any feature, and low enough that squared distances stay finite
NARROWING = 0.7  # of the similarity's σ after each pass that leaves the codebook short
BATCH = 256


@dataclass(frozen=True, eq=False)
class SpatialPooler:
    """`centres` is `(centres, dimensions)`. Raising `sigma` spreads a pattern's belief over more of them."""

    centres: StoredFloats
    sigma: Annotated[float, Field(ge=MIN_SIGMA, le=MAX_MAGNITUDE)]

    def __post_init__(self) -> None:
        require_shape("centres", self.centres, None, None)
        if len(self.centres) > MAX_CENTRES or np.abs(self.centres).max() > MAX_MAGNITUDE:
            raise ValueError("the codebook has too many centres, or values out of range")

    def winners(self, patterns: Floats) -> Indices:
        """The nearest centre to each of `(..., dimensions)`."""
        rows = patterns.reshape(-1, patterns.shape[-1])
        return _nearest(rows, self.centres)[0].reshape(patterns.shape[:-1])

    def emit(self, graph: Graph, patterns: Value) -> Value:
        """y = exp(−d²/σ²): from `(n, dimensions, height, width)` to `(n, centres, height, width)`."""
        scale = np.float32(self.sigma**-2)
        weights, bias = 2 * scale * self.centres, -scale * (self.centres**2).sum(1)
        match = graph.op("Conv", patterns, weights[..., None, None], bias)
        energy = graph.op("Mul", graph.op("ReduceSumSquare", patterns, np.array([1])), np.array(scale))
        # The lower bound keeps slow subnormal numbers out; the upper one catches rounding.
        bounds = np.array(-40, np.float32), np.array(0, np.float32)
        return graph.op("Exp", graph.op("Clip", graph.op("Sub", match, energy), *bounds))


def learn(patterns: Floats, size: int, spread: float, rng: np.random.Generator) -> SpatialPooler:
    """A pooler whose σ is `spread` times the median distance of a distinct pattern to its nearest centre."""
    centres = memorise(patterns[rng.permutation(len(patterns))], size)
    # A plain background repeats one pattern, which would pull the median to zero.
    _, distinct = np.unique((patterns * rng.random(patterns.shape[1], np.float32)).sum(1), return_index=True)
    typical = float(np.sqrt(np.median(_nearest(patterns[distinct], centres)[1])))
    if len(distinct) < 2 * len(centres):  # most patterns are centres themselves, so take the centres' spacing
        gaps = _squared_distances(centres, centres)
        typical = float(np.sqrt(np.median(np.sort(gaps)[:, min(1, len(centres) - 1)])))
    return SpatialPooler(centres, max(spread * typical, MIN_SIGMA))


def memorise(patterns: Floats, size: int) -> Floats:
    """Online k-means, from one centre up to `size`, or as many as there are different patterns.

    A pattern moves the nearest centre if their Gaussian similarity is at least 0.95, and else becomes a
    centre. The paper repeats this until the codebook is full and gives no σ. Here the first pass has a σ
    that suits the spread of all patterns, and each further pass a narrower one. Centres move once a batch.
    """
    centres, counts = patterns[:1].copy(), np.ones(1, np.float32)
    tolerance = -np.log(MIN_SIMILARITY)
    sigma = np.sqrt(2 * patterns.var(0).sum() / tolerance)
    rounding = 1e-5 * max(float((patterns**2).sum(1).max()), MIN_SIGMA)
    while len(centres) < size and (reach := tolerance * sigma**2) > rounding:
        for start in range(0, len(patterns), BATCH):
            batch = patterns[start : start + BATCH]
            winners, squared = _nearest(batch, centres)
            similar = squared <= reach
            moved, slots = np.unique(winners[similar], return_inverse=True)
            members = (slots == np.arange(len(moved))[:, None]).astype(np.float32)
            counts[moved] += members.sum(1)
            centres[moved] += members @ (batch[similar] - centres[winners[similar]]) / counts[moved, None]
            novel = _unlike_each_other(batch[~similar], reach)[: size - len(centres)]
            centres = np.concatenate([centres, novel])
            counts = np.concatenate([counts, np.ones(len(novel), np.float32)])
            if len(centres) == size:
                break
        sigma *= NARROWING
    return centres


def _unlike_each_other(patterns: Floats, reach: float) -> Floats:
    near = _squared_distances(patterns, patterns) <= reach
    kept = np.zeros(len(patterns), bool)
    for i in range(len(patterns)):
        kept[i] = not (near[i] & kept).any()
    return patterns[kept]


def _squared_distances(a: Floats, b: Floats) -> Floats:
    return np.asarray(np.maximum((a**2).sum(1)[:, None] - 2 * a @ b.T + (b**2).sum(1), 0))


def _nearest(patterns: Floats, centres: Floats) -> tuple[Indices, Floats]:
    """Each pattern's nearest centre, and the squared distance to it."""
    half_energy = (centres**2).sum(1) / 2
    batches = np.array_split(patterns, len(patterns) // (4 * BATCH) + 1)
    winners = np.concatenate([(batch @ centres.T - half_energy).argmax(1) for batch in batches])
    return winners, ((patterns - centres[winners]) ** 2).sum(1)
