"""Giving a request's work up when its client has gone."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import Request
from starlette.requests import ClientDisconnect

UNWATCHED_SECONDS = 0.05  # quick requests end before the watch, which would slow them, has begun


@asynccontextmanager
async def while_connected(request: Request) -> AsyncIterator[None]:
    """Cancels the block, and raises `ClientDisconnect`, if the client hangs up. Read the body first."""
    loop, watchers = asyncio.get_running_loop(), []

    async def watch() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass
        block.reschedule(loop.time())

    timer = loop.call_later(UNWATCHED_SECONDS, lambda: watchers.append(loop.create_task(watch())))
    try:
        async with asyncio.timeout(None) as block:
            yield
    except TimeoutError:
        if not block.expired():
            raise
        raise ClientDisconnect from None
    finally:
        timer.cancel()
        for watcher in watchers:
            watcher.cancel()
