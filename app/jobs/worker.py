"""The worker process: it runs jobs, takes over those of dead workers, and keeps the house."""

import gc
import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from typing import NoReturn

import sqlalchemy as sa

from foveate.app import logs
from foveate.app.jobs.heartbeat import Heartbeat
from foveate.app.jobs.tasks import Tasks
from foveate.app.jobs.workflows import Workflows
from foveate.app.memory import Trimmer
from foveate.app.services.installation import Installation
from foveate.app.settings import Settings
from foveate.app.storage.tables import models
from foveate.core.errors import Unavailable

DISPATCH_SECONDS = 0.1
RESCUE_SECONDS = 1.0
HOUSEKEEPING_SECONDS = 60.0
LEAVING_SECONDS = 2.0
DAY = 86_400

log = logging.getLogger(__name__)


class Worker:
    def __init__(self, installation: Installation) -> None:
        self._it = installation
        self._heartbeat = Heartbeat(installation.settings, installation.store.database)
        self._tasks = Tasks(installation)
        self._workflows = Workflows(installation, self._tasks, self._heartbeat.id)
        self._active: set[str] = set()
        self._untidy = threading.Event()
        self._trimmer = Trimmer()

    def start(self) -> None:
        self._heartbeat.join()
        self._workflows.launch()
        self._heartbeat.beat()
        _repeat(self._heartbeat.beat, lambda: time.sleep(self._heartbeat.interval))
        _repeat(self._dispatch, lambda: time.sleep(DISPATCH_SECONDS))
        _repeat(self._rescue, lambda: time.sleep(RESCUE_SECONDS))
        _repeat(self._keep_house, lambda: self._untidy.wait(HOUSEKEEPING_SECONDS))
        log.info("worker ready", extra=logs.fields(worker=self._heartbeat.id, pid=os.getpid()))

    def exit(self) -> NoReturn:
        """At once: a job that is cut short goes on in the next worker."""
        leaving = threading.Thread(target=self._leave, daemon=True)
        leaving.start()
        leaving.join(LEAVING_SECONDS)
        os._exit(0)

    def _leave(self) -> None:
        self._workflows.hand_back()
        self._heartbeat.leave()

    def _dispatch(self) -> None:
        jobs = self._it.jobs.next_in_line()
        self._workflows.dispatch(jobs)
        active = {job.id for job in jobs}
        if self._active - active:
            self._untidy.set()
        self._active = active

    def _rescue(self) -> None:
        busy = self._workflows.busy_workers()  # first, as a worker has its row before it takes a job
        if dead := sorted(busy - self._heartbeat.alive()):
            log.warning("taking over the jobs of dead workers", extra=logs.fields(workers=dead))
            self._workflows.take_over(dead)
        self._workflows.restart_dropped()
        self._workflows.fail_abandoned()

    def _keep_house(self) -> None:
        self._untidy.clear()
        store = self._it.store
        cached = store.cache.owners()  # first, as an owner has its row before its folder
        owners = {job.id for job in self._it.jobs.next_in_line()}
        self._tasks.tidy(owners)
        with store.reading() as connection:
            owners.update(connection.scalars(sa.select(models.c.id)))
        for owner in cached - owners:
            store.cache.remove(owner)
        store.cache.remove_abandoned_spools()
        store.sweep()
        self._it.deletion.resume()
        while pruned := self._it.jobs.prune(time.time() - self._it.settings.keep_jobs_days * DAY):
            self._workflows.forget(pruned)
        gc.collect()
        self._trimmer.trim_if_grown()


def run(settings: Settings, *, supervised: bool = False) -> NoReturn:
    """Work until a signal comes, or, if `supervised`, until the parent's end closes standard input."""
    stop = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    signal.signal(signal.SIGINT, signal.SIG_IGN if supervised else lambda *_: stop.set())
    if supervised:
        threading.Thread(target=_watch_parent, args=[_detach_stdin(), stop], daemon=True).start()
    worker = Worker(Installation(settings))
    worker.start()
    stop.wait()
    worker.exit()


def _detach_stdin() -> int:
    """Move standard input to a descriptor of its own.

    On Windows, SciPy's libraries touch standard input as they load, and hang while a thread is reading it.
    """
    pipe, null = os.dup(sys.stdin.fileno()), os.open(os.devnull, os.O_RDONLY)
    os.dup2(null, sys.stdin.fileno())
    os.close(null)
    return pipe


def _watch_parent(pipe: int, stop: threading.Event) -> None:
    os.read(pipe, 1)  # the parent writes nothing
    stop.set()


def _repeat(chore: Callable[[], None], pause: Callable[[], object]) -> None:
    def loop() -> None:
        while True:
            try:
                chore()
            except Exception as error:
                log.warning(
                    "%s failed: %s", chore.__name__, error, exc_info=not isinstance(error, Unavailable)
                )
                time.sleep(RESCUE_SECONDS)
            pause()

    threading.Thread(target=loop, name=chore.__name__, daemon=True).start()
