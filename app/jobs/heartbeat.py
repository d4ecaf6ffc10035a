"""Which workers are alive. DBOS itself would let a dead worker's job wait for ever.

Each worker counts up in its own row, and the others watch for counts that stand still. No two
machines' clocks are compared.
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


class Heartbeat:
    def __init__(self, settings: Settings, database: Database) -> None:
        self.id = new_id()
        self.interval = settings.worker_timeout_seconds / BEATS_PER_TIMEOUT
        self._database = database
        self._seen: dict[str, tuple[int, int]] = {}
        self._holder = cache_dir(settings.data_dir) / "worker.id"
        self._seat = FileLock(self._holder.with_suffix(".lock"), blocking=False, thread_local=False)

    def join(self) -> None:
        """Whoever held this data folder's seat before is certainly dead, so its jobs need not wait."""
        self.beat()
        with suppress(Timeout):
            self._seat.acquire()
            with suppress(OSError):  # the first start, or a full disk
                self._remove([self._holder.read_text()])
            with suppress(OSError):
                self._holder.write_text(self.id)

    def beat(self) -> None:
        row = self._database.insert(workers).values(id=self.id, beats=0)
        with self._database.writing() as connection:
            connection.execute(
                row.on_conflict_do_update(index_elements=["id"], set_={"beats": workers.c.beats + 1})
            )

    def leave(self) -> None:
        self._remove([self.id])

    def alive(self) -> set[str]:
        with self._database.reading() as connection:
            counts = dict(connection.execute(sa.select(workers.c.id, workers.c.beats)).all())
        # Time is measured in this worker's own beats: if the database was down, nobody could beat.
        now = counts.get(self.id, 0)
        self._seen = {
            id: self._seen[id] if id in self._seen and self._seen[id][0] == count else (count, now)
            for id, count in counts.items()
        }
        if silent := [id for id, (_, since) in self._seen.items() if now - since > BEATS_PER_TIMEOUT]:
            self._remove(silent)
        return {self.id, *counts} - set(silent)

    def _remove(self, ids: Collection[str]) -> None:
        with self._database.writing() as connection:
            connection.execute(workers.delete().where(workers.c.id.in_(ids)))
