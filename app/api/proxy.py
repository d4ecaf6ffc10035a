"""Behind a proxy, the addresses that replies point to begin with the public one."""

from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send


class PublicLocations:
    """Puts the public URL's path before each `Location`, of jobs and of redirects alike.

    ASGI's `root_path` would also serve the routes under that prefix, where the guards do not look for them.
    """

    def __init__(self, app: ASGIApp, public_url: str) -> None:
        self._app, self._prefix = app, urlsplit(public_url).path.rstrip("/")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def rewritten(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                if location := headers.get("location"):
                    own = urlsplit(location)
                    path = f"{self._prefix}/{own.path.lstrip('/')}"
                    headers["location"] = own._replace(scheme="", netloc="", path=path).geturl()
            await send(message)

        await self._app(scope, receive, rewritten)
