"""The worker that `foveate serve` starts beside itself, and starts again whenever it dies."""

import logging
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

# -P keeps a folder that happens to be named like a library, in the current directory, off the path.
COMMAND = [sys.executable, "-P", "-m", "foveate", "worker", "--supervised"]
WATCH_SECONDS = 0.1
STOP_SECONDS = 5
MIN_PAUSE, MAX_PAUSE = 0.2, 10.0
STEADY_SECONDS = 30

log = logging.getLogger(__name__)


@contextmanager
def supervised_worker() -> Iterator[threading.Event]:
    """The worker reads its settings from the environment. It ends with the block, or with this process.

    The event is set while the latest worker to end did so with an error, as one does that cannot start.
    """
    stop, failed = threading.Event(), threading.Event()
    thread = threading.Thread(target=_supervise, args=[stop, failed], name="supervisor", daemon=True)
    thread.start()
    try:
        yield failed
    finally:
        stop.set()
        thread.join()


def _supervise(stop: threading.Event, failed: threading.Event) -> None:
    pause = MIN_PAUSE
    while not stop.is_set():
        started = time.monotonic()
        with subprocess.Popen(COMMAND, stdin=subprocess.PIPE) as worker:
            while worker.poll() is None and not stop.wait(WATCH_SECONDS):
                pass
            worker.terminate()
            try:
                worker.wait(STOP_SECONDS)
            except subprocess.TimeoutExpired:
                worker.kill()
        if not stop.is_set():
            if worker.returncode > 0:
                failed.set()
            else:
                failed.clear()
            log.warning("the worker ended with status %s; starting another", worker.returncode)
            pause = MIN_PAUSE if time.monotonic() - started > STEADY_SECONDS else min(pause * 2, MAX_PAUSE)
            stop.wait(pause)
