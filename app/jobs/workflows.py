"""Jobs as DBOS workflows. DBOS queues them, shares them among workers, and resumes them after a crash.

A workflow's id follows from its job's, so queueing a job twice is harmless. Stored workflows refer to the
names and the order of the steps: change either only together with `VERSION`. DBOS resumes no workflow of
another version, so each version gives an unfinished job a workflow of its own, whose steps skip what the
job's row shows as done.
"""

import logging
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import sqlalchemy as sa
from dbos import DBOS, DBOSPortableJSONSerializer, SetWorkflowID, StepOptions, WorkflowHandle, error

from foveate.app.jobs.tasks import STEPS, Tasks
from foveate.app.services.installation import Installation
from foveate.app.storage.database import setting_up
from foveate.app.storage.tables import Row

VERSION = 1
AT_ONCE = {"train": 1, "evaluate": 1, "import": 2, "relabel": 1, "index": 4, "part": 1}
"""A queue for each kind of job, and how many of them a worker runs at once. `index` only waits for parts."""
PARTS_AHEAD = 32  # enough to keep many workers busy, and few enough to let another import take turns
POLL_SECONDS = 2.0  # a fallback: `dispatch` wakes the queues
WAIT_SECONDS = 0.1
PATIENCE: StepOptions = {"retries_allowed": True, "max_attempts": 25, "max_interval_seconds": 30}
"""Ten minutes for the database or the bucket to come back. DBOS waits by itself only for its own writes."""
DEAD_ENDS = ["ERROR", "CANCELLED", "MAX_RECOVERY_ATTEMPTS_EXCEEDED"]
KILLER = (
    "The job was given up, because its worker died each time that it ran. "
    "The usual cause is too little memory; the worker's log has more."
)
# DBOS's own schema where it can be had. Making one takes the right CREATE on the whole database, which the
# catalogue does not need, so without that right DBOS's tables go beside the catalogue's, and stay there.
SCHEMA = sa.text("""
    SELECT CASE
        WHEN to_regclass('dbos_migrations') IS NULL AND coalesce(
            has_schema_privilege(to_regnamespace('dbos')::oid, 'USAGE'),
            has_database_privilege(current_database(), 'CREATE')
        ) THEN 'dbos'
        ELSE current_schema()
    END
""")


def workflow_id(job_id: str, version: int) -> str:
    return job_id if version == 1 else f"{job_id}-v{version}"


