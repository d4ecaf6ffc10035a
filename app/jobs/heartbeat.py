"""Which workers are alive. DBOS itself would let a dead worker's job wait for ever.

Each worker stamps its own row with the database's clock, and the others watch for stamps that stand
still. No two machines' clocks are compared.
"""

from collections.abc import Collection
from contextlib import suppress

import sqlalchemy as sa
from filelock import FileLock, Timeout

from foveate.app.settings import Settings
from foveate.app.storage.cache import cache_dir
from foveate.app.storage.database import Database
from foveate.app.storage.tables import new_id, workers

BEATS_PER_TIMEOUT = 6
STARTING = sa.literal(0)


def count_workers(settings: Settings, database: Database) -> int:
    """Those that have started and have beaten lately. A dead one keeps its row until another notices."""
    lately = workers.c.beats > database.clock() - round(settings.worker_timeout_seconds * 1000)
    with database.reading() as connection:
        return connection.execute(sa.select(sa.func.count()).where(lately)).scalar_one()


class Heartbeat:
    def __init__(self, settings: Settings, database: Database) -> None:
        self.id = new_id()
        self.interval = settings.worker_timeout_seconds / BEATS_PER_TIMEOUT
        self._database = database
        self._beats = 0
        self._seen: dict[str, tuple[int, int]] = {}
        self._holder = cache_dir(settings.data_dir) / "worker.id"
        self._seat = FileLock(self._holder.with_suffix(".lock"), blocking=False, thread_local=False)

    def join(self) -> None:
        """Whoever held this data folder's seat before is certainly dead, so its jobs need not wait."""
        self._stamp(STARTING)
        with suppress(Timeout):
            self._seat.acquire()
            with suppress(OSError):  # the first start, or a full disk
                self._remove([self._holder.read_text()])
            with suppress(OSError):
                self._holder.write_text(self.id)

    def beat(self) -> None:
        self._stamp(self._database.clock())
        self._beats += 1

    def leave(self) -> None:
        self._remove([self.id])

    def alive(self) -> set[str]:
        with self._database.reading() as connection:
            stamps = dict(connection.execute(sa.select(workers.c.id, workers.c.beats)).all())
        # Time is measured in this worker's own beats: if the database was down, nobody could beat.
        now = self._beats
        self._seen = {
            id: self._seen[id] if id in self._seen and self._seen[id][0] == stamp else (stamp, now)
            for id, stamp in stamps.items()
        }
        if silent := [id for id, (_, since) in self._seen.items() if now - since > BEATS_PER_TIMEOUT]:
            self._remove(silent)
        return {self.id, *stamps} - set(silent)

    def _stamp(self, value: sa.ColumnElement[int]) -> None:
        row = self._database.insert(workers).values(id=self.id, beats=value)
        with self._database.writing() as connection:
            connection.execute(row.on_conflict_do_update(index_elements=["id"], set_={"beats": value}))

    def _remove(self, ids: Collection[str]) -> None:
        with self._database.writing() as connection:
            connection.execute(workers.delete().where(workers.c.id.in_(ids)))
