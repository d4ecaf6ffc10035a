"""The database and the files together, kept in step through any crash.

A file is listed in `loose_files` before it is written, and taken off that list by the transaction that
refers to it. The transaction that drops the last reference lists it again. So a row never names a
missing file, every stray file is found without a scan, and a file that the catalogue never knew is
never touched.
"""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import sqlalchemy as sa

from foveate.app.settings import Settings
from foveate.app.storage.cache import Cache
from foveate.app.storage.database import MAX_PARAMETERS, Database, chunks
from foveate.app.storage.files import Content, Files, Folder
from foveate.app.storage.tables import jobs, loose_files, new_id
from foveate.core.errors import Unavailable
from foveate.core.progress import Progress, silent

TRANSFERS = 8  # at once; a disk commits their syncs together, and a bucket hides their round trips
WRITE_SECONDS = 3600  # how long a writer has to claim its files, before they count as abandoned

A = TypeVar("A")
B = TypeVar("B")
log = logging.getLogger(__name__)


def transfer(move: Callable[[A], B], items: Sequence[A], progress: Progress, stage: str) -> list[B]:
    """Apply `move` to several files at once."""
    if len(items) <= 1:
        return [move(item) for item in items]
    pool, done = ThreadPoolExecutor(TRANSFERS), []
    try:
        for chunk in chunks(items):
            for result in pool.map(move, chunk):
                done.append(result)
                progress(len(done) / len(items), stage)
    finally:
        pool.shutdown(cancel_futures=True)
    return done


class Store:
    def __init__(self, settings: Settings) -> None:
        self.cache = Cache(settings.data_dir)
        self.files = _open_files(settings)
        url = settings.database_url.get_secret_value() if settings.database_url else None
        self.database = Database(url, settings.data_dir)
        self.reading = self.database.reading

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        """One transaction. The files that it releases are deleted after it."""
        with self.database.writing() as connection:
            connection.info["released"] = False
            yield connection
            released = connection.info["released"]
        if released:
            try:
                self.sweep()
            except (Unavailable, OSError) as error:  # the write stands, and a worker sweeps again later
                log.warning("could not delete released files: %s", error)

    @contextmanager
    def adding(
        self,
        kind: str,
        sources: Sequence[Callable[[], Content]],
        owner: str = "",
        progress: Progress = silent,
    ) -> Iterator[tuple[sa.Connection, list[str]]]:
        """Write files, then open the transaction that must refer to their keys, or release them."""
        keys = [f"{kind}/{new_id()}" for _ in sources]
        self.announce(keys, owner)
        try:
            transfer(lambda i: self.files.put(keys[i], sources[i]()), range(len(keys)), progress, "storing")
            with self.writing() as connection:
                self.claim(connection, keys)
                yield connection, keys
        except BaseException:
            # Only keys that are still loose: a commit may have gone through although its reply was lost.
            with suppress(Unavailable), self.writing() as connection:
                connection.info["released"] = True
                for chunk in chunks(keys):
                    unclaimed = loose_files.update().where(loose_files.c.file.in_(chunk))
                    connection.execute(unclaimed.values(owner="", due=0))
            raise

    def announce(self, keys: Sequence[str], owner: str = "", seconds: float = WRITE_SECONDS) -> None:
        """List files that are about to be written. Unless claimed in time, they are deleted."""
        if not keys:
            return
        with self.writing() as connection:
            self._list_loose(connection, keys, owner, time.time() + seconds)

    def claim(self, connection: sa.Connection, keys: Sequence[str]) -> None:
        for chunk in chunks(keys):
            connection.execute(loose_files.delete().where(loose_files.c.file.in_(chunk)))

    def release(self, connection: sa.Connection, keys: Sequence[str], owner: str = "") -> None:
        """Have files deleted after this transaction, or once no job of `owner` could be reading them."""
        connection.info["released"] = True
        self._list_loose(connection, keys, owner, 0)

    def release_all(self, connection: sa.Connection, column: sa.Column[str], where: Any) -> None:
        connection.info["released"] = True
        listed = sa.select(column, sa.literal(""), sa.literal(0.0)).where(where)
        connection.execute(loose_files.insert().from_select(["file", "owner", "due"], listed))

    def sweep(self) -> None:
        """Delete the loose files that are due."""
        busy = sa.select(jobs.c.owner).where(jobs.c.state == "running")
        due = sa.select(loose_files.c.file).where(
            loose_files.c.due <= time.time(), loose_files.c.owner.not_in(busy)
        )
        while True:
            with self.reading() as connection:
                keys = connection.scalars(due.limit(MAX_PARAMETERS)).all()
            if not keys:
                return
            self.files.delete(keys)
            with self.database.writing() as connection:
                self.claim(connection, keys)

    def _list_loose(self, connection: sa.Connection, keys: Sequence[str], owner: str, due: float) -> None:
        if keys:
            listed = self.database.insert(loose_files).values(owner=owner, due=due)
            renewed = listed.on_conflict_do_update(index_elements=["file"], set_={"due": due})
            connection.execute(renewed, [{"file": key} for key in keys])


def _open_files(settings: Settings) -> Files:
    if settings.storage_url is None:
        return Folder(settings.data_dir / "files", settings.min_free_bytes)
    from foveate.app.storage.bucket import Bucket  # obstore takes memory that one machine has no use for

    return Bucket(settings.storage_url)
