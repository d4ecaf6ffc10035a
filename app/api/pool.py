"""Work for the cores: off the event loop, one piece for each core, and a short line of others.

The line is first come, first served, with one exception: work does not wait for work that takes many times
as long, but shares the cores with it. How long a piece takes is learned from the last one of its kind.
"""

import asyncio
import contextvars
import threading
import time
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Self

from foveate.app.memory import Trimmer
from foveate.app.services.pictures import NoRoom, without_waiting_for_room
from foveate.core import parallel
from foveate.core.errors import Unavailable

TRIM_SECONDS = 2
MIN_SECONDS = 0.02  # quicker work counts as this long, since overtaking it would gain nothing
OVERTAKING_RATIO = 4
THREADS_PER_CORE = 4  # bounds how much can overtake at once
MAX_KINDS = 1024
POLL_SECONDS = 0.02


class Busy(Unavailable):
    def __str__(self) -> str:
        return "The server is busy. Try again in a moment."


@dataclass(eq=False)
class Turn:
    """One piece of work. `seconds` is its thread's CPU time, which other work does not lengthen."""

    kind: Hashable
    granted: asyncio.Event = field(default_factory=asyncio.Event)
    abandoned: threading.Event = field(default_factory=threading.Event)
    began: float = 0
    seconds: float | None = None

    def take[T](self, work: Callable[[], T]) -> T:
        start = time.thread_time()
        with parallel.claimed(), parallel.until(self.abandoned), without_waiting_for_room():
            result = work()
        self.seconds = time.thread_time() - start
        return result


class Pool:
    """Use it from the event loop only."""

    def __init__(self, max_waiting: int) -> None:
        self.threads = parallel.core_count()
        self._capacity = self.threads + max_waiting
        self._executor = ThreadPoolExecutor(THREADS_PER_CORE * self.threads, "core")
        self._waiting: list[Turn] = []
        self._running: list[Turn] = []
        self._seconds: dict[Hashable, float] = {}  # the latest kinds last
        self._crowded_out = 0
        self._review: asyncio.TimerHandle | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._executor.shutdown(cancel_futures=True)

    @property
    def admitted(self) -> int:
        return len(self._waiting) + len(self._running) + self._crowded_out

    @property
    def is_full(self) -> bool:
        return self.admitted >= self._capacity

    def require_room(self) -> None:
        """Worth asking before an upload is read, too."""
        if self.is_full:
            raise Busy

    async def run[T](self, work: Callable[[], T], kind: Hashable) -> T:
        """Cancelling it takes the work out of the line, or stops it at its next checkpoint."""
        self.require_room()
        return await self._run(work, kind)

    async def map[A, T](
        self, work: Callable[[A], T], items: Sequence[A], kind: Callable[[A], Hashable]
    ) -> list[T]:
        """Admitted as a whole, but a few at a time, so that single requests get their turns in between."""
        self.require_room()
        places = asyncio.Semaphore(self.threads)

        async def one(item: A) -> T:
            async with places:
                return await self._run(lambda: work(item), kind(item))

        tasks = [asyncio.create_task(one(item)) for item in items]
        try:
            return await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                task.cancel()

    async def trim_when_idle(self) -> None:
        """Runs until it is cancelled."""
        trimmer = Trimmer()
        while True:
            await asyncio.sleep(TRIM_SECONDS)
            if not self.admitted:
                await asyncio.to_thread(trimmer.trim_if_grown)

    async def _run[T](self, work: Callable[[], T], kind: Hashable) -> T:
        """An image for whose pixels there is no room waits here, and not on a core."""
        while True:
            try:
                return await self._in_turn(work, Turn(kind))
            except NoRoom as crowded:
                self._crowded_out += 1
                try:
                    while not crowded.has_room():
                        await asyncio.sleep(POLL_SECONDS)
                finally:
                    self._crowded_out -= 1

    async def _in_turn[T](self, work: Callable[[], T], turn: Turn) -> T:
        self._waiting.append(turn)
        self._grant()
        try:
            await turn.granted.wait()
        except asyncio.CancelledError:
            self._end(turn)
            raise
        loop, context = asyncio.get_running_loop(), contextvars.copy_context()
        done = loop.run_in_executor(self._executor, context.run, turn.take, work)
        done.add_done_callback(lambda _: self._end(turn))
        done.add_done_callback(lambda _: done.cancelled() or done.exception())  # or asyncio logs it
        try:
            await asyncio.wait([done])  # which never cancels it: its core is taken until the thread returns
            return done.result()
        finally:
            turn.abandoned.set()

    def _end(self, turn: Turn) -> None:
        (self._running if turn.granted.is_set() else self._waiting).remove(turn)
        if turn.seconds is not None:
            self._seconds.pop(turn.kind, None)
            self._seconds[turn.kind] = turn.seconds
            if len(self._seconds) > MAX_KINDS:
                del self._seconds[next(iter(self._seconds))]
        self._grant()

    def _grant(self) -> None:
        """Start each waiting turn that finds a core free of all but much longer work."""
        now = time.monotonic()
        expected = cache(partial(self._expected, now=now))
        for turn in list(self._waiting):
            rivals = sum(
                expected(each.kind) <= OVERTAKING_RATIO * expected(turn.kind) for each in self._running
            )
            if rivals < self.threads and len(self._running) < THREADS_PER_CORE * self.threads:
                self._waiting.remove(turn)
                self._running.append(turn)
                turn.began = now
                turn.granted.set()
        if self._review:
            self._review.cancel()
        # Work of a new kind shows that it is long only by going on.
        self._review = (
            asyncio.get_running_loop().call_later(POLL_SECONDS, self._grant) if self._waiting else None
        )

    def _expected(self, kind: Hashable, now: float) -> float:
        so_far = (now - turn.began for turn in self._running if turn.kind == kind)
        return max(MIN_SECONDS, self._seconds.get(kind, 0), *so_far)
