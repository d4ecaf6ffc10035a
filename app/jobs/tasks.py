"""What each step of a job does. A step may run more than once, and its effect still happens once:
it records itself in the job's row, in the transaction that makes its work visible.
"""

import logging
import math
import threading
import time
from collections.abc import Collection
from contextlib import suppress
from functools import partial

import sqlalchemy as sa

from foveate.app.logs import fields
from foveate.app.schemas import Evaluation, Imported, JobResult, TrainOptions, VersionInfo
from foveate.app.services import examples, indexing
from foveate.app.services.installation import Installation
from foveate.app.services.jobs import Ended
from foveate.app.storage.files import Unreachable, disk_errors
from foveate.app.storage.tables import Row, batches
from foveate.core import evaluation
from foveate.core.datasets.archive import Archive
from foveate.core.datasets.reading import read_dataset
from foveate.core.errors import FoveateError, InvalidInput, Unavailable
from foveate.core.progress import Progress, span

STEPS = {
    "train": ("import_examples", "train"),
    "import": ("import_examples",),
    "evaluate": ("evaluate",),
    "relabel": ("relabel",),
}
"""The tasks of each kind of job, in order. An `index` job has a task for each part of its zip instead."""
REPORT_SECONDS = 0.25
IMPORT_FRACTION = 0.05  # of a training job's progress
PART = 8 * indexing.BATCH  # files that a worker takes at a time from a zip that is being indexed

log = logging.getLogger(__name__)


class DoneElsewhere(Exception):
    """A worker that was taken for dead has done this batch meanwhile."""


