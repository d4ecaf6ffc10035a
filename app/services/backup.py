"""Copying one installation into another, of either kind: for backups, and for moving to many machines."""

import logging
from collections.abc import Set

import sqlalchemy as sa

from foveate.app.schemas.jobs import ACTIVE
from foveate.app.services.installation import Installation
from foveate.app.settings import Settings
from foveate.app.storage import tables
from foveate.app.storage.database import FILE_NAME, MAX_PARAMETERS
from foveate.app.storage.files import Missing
from foveate.app.storage.store import transfer
from foveate.core.errors import Conflict, NotFound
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
COPY_SECONDS = 7 * 86_400

log = logging.getLogger(__name__)


def copy_installation(source: Settings, target: Settings) -> dict[str, int]:
    """The copy shows one moment of the source, and appears whole or not at all. Returns what it holds."""
    if source.database_url is None and not (source.data_dir / FILE_NAME).exists():
        raise NotFound(f"{source.data_dir} is not a data folder: it has no {FILE_NAME}.")
    with Installation(source) as old, Installation(target) as new:
        with new.store.reading() as connection:
            _require_empty(connection)
        tried: set[str] = set()
        while True:
            with old.store.database.snapshot() as snapshot:
                needed = set(snapshot.scalars(FILES))
                fresh = sorted(needed - tried)
                tried.update(fresh)
                # A file that is missing was most likely deleted since the snapshot, so take another.
                if missing := _copy_files(old, new, fresh):
                    log.warning("%d files are gone from the source; the copy leaves them out", missing)
                else:
                    return _copy_rows(snapshot, new, needed, tried - needed)


def _require_empty(connection: sa.Connection) -> None:
    if any(connection.execute(table.select().limit(1)).first() for table in COPIED):
        raise Conflict("The target holds data already, and nothing was changed. Copy into an empty one.")


def _copy_files(old: Installation, new: Installation, keys: list[str]) -> int:
    def is_missing(key: str) -> bool:
        try:
            new.store.files.put(key, old.store.files.get(key))
        except Missing:
            return True
        return False

    new.store.announce(keys, seconds=COPY_SECONDS)
    return sum(transfer(is_missing, keys, silent, "copying"))


def _copy_rows(
    snapshot: sa.Connection, new: Installation, needed: Set[str], stale: Set[str]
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
        new.store.claim(connection, list(needed))
        new.store.release(connection, list(stale))
        return {
            t.name: connection.execute(sa.select(sa.func.count()).select_from(t)).scalar_one()
            for t in COUNTED
        }
