"""A model's examples."""

from collections.abc import Iterator
from typing import Annotated

from fastapi import APIRouter, Body, Query, Request, Response
from fastapi.responses import StreamingResponse
from starlette.concurrency import run_in_threadpool

from foveate.app.api import openapi, uploads
from foveate.app.api.context import link, on_core, services
from foveate.app.api.parameters import ModelName, accepted, attachment, checked, with_fields
from foveate.app.schemas import Annotation, ExampleInfo, ExamplePage, Job, Page
from foveate.app.schemas.common import FromJson, Options

BOXES = 'JSON: `[{"label": …, "box": {"x_min": …}}]`, or `[]` for a negative example.'
CHUNK = 2**20
MAX_NAME = 1000

router = APIRouter(prefix="/v1/models/{name}/examples", tags=["Examples"])


class ExampleQuery(Page):
    label: str | None = None
    """Only examples that hold this label."""


class NewExample(Options):
    """Each may be a field of the form instead."""

    label: str | None = None
    """The label of the whole image."""
    boxes: str | None = None
    """The objects in a photo, as JSON."""
    file_name: str | None = None


@router.get("")
def list_examples(request: Request, name: ModelName, query: Annotated[ExampleQuery, Query()]) -> ExamplePage:
    """Newest first."""
    return services(request).examples.page(name, query, query.label, link(request))


@router.post(
    "", status_code=201, openapi_extra=openapi.upload("image", boxes=BOXES, label="Instead of `boxes`.")
)
async def add_example(
    request: Request, name: ModelName, query: Annotated[NewExample, Query()]
) -> ExampleInfo:
    """An image with its boxes or its label. An image seen before gets the new ones."""
    installation, links = services(request), link(request)
    installation.models.require_changeable(name)
    image = await uploads.image(request)
    query = with_fields(query, image.fields)
    annotation = checked(Annotation, {"label": query.label, "boxes": query.boxes})
    file_name = (query.file_name or image.name)[:MAX_NAME]
    return await on_core(
        request, lambda: installation.examples.add(name, image.data, annotation, file_name, links)
    )


@router.post("/import", status_code=202, openapi_extra=openapi.upload("dataset"))
async def import_examples(request: Request, response: Response, name: ModelName) -> Job:
    """Import a zip without training. Its format is told by its content."""
    services(request).models.require_changeable(name)
    async with uploads.dataset(request) as (dataset, _):
        job = await run_in_threadpool(
            services(request).training.import_examples, name, uploads.required(dataset)
        )
    return accepted(response, job)


@router.get("/export", response_class=Response, responses=openapi.also("application/zip"))
def export_examples(request: Request, name: ModelName) -> Response:
    """All of them as a COCO zip, which imports again without loss."""
    with services(request).uploads.spool() as path:
        with path.open("wb") as file:
            services(request).examples.export(name, file)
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
    return await on_core(request, lambda: examples.correct(name, id, annotation, links))


@router.delete("/{id}", status_code=204)
def delete_example(request: Request, name: ModelName, id: str) -> None:
    services(request).examples.delete(name, id)
