"""The socket, and uvicorn on it."""

import gc
import ipaddress
import logging
import signal
import socket
import tempfile

import uvicorn
from starlette.types import ASGIApp

from foveate.app.settings import Settings
from foveate.app.storage.cache import cache_dir
from foveate.core.errors import InvalidInput, Unavailable

BACKLOG = 2048
KEEP_ALIVE_SECONDS = 75  # longer than the 60 s for which proxies commonly reuse a connection

log = logging.getLogger(__name__)


def listen(settings: Settings, host: str, port: int) -> socket.socket:
    """Without a key, only loopback is allowed, unless the settings say otherwise."""
    try:
        found = socket.getaddrinfo(host or None, port, type=socket.SOCK_STREAM, flags=socket.AI_PASSIVE)
        family, *_, address = min(found, key=lambda each: each[0])  # IPv4, where a name has both
        if not (settings.api_key or settings.allow_no_key or ipaddress.ip_address(address[0]).is_loopback):
            raise InvalidInput(
                f"Other machines could reach {host or 'this address'}, so set FOVEATE_API_KEY. "
                "If something else guards the port, set FOVEATE_ALLOW_NO_KEY=true instead."
            )
        return socket.create_server(address, family=family, backlog=BACKLOG)
    except OSError as error:
        cause = (error.strerror or "").partition(" (")[0]
        raise Unavailable(
            f"Cannot listen on {host}:{port}: {cause}. Choose another --host or --port."
        ) from error


def run(app: ASGIApp, listener: socket.socket, settings: Settings) -> None:
    """Serve until a signal comes, then finish the requests that are under way."""
    config = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        server_header=False,
        ws="none",
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=settings.drain_seconds,
    )
    server = uvicorn.Server(config)
    # Starlette keeps a form's files in the temporary folder, and the system's is often small, or is memory.
    tempfile.tempdir = str(cache_dir(settings.data_dir))
    # Once drained, uvicorn raises the signal again, which must not end us before the worker is stopped.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, server.handle_exit)
    host, port = listener.getsockname()[:2]
    log.info("Foveate is serving on http://%s:%s", f"[{host}]" if ":" in host else host, port)
    gc.freeze()  # a full collection over the libraries' objects would hold a request up for 100 ms
    server.run([listener])
