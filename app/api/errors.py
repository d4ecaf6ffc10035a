"""Every error as RFC 9457 JSON. None repeats the request's body."""

from collections.abc import Callable, Coroutine, Mapping, Sequence
from http import HTTPStatus
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import Scope

from foveate.app.api.pool import Busy
from foveate.app.schemas import Download, Problem
from foveate.app.storage.files import DiskFull
from foveate.core import errors
from foveate.core.errors import FoveateError, as_sentence

DEEPSTACK = "/v1/vision/"
RETRY_AFTER = {"Retry-After": "1"}
STATUSES: dict[type[FoveateError], int] = {  # the first that fits
    errors.TooLarge: 413,
    errors.UnsupportedFormat: 415,
    errors.InvalidInput: 400,
    errors.NotFound: 404,
    errors.Conflict: 409,
    DiskFull: 507,
    errors.Unavailable: 503,
    FoveateError: 500,
}
ADVICE = {  # for the router's own errors, which name no cause
    "Not Found": "There is no such route. See /docs.",
    "Method Not Allowed": "This route does not take that method. See /docs.",
    "There was an error parsing the body": "The body is not JSON. See /docs for what this route takes.",
}


def as_problem(error: FoveateError) -> Problem:
    status = next(status for kind, status in STATUSES.items() if isinstance(error, kind))
    return Problem(title=HTTPStatus(status).phrase, status=status, detail=str(error))


def refusal(
    scope: Scope,
    status: int,
    detail: str,
    headers: Mapping[str, str] | None = None,
    download: Download | None = None,
) -> Response:
    detail = detail.encode(errors="replace").decode()
    body = Problem(
        title=HTTPStatus(status).phrase, status=status, detail=detail, download=download
    ).model_dump()
    if not scope["path"].startswith(DEEPSTACK):
        return JSONResponse(body, status, headers, "application/problem+json")
    # DeepStack's clients read `success` and `error`, and know no finer status than 400.
    status = 400 if status in (413, 415, 422) else status
    return JSONResponse(body | {"status": status, "success": False, "error": detail}, status, headers)


def explain(problems: Sequence[Any]) -> str:
    """Pydantic's errors as sentences, without the values that caused them."""
    sentences = []
    for problem in problems[:3]:
        place = [part for part in problem["loc"] if part not in ("query", "path")] or ["body"]
        is_unknown = problem["type"] == "extra_forbidden"
        sentences.append(
            as_sentence({"msg": "there is no such option; see /docs"} if is_unknown else problem, place)
        )
    return " ".join(sentences)


async def _refused(request: Request, error: FoveateError) -> Response:
    headers = RETRY_AFTER if isinstance(error, Busy | errors.Downloading) else None
    download = Download.model_validate(error) if isinstance(error, errors.Downloading) else None
    return refusal(request.scope, as_problem(error).status, str(error), headers, download)


async def _http_error(request: Request, error: HTTPException) -> Response:
    return refusal(request.scope, error.status_code, ADVICE.get(error.detail, error.detail), error.headers)


async def _invalid(request: Request, error: RequestValidationError) -> Response:
    return refusal(request.scope, 422, explain(error.errors()))


async def _gone(request: Request, error: ClientDisconnect) -> Response:
    return refusal(request.scope, 400, "The connection closed before the whole body had arrived.")


HANDLERS: dict[int | type[Exception], Callable[[Request, Any], Coroutine[Any, Any, Response]]] = {
    FoveateError: _refused,
    HTTPException: _http_error,
    RequestValidationError: _invalid,
    ClientDisconnect: _gone,
}
