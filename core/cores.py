"""How many cores this process may use, and how to keep them busy."""

import math
import os
from collections.abc import Callable, Iterable, Iterator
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
