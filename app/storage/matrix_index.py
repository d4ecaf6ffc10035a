"""Exact search on SQLite: each process keeps a collection's vectors as one matrix.

The matrix only grows, by the rows that were added since it last looked. Deleted images are noticed
when a search would return them, and are dropped when the matrix next has to move.
"""

import threading
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from foveate.app.storage.database import chunks
from foveate.app.storage.tables import Row, images, vectors
from foveate.app.storage.vectors import Neighbour, Scorer, tagged
from foveate.core.arrays import Floats, Indices

MIN_CHARGE = 4096  # bytes that even an empty collection counts for
MAX_CHARGE_FRACTION = 0.75  # of the cache, so that small collections never push out one that alone fills it
ROWS_AT_ONCE = 4096
GROWTH = 1.5

_ADDED = (
    sa.select(images.c.number, vectors.c.embedding)
    .join(vectors)
    .where(images.c.collection == sa.bindparam("collection"), images.c.number > sa.bindparam("after"))
    .order_by(images.c.number, vectors.c.part)
)
_ALIVE = sa.select(images.c.number).where(images.c.number.in_(sa.bindparam("numbers", expanding=True)))


@dataclass(frozen=True)
class Snapshot:
    """Image `numbers[i]` has the rows from `bounds[i]` to `bounds[i + 1]`."""

    matrix: Floats
    numbers: Indices
    bounds: Indices
    deleted: NDArray[np.bool_]


class Matrix:
    def __init__(self, collection_id: str, dimensions: int) -> None:
        self._collection_id = collection_id
        self._lock = threading.Lock()
        self._rows = np.empty((0, dimensions), np.float32)
        self._owners = np.empty(0, np.int64)
        self._snapshot: Snapshot | None = None

    @property
    def nbytes(self) -> int:
        """Without the room to grow in, which takes no memory until it is written."""
        return self._rows[: len(self._owners)].nbytes

    def current(self, connection: sa.Connection) -> Snapshot:
        with self._lock:
            after = int(self._owners[-1]) if len(self._owners) else 0
            try:
                added = connection.execute(_ADDED, {"collection": self._collection_id, "after": after})
                for rows in added.partitions(ROWS_AT_ONCE):
                    self._snapshot = None
                    self._append(connection, rows)
            except BaseException:
                self._owners = self._owners[self._owners <= after]  # the last image may lack some rows
                raise
            if self._snapshot is None:
                starts = np.flatnonzero(np.diff(self._owners, prepend=0))
                bounds = np.append(starts, len(self._owners))
                deleted = np.zeros(len(starts), bool)
                self._snapshot = Snapshot(self._rows[: bounds[-1]], self._owners[starts], bounds, deleted)
            return self._snapshot

    def _append(self, connection: sa.Connection, rows: Sequence[Row]) -> None:
        if len(self._owners) + len(rows) > len(self._rows):
            stored = sa.select(images.c.number).where(images.c.collection == self._collection_id)
            kept = np.flatnonzero(np.isin(self._owners, _integers(connection, stored)))
            room = np.empty((int((len(kept) + len(rows)) * GROWTH), self._rows.shape[1]), np.float32)
            self._rows.take(kept, axis=0, out=room[: len(kept)], mode="clip")
            self._rows, self._owners = room, self._owners[kept]
        # Searches that are under way hold views of the earlier rows only.
        self._rows[len(self._owners) :][: len(rows)] = [row.embedding for row in rows]
        self._owners = np.append(self._owners, [row.number for row in rows])


class Scan:
    """One query's score for every vector of a matrix. Calling it gives the `Ranking`."""

    def __init__(self, matrix: Matrix, known: Snapshot, query: Floats) -> None:
        self._matrix, self._known, self._query = matrix, known, query
        self._scores = self._best = known.matrix @ query
        if len(self._scores) > len(known.numbers):
            self._best = np.maximum.reduceat(self._scores, known.bounds[:-1])

    def __call__(self, connection: sa.Connection, count: int, required: Sequence[str]) -> list[Neighbour]:
        found, met_deleted = self._rank(connection, count, required)
        # An image that seems deleted may have been replaced while the query waited for a core.
        if met_deleted and (now := self._matrix.current(connection)) is not self._known:
            found, _ = Scan(self._matrix, now, self._query)._rank(connection, count, required)
        return found

    def _rank(
        self, connection: sa.Connection, count: int, required: Sequence[str]
    ) -> tuple[list[Neighbour], bool]:
        known = self._known
        excluded = known.deleted
        if required:
            excluded = excluded | ~np.isin(known.numbers, _integers(connection, tagged(required)))
        candidates = np.where(excluded, -np.inf, self._best)
        wanted = count
        while True:
            top = _highest(candidates, wanted)
            numbers = known.numbers[top]
            alive = [
                n for part in chunks(numbers.tolist()) for n in connection.scalars(_ALIVE, {"numbers": part})
            ]
            if len(alive) == len(top):
                return [self._neighbour(i) for i in top[:count]], wanted > count
            gone = top[~np.isin(numbers, alive)]
            known.deleted[gone], candidates[gone] = True, -np.inf
            wanted *= 2

    def _neighbour(self, place: int) -> Neighbour:
        start, stop = self._known.bounds[place : place + 2]
        part = self._scores[start:stop].argmax()
        return Neighbour(int(self._known.numbers[place]), int(part), float(self._best[place]))


class MatrixIndex:
    """Keeps the most recently searched collections' matrices, as far as `max_bytes` allows."""

    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._lock = threading.Lock()
        self._matrices: OrderedDict[str, Matrix] = OrderedDict()

    def create(self, connection: sa.Connection, collection: Row) -> None:
        """The first search makes the matrix."""

    def drop(self, connection: sa.Connection, collection: Row) -> None:
        with self._lock:
            self._matrices.pop(collection.id, None)

    def scorer(self, connection: sa.Connection, collection: Row) -> Scorer:
        with self._lock:
            if is_new := collection.id not in self._matrices:
                self._matrices[collection.id] = Matrix(collection.id, collection.dimensions)
            self._matrices.move_to_end(collection.id)
            matrix = self._matrices[collection.id]
        before = matrix.nbytes
        known = matrix.current(connection)
        if is_new or matrix.nbytes > before:
            self._evict()
        return partial(Scan, matrix, known)

    def _evict(self) -> None:
        with self._lock:
            ceiling = MAX_CHARGE_FRACTION * self._max_bytes
            charges = {id: min(max(each.nbytes, MIN_CHARGE), ceiling) for id, each in self._matrices.items()}
            total = sum(charges.values())
            while total > self._max_bytes:
                total -= charges[self._matrices.popitem(last=False)[0]]


def _highest(scores: Floats, count: int) -> Indices:
    """The places of the highest finite scores. Ties keep their order, so that pages never overlap."""
    floor = np.partition(scores, -count)[-count] if count < len(scores) else -np.inf
    top = np.flatnonzero(scores >= floor if np.isfinite(floor) else np.isfinite(scores))
    return top[np.argsort(-scores[top], kind="stable")][:count]


def _integers(connection: sa.Connection, column: sa.Select[int]) -> Indices:
    """A column as an array. As one text, it comes many times faster than as rows."""
    text = connection.scalar(sa.select(sa.func.group_concat(column.subquery().c[0])))
    return np.fromstring(text or "", np.int64, sep=",")
