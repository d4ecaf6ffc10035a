"""A model's examples."""

from collections.abc import Iterator
from typing import Annotated

from fastapi import APIRouter, Body, Query, Request, Response
from fastapi.responses import StreamingResponse
from starlette.concurrency import run_in_threadpool

from foveate.app.api import openapi, uploads
from foveate.app.api.context import link, on_core, services, size_class
from foveate.app.api.parameters import ModelName, accepted, attachment, checked, with_fields
from foveate.app.schemas import (
    Annotation,
    ExampleInfo,
    ExamplePage,
    ExampleQuery,
    ExportOptions,
    ImportOptions,
    Job,
)
from foveate.app.schemas.common import FromJson, Options

BOXES = 'JSON: `[{"label": …, "box": {"x_min": …}}]`, or `[]` for a negative example.'
CHUNK = 2**20
MAX_NAME = 1000

router = APIRouter(prefix="/v1/models/{name}/examples", tags=["Examples"])


class NewExample(Options):
    """Each may be a field of the form instead."""

    label: str | None = None
    """The label of the whole image."""
    boxes: str | None = None
    """The objects in a photo, as JSON."""
    partial: bool | None = None
    """Only some of the objects are among `boxes`."""
    file_name: str | None = None


@router.get("")
def list_examples(request: Request, name: ModelName, query: Annotated[ExampleQuery, Query()]) -> ExamplePage:
    """Newest first, but `unlabelled` ones in the order in which their labels would help most."""
    return services(request).examples.page(name, query, link(request))


@router.post(
    "", status_code=201, openapi_extra=openapi.upload("image", boxes=BOXES, label="Instead of `boxes`.")
)
async def add_example(
    request: Request, name: ModelName, query: Annotated[NewExample, Query()]
) -> ExampleInfo:
    """An image with its boxes or label, which replace any that it had. With neither, it is unlabelled."""
    installation, links = services(request), link(request)
    installation.models.require_changeable(name)
    image = await uploads.image(request)
    query = with_fields(query, image.fields)
    given = query.model_dump(include={"label", "boxes", "partial"})
    is_unlabelled = query.label is None and query.boxes is None
    annotation = Annotation(boxes=[], partial=True) if is_unlabelled else checked(Annotation, given)
    file_name = (query.file_name or image.name)[:MAX_NAME]
    example = await on_core(
        request, lambda: installation.examples.annotated(image.data, file_name, annotation)
    )
    return await run_in_threadpool(installation.examples.add, name, example, links)


@router.post("/import", status_code=202, openapi_extra=openapi.upload("dataset"))
async def import_examples(
    request: Request, response: Response, name: ModelName, query: Annotated[ImportOptions, Query()]
) -> Job:
    """Import a zip without training. Its format is told by its content."""
    services(request).models.require_changeable(name)
    async with uploads.dataset(request) as (dataset, fields):
        options, training = with_fields(query, fields), services(request).training
        job = await run_in_threadpool(training.import_examples, name, uploads.required(dataset), options)
    return accepted(response, job)


@router.get("/export", response_class=Response, responses=openapi.also("application/zip"))
def export_examples(request: Request, name: ModelName, query: Annotated[ExportOptions, Query()]) -> Response:
    """All of them as a zip."""
    with services(request).uploads.spool() as path:
        with path.open("wb") as file, services(request).uploads.spool() as scratch:
            services(request).examples.export(name, file, scratch, query)
        headers = attachment(f"{name}-examples.zip") | {"Content-Length": str(path.stat().st_size)}
        whole = path.open("rb")  # an open file outlives its name, and is gone however the reply ends

    def chunks() -> Iterator[bytes]:
        with whole:
            yield from iter(lambda: whole.read(CHUNK), b"")

    return StreamingResponse(chunks(), headers=headers, media_type="application/zip")


@router.get("/{id}")
def get_example(request: Request, name: ModelName, id: str) -> ExampleInfo:
    return services(request).examples.get(name, id, link(request))


@router.put("/{id}")
async def correct_example(
    request: Request, name: ModelName, id: str, annotation: Annotated[Annotation, FromJson, Body()]
) -> ExampleInfo:
    """Replace its boxes or its label."""
    examples, links = services(request).examples, link(request)
    old = await run_in_threadpool(examples.fetch, name, id)
    new = await on_core(request, lambda: examples.corrected(old, annotation), size_class(len(old.read())))
    return await run_in_threadpool(examples.update, name, new, links)


@router.delete("/{id}", status_code=204)
def delete_example(request: Request, name: ModelName, id: str) -> None:
    services(request).examples.delete(name, id)
