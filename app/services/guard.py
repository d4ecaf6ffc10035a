"""What cancelling does for a job, for the work that a command does in its own process."""

import time
from contextlib import suppress

import sqlalchemy as sa

from foveate.app.storage.files import Unreachable
from foveate.app.storage.store import Store
from foveate.core.errors import Conflict
from foveate.core.progress import Progress

WATCH_SECONDS = 0.25


class Guard:
    """Ties work to the model or collection that has a name now, or else to the first that gets it.

    Once that one is deleted, the work stops. It neither brings it back nor lands in a new one of that name.
    """

    def __init__(self, store: Store, table: sa.Table, name: str) -> None:
        self._store, self._name, self._query = store, name, sa.select(table.c.id).filter_by(name=name)
        with store.reading() as connection:
            self._id: str | None = connection.scalar(self._query)

    def check(self, connection: sa.Connection, outcome: object = None) -> None:
        """Serves as the work's `Receipt`."""
        id = connection.scalar(self._query)
        if self._id not in (None, id):
            raise Conflict(f"{self._name!r} was deleted meanwhile, so the work on it was stopped.")
        self._id = id

    def watching(self, progress: Progress) -> Progress:
        """Progress that checks a few times a second."""
        next_time = 0.0

        def watched(fraction: float, stage: str) -> None:
            nonlocal next_time
            progress(fraction, stage)
            if time.monotonic() >= next_time:
                with suppress(Unreachable), self._store.reading() as connection:
                    self.check(connection)
                next_time = time.monotonic() + WATCH_SECONDS

        return watched
