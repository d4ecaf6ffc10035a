"""Finding and naming the objects in an image."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel

from foveate.app.api import openapi, traits, uploads
from foveate.app.api.context import find_model, on_core, pool, services, size_class
from foveate.app.api.downloads import with_weights
from foveate.app.api.errors import as_problem
from foveate.app.api.hangups import while_connected
from foveate.app.api.parameters import checked, query_of, with_fields
from foveate.app.schemas import (
    AttentionResult,
    BatchItem,
    BatchResult,
    ClassifyResult,
    DetectOptions,
    DetectResult,
    FindOptions,
)
from foveate.app.schemas.common import Options, Reference
from foveate.app.schemas.detection import MODEL_DIGEST
from foveate.app.services import detection, tables
from foveate.app.services.registry import Served
from foveate.core.errors import InvalidInput
from foveate.core.imaging import drawing, images
from foveate.core.imaging.images import Picture

DRAWN_SIDE = 2048  # a drawn image keeps at least this many pixels along its longer side
MARKS = 'A few of the objects, as JSON: `[{"label": …, "box": {"x_min": …}}]`.'

router = APIRouter(prefix="/v1", tags=["Detection"])


class ModelQuery(Options):
    model: Reference | None = None
    """`name`, or `name@version`. By default `demo`, unless the server sets another."""


class BatchQuery(DetectOptions, ModelQuery):
    pass


class DetectQuery(BatchQuery):
    format: Literal["json", "csv", "jpeg"] = "json"
    """`jpeg` draws the boxes."""


class AttentionQuery(ModelQuery):
    format: Literal["json", "png"] = "json"
    """`png` draws the maps, with the maxima, centroids and windows."""


async def look[T](
    request: Request,
    served: Served,
    image: bytes,
    answer: Callable[[Served, Picture], T],
    *,
    as_whole: bool = False,
) -> T:
    """Decode what the model needs and answer, in one turn on a core."""

    def work() -> T:
        with services(request).decoder.open_for(served.model.detector, image, as_whole=as_whole) as picture:
            return answer(served, picture)

    return await on_core(request, work, served.digest)


def as_json(reply: BaseModel, served: Served) -> Response:
    """FastAPI would validate the reply again, and on the event loop."""
    return Response(
        reply.model_dump_json(), headers={MODEL_DIGEST: served.digest}, media_type="application/json"
    )


@router.post(
    "/detect",
    response_model=DetectResult,
    responses=openapi.also("text/csv", "image/jpeg"),
    openapi_extra=openapi.upload("image") | openapi.query(DetectQuery),
)
@traits.reads
@traits.hot
async def detect(request: Request) -> Response:
    """The objects in an image, with their labels and boxes."""
    query = query_of(request, DetectQuery)
    image = await uploads.image(request)
    query = with_fields(query, image.fields)
    served = await find_model(request, query.model)
    if query.format == "jpeg":
        return await _drawn(request, served, image.data, query)

    def answer(served: Served, picture: Picture) -> Response:
        result = detection.detect(served, picture, query)
        if query.format == "csv":
            rows = [tables.csv_columns(query.zeros), *tables.csv_rows(result, query.zeros)]
            return Response(tables.to_csv(rows), media_type="text/csv")
        return as_json(result, served)

    return await look(request, served, image.data, answer)


async def _drawn(request: Request, served: Served, image: bytes, options: DetectOptions) -> Response:
    """The image is decoded again to be drawn on, so that the model sees just what it sees for JSON."""
    found = await look(request, served, image, partial(detection.detected, options=options))

    def draw() -> bytes:
        with services(request).decoder.open(image, lambda *size: DRAWN_SIDE / max(size)) as picture:
            return images.encode(drawing.draw_detections(picture, found[: options.max_detections]))

    return Response(await on_core(request, draw), media_type="image/jpeg")


@router.post("/detect/batch", response_model=BatchResult, openapi_extra=openapi.upload("image", many=True))
@traits.reads
@traits.hot
async def detect_batch(request: Request, query: Annotated[BatchQuery, Query()]) -> Response:
    """A result or an error for each `image` part, in order, all from one version of the model."""
    installation, parts = services(request), await uploads.images(request)
    query = with_fields(query, parts[0].fields)
    served = await find_model(request, query.model)

    def answer(image: uploads.Upload) -> BatchItem:
        try:
            with installation.decoder.open_for(served.model.detector, image.data) as picture:
                return BatchItem(file=image.name, result=detection.detect(served, picture, query))
        except InvalidInput as error:
            return BatchItem(file=image.name, error=as_problem(error))

    def kind(image: uploads.Upload) -> Hashable:
        return served.digest, size_class(len(image.data))

    async with while_connected(request):
        results = await with_weights(request, lambda: pool(request).map(answer, parts, kind))
    return as_json(BatchResult(results=results), served)


@router.post("/find", openapi_extra=openapi.upload("image", boxes=MARKS))
@traits.reads
@traits.hot
async def find(request: Request, query: Annotated[DetectOptions, Query()]) -> DetectResult:
    """A few boxed objects, and all in the image that are like them. It needs no model, and stores nothing."""
    image = await uploads.image(request)
    given = with_fields(query, image.fields).model_dump(exclude_unset=True)
    options = checked(FindOptions, given | {"boxes": image.fields.get("boxes", ["[]"])[-1]})
    return await on_core(request, lambda: detection.find(services(request).decoder, image.data, options))


@router.post("/classify", openapi_extra=openapi.upload("image"))
@traits.reads
@traits.hot
async def classify(request: Request, query: Annotated[ModelQuery, Query()]) -> ClassifyResult:
    """The whole image as one window: how well each label fits it."""
    image = await uploads.image(request)
    served = await find_model(request, with_fields(query, image.fields).model)
    return await look(request, served, image.data, detection.classify, as_whole=True)


@router.post(
    "/attention",
    response_model=AttentionResult,
    responses=openapi.also("image/png"),
    openapi_extra=openapi.upload("image"),
)
@traits.reads
@traits.hot
async def attention(request: Request, query: Annotated[AttentionQuery, Query()]) -> Response:
    """Where the model looks, before it names anything."""
    image = await uploads.image(request)
    query = with_fields(query, image.fields)

    def answer(served: Served, picture: Picture) -> Response:
        if query.format == "png":
            return Response(detection.draw_attention(served, picture), media_type="image/png")
        return as_json(detection.attend(served, picture), served)

    return await look(request, await find_model(request, query.model), image.data, answer)
