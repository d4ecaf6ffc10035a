"""Requests that need weights which are still being downloaded. They wait a bounded time, on no core."""

import asyncio
import re
import time
from collections.abc import Awaitable, Callable

from fastapi import Request

from foveate.core.errors import Downloading
from foveate.core.pretrained import weights

POLL_SECONDS = 0.05
PREFERRED_WAIT = re.compile(r"\bwait\s*=\s*(\d{1,9})")  # RFC 7240


async def with_weights[T](request: Request, attempt: Callable[[], Awaitable[T]]) -> T:
    """The attempt's result, or `Downloading` if its weights do not arrive in time.

    It is made again once they are there, so it must store nothing before it needs them.
    """
    began = time.monotonic()
    while True:
        try:
            with weights.without_waiting():
                return await attempt()
        except Downloading as pending:
            deadline = began + _wait_seconds(request)
            if time.monotonic() >= deadline:
                raise
            while weights.is_downloading(pending.weights) and time.monotonic() < deadline:
                await asyncio.sleep(POLL_SECONDS)


def _wait_seconds(request: Request) -> float:
    longest: float = request.app.state.context.installation.settings.download_wait_seconds
    preferred = PREFERRED_WAIT.search(request.headers.get("prefer", ""))
    return min(int(preferred[1]), longest) if preferred else longest
