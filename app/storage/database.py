"""The database: SQLite in the data folder, or PostgreSQL. Opening it brings its schema up to date."""

import os
import shutil
import sqlite3
import time
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import sqlalchemy as sa
from filelock import FileLock
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.engine.interfaces import DBAPIConnection

from foveate.app.storage import migrations
from foveate.app.storage.files import DiskFull, Files, Unreachable, disk_errors
from foveate.core.errors import InvalidInput, Unavailable

FILE_NAME = "foveate.sqlite"
BUSY_SECONDS = 60
SHRINK_SECONDS = 0.5  # writers wait for as long as this does
# Without these, each end waits two hours for a machine that has vanished, and its locks are held as long.
CLIENT_TIMEOUTS = {
    "connect_timeout": "5",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "tcp_user_timeout": "30000",
}
SERVER_TIMEOUTS = (
    "SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_user_timeout = 30000"
)
MIN_PGVECTOR = (0, 8)  # which brought iterative scans
PGVECTOR_VERSION = sa.text("SELECT extversion FROM pg_extension WHERE extname = 'vector'")
MAX_PARAMETERS = 1000  # in one statement; far below what either database takes


def chunks[T](items: Sequence[T]) -> Iterator[Sequence[T]]:
    return (items[i : i + MAX_PARAMETERS] for i in range(0, len(items), MAX_PARAMETERS))


@contextmanager
def setting_up(what: str) -> Iterator[None]:
    """Explains a damaged file, or too few rights."""
    try:
        yield
    except sa.exc.DBAPIError as error:
        raise Unavailable(f"{what} cannot be set up: {_cause(error)}.") from error


def is_writable(data_dir: Path) -> bool:
    """Whether SQLite can be opened in this folder."""
    path = data_dir / FILE_NAME
    files = (path, path.with_suffix(".lock"))
    return all(os.access(each, os.W_OK) for each in (data_dir, *files) if each.exists())


def copy_sqlite(source_dir: Path, target_dir: Path) -> None:
    """Copy one moment of the database in a folder that this process cannot write to."""
    source, target = source_dir / FILE_NAME, target_dir / FILE_NAME
    with disk_errors(), _explained():
        if source.with_name(f"{FILE_NAME}-shm").exists():  # a server may be writing, through another mount
            with (
                closing(sqlite3.connect(f"{source.as_uri()}?mode=ro", uri=True)) as reader,
                closing(sqlite3.connect(target)) as writer,
            ):
                reader.backup(writer)
        else:
            for name in (FILE_NAME, f"{FILE_NAME}-wal"):
                if (source_dir / name).exists():
                    shutil.copyfile(source_dir / name, target_dir / name)


