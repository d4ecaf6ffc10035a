"""How many cores this process may use, and how to keep them busy."""

import math
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from functools import cache, cached_property
from pathlib import Path
from typing import Protocol

from numpy.random import Generator
from threadpoolctl import ThreadpoolController, threadpool_limits

from foveate.core.errors import Unavailable
from foveate.core.progress import Progress, silent

CGROUPS = Path("/sys/fs/cgroup")
QUOTA_FILES = (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"])  # of cgroup v2, and of v1


_claims: dict[int, int] = {}
_abandoned: ContextVar[threading.Event | None] = ContextVar("abandoned", default=None)


class Map(Protocol):
    def __call__[A, B](self, function: Callable[[A], B], items: Iterable[A], /) -> Iterator[B]: ...


@cache
def core_count() -> int:
    """The CPU affinity, cut down to a container's quota. `os.cpu_count` would count the host's cores."""
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for files in QUOTA_FILES:
        with suppress(OSError, ValueError):  # no such cgroup, or a quota of "max"
            quota, period = (int(word) for file in files for word in (CGROUPS / file).read_text().split())
            count = min(count, math.ceil(quota / period)) if quota > 0 else count
    return count


@contextmanager
def claimed(count: int = 1) -> Iterator[None]:
    """Tells `alone` that this thread keeps so many cores at work. Its outer claims are part of that."""
    thread = threading.get_ident()
    before = _claims.get(thread, 0)
    _claims[thread] = max(count, before)
    try:
        yield
    finally:
        if before:
            _claims[thread] = before
        else:
            del _claims[thread]


@contextmanager
def until(abandoned: threading.Event) -> Iterator[None]:
    """Once the event is set, this block's next `checkpoint` raises."""
    token = _abandoned.set(abandoned)
    try:
        yield
    finally:
        _abandoned.reset(token)


def checkpoint() -> None:
    if (abandoned := _abandoned.get()) and abandoned.is_set():
        raise Unavailable("The work was given up, since nobody waits for it.")


def alone() -> bool:
    """Whether this process has nothing else to compute, so that the caller may use every core."""
    return sum(tuple(_claims.values())) <= 1


@contextmanager
def pool() -> Iterator[Map]:
    """A thread for each core, for several maps. BLAS is held to one thread, so that they do not compete."""
    pool = ThreadPoolExecutor(core_count())
    try:
        with claimed(core_count()), threadpool_limits(1, "blas"):
            yield pool.map
    finally:
        pool.shutdown(cancel_futures=True)


def map[A, B](
    function: Callable[[A], B], items: Iterable[A], progress: Progress = silent, stage: str = ""
) -> list[B]:
    """Apply `function` to each item on every core, with the results in order and progress after each."""
    listed, results = list(items), []
    with pool() as each:
        for result in each(function, listed):
            results.append(result)
            progress(len(results) / len(listed), stage)
    return results


def map_seeded[A, B](
    function: Callable[[A, Generator], B],
    items: Sequence[A],
    rng: Generator,
    progress: Progress = silent,
    stage: str = "",
) -> list[B]:
    """The same with a generator for each item, so that the results do not depend on the threads."""
    return map(lambda pair: function(*pair), zip(items, rng.spawn(len(items)), strict=True), progress, stage)


class _OneBlasThread:
    """Holds BLAS to one thread while any thread is inside. Its others spin on after each product, and would
    take the cores from ONNX Runtime. Unlike `threadpool_limits`, it is quick enough for each request."""

    def __init__(self) -> None:
        self._lock, self._inside, self._limit = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._inside:
                self._limit.enter_context(self._libraries.limit(limits=1))
            self._inside += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                self._limit.close()

    @cached_property
    def _libraries(self) -> ThreadpoolController:
        return ThreadpoolController().select(user_api="blas")


one_blas_thread = _OneBlasThread()


def shared[A, B](function: Callable[[A], B], items: Sequence[A]) -> list[B]:
    """`function` of each item, for the short tasks of one request.

    The caller works through the items from the front, while spare threads take them from the back. It never
    waits for a task that has not begun, so this costs next to nothing when every core is busy.
    """
    if len(items) < 2 or core_count() < 2:
        return [function(item) for item in items]
    with claimed(core_count()):
        offered = [_spare_threads().submit(function, item) for item in items[:0:-1]]
        first, rest = function(items[0]), zip(items[1:], reversed(offered), strict=True)
        return [first, *(function(item) if task.cancel() else task.result() for item, task in rest)]


@cache
def _spare_threads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(core_count() - 1, "spare")
