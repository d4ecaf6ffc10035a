"""Bounds on every request body: its size, its pauses, and the memory that all of them hold together."""

import asyncio

from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from foveate.app.api.access import header
from foveate.app.api.errors import RETRY_AFTER
from foveate.app.api.pool import Busy
from foveate.app.settings import MB, PREFIX, Settings

FORM_ALLOWANCE = MB  # for a form's boundaries and text fields
CLOSE = {"Connection": "close"}


def too_large(settings: Settings, setting: str) -> HTTPException:
    limit = getattr(settings, setting)
    return HTTPException(
        413,
        f"The upload is past the limit of {limit / MB:g} MB. Send less, or raise {PREFIX}{setting.upper()}.",
    )


class Body:
    """One request's body. It may be as large as JSON may be, until its route allows more.

    Refusals are `HTTPException`s, the only errors that FastAPI lets out of its own parsing.
    """

    def __init__(self, scope: Scope, receive: Receive, owner: BoundedBodies) -> None:
        self.declared = int(header(scope, b"content-length") or 0)
        self.held = 0
        self._receive, self._owner = receive, owner
        self._received, self._complete = 0, False
        self.allow("max_json_bytes")

    def allow(self, setting: str, *, form: bool = False, in_memory: bool = True) -> None:
        self._setting, self._in_memory = setting, in_memory
        self._limit = getattr(self._owner.settings, setting) + (FORM_ALLOWANCE if form else 0)

    async def __call__(self) -> Message:
        if self._complete:  # a streamed reply listens for the client's leaving, however long that takes
            return await self._receive()
        settings = self._owner.settings
        if self.declared > self._limit:
            raise too_large(settings, self._setting)
        try:
            async with asyncio.timeout(settings.stall_seconds):
                message = await self._receive()
        except TimeoutError:
            detail = f"No part of the upload arrived for {settings.stall_seconds:g} s. Send it again."
            raise HTTPException(408, detail, CLOSE) from None
        size = len(message.get("body", b""))
        self._received += size
        self._complete = not message.get("more_body")
        if self._received > self._limit:
            raise too_large(settings, self._setting)
        if self._in_memory:
            self._hold(size)
        return message

    def _hold(self, size: int) -> None:
        self.held += size
        self._owner.held += size
        # A body that is alone may exceed the bound, or it could never be sent at all.
        if self._owner.held > max(self._owner.settings.max_held_bytes, self.held):
            raise HTTPException(503, str(Busy()), RETRY_AFTER)


class BoundedBodies:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app, self.settings = app, settings
        self.held = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        body = scope["bounded_body"] = Body(scope, receive, self)
        try:
            return await self._app(scope, body, send)
        finally:
            self.held -= body.held
            del scope["bounded_body"]  # a cycle, which would keep an unread upload until the next collection
