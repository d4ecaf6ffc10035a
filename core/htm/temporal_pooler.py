"""Groups of centres that follow one another in time (2018 paper, section 2.1; 2013 paper, section 3)."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from foveate.core.arrays import Floats, Indices, StoredIndices, require_shape
from foveate.core.nn.graph import Graph, Value

Inference = Literal["sum", "max"]

UNSEEN_TRANSITION = 1e-6  # lets a centre that no walk met join a group, and not hold one alone


@dataclass(frozen=True, eq=False)
class TemporalPooler:
    """`groups` gives each centre's group. A group's belief is the sum or the maximum of its centres'."""

    groups: StoredIndices
    inference: Inference = "sum"

    def __post_init__(self) -> None:
        require_shape("groups", self.groups, None)
        used = np.unique(self.groups)
        if not np.array_equal(used, np.arange(len(used))):
            raise ValueError("groups must be numbered from 0, without gaps")

    @property
    def size(self) -> int:
        return int(self.groups.max()) + 1

    def emit(self, graph: Graph, beliefs: Value) -> Value:
        """From beliefs `(n, centres, height, width)` to `(n, groups, height, width)`."""
        if self.inference == "sum":
            members = self.groups == np.arange(self.size)[:, None]
            return graph.op("Conv", beliefs, members.astype(np.float32)[..., None, None])
        # Groups of about one size make a table, filled up with repeats, whose maxima are one operation.
        widths = 2 ** np.ceil(np.log2(np.bincount(self.groups))).astype(int)
        maxima = []
        for width in np.unique(widths):
            alike = np.flatnonzero(widths == width)
            table = np.stack([np.resize(np.flatnonzero(self.groups == group), width) for group in alike])
            gathered = graph.op("Gather", beliefs, table, axis=1)
            maxima.append(graph.op("ReduceMax", gathered, np.array([2]), keepdims=0))
        places = np.argsort(np.argsort(widths, kind="stable"))
        return graph.op("Gather", graph.op("Concat", *maxima, axis=1), places, axis=1)


def learn(sequences: Indices, centres: int, groups: int, inference: Inference = "sum") -> TemporalPooler:
    """A pooler from sequences `(walks, steps)` of winning centres."""
    return TemporalPooler(temporal_groups(time_adjacency(sequences, centres), groups), inference)


def time_adjacency(sequences: Indices, centres: int) -> Floats:
    """How often centre `j` won right after centre `i`, in sequences `(walks, steps)`."""
    transitions = (sequences[:, :-1] * centres + sequences[:, 1:]).ravel()
    return np.bincount(transitions, minlength=centres**2).reshape(centres, centres).astype(np.float32)


def temporal_groups(adjacency: Floats, count: int) -> Indices:
    """Each centre's group, by agglomerative clustering of the normalised Markov graph.

    The papers name no linkage. This is average linkage: the two groups merge whose centres are on
    average most likely to follow one another, in either direction. Staying on one centre does not count.
    """
    size = len(adjacency)
    moves = (adjacency + adjacency.T).astype(np.float64) + UNSEEN_TRANSITION
    np.fill_diagonal(moves, 0)
    markov = moves / np.maximum(moves.sum(1, keepdims=True), UNSEEN_TRANSITION)
    affinity = markov + markov.T
    np.fill_diagonal(affinity, -np.inf)
    groups, members = np.arange(size), np.ones(size)
    for _ in range(size - count):
        a, b = divmod(int(affinity.argmax()), size)
        merged = (members[a] * affinity[a] + members[b] * affinity[b]) / (members[a] + members[b])
        affinity[a] = affinity[:, a] = merged
        affinity[b] = affinity[:, b] = -np.inf
        members[a] += members[b]
        groups[groups == b] = a
    return np.unique(groups, return_inverse=True)[1]
