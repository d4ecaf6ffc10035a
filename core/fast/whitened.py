"""One-level HTMs with whitened codebooks, whose shared nodes run as a convolution.

They depart from the papers in the spatial pooler. Patterns are whitened before they are memorised, so
that centres are spent on structure and not on brightness, and the belief in a centre is its rectified
match, which needs no exponential. The temporal pooler is the papers'.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import Generator
from pydantic import Field

from foveate.core.arrays import Floats, Pixels, StoredFloats, require_shape
from foveate.core.fast import planes
from foveate.core.fast.planes import Sense
from foveate.core.htm import explorer, temporal_pooler
from foveate.core.htm.temporal_pooler import TemporalPooler
from foveate.core.nn.graph import Graph, Value

POOL = 2  # nodes averaged along each side of one cell of beliefs
MAX_FIELD, MAX_CENTRES = 8, 256
WALKS, STEPS = 1500, 12
FAINT = 0.03  # contrast below which a pattern is not amplified
WHITENING_FLOOR = 0.05  # of the mean variance; raising it keeps noise out of the codebook
K_MEANS_ROUNDS = 10


@dataclass(frozen=True)
class Plan:
    """A node sees `field` × `field` pixels. As many `groups` as `centres` means no temporal pooling."""

    sense: Sense
    field: int
    centres: int
    groups: int


@dataclass(frozen=True, eq=False)
class WhitenedNetwork:
    """`codebook` is `(centres, planes, field, field)`, with the whitening folded in."""

    sense: Sense
    codebook: StoredFloats
    temporal: TemporalPooler

    def __post_init__(self) -> None:
        field = self.codebook.shape[-1] if self.codebook.ndim else 0
        require_shape(
            "codebook", self.codebook, len(self.temporal.groups), planes.PLANES[self.sense], field, field
        )
        if field not in range(4, MAX_FIELD + 1, 2) or len(self.codebook) > MAX_CENTRES:
            raise ValueError(f"a codebook of shape {self.codebook.shape} is out of bounds")

    def emit(self, graph: Graph, sensed: dict[Sense, Value], step: int) -> Value:
        matches = graph.op("Relu", planes.emit_matches(graph, sensed, self.sense, self.codebook, step))
        # A group's belief is a sum, so neighbouring nodes can be averaged first, for a quarter of the work.
        return self.temporal.emit(
            graph, graph.op("AveragePool", matches, kernel_shape=[POOL] * 2, strides=[POOL] * 2)
        )


Networks = Annotated[tuple[WhitenedNetwork, ...], Field(min_length=1, max_length=3)]


def depth(networks: Networks) -> int:
    return sum(network.temporal.size for network in networks)


def emit(graph: Graph, networks: Networks, sensed: dict[Sense, Value], step: int) -> Value:
    """The root of each group's belief, `(n, depth, rows, columns)`, from nodes `step` pixels apart."""
    beliefs = (each.emit(graph, sensed, step) for each in networks)
    return graph.op("Sqrt", graph.op("Concat", *beliefs, axis=1))


def believer(networks: Networks, step: int) -> Callable[[Pixels], Floats]:
    """A function from a stack of images to the belief maps that `emit` gives."""
    graph = Graph()
    session = graph.compile(emit(graph, networks, planes.inputs(graph), step), spread=True)
    return lambda pixels: session(*planes.sense(pixels))[0]


def learn(plans: Sequence[Plan], images: Pixels, rng: Generator) -> Networks:
    """A network for each plan, from random walks over a stack of images."""
    sensed = planes.maps(images)
    return tuple(_learn(plan, sensed[plan.sense], rng) for plan in plans)


def whitening(covariance: np.ndarray, floor: float) -> Floats:
    """The ZCA matrix, which evens out all variances that are well above `floor` times their mean."""
    variances, axes = np.linalg.eigh(covariance)
    return np.asarray(axes / np.sqrt(variances + floor * variances.mean() + 1e-6) @ axes.T, np.float32)


def _learn(plan: Plan, maps: Floats, rng: Generator) -> WhitenedNetwork:
    fields = sliding_window_view(maps, (plan.field, plan.field), (2, 3))
    places = explorer.random_walk(WALKS, STEPS, fields.shape[2:4], rng)
    seen = fields[rng.integers(len(maps), size=(WALKS, 1)), :, places[..., 0], places[..., 1]]
    patterns = seen.reshape(WALKS * STEPS, -1)

    size = patterns.shape[1]
    centring = np.eye(size, dtype=np.float32) - (1 / size if plan.sense == "edge" else 0)
    patterns = patterns @ centring
    patterns /= np.sqrt((patterns**2).mean(1, keepdims=True) + FAINT**2)
    evening = whitening(patterns.T @ patterns / len(patterns), WHITENING_FLOOR)
    patterns = patterns @ evening

    centres = _spherical_k_means(patterns, plan.centres, rng)
    winners = (patterns @ centres.T).argmax(1).reshape(WALKS, STEPS)
    codebook = (centres @ evening @ centring).reshape(plan.centres, *seen.shape[2:])
    return WhitenedNetwork(plan.sense, codebook, temporal_pooler.learn(winners, plan.centres, plan.groups))


def _spherical_k_means(patterns: Floats, count: int, rng: Generator) -> Floats:
    """Unit centres. A pattern pulls its centre in proportion to its match, so flat ones count for little."""
    centres = rng.standard_normal((count, patterns.shape[1]), np.float32)
    for _ in range(K_MEANS_ROUNDS):
        matches = patterns @ centres.T
        centres += (matches * (matches == matches.max(1, keepdims=True))).T @ patterns
        centres /= np.linalg.norm(centres, axis=1, keepdims=True)
    return centres
