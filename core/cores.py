"""How many cores this process may use, and how to keep them busy."""

import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Protocol, TypeVar

from threadpoolctl import threadpool_limits

CGROUP_QUOTA = Path("/sys/fs/cgroup/cpu.max")

A = TypeVar("A")
B = TypeVar("B")


class Map(Protocol):
    def __call__(self, function: Callable[[A], B], items: Iterable[A], /) -> Iterator[B]: ...


@cache
def available() -> int:
    """The CPU affinity, cut down to a container's quota. `os.cpu_count` would count the host's cores."""
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with suppress(OSError, ValueError):  # no cgroup, or a quota of "max"
        quota, period = map(int, CGROUP_QUOTA.read_text().split())
        count = min(count, math.ceil(quota / period))
    return count


@contextmanager
def parallel() -> Iterator[Map]:
    """A `map` with a thread for each core, and BLAS held to one thread so that they do not compete."""
    pool = ThreadPoolExecutor(available())
    try:
        with threadpool_limits(1, "blas"):
            yield pool.map
    finally:
        pool.shutdown(cancel_futures=True)


def shared(function: Callable[[A], B], items: Sequence[A]) -> list[B]:
    """`function` of each item, for the short tasks of one request.

    The caller works through the items from the front, while spare threads take them from the back. It never
    waits for a task that has not begun, so this costs next to nothing when every core is busy.
    """
    offered = [_spare_threads().submit(function, item) for item in items[:0:-1]] if available() > 1 else []
    results = [function(item) for item in items[: len(items) - len(offered)]]
    rest = zip(items[len(results) :], reversed(offered), strict=True)
    return results + [function(item) if task.cancel() else task.result() for item, task in rest]


@cache
def _spare_threads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(available() - 1, "spare")
