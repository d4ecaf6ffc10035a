"""Parameters and replies that several routers share."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Annotated, cast, get_origin
from urllib.parse import parse_qs

from fastapi import Path, Request, Response
from fastapi.dependencies.utils import get_flat_params
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ValidationError

from foveate.app.api.links import SIGNING
from foveate.app.schemas import Job
from foveate.app.schemas.common import Name, Options, Reference

QUERIES_KEPT = 64

ModelName = Annotated[Name, Path(examples=["tools"])]
ModelReference = Annotated[Reference, Path(description="`name`, or `name@version`.", examples=["demo"])]
CollectionName = Annotated[Name, Path(examples=["photos"])]


def query_of[Q: BaseModel](request: Request, kind: type[Q]) -> Q:
    """The query as FastAPI's `Query()` would give it, which takes a third of a millisecond each time."""
    return cast(Q, _parsed_query(kind, request.scope["query_string"]))


async def refuse_unknown_options(request: Request) -> None:
    """A dependency. FastAPI itself refuses them only where the options are one model."""
    if query := request.query_params:
        known = {each.alias for each in get_flat_params(request.scope["route"].dependant)} | set(SIGNING)
        known -= set(request.path_params)
        checked(Options, dict.fromkeys(query.keys() - known))


def with_fields[Q: BaseModel](query: Q, fields: Mapping[str, list[str]]) -> Q:
    """Options may be fields of the form too. Ignoring `-F model=…` would give a wrong answer in silence."""
    kind = type(query)
    given = {name: values for name, values in fields.items() if name in kind.model_fields and any(values)}
    return checked(kind, query.model_dump(exclude_unset=True) | _unwrapped(kind, given)) if given else query


def checked[Q: BaseModel](kind: type[Q], values: Mapping[str, object]) -> Q:
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        raise RequestValidationError(error.errors()) from None


@lru_cache(QUERIES_KEPT)
def _parsed_query(kind: type[BaseModel], text: bytes) -> BaseModel:
    return checked(kind, _unwrapped(kind, parse_qs(text.decode(errors="replace"), keep_blank_values=True)))


def _unwrapped(kind: type[BaseModel], given: Mapping[str, list[str]]) -> dict[str, object]:
    lists = {name for name, field in kind.model_fields.items() if get_origin(field.annotation) is list}
    return {name: values if name in lists else values[-1] for name, values in given.items()}


def accepted(response: Response, job: Job) -> Job:
    response.headers["Location"] = f"/v1/jobs/{job.id}"
    return job


def attachment(file_name: str) -> dict[str, str]:
    return {"Content-Disposition": f'attachment; filename="{file_name}"'}
