"""Models: training, scoring, choosing a version, and their files."""

from typing import Annotated

from fastapi import APIRouter, Body, Path, Query, Request, Response
from starlette.concurrency import run_in_threadpool

from foveate.app.api import openapi, traits, uploads
from foveate.app.api.context import on_core, services
from foveate.app.api.parameters import (
    ModelName,
    ModelReference,
    accepted,
    attachment,
    with_fields,
)
from foveate.app.schemas import (
    Job,
    LookAlikes,
    ModelChange,
    ModelInfo,
    ModelList,
    Page,
    Relabelled,
    TrainOptions,
)
from foveate.app.schemas.common import MAX_NUMBER, FromJson
from foveate.app.services import labels
from foveate.app.services.models import checked_model
from foveate.app.services.registry import split_reference
from foveate.core import model_file

Version = Annotated[int, Path(ge=1, le=MAX_NUMBER)]

router = APIRouter(prefix="/v1/models", tags=["Models"])


@router.get("")
@traits.reads
def list_models(request: Request, page: Annotated[Page, Query()]) -> ModelList:
    """In the order of their names."""
    return services(request).models.all(page)


@router.get("/{name}")
@traits.reads
def get_model(request: Request, name: ModelName) -> ModelInfo:
    """Its labels, versions and evaluation."""
    info = services(request).models.get(name)
    services(request).registry.forget()  # whoever has seen a version here expects it to serve
    return info


@router.get("/{name}/look-alikes")
def list_look_alikes(request: Request, name: ModelReference) -> LookAlikes:
    """The objects without a box that a version taught itself, or that spoiled its training."""
    return LookAlikes.model_validate(services(request).registry.get(name, fresh=True).model)


@router.patch("/{name}")
def choose_version(
    request: Request, name: ModelName, change: Annotated[ModelChange, FromJson, Body()]
) -> ModelInfo:
    return services(request).models.serve(name, change.version)


@router.patch("/{name}/labels")
def change_labels(
    request: Request,
    name: ModelName,
    changes: Annotated[dict[str, str | None], FromJson, Body(examples=[{"screw": "bolt", "washer": None}])],
) -> Relabelled:
    """Rename or merge labels in all examples, or with null remove them. The next training follows suit."""
    installation = services(request)
    return labels.change(installation.store, installation.models, name, changes)


@router.delete("/{name}", status_code=204)
def delete_model(request: Request, name: ModelName) -> None:
    """With its versions and examples. Its unfinished jobs are cancelled."""
    services(request).models.delete(name)


@router.delete("/{name}/versions/{version}", status_code=204)
def delete_version(request: Request, name: ModelName, version: Version) -> None:
    """Any but the serving one."""
    services(request).models.delete_version(name, version)


@router.post("/{name}/train", status_code=202, openapi_extra=openapi.upload("dataset", required=False))
async def train(
    request: Request, response: Response, name: ModelName, query: Annotated[TrainOptions, Query()]
) -> Job:
    """Train a new version on the model's examples. A zip, if one is sent, is imported first."""
    services(request).models.require_changeable(name)
    async with uploads.dataset(request) as (dataset, fields):
        options = with_fields(query, fields)
        return accepted(
            response, await run_in_threadpool(services(request).training.train, name, options, dataset)
        )


@router.post("/{name}/evaluate", status_code=202, openapi_extra=openapi.upload("dataset"))
async def evaluate(request: Request, response: Response, name: ModelReference) -> Job:
    """Score a version on a labelled zip, whose images do not become examples."""
    async with uploads.dataset(request) as (dataset, _):
        job = await run_in_threadpool(services(request).training.evaluate, name, uploads.required(dataset))
    return accepted(response, job)


@router.get("/{name}/file", response_class=Response, responses=openapi.also("application/octet-stream"))
def download_model(
    request: Request, name: ModelReference, version: Annotated[int | None, Query(ge=1, le=MAX_NUMBER)] = None
) -> Response:
    """A version as one file; by default the serving one."""
    model, _ = split_reference(name)
    number, data = services(request).registry.file(f"{model}@{version}" if version else name)
    headers = attachment(f"{model}-v{number}{model_file.SUFFIX}")
    return Response(data, headers=headers, media_type="application/octet-stream")


@router.put("/{name}/file", status_code=201, openapi_extra=openapi.upload("file"))
async def upload_model(request: Request, name: ModelName) -> ModelInfo:
    """Add a model file as a new version, and serve it."""
    models = services(request).models
    models.require_changeable(name)
    file = await uploads.file(request, "file", "max_model_bytes")
    model = await on_core(request, lambda: checked_model(file.data))
    return await run_in_threadpool(models.upload, name, model)
