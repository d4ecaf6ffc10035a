"""Refusing detections that have no room, at so little cost that an overload leaves the cores to the rest."""

import asyncio
import time
from collections.abc import Sequence

from starlette.routing import BaseRoute
from starlette.types import ASGIApp, Receive, Scope, Send

from foveate.app.api import traits
from foveate.app.api.errors import DEEPSTACK, RETRY_AFTER, refusal
from foveate.app.api.pool import Busy, Pool

SHED = "shed"
"""Marks the scope of a request that was refused here."""

RETRY_SECONDS = float(RETRY_AFTER["Retry-After"])


class Shedding:
    """A connection that asks again without waiting is made to wait, or its refusals would fill the cores."""

    def __init__(self, app: ASGIApp, pool: Pool, routes: Sequence[BaseRoute]) -> None:
        self._app, self._pool, self._routes = app, pool, routes
        self._own, self._deepstack = (
            refusal({"path": path}, 503, str(Busy()), RETRY_AFTER) for path in ("/", DEEPSTACK)
        )
        self._due: dict[object, float] = {}  # when each refused connection may ask again, soonest first

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._pool.is_full and scope.get("method") == "POST" and traits.hot.holds_for(scope, self._routes):
            if (early := self._due.pop(scope["client"], 0) - time.monotonic()) > 0:
                await asyncio.sleep(early)
            if self._pool.is_full:
                return await self._refuse(scope, send)
        return await self._app(scope, receive, send)

    async def _refuse(self, scope: Scope, send: Send) -> None:
        now, scope[SHED] = time.monotonic(), True
        self._due[scope["client"]] = now + RETRY_SECONDS
        while self._due[oldest := next(iter(self._due))] < now:
            del self._due[oldest]
        reply = self._deepstack if scope["path"].startswith(DEEPSTACK) else self._own
        # A copy of the headers, because the layers outside add to them.
        await send({"type": "http.response.start", "status": 503, "headers": list(reply.raw_headers)})
        await send({"type": "http.response.body", "body": reply.body})
