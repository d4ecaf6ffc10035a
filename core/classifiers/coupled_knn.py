"""The top node of the papers: nearest neighbours in each network, and one vote (2018 paper, section 2.3)."""

import zlib
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Annotated, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from foveate.core.arrays import Floats, Indices, StoredBytes, StoredIndices, require_shape
from foveate.core.nn.graph import Graph, Session

STEPS = 31  # of a stored belief. Finer ones name no more windows rightly, and compress far worse.
MAX_VALUES = 2**28  # stored beliefs in one model, a byte each in memory
MAX_DIMENSIONS = 2**18
MAX_LABELS = 10_000
BATCH = 64

Neighbours = Annotated[int, Field(ge=1, le=16)]


@dataclass(frozen=True, eq=False)
class Samples:
    """One network's belief vectors of the training windows, as whole multiples of `step`, deflated."""

    deflated: StoredBytes
    count: Annotated[int, Field(ge=1, le=MAX_VALUES)]
    dimensions: Annotated[int, Field(ge=1, le=MAX_DIMENSIONS)]
    step: Annotated[float, Field(ge=1e-20, le=1e6)]

    @classmethod
    def of(cls, codes: NDArray[np.uint8], step: float) -> Self:
        return cls(np.frombuffer(zlib.compress(codes.data, 4), np.uint8), len(codes), codes.shape[1], step)

    def inflate(self) -> NDArray[np.uint8]:
        size = self.count * self.dimensions
        try:
            codes = np.frombuffer(zlib.decompressobj().decompress(self.deflated.tobytes(), size), np.uint8)
        except zlib.error as error:
            raise ValueError("the stored beliefs cannot be inflated") from error
        if len(codes) != size or codes.max() > STEPS:
            raise ValueError("the stored beliefs are cut off or out of range")
        return codes.reshape(self.count, self.dimensions)

    def distances(self, beliefs: Floats) -> Floats:
        """The Euclidean distance from each belief vector to each sample, `(n, count)`."""
        codes, energy = self._table
        queries = quantise(beliefs, self.step)
        products = _multiply()(codes, np.ascontiguousarray(queries.T))[0].T
        return np.asarray(self.step * np.sqrt(_energy(queries)[:, None] + energy - 2 * products), np.float32)

    @cached_property
    def _table(self) -> tuple[NDArray[np.uint8], Indices]:
        codes = self.inflate()
        return codes, _energy(codes)


@dataclass(frozen=True, eq=False)
class CoupledKnn:
    """`samples` has an entry for each network, and `label_ids` gives the label of each training window."""

    samples: Annotated[tuple[Samples, ...], Field(min_length=1)]
    label_ids: StoredIndices
    labels: Annotated[int, Field(ge=1, le=MAX_LABELS)]
    neighbours: Neighbours = 2
    kind: Literal["coupled_knn"] = "coupled_knn"

    def __post_init__(self) -> None:
        if len(self.label_ids.flat) * self.dimensions > MAX_VALUES:
            raise ValueError("the model stores too many beliefs")
        for samples in self.samples:
            require_shape("label_ids", self.label_ids, samples.count)
            samples.inflate()  # to refuse a damaged file now; the memory is taken only on first use
        if self.label_ids.min() < 0 or self.label_ids.max() >= self.labels:
            raise ValueError("a stored window has an unknown label")

    @property
    def dimensions(self) -> int:
        return sum(samples.dimensions for samples in self.samples)

    def predict(self, beliefs: Floats) -> Floats:
        """Each label's fraction of the votes. There is no background class."""
        fractions = np.empty((len(beliefs), self.labels), np.float32)
        cuts = np.cumsum([samples.dimensions for samples in self.samples])[:-1]
        for start in range(0, len(beliefs), BATCH):
            parts = np.split(beliefs[start : start + BATCH], cuts, axis=1)
            distances = [samples.distances(part) for samples, part in zip(self.samples, parts, strict=True)]
            fractions[start : start + BATCH] = vote(distances, self.label_ids, self.labels, self.neighbours)
        return fractions


def vote(distances: list[Floats], label_ids: Indices, labels: int, neighbours: int) -> Floats:
    """Each label's fraction of the nearest `neighbours` in all networks, from distances `(n, samples)`.

    Among labels with equally many votes, the one with the closest neighbour wins. The others' fractions are
    lowered by the least amount that a float can show, so that the largest is always the winner's.
    """
    nearest = [np.argsort(d, axis=1, kind="stable")[:, :neighbours] for d in distances]
    gaps = np.concatenate([np.take_along_axis(d, n, 1) for d, n in zip(distances, nearest, strict=True)], 1)
    voters = label_ids[np.concatenate(nearest, 1)]
    fractions = (voters[..., None] == np.arange(labels)).mean(1, dtype=np.float32)
    tied = fractions == fractions.max(1, keepdims=True)
    rows = np.arange(len(fractions))
    winners = voters[rows, np.where(np.take_along_axis(tied, voters, 1), gaps, np.inf).argmin(1)]
    tied[rows, winners] = False
    return np.asarray(np.where(tied, np.nextafter(fractions, np.float32(0)), fractions), np.float32)


def quantise(beliefs: Floats, step: float) -> NDArray[np.uint8]:
    return np.asarray(np.rint(np.minimum(beliefs * np.float32(1 / step), STEPS)), np.uint8)


def _energy(codes: NDArray[np.uint8]) -> Indices:
    return np.asarray(np.einsum("ij,ij->i", codes, codes, dtype=np.int64))


@cache
def _multiply() -> Session:
    """A product of byte matrices, which NumPy has no fast path for. As an input, neither is copied."""
    graph = Graph()
    a, b = graph.input([None, None], np.uint8), graph.input([None, None], np.uint8)
    return graph.compile(graph.op("MatMulInteger", a, b), threads=1)