class Workflows:
    """There can be only one in a process, as DBOS is a singleton."""

    def __init__(self, installation: Installation, tasks: Tasks, worker_id: str) -> None:
        self._installation, self._tasks, self._worker_id = installation, tasks, worker_id
        self._queued: set[str] = set()
        self._running: list[str | None] = []
        self._dropped_since: dict[str, float] = {}
        retries = installation.settings.max_job_attempts - 1

        @DBOS.workflow(name="job", max_recovery_attempts=retries)
        def job(job_id: str, kind: str) -> None:
            with self._noted():
                if kind == "index":
                    self._spread(job_id)
                else:
                    all(self._step(task, job_id) is not None for task in STEPS[kind])

        @DBOS.workflow(name="part", max_recovery_attempts=retries)
        def part(job_id: str, number: int) -> bool:
            with self._noted():
                return self._step("index_part", job_id, number) is not None

        self._job, self._part = job, part

    def launch(self) -> None:
        logging.getLogger("dbos").addHandler(logging.NullHandler())  # or it would add a format of its own
        database = self._installation.store.database
        with database.reading() as connection:
            schema = None if database.embedded else connection.scalar(SCHEMA)
        DBOS(
            config={
                "name": "foveate",
                "system_database_url": database.engine.url.render_as_string(False),
                "dbos_system_schema": schema,
                "application_version": str(VERSION),
                "executor_id": self._worker_id,
                "serializer": DBOSPortableJSONSerializer(),  # the default is pickle
                "sys_db_pool_size": 8,
                "log_level": "WARNING",
            }
        )
        with setting_up("The queue of jobs"):
            DBOS.launch()
        for name, count in AT_ONCE.items():
            DBOS.register_queue(name, worker_concurrency=count, polling_interval_sec=POLL_SECONDS)

    def dispatch(self, jobs: Sequence[Row]) -> None:
        """Queue the jobs whose turn has come."""
        for job in jobs:
            if job.id not in self._queued:
                with SetWorkflowID(workflow_id(job.id, VERSION)):
                    DBOS.enqueue_workflow(job.kind, self._job, job.id, job.kind)
        self._queued = {job.id for job in jobs}
        for kind in {job.kind for job in jobs if job.state == "queued"}:
            DBOS.wake_queue(kind)
        if any(job.kind == "index" for job in jobs):
            DBOS.wake_queue("part")

    def busy_workers(self) -> set[str]:
        running = DBOS.list_workflows(
            status="PENDING", app_version=str(VERSION), load_input=False, load_output=False
        )
        return {workflow.executor_id for workflow in running if workflow.executor_id}

    def take_over(self, dead_workers: Sequence[str]) -> None:
        if DBOS.recover_workflows(list(dead_workers)):
            for name in AT_ONCE:
                DBOS.wake_queue(name)

    def hand_back(self) -> None:
        """Queue this worker's jobs afresh. Recovery would count an orderly stop as one of their crashes."""
        DBOS.resume_workflows(self._held())

    def restart_dropped(self) -> None:
        """A workflow whose end DBOS could not record, as on a full disk, would be this worker's for ever."""
        now, patience = time.monotonic(), self._installation.settings.worker_timeout_seconds
        idle = [id for id in self._held() if id not in self._running]
        self._dropped_since = {id: self._dropped_since.get(id, now) for id in idle}
        if dropped := [id for id, since in self._dropped_since.items() if now - since > patience]:
            DBOS.resume_workflows(dropped)

    def fail_abandoned(self) -> None:
        """End the jobs that DBOS will not run again."""
        if jobs := {workflow_id(id, VERSION): id for id in self._queued}:
            for workflow in DBOS.list_workflows(workflow_ids=list(jobs), status=DEAD_ENDS, load_input=False):
                cause = f"The job could not be completed: {str(workflow.error)[:300]}"
                self._tasks.fail(jobs[workflow.workflow_id], cause if workflow.status == "ERROR" else KILLER)

    def forget(self, job_ids: list[str]) -> None:
        for version in range(1, VERSION + 1):
            DBOS.delete_workflows([workflow_id(id, version) for id in job_ids], delete_children=True)

    def _held(self) -> list[str]:
        held = DBOS.list_workflows(
            status="PENDING", executor_id=self._worker_id, load_input=False, load_output=False
        )
        return [workflow.workflow_id for workflow in held]

    @contextmanager
    def _noted(self) -> Iterator[None]:
        self._running.append(id := DBOS.workflow_id)
        try:
            yield
        finally:
            self._running.remove(id)

    def _step(self, task: str, job_id: str, *arguments: int) -> int | None:
        try:
            return DBOS.run_step({**PATIENCE, "name": task}, self._tasks.attempt, task, job_id, *arguments)
        except error.DBOSMaxStepRetriesExceeded as exhausted:
            raise exhausted.errors[-1] from None  # its own message leaves out the cause

    def _spread(self, job_id: str) -> None:
        """Index a zip in parts, each of which any worker may take."""
        count = self._step("count_parts", job_id) or 0
        waiting: deque[WorkflowHandle[bool]] = deque()
        for number in range(count):
            waiting.append(DBOS.enqueue_workflow("part", self._part, job_id, number))
            while len(waiting) > (PARTS_AHEAD if number < count - 1 else 0):
                try:
                    if not waiting.popleft().get_result(polling_interval_sec=WAIT_SECONDS):
                        return
                except error.DBOSAwaitedWorkflowMaxRecoveryAttemptsExceeded:
                    DBOS.run_step({"name": "fail"}, self._tasks.fail, job_id, KILLER)
                    return
        self._step("finish_index", job_id)