class Tasks:
    def __init__(self, installation: Installation) -> None:
        self._it = installation
        self._archives: dict[str, Archive] = {}
        self._opening = threading.Lock()

    def attempt(self, task: str, job_id: str, *arguments: int) -> int | None:
        """Run one of the methods below. None means that the job is over; raising, that it may try again."""
        try:
            with disk_errors():
                job = self._it.jobs.start(job_id)
                log.info("step", extra=fields(job=job_id, task=task, target=job.target))
                return int(getattr(self, task)(job, *arguments) or 0)
        except Ended:
            pass
        except Unreachable:
            raise
        except FoveateError as error:
            self.fail(job_id, str(error))
        except MemoryError:
            self.fail(job_id, "The worker ran out of memory. Give it more, or send fewer or smaller images.")
        except Exception as error:
            log.exception("a step crashed", extra=fields(job=job_id))
            self.fail(
                job_id, f"The job met a fault in Foveate ({type(error).__name__}). The worker's log has more."
            )
        return None

    def fail(self, job_id: str, error: str) -> None:
        log.warning("job failed", extra=fields(job=job_id, error=error))
        self._it.jobs.fail(job_id, error)

    def import_examples(self, job: Row) -> None:
        """The whole of an import job, or the first step of a training job."""
        if job.file is None or job.result is not None:
            return
        alone = job.kind == "import"
        progress = span(self._reporter(job), 0, 1 if alone else IMPORT_FRACTION)
        record = self._it.jobs.succeed if alone else self._it.jobs.note
        with self._it.uploads.open(job.id, job.file) as archive:
            dataset = read_dataset(archive, span(progress, 0, 0.7))
            self._it.examples.import_dataset(
                job.target,
                dataset.marked_partial() if job.options.get("partial") else dataset,
                span(progress, 0.7, 1),
                lambda connection, imported: record(
                    connection, job.id, JobResult(model=job.target, imported=imported)
                ),
            )

    def train(self, job: Row) -> None:
        def succeed(connection: sa.Connection, new: VersionInfo) -> None:
            result = JobResult(
                model=job.target, version=new.version, preset=new.preset, reason=new.reason,
                imported=(job.result or {}).get("imported"), evaluation=new.evaluation,
            )  # fmt: skip
            self._it.jobs.succeed(connection, job.id, result)

        progress = span(self._reporter(job), IMPORT_FRACTION if job.file else 0, 1)
        self._it.training.run(job.target, TrainOptions.model_validate(job.options), progress, succeed)

    def evaluate(self, job: Row) -> None:
        served = self._it.registry.get(f"{job.target}@{job.options['version']}", fresh=True)
        progress = self._reporter(job)
        with self._it.uploads.open(job.id, job.file) as archive:
            dataset = read_dataset(archive, span(progress, 0, 0.2))
            scores = evaluation.score(served.model.detector, dataset.examples, span(progress, 0.2, 1))
        result = JobResult(
            model=served.name, version=served.version, preset=served.model.preset,
            imported=examples.summary(dataset), evaluation=Evaluation.model_validate(scores),
        )  # fmt: skip
        self._succeed(job, result)

    def relabel(self, job: Row) -> None:
        count = self._it.indexing.relabel(job.target, self._reporter(job))
        self._succeed(job, JobResult(collection=job.target, relabelled=count))

    def count_parts(self, job: Row) -> int:
        if not (names := self._archive(job).names):
            raise InvalidInput("The zip holds no files. Zip the images again.")
        return math.ceil(len(names) / PART)

    def index_part(self, job: Row, part: int) -> None:
        self._index(job, part * PART, (part + 1) * PART)

    def finish_index(self, job: Row) -> None:
        archive = self._archive(job)
        self._index(job, 0, len(archive.names))  # any batch that the parts have left undone
        with self._it.store.reading() as connection:
            rows = connection.scalars(
                sa.select(batches.c.imported).filter_by(job=job.id).order_by(batches.c.start)
            )
            imported = indexing.combined([Imported.model_validate(row) for row in rows], archive)
        self._succeed(job, JobResult(collection=job.target, imported=imported))

    def tidy(self, active_jobs: Collection[str]) -> None:
        """Let go of the zips of jobs that have ended."""
        with self._opening:
            # Dropped and not closed: a step of a cancelled job may still be reading.
            self._archives = {id: archive for id, archive in self._archives.items() if id in active_jobs}

    def _archive(self, job: Row) -> Archive:
        """Kept open between parts, because listing a large zip takes a second."""
        with self._opening:
            archive = self._archives.get(job.id)
        if archive is None:
            archive = self._it.uploads.open(job.id, job.file)
            with self._opening:
                self._archives[job.id] = archive
        return archive

    def _index(self, job: Row, first: int, stop: int) -> None:
        """Import those batches of the files from `first` to `stop` that the job has no record of."""
        archive, report = self._archive(job), self._reporter(job)
        names, done = archive.names, self._batches_done(job)
        for start in range(first, min(stop, len(names)), indexing.BATCH):
            if start in done:
                continue
            fraction = indexing.BATCH / len(names)
            progress = span(report, len(done) * fraction, (len(done) + 1) * fraction)
            with suppress(DoneElsewhere):
                batch = names[start : start + indexing.BATCH]
                self._it.indexing.import_batch(
                    job.target, archive, batch, progress, partial(self._enter, job, start)
                )
            done = self._batches_done(job)

    def _batches_done(self, job: Row) -> set[int]:
        with self._it.store.reading() as connection:
            return set(connection.scalars(sa.select(batches.c.start).filter_by(job=job.id)))

    def _enter(self, job: Row, start: int, connection: sa.Connection, imported: Imported) -> None:
        self._it.jobs.note(connection, job.id, JobResult(collection=job.target))
        row = self._it.store.database.insert(batches).values(
            job=job.id, start=start, imported=imported.model_dump()
        )
        if connection.scalar(row.on_conflict_do_nothing().returning(batches.c.start)) is None:
            raise DoneElsewhere

    def _succeed(self, job: Row, result: JobResult) -> None:
        with self._it.store.writing() as connection:
            self._it.jobs.succeed(connection, job.id, result)

    def _reporter(self, job: Row) -> Progress:
        """Progress that reaches the job's row a few times a second, and raises once the job is cancelled."""
        next_time = 0.0

        def report(fraction: float, stage: str) -> None:
            nonlocal next_time
            if time.monotonic() >= next_time:
                with suppress(Unavailable):  # the work itself can go on while the database restarts
                    self._it.jobs.report(job.id, fraction, stage)
                next_time = time.monotonic() + REPORT_SECONDS

        return report