class Database:
    def __init__(self, url: str | None, data_dir: Path, files: Files) -> None:
        """Only a migration reads the `files`."""
        self.embedded = url is None
        if self.embedded and not is_writable(data_dir):
            raise Unavailable(
                f"The data folder {data_dir} is read-only. "
                "Make it writable, or copy it into a new one with `foveate restore`."
            )
        with setting_up("The database"):
            self.engine = _sqlite(data_dir / FILE_NAME) if url is None else _postgresql(url)
            self._migrate(files)
            self._require_pgvector()

    def _migrate(self, files: Files) -> None:
        with self.reading() as connection:
            current = migrations.is_current(connection)
        if not current:
            with self.writing() as connection:
                self.lock(connection, ["migration"])  # several processes may start at once
                self._install_pgvector(connection)
                migrations.upgrade(connection, files)

    def _install_pgvector(self, connection: sa.Connection) -> None:
        # Not with IF NOT EXISTS, which Azure refuses to all but administrators although it would do nothing.
        if self.embedded or connection.scalar(PGVECTOR_VERSION):
            return
        try:
            connection.exec_driver_sql("CREATE EXTENSION vector")
        except sa.exc.DBAPIError as error:
            raise Unavailable(
                f"The database lacks pgvector, and Foveate cannot add it: {_cause(error)}. "
                "Have an administrator run CREATE EXTENSION vector in it."
            ) from error

    def _require_pgvector(self) -> None:
        if self.embedded:
            return
        with self.reading() as connection:
            found = connection.scalar(PGVECTOR_VERSION)
        if tuple(map(int, found.split(".")[:2])) < MIN_PGVECTOR:
            raise Unavailable(
                f"The database has pgvector {found}, and search needs {MIN_PGVECTOR[0]}.{MIN_PGVECTOR[1]}. "
                "Install a newer one, then run ALTER EXTENSION vector UPDATE."
            )

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        with _explained(), self.engine.connect() as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        """One transaction, on disk when the block ends."""
        with _explained(), self.engine.begin() as connection:
            if self.embedded:
                # A transaction that begins by reading fails at once, without waiting, if another writes.
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    @contextmanager
    def snapshot(self) -> Iterator[sa.Connection]:
        """Reading in which every statement sees the same moment. Writers are not held up."""
        with self.reading() as connection:
            begin = "BEGIN" if self.embedded else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
            connection.exec_driver_sql(begin)
            yield connection

    def lock(self, connection: sa.Connection, names: Iterable[str]) -> None:
        """Keep other writers off these names until the transaction ends. SQLite has one writer anyway."""
        if not self.embedded:
            # In one order everywhere, so that two writers cannot wait for each other.
            for number in sorted({zlib.crc32(name.encode()) for name in names}):
                connection.execute(
                    sa.select(sa.func.pg_advisory_xact_lock(sa.literal(number, sa.BigInteger)))
                )

    def insert(self, table: sa.Table) -> sqlite.Insert | postgresql.Insert:
        """An insert that takes `on_conflict_do_nothing` and `on_conflict_do_update`."""
        return sqlite.insert(table) if self.embedded else postgresql.insert(table)

    def clock(self) -> sa.ColumnElement[int]:
        """Unix milliseconds by the database's own clock, which is the same for every machine."""
        if self.embedded:
            return sa.literal(int(time.time() * 1000), sa.BigInteger)
        return sa.cast(sa.extract("epoch", sa.func.clock_timestamp()) * 1000, sa.BigInteger)

    def shrink(self) -> None:
        """After a large deletion, give back the space of SQLite's log, unless a reader still needs it."""
        if self.embedded:
            path = self.engine.url.database or ""
            with (
                suppress(sqlite3.Error),
                closing(sqlite3.connect(path, timeout=SHRINK_SECONDS)) as connection,
            ):
                connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        self.engine.dispose()


def _sqlite(path: Path) -> sa.Engine:
    engine = sa.create_engine(
        sa.URL.create("sqlite", database=str(path)),
        connect_args={"timeout": BUSY_SECONDS, "isolation_level": None},
        max_overflow=-1,
        hide_parameters=True,
    )

    @sa.event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        connection.executescript(
            "PRAGMA foreign_keys=ON; PRAGMA synchronous=FULL; PRAGMA journal_size_limit=8000000;"
        )

    # Switching to WAL fails without waiting if another process is doing the same.
    with FileLock(path.with_suffix(".lock")), _explained(), engine.connect() as connection:
        if connection.exec_driver_sql("PRAGMA journal_mode").scalar() != "wal":
            connection.exec_driver_sql("PRAGMA auto_vacuum=FULL")  # so that deleting shrinks the file
            connection.exec_driver_sql("PRAGMA journal_mode=WAL")
    return engine


def _postgresql(text: str) -> sa.Engine:
    try:
        url = sa.make_url(text)
    except sa.exc.ArgumentError, ValueError:
        url = None
    # DBOS needs the database's name, although libpq would guess one.
    if url is None or url.get_backend_name() not in ("postgres", "postgresql") or not url.database:
        raise InvalidInput("FOVEATE_DATABASE_URL must look like postgresql://user:password@host/database.")
    engine = sa.create_engine(
        url.set(drivername="postgresql+psycopg", query={**CLIENT_TIMEOUTS, **url.query}),
        pool_pre_ping=True,
        hide_parameters=True,
    )

    @sa.event.listens_for(engine, "connect")
    def configure(connection: DBAPIConnection, _: object) -> None:
        connection.cursor().execute(SERVER_TIMEOUTS)
        connection.commit()

    return engine


def _cause(error: Exception) -> str:
    return str(getattr(error, "orig", error)).partition("\n")[0]


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (sa.exc.OperationalError, sa.exc.TimeoutError, sqlite3.OperationalError) as error:
        cause = _cause(error)
        if "disk is full" in cause or "No space left" in cause:
            raise DiskFull from error
        raise Unreachable(f"The database does not answer ({cause}). Check it, then try again.") from error
