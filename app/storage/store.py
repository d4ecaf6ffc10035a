"""The database and the files together, kept in step through any crash.

A file is listed in `loose_files` before it is written, and taken off that list by the transaction that
refers to it. The transaction that drops the last reference lists it again. The sweep marks a file as
released before deleting it, and a released file cannot be claimed. So a row never names a missing file,
every stray file is found without a scan, and a file that the catalogue never knew is never touched.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import sqlalchemy as sa

from foveate.app.settings import Settings
from foveate.app.storage.cache import Cache
from foveate.app.storage.database import MAX_PARAMETERS, Database, chunks
from foveate.app.storage.files import Content, Files, Folder
from foveate.app.storage.tables import loose_files, new_id
from foveate.core.errors import Unavailable
from foveate.core.progress import Progress, silent

TRANSFERS = 8  # at once; a disk commits their syncs together, and a bucket hides their round trips
WRITE_SECONDS = 3600  # how long a writer may stand still, before its files count as abandoned
RENEW_SECONDS = WRITE_SECONDS / 4  # so that a few renewals may fail
RELEASED = 0  # in place of a loose file's due time

log = logging.getLogger(__name__)


class Lapsed(Unavailable):
    def __str__(self) -> str:
        return "The work stood still for so long that its files were cleared away. Start it again."


def transfer[A, B](move: Callable[[A], B], items: Sequence[A], progress: Progress, stage: str) -> list[B]:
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
        self.files = open_files(settings)
        self.database = open_database(settings)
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
        self, kind: str, sources: Sequence[Callable[[], Content]], progress: Progress = silent
    ) -> Iterator[tuple[sa.Connection, list[str]]]:
        """Write files, then open the transaction that must refer to their keys, or release them.

        If the sweep takes the files first, as when the process is suspended, they are written again.
        """
        while True:
            keys = [f"{kind}/{new_id()}" for _ in sources]
            try:
                with self.announced(keys):
                    pairs = list(zip(keys, sources, strict=True))
                    transfer(lambda pair: self.files.put(pair[0], pair[1]()), pairs, progress, "storing")
                with self.writing() as connection:
                    self.claim(connection, keys)
                    yield connection, keys
                return
            except Lapsed:
                with self.writing() as connection:
                    self.release(connection, keys)  # some were written after the sweep had struck them off
            except BaseException:
                # Only keys that are still loose: a commit may have gone through although its reply was lost.
                with suppress(Unavailable), self.writing() as connection:
                    connection.info["released"] = True
                    _reschedule(connection, keys, RELEASED)
                raise

    @contextmanager
    def announced(self, keys: Sequence[str]) -> Iterator[None]:
        """List files that are about to be written. Unless claimed soon after the block, they are deleted."""
        done = threading.Event()

        def renew() -> None:
            while not done.wait(RENEW_SECONDS):
                with suppress(Unavailable), self.writing() as connection:
                    _reschedule(connection, keys, time.time() + WRITE_SECONDS)

        if keys:
            with self.writing() as connection:
                self._list_loose(connection, keys, time.time() + WRITE_SECONDS)
            threading.Thread(target=renew, name="renew", daemon=True).start()
        try:
            yield
        finally:
            done.set()

    def claim(self, connection: sa.Connection, keys: Sequence[str]) -> None:
        """Take announced files off the list, or raise `Lapsed` if the sweep got to any of them first."""
        for chunk in chunks(keys):
            if connection.execute(loose_files.delete().where(_claimable(chunk))).rowcount != len(chunk):
                raise Lapsed

    def release(self, connection: sa.Connection, keys: Sequence[str]) -> None:
        """Have files deleted after this transaction."""
        connection.info["released"] = True
        self._list_loose(connection, keys, RELEASED)

    def sweep(self) -> None:
        """Delete the loose files that are due."""
        due = loose_files.c.due <= time.time()
        while True:
            with self.reading() as connection:
                rows = connection.execute(loose_files.select().where(due).limit(MAX_PARAMETERS)).all()
            if not rows:
                return
            if abandoned := [row.file for row in rows if row.due != RELEASED]:
                with self.database.writing() as connection:
                    connection.execute(
                        loose_files.update().where(_claimable(abandoned), due).values(due=RELEASED)
                    )
                continue  # with those that their writers did not claim or renew at the last moment
            self.files.delete(keys := [row.file for row in rows])
            with self.database.writing() as connection:
                connection.execute(loose_files.delete().where(loose_files.c.file.in_(keys)))

    def _list_loose(self, connection: sa.Connection, keys: Sequence[str], due: float) -> None:
        if keys:
            listed = self.database.insert(loose_files).values(due=due)
            renewed = listed.on_conflict_do_update(index_elements=["file"], set_={"due": due})
            connection.execute(renewed, [{"file": key} for key in keys])


def _claimable(keys: Sequence[str]) -> sa.ColumnElement[bool]:
    return sa.and_(loose_files.c.file.in_(keys), loose_files.c.due != RELEASED)


def _reschedule(connection: sa.Connection, keys: Sequence[str], due: float) -> None:
    for chunk in chunks(keys):
        connection.execute(loose_files.update().where(_claimable(chunk)).values(due=due))


def open_database(settings: Settings) -> Database:
    url = settings.database_url.get_secret_value() if settings.database_url else None
    return Database(url, settings.data_dir, open_files(settings))


def open_files(settings: Settings) -> Files:
    if settings.storage_url is None:
        return Folder(settings.data_dir / "files", settings.min_free_bytes)
    from foveate.app.storage.bucket import Bucket  # obstore takes memory that one machine has no use for

    return Bucket(settings.storage_url)
