"""Who may call. Both guards decide from the request's head, before any of its body is read."""

import hashlib
import hmac
import ipaddress
import re
from collections.abc import Sequence
from typing import Literal
from urllib.parse import urlsplit

from pydantic import SecretStr
from starlette.routing import BaseRoute
from starlette.types import ASGIApp, Receive, Scope, Send

from foveate.app.api import traits
from foveate.app.api.errors import DEEPSTACK, refusal
from foveate.app.api.links import Links
from foveate.app.settings import Settings

Role = Literal["write", "read"]

LOOPBACK_NAMES = {"localhost", "127.0.0.1", "[::1]"}
GUARDED = ("/v1", "/metrics")

NO_KEY = "This server needs a key. Send it as `Authorization: Bearer KEY`."
CHALLENGE = {"WWW-Authenticate": "Bearer"}


def header(scope: Scope, name: bytes) -> str | None:
    return next((value.decode("latin-1") for key, value in scope["headers"] if key == name), None)


def role_of(settings: Settings, key: bytes) -> Role | None:
    """Hashes are compared, so the time tells nothing of a key, not even its length."""
    given = hashlib.sha256(key).digest()

    def is_(secret: SecretStr | None) -> bool:
        return bool(
            secret and hmac.compare_digest(given, hashlib.sha256(secret.get_secret_value().encode()).digest())
        )

    writes, reads = is_(settings.api_key), is_(settings.read_key)
    return "write" if writes else "read" if reads else None


class KnownCallers:
    """Keeps foreign web pages out: by `Origin`, and by `Host` against a name that was rebound to us."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app, self._settings = app, settings
        self._hosts = LOOPBACK_NAMES | set(map(_without_port, settings.allowed_hosts))
        self._origins = set(settings.allowed_origins)
        if settings.public_url:
            public = urlsplit(settings.public_url.lower())
            self._hosts.add(_without_port(public.netloc))
            self._origins.add(f"{public.scheme}://{public.netloc}")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and (reason := self._objection(scope)):
            return await refusal(scope, 403, reason)(scope, receive, send)
        return await self._app(scope, receive, send)

    def _objection(self, scope: Scope) -> str | None:
        host, origin = (header(scope, b"host") or "").lower(), header(scope, b"origin")
        if not self._allows_host(_without_port(host)):
            return "The Host header is not one of this server's names. Add it to FOVEATE_ALLOWED_HOSTS."
        if origin is None or {origin.lower(), "*"} & {f"http://{host}", f"https://{host}", *self._origins}:
            return None
        return "Pages of that Origin may not call this server. Add it to FOVEATE_ALLOWED_ORIGINS."

    def _allows_host(self, name: str) -> bool:
        # A rebound name gains nothing against a key, and an address cannot be rebound.
        if name in self._hosts or self._settings.api_key or "*" in self._hosts:
            return True
        try:
            return ipaddress.ip_address(name.strip("[]")).is_loopback or self._settings.allow_no_key
        except ValueError:
            return False


class Keys:
    def __init__(self, app: ASGIApp, settings: Settings, links: Links, routes: Sequence[BaseRoute]) -> None:
        self._app, self._settings, self._links, self._routes = app, settings, links, routes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or not self._settings.api_key or not scope["path"].startswith(GUARDED):
            return await self._app(scope, receive, send)
        scheme, _, key = (header(scope, b"authorization") or "").partition(" ")
        role = role_of(self._settings, key.strip().encode("latin-1")) if scheme.lower() == "bearer" else None
        path = scope["path"]
        if role == "read" and not traits.reads.holds_for(scope, self._routes):
            reply: ASGIApp = refusal(scope, 403, "The read key may only detect and search. Use the API key.")
        elif role or (
            scope["method"] == "GET" and self._links.allows(path, scope["query_string"].decode("latin-1"))
        ):
            reply = self._app
        elif path.startswith(DEEPSTACK):
            scope["needs_form_key"] = True
            reply = self._app
        else:
            reply = refusal(scope, 401, "The key is wrong. Check it." if key else NO_KEY, CHALLENGE)
        return await reply(scope, receive, send)


def _without_port(host: str) -> str:
    return re.sub(r":\d*$", "", host)
