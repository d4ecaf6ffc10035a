"""Copying one installation into another, of either kind: for backups, and for moving to many machines."""

import logging
from collections.abc import Iterator, Set
from contextlib import ExitStack, closing, contextmanager
from itertools import compress

import sqlalchemy as sa

from foveate.app.schemas.jobs import ACTIVE
from foveate.app.services.installation import Installation
from foveate.app.settings import Settings
from foveate.app.storage import tables
from foveate.app.storage.database import FILE_NAME, MAX_PARAMETERS, Database, copy_sqlite, is_writable
from foveate.app.storage.files import Files, Missing, Unreachable
from foveate.app.storage.store import Store, open_database, open_files, transfer
from foveate.core.errors import Conflict, NotFound, Unavailable
from foveate.core.progress import silent

LOCAL = (tables.installation, tables.workers, tables.loose_files)  # these mean nothing elsewhere
COPIED = [table for table in tables.catalogue.sorted_tables if table not in LOCAL]
COUNTED = (tables.models, tables.examples, tables.collections, tables.images)
FILES = sa.union_all(
    sa.select(tables.versions.c.file),
    sa.select(tables.examples.c.file),
    sa.select(tables.images.c.file),
    sa.select(tables.images.c.thumbnail),
    sa.select(tables.jobs.c.file).where(tables.jobs.c.state.in_(ACTIVE), tables.jobs.c.file.is_not(None)),
)

log = logging.getLogger(__name__)


def copy_installation(source: Settings, target: Settings) -> dict[str, int]:
    """The copy shows one moment of the source, and appears whole or not at all. Returns what it holds."""
    if source.database_url is None and not (source.data_dir / FILE_NAME).exists():
        raise NotFound(f"{source.data_dir} is not a data folder: it has no {FILE_NAME}.")
    files = open_files(source)
    with Installation(target) as new, ExitStack() as leases:
        with new.store.reading() as connection:
            _require_empty(connection)
        tried: set[str] = set()
        written: set[str] = set()
        missing: set[str] = set()
        while True:
            with _snapshot(source, new.store) as snapshot:
                needed = set(snapshot.scalars(FILES))
                fresh = _lacking(files, new.store, sorted(needed - tried))
                tried |= needed
                written.update(fresh)
                leases.enter_context(new.store.announced(fresh))
                # A file that is missing was most likely deleted since the snapshot, so take another.
                if gone := _copy_files(files, new.store.files, fresh):
                    missing |= gone
                    continue
                if lost := missing & needed:
                    log.warning("the copy lacks files that the source has lost: %d", len(lost))
                return _copy_rows(snapshot, new, written & needed, written - needed)


@contextmanager
def _snapshot(source: Settings, target: Store) -> Iterator[sa.Connection]:
    with ExitStack() as opened:
        if source.database_url or is_writable(source.data_dir):
            database = open_database(source)
        else:  # SQLite needs to write beside its file even to read it
            (scratch := opened.enter_context(target.cache.spool())).mkdir()
            copy_sqlite(source.data_dir, scratch)
            database = Database(None, scratch, open_files(source))
        with closing(database), database.snapshot() as snapshot:
            yield snapshot


def _require_empty(connection: sa.Connection) -> None:
    if any(connection.execute(table.select().limit(1)).first() for table in COPIED):
        raise Conflict("The target holds data already, and nothing was changed. Copy into an empty one.")


def _lacking(source: Files, target: Store, keys: list[str]) -> list[str]:
    """Without the files that the target has whole, as when the two share a folder or a bucket.

    Those are not this copy's to rewrite, nor to delete should it fail.
    """
    with target.reading() as connection:
        unfinished = set(connection.scalars(sa.select(tables.loose_files.c.file)))

    def is_lacking(key: str) -> bool:
        try:
            return key in unfinished or target.files.get(key) != source.get(key)
        except Unreachable:
            raise
        except Missing, Unavailable:  # a bucket may come with the first write, or hide what it lacks
            return True

    return list(compress(keys, transfer(is_lacking, keys, silent, "checking")))


def _copy_files(source: Files, target: Files, keys: list[str]) -> set[str]:
    """Returns the keys that the source has no file for."""

    def is_missing(key: str) -> bool:
        try:
            target.put(key, source.get(key))
        except Missing:
            return True
        return False

    return set(compress(keys, transfer(is_missing, keys, silent, "copying")))


def _copy_rows(
    snapshot: sa.Connection, new: Installation, written: Set[str], stale: Set[str]
) -> dict[str, int]:
    with new.store.writing() as connection:
        _require_empty(connection)
        for table in COPIED:
            rows = snapshot.execute(table.select().execution_options(yield_per=MAX_PARAMETERS))
            for some in rows.partitions():
                connection.execute(table.insert(), [row._asdict() for row in some])
            if "number" in table.c and not new.store.database.embedded:  # SQLite counts on by itself
                sequence = sa.func.pg_get_serial_sequence(table.name, "number")
                connection.execute(sa.select(sa.func.setval(sequence, sa.func.max(table.c.number))))
        for collection in connection.execute(tables.collections.select()).all():
            new.index.create(connection, collection)  # after its rows, which is many times quicker
        new.store.claim(connection, sorted(written))
        new.store.release(connection, list(stale))
        return {
            t.name: connection.execute(sa.select(sa.func.count()).select_from(t)).scalar_one()
            for t in COUNTED
        }
