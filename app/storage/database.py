"""The database: SQLite in the data folder, or PostgreSQL. Opening it brings its schema up to date."""

import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import sqlalchemy as sa
from filelock import FileLock
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.engine.interfaces import DBAPIConnection

from foveate.app.storage import migrations
from foveate.app.storage.files import DiskFull, Unreachable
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
MAX_PARAMETERS = 1000  # in one statement; far below what either database takes

T = TypeVar("T")


def chunks(items: Sequence[T]) -> Iterator[Sequence[T]]:
    return (items[i : i + MAX_PARAMETERS] for i in range(0, len(items), MAX_PARAMETERS))


class Database:
    def __init__(self, url: str | None, data_dir: Path) -> None:
        self.embedded = url is None
        try:
            self.engine = _sqlite(data_dir / FILE_NAME) if url is None else _postgresql(url)
            self._migrate()
            self._require_pgvector()
        except sa.exc.DBAPIError as error:  # a damaged file, no pgvector, or too few rights
            raise Unavailable(f"The database cannot be set up: {_cause(error)}.") from error

    def _migrate(self) -> None:
        with self.reading() as connection:
            current = migrations.is_current(connection)
        if not current:
            with self.writing() as connection:
                self.lock(connection, ["migration"])  # several processes may start at once
                migrations.upgrade(connection)

    def _require_pgvector(self) -> None:
        if self.embedded:
            return
        with self.reading() as connection:
            found = connection.scalar(sa.text("SELECT extversion FROM pg_extension WHERE extname = 'vector'"))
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
    except (sa.exc.ArgumentError, ValueError):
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
