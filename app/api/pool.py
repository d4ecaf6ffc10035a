"""Work for the cores: off the event loop, one piece for each core, and a short line of others."""

import asyncio
import contextvars
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Self, TypeVar

from foveate.app.memory import Trimmer
from foveate.core import cores
from foveate.core.errors import Unavailable

TRIM_SECONDS = 2

A = TypeVar("A")
T = TypeVar("T")


class Busy(Unavailable):
    def __str__(self) -> str:
        return "The server is busy. Try again in a moment."


class Pool:
    """Use it from the event loop only."""

    def __init__(self, max_waiting: int) -> None:
        self.threads = cores.available()
        self.admitted = 0
        self._capacity = self.threads + max_waiting
        self._executor = ThreadPoolExecutor(self.threads, "core")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._executor.shutdown(cancel_futures=True)

    @property
    def is_full(self) -> bool:
        return self.admitted >= self._capacity

    def require_room(self) -> None:
        """Worth asking before an upload is read, too."""
        if self.is_full:
            raise Busy

    async def run(self, work: Callable[[], T]) -> T:
        self.require_room()
        return await self._run(work)

    async def map(self, work: Callable[[A], T], items: Sequence[A]) -> list[T]:
        """Admitted as a whole, but a few at a time, so that single requests get their turns in between."""
        self.require_room()
        turns = asyncio.Semaphore(self.threads)

        async def one(item: A) -> T:
            async with turns:
                return await self._run(lambda: work(item))

        return await asyncio.gather(*map(one, items))

    async def trim_when_idle(self) -> None:
        """Runs until it is cancelled."""
        trimmer = Trimmer()
        while True:
            await asyncio.sleep(TRIM_SECONDS)
            if not self.admitted:
                await asyncio.to_thread(trimmer.trim_if_grown)

    async def _run(self, work: Callable[[], T]) -> T:
        self.admitted += 1
        try:
            loop = asyncio.get_running_loop()
            return await loop.run_in_executor(
                self._executor, contextvars.copy_context().run, cores.claimed()(work)
            )
        finally:
            self.admitted -= 1
