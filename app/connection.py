"""HTTP to a Foveate server: the key, waiting while it is busy, and its errors as exceptions."""

import random
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from functools import lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import httpx
from pydantic import ValidationError

from foveate.app.schemas import Problem
from foveate.app.sources import replacing
from foveate.core import errors
from foveate.core.errors import Downloading, FoveateError, InvalidInput, Unavailable
from foveate.core.progress import Progress, or_logged, silent

DOWNLOAD_WAIT_SECONDS = 1  # for which the server may hold a request before it says how far a download is


class Forbidden(FoveateError):
    """The server wants a key, another key, or another host name."""


ERRORS: dict[int, type[FoveateError]] = {
    400: InvalidInput,
    401: Forbidden,
    403: Forbidden,
    404: errors.NotFound,
    409: errors.Conflict,
    413: errors.TooLarge,
    415: errors.UnsupportedFormat,
    422: InvalidInput,
    429: Unavailable,
    502: Unavailable,
    503: Unavailable,
    504: Unavailable,
    507: Unavailable,
}

# Given a path and its parameters, httpx parses the URL three times, which is a quarter of a request's cost.
_parsed = lru_cache(64)(httpx.URL)


class Connection:
    """`patience` is how many seconds a request may wait, in all, for a server that asks it to come back.

    The time in which the server's download of weights advances does not count, and goes to `progress`.
    """

    def __init__(self, http: httpx.Client, patience: float, progress: Progress = silent) -> None:
        self.http, self.patience, self._progress = http, patience, or_logged(progress)
        http.headers["Prefer"] = f"wait={DOWNLOAD_WAIT_SECONDS}"

    def send(
        self,
        method: str,
        path: str,
        body: bytes | Path | None = None,
        params: Mapping[str, Any] | None = None,
        **request: Any,
    ) -> httpx.Response:
        """Only a request that the server has turned away is sent again, so none takes effect twice."""
        query = f"?{urlencode(params, doseq=True)}" if params else ""
        url, deadline = _parsed(f"{self.http.base_url}{path}{query}"), time.monotonic() + self.patience
        received = 0
        while True:
            with (
                self._reaching(),
                body.open("rb") if isinstance(body, Path) else nullcontext(body) as content,
            ):
                reply = self.http.request(method, url, content=content, **request)
            if reply.is_success:
                return reply
            error, delay = _error(reply), reply.headers.get("Retry-After", "")
            if isinstance(error, Downloading):
                self._progress(error.fraction, error.stage)
                if error.received != received:
                    received, deadline = error.received, time.monotonic() + self.patience
            if (
                reply.status_code not in (429, 503)
                or not delay.isdecimal()
                or time.monotonic() + int(delay) > deadline
            ):
                raise error
            time.sleep(int(delay) + random.uniform(0, 0.25))  # or all who were turned away return at once

    def download(self, path: str, into: Path, **options: Any) -> None:
        """A reply of any size, straight to a file."""
        with self._reaching(), self.http.stream("GET", path, **options) as reply:
            if not reply.is_success:
                reply.read()
                raise _error(reply)
            with replacing(into) as file:
                file.writelines(reply.iter_bytes())

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except httpx.TransportError as error:
            address = str(self.http.base_url.copy_with(userinfo=b"")).removesuffix("v1/")
            raise Unavailable(f"No answer from {address} ({error}). Is the server running there?") from error


def refusal(problem: Problem | None) -> InvalidInput:
    """The error of one image in a batch. If it is not the image's fault, it is raised."""
    error = (
        ERRORS.get(problem.status, FoveateError)(problem.detail) if problem else FoveateError("No answer.")
    )
    if not isinstance(error, InvalidInput):
        raise error
    return error


def _error(reply: httpx.Response) -> FoveateError:
    try:
        problem = Problem.model_validate_json(reply.content)
    except ValidationError:  # a proxy's own page
        detail = f"The server answered {reply.status_code} {reply.reason_phrase}. Is it a Foveate server?"
    else:
        if problem.download:
            return Downloading(**problem.download.model_dump())
        detail = problem.detail
    return ERRORS.get(reply.status_code, FoveateError)(detail)
