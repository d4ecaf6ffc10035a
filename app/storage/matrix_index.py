"""Exact search on SQLite: each process keeps a collection's vectors as one matrix.

The matrix only grows, by the rows that were added since it last looked. Deleted images are noticed
when a search would return them, and are dropped when the matrix next has to move.
"""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from foveate.app.storage.database import chunks
from foveate.app.storage.tables import Row, images, vectors
from foveate.app.storage.vectors import Neighbour, tagged
from foveate.core.arrays import Floats, Indices

COLLECTIONS_KEPT = 8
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


class MatrixIndex:
    def __init__(self) -> None:
        self._matrix = lru_cache(COLLECTIONS_KEPT)(Matrix)

    def create(self, connection: sa.Connection, collection: Row) -> None:
        """The first search makes the matrix."""

    def drop(self, connection: sa.Connection, collection: Row) -> None:
        self._matrix.cache_clear()

    def nearest(
        self, connection: sa.Connection, collection: Row, query: Floats, count: int, required: Sequence[str]
    ) -> list[Neighbour]:
        known = self._matrix(collection.id, collection.dimensions).current(connection)
        if not len(known.numbers):
            return []
        scores = known.matrix @ query
        best = scores if len(scores) == len(known.numbers) else np.maximum.reduceat(scores, known.bounds[:-1])
        excluded = known.deleted
        if required:
            excluded = excluded | ~np.isin(known.numbers, _integers(connection, tagged(required)))
        candidates = np.where(excluded, -np.inf, best)
        wanted = count
        while True:
            top = _highest(candidates, wanted)
            numbers = known.numbers[top]
            alive = [
                n for part in chunks(numbers.tolist()) for n in connection.scalars(_ALIVE, {"numbers": part})
            ]
            if len(alive) == len(top):
                break
            gone = top[~np.isin(numbers, alive)]
            known.deleted[gone], candidates[gone] = True, -np.inf
            wanted *= 2
        return [
            Neighbour(
                int(known.numbers[i]),
                int(scores[known.bounds[i] : known.bounds[i + 1]].argmax()),
                float(best[i]),
            )
            for i in top[:count]
        ]


def _highest(scores: Floats, count: int) -> Indices:
    """The places of the highest finite scores. Ties keep their order, so that pages never overlap."""
    floor = np.partition(scores, -count)[-count] if count < len(scores) else -np.inf
    top = np.flatnonzero(scores >= floor if np.isfinite(floor) else np.isfinite(scores))
    return top[np.argsort(-scores[top], kind="stable")][:count]


def _integers(connection: sa.Connection, column: sa.Select[int]) -> Indices:
    """A column as an array. As one text, it comes many times faster than as rows."""
    text = connection.scalar(sa.select(sa.func.group_concat(column.subquery().c[0])))
    return np.fromstring(text or "", np.int64, sep=",")
