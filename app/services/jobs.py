"""The record of jobs. A job is asked for by adding a row, in the same transaction as whatever it is for.

Workers pick the rows up and run them (see `app/jobs/`). Each change of state is conditional on the
state before it, so a job ends exactly once, however often it is run.
"""

import time
from collections.abc import Callable
from typing import Any

import sqlalchemy as sa

from foveate.app.schemas import Job, JobList, JobResult, Page
from foveate.app.schemas.jobs import ACTIVE, Kind, State
from foveate.app.storage.database import MAX_PARAMETERS
from foveate.app.storage.store import Store
from foveate.app.storage.tables import Row, collections, is_live, jobs, new_id
from foveate.core.errors import Conflict, NotFound

type Receipt[T] = Callable[[sa.Connection, T], None]
"""Called inside the transaction that makes a piece of work visible. Raising undoes the work."""


def no_receipt(connection: sa.Connection, outcome: object) -> None:
    """For work that is not part of a job."""


class Ended(Exception):
    """The job was cancelled, or ended elsewhere, while this process was working on it."""


class Jobs:
    def __init__(self, store: Store) -> None:
        self._store = store

    def submit(
        self,
        connection: sa.Connection,
        kind: Kind,
        owner: str | None,
        target: str,
        options: dict[str, Any] | None = None,
        file: str | None = None,
    ) -> Job:
        """`owner` is the id of the model or collection that it changes. The job takes over `file`."""
        id = new_id()
        added = jobs.insert().values(
            id=id, kind=kind, owner=owner or id, target=target, options=options or {}, file=file,
            state="queued", progress=0, stage="queued", created_at=time.time(),
        )  # fmt: skip
        return Job.model_validate(connection.execute(added.returning(jobs)).one())

    def relabel_with(self, connection: sa.Connection, model: str) -> None:
        """Have the serving version of a model applied to the collections that it is attached to."""
        attached = collections.select().where(collections.c.model == model, is_live(collections))
        for each in connection.execute(attached).all():
            self.submit(connection, "relabel", each.id, each.name)

    def get(self, id: str) -> Job:
        return Job.model_validate(self.row(id))

    def row(self, id: str) -> Row:
        with self._store.reading() as connection:
            row = connection.execute(jobs.select().where(jobs.c.id == id)).first() if id.isalnum() else None
        if row is None:
            raise NotFound("There is no job with that id. Old jobs are pruned; list the jobs.")
        return row

    def page(self, page: Page, state: State | None = None, target: str | None = None) -> JobList:
        query = jobs.select().order_by(jobs.c.number.desc()).limit(page.limit).offset(page.offset)
        query = query.filter_by(**{k: v for k, v in (("state", state), ("target", target)) if v})
        with self._store.reading() as connection:
            return JobList(jobs=[Job.model_validate(row) for row in connection.execute(query)])

    def counts(self) -> dict[str, int]:
        with self._store.reading() as connection:
            return dict(
                connection.execute(sa.select(jobs.c.state, sa.func.count()).group_by(jobs.c.state)).all()
            )

    def cancel(self, id: str) -> Job:
        """From now on the job changes nothing. Its worker stops at its next report of progress."""
        self.row(id)
        with self._store.writing() as connection:
            self._end(connection, jobs.c.id == id, state="cancelled", stage="cancelled")
        if (job := self.get(id)).state != "cancelled":
            raise Conflict(f"The job has {job.state} already, so there is nothing to cancel.")
        return job

    def cancel_all(self, connection: sa.Connection, owner: str, reason: str) -> None:
        self._end(connection, jobs.c.owner == owner, state="cancelled", stage="cancelled", error=reason)

    def next_in_line(self) -> list[Row]:
        """The first unfinished job of each owner, oldest first."""
        with self._store.reading() as connection:
            return list(connection.execute(_NEXT_IN_LINE))

    def start(self, id: str) -> Row:
        with self._store.writing() as connection:
            started = sa.func.coalesce(jobs.c.started_at, time.time())
            stage = sa.case((jobs.c.state == "queued", "starting"), else_=jobs.c.stage)
            self._advance(connection, id, state="running", stage=stage, started_at=started)
        return self.row(id)

    def report(self, id: str, progress: float, stage: str) -> None:
        with self._store.writing() as connection:
            self._advance(connection, id, progress=round(min(max(progress, 0), 1), 3), stage=stage)

    def note(self, connection: sa.Connection, id: str, result: JobResult) -> None:
        """Record the part of the result that is done."""
        self._advance(connection, id, result=result.model_dump(mode="json"))

    def succeed(self, connection: sa.Connection, id: str, result: JobResult) -> None:
        values = {
            "state": "succeeded",
            "stage": "done",
            "progress": 1,
            "result": result.model_dump(mode="json"),
        }
        if not self._end(connection, jobs.c.id == id, **values):
            raise Ended

    def fail(self, id: str, error: str) -> None:
        with self._store.writing() as connection:
            self._end(
                connection, jobs.c.id == id, state="failed", stage="failed", error=error.replace("\0", "")
            )

    def prune(self, before: float) -> list[str]:
        """Delete some of the jobs that ended before a time, and return their ids."""
        with self._store.reading() as connection:
            ids = list(
                connection.scalars(
                    sa.select(jobs.c.id).where(jobs.c.finished_at < before).limit(MAX_PARAMETERS)
                )
            )
        if ids:
            with self._store.writing() as connection:
                connection.execute(jobs.delete().where(jobs.c.id.in_(ids)))
        return ids

    def _advance(self, connection: sa.Connection, id: str, **values: Any) -> None:
        active = jobs.update().where(jobs.c.id == id, jobs.c.state.in_(ACTIVE))
        if not connection.execute(active.values(values)).rowcount:
            raise Ended

    def _end(self, connection: sa.Connection, which: sa.ColumnElement[bool], **values: Any) -> bool:
        active = jobs.update().where(which, jobs.c.state.in_(ACTIVE))
        uploads = connection.scalars(
            active.values(finished_at=time.time(), **values).returning(jobs.c.file)
        ).all()
        self._store.release(connection, [key for key in uploads if key])
        return bool(uploads)


_NEXT_IN_LINE = (
    sa.select(jobs.c.id, jobs.c.kind, jobs.c.state)
    .where(
        jobs.c.number.in_(
            sa.select(sa.func.min(jobs.c.number)).where(jobs.c.state.in_(ACTIVE)).group_by(jobs.c.owner)
        )
    )
    .order_by(jobs.c.number)
)
