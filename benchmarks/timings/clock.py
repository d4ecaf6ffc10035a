"""Timing a call, and the command line as one."""

import contextlib
import io
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable

from foveate.app import cli

BUDGET_SECONDS, MAX_CALLS = 0.25, 25

Call = Callable[[], object]


def median_seconds(calls: Iterable[Call]) -> float:
    times = []
    for call in calls:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def repeated(call: Call) -> float:
    """After a first call, the median of as many as fit in the budget."""
    return median_seconds([call] * min(max(int(BUDGET_SECONDS / median_seconds([call])), 1), MAX_CALLS))


def command(*arguments: object) -> None:
    """Runs `foveate` in this process, so without Python's start and the imports."""
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        if status := cli.app(list(map(str, arguments)), standalone_mode=False):
            raise SystemExit(f"foveate {arguments[0]} ended with status {status}")


def process(*arguments: object) -> None:
    """Runs `foveate` as a user would."""
    subprocess.run([sys.executable, "-m", "foveate", *map(str, arguments)], capture_output=True, check=True)
