"""Collections themselves: making, listing and deleting them, and asking for their long work."""

import time
from pathlib import Path

import sqlalchemy as sa

from foveate.app.schemas import CollectionInfo, CollectionList, CollectionOptions, Job
from foveate.app.services.deletion import Deletion
from foveate.app.services.jobs import Jobs
from foveate.app.services.models import require_name
from foveate.app.services.registry import Registry
from foveate.app.services.uploads import Uploads
from foveate.app.storage.store import Store
from foveate.app.storage.tables import Row, collections, images, is_live, new_id
from foveate.app.storage.vectors import VectorIndex
from foveate.core.errors import Conflict, NotFound
from foveate.core.progress import Progress, silent
from foveate.core.retrieval.encoders import open_encoder

_BY_NAME = collections.select().where(collections.c.name == sa.bindparam("name"))


def find_collection(connection: sa.Connection, name: str, *, keep: bool = False) -> Row:
    """With `keep`, it cannot be changed or deleted until the transaction ends."""
    require_name(name)
    query = _BY_NAME.with_for_update(read=True) if keep else _BY_NAME
    if (row := connection.execute(query, {"name": name}).first()) is None:
        raise _no_such_collection(name)
    return row


class Collections:
    def __init__(
        self,
        store: Store,
        index: VectorIndex,
        uploads: Uploads,
        registry: Registry,
        jobs: Jobs,
        deletion: Deletion,
    ) -> None:
        self._store, self._index, self._uploads = store, index, uploads
        self._registry, self._jobs, self._deletion = registry, jobs, deletion

    def all(self) -> CollectionList:
        return CollectionList(collections=self._infos(is_live(collections)))

    def get(self, name: str) -> CollectionInfo:
        require_name(name)
        if not (found := self._infos(collections.c.name == name)):
            raise _no_such_collection(name)
        return found[0]

    def row(self, name: str) -> Row:
        with self._store.reading() as connection:
            return find_collection(connection, name)

    def put(
        self, name: str, options: CollectionOptions, progress: Progress = silent
    ) -> tuple[CollectionInfo, bool]:
        """Make a collection, or change its model. Also returns whether it is new."""
        if options.model:
            self._registry.get(options.model, fresh=True)
        try:
            self.row(name)
            created = False
        except NotFound:
            created = self._create(name, options, progress)
        with self._store.writing() as connection:
            row = self._lock(connection, name)
            if "descriptor" in options.model_fields_set and options.descriptor != row.descriptor:
                raise Conflict(
                    f"The collection {name!r} holds {row.descriptor!r} vectors, which cannot be mixed with "
                    "others. Delete it first, or choose another name."
                )
            if "model" in options.model_fields_set and options.model != row.model:
                connection.execute(collections.update().filter_by(id=row.id).values(model=options.model))
                self._jobs.submit(connection, "relabel", row.id, name)
        return self.get(name), created

    def delete(self, name: str) -> None:
        """Its images go too, and its unfinished jobs are cancelled."""
        with self._store.writing() as connection:
            row = self._lock(connection, name)
            self._deletion.mark(connection, collections, row, "The collection was deleted.")
        self._deletion.purge_collection(row)

    def import_images(self, name: str, archive: Path) -> Job:
        with self._uploads.keeping(archive) as (connection, key):
            row = find_collection(connection, name, keep=True)
            return self._jobs.submit(connection, "index", row.id, name, file=key)

    def relabel(self, name: str) -> Job:
        with self._store.writing() as connection:
            row = find_collection(connection, name, keep=True)
            return self._jobs.submit(connection, "relabel", row.id, name)

    def _create(self, name: str, options: CollectionOptions, progress: Progress) -> bool:
        encoder = open_encoder(options.descriptor, progress)
        added = self._store.database.insert(collections).values(
            id=new_id(), name=name, descriptor=options.descriptor, encoder=encoder.id,
            dimensions=encoder.dimensions, model=options.model, created_at=time.time(),
        )  # fmt: skip
        with self._store.writing() as connection:
            if row := connection.execute(added.on_conflict_do_nothing().returning(collections)).first():
                self._index.create(connection, row)
            return row is not None

    def _lock(self, connection: sa.Connection, name: str) -> Row:
        require_name(name)
        if (row := connection.execute(_BY_NAME.with_for_update(), {"name": name}).first()) is None:
            raise _no_such_collection(name)
        return row

    def _infos(self, which: sa.ColumnElement[bool]) -> list[CollectionInfo]:
        count = sa.select(sa.func.count()).where(images.c.collection == collections.c.id).scalar_subquery()
        query = sa.select(collections, count.label("images")).where(which).order_by(collections.c.name)
        with self._store.reading() as connection:
            return [CollectionInfo.model_validate(row) for row in connection.execute(query)]


def _no_such_collection(name: str) -> NotFound:
    return NotFound(f"There is no collection named {name!r}. Create it, or list the collections.")
