"""Deleting a model or collection in short steps, between which other writers get their turn.

One transaction gives its row a tombstone for a name, which makes it vanish at once and frees the name.
Its contents follow a few rows at a time. If the process dies meanwhile, a worker finishes the purge.
"""

import time

import sqlalchemy as sa

from foveate.app.services.jobs import Jobs
from foveate.app.storage.store import Store
from foveate.app.storage.tables import (
    TOMBSTONE,
    Row,
    collections,
    examples,
    images,
    is_live,
    models,
    versions,
)
from foveate.app.storage.vectors import VectorIndex

ROWS_PER_STEP = 100  # with their vectors, about 3 MB


class Deletion:
    def __init__(self, store: Store, index: VectorIndex, jobs: Jobs) -> None:
        self._store, self._index, self._jobs = store, index, jobs

    def mark(self, connection: sa.Connection, table: sa.Table, row: Row, reason: str) -> None:
        """Make a model or collection vanish, and cancel its jobs. Purge it after the commit."""
        self._jobs.cancel_all(connection, row.id, reason)
        connection.execute(table.update().filter_by(id=row.id).values(name=TOMBSTONE + row.id))

    def purge_model(self, model: Row) -> None:
        self._purge(versions.c.model, model.id, versions.c.version, versions.c.file)
        self._purge(examples.c.model, model.id, examples.c.id, examples.c.file)
        self._store.cache.remove(model.id)
        self._remove(models, model)

    def purge_collection(self, collection: Row) -> None:
        self._purge(images.c.collection, collection.id, images.c.number, images.c.file, images.c.thumbnail)
        with self._store.reading() as connection:  # outside any transaction, which it would wait for
            self._index.drop(connection, collection)
        self._remove(collections, collection)

    def resume(self) -> None:
        """Finish the purges that were cut short. Joining one that is under way does no harm."""
        for table, purge in (models, self.purge_model), (collections, self.purge_collection):
            with self._store.reading() as connection:
                marked = connection.execute(table.select().where(~is_live(table))).all()
            for row in marked:
                purge(row)

    def _purge(
        self, parent: sa.Column[str], owner: str, key: sa.Column[int] | sa.Column[str], *files: sa.Column[str]
    ) -> None:
        # From the end, because SQLite shrinks its file by moving the last pages into each gap.
        last = sa.select(key).where(parent == owner).order_by(key.desc()).limit(ROWS_PER_STEP)
        step = parent.table.delete().where(parent == owner, key.in_(last)).returning(*files)
        while True:
            began = time.monotonic()
            with self._store.writing() as connection:
                self._store.database.lock(connection, [f"purge {owner}"])
                rows = connection.execute(step).all()
                self._store.release(connection, [file for row in rows for file in row])
                held = time.monotonic() - began
            if len(rows) < ROWS_PER_STEP:
                return
            if self._store.database.embedded:
                time.sleep(held)  # SQLite's writers poll for the lock, and would seldom find it free

    def _remove(self, table: sa.Table, row: Row) -> None:
        with self._store.writing() as connection:
            connection.execute(table.delete().filter_by(id=row.id))
        self._store.database.shrink()
