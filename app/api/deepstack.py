"""DeepStack's detection protocol, which Frigate and Home Assistant speak. errors.py has its refusals."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Path, Query, Request
from pydantic import ConfigDict
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException

from foveate.app.api import openapi, traits, uploads
from foveate.app.api.access import CHALLENGE, role_of
from foveate.app.api.context import find_model, services
from foveate.app.api.detection import ModelQuery, look
from foveate.app.api.parameters import with_fields
from foveate.app.schemas import DetectOptions
from foveate.app.schemas.common import Proportion, Reference, Reply
from foveate.app.services import detection

MIN_CONFIDENCE = 0.4  # DeepStack's default
FORM = openapi.upload("image", min_confidence="From 0 to 1; 0.4 by default.", api_key="Either key.")

router = APIRouter(prefix="/v1/vision", tags=["DeepStack"])


class CustomQuery(DetectOptions):
    model_config = ConfigDict(extra="ignore")

    min_confidence: Proportion = MIN_CONFIDENCE


class DetectionQuery(CustomQuery, ModelQuery):
    model_config = ConfigDict(extra="ignore")


class Prediction(Reply):
    label: str
    confidence: float
    x_min: int
    y_min: int
    x_max: int
    y_max: int


class Predictions(Reply):
    success: bool = True
    predictions: list[Prediction]


class ModelNames(Reply):
    success: bool = True
    models: list[str]


@router.post("/detection", openapi_extra=FORM)
@traits.reads
@traits.hot
async def deepstack_detection(request: Request, query: Annotated[DetectionQuery, Query()]) -> Predictions:
    """Detect COCO's classes, unless the query or the server names another `model`."""
    return await _predict(request, query.model or services(request).registry.photo_default, query)


@router.post("/custom/list")
@traits.reads
async def deepstack_models(request: Request) -> ModelNames:
    """The models that can detect."""
    if request.scope.get("needs_form_key"):
        async with uploads.form(request) as form:
            _require_key(request, form.get("api_key"))
    found = await run_in_threadpool(services(request).models.all)
    return ModelNames(models=[model.name for model in found.models if model.version])


@router.post("/custom/{name}", openapi_extra=FORM)
@traits.reads
@traits.hot
async def deepstack_custom(
    request: Request, name: Annotated[Reference, Path()], query: Annotated[CustomQuery, Query()]
) -> Predictions:
    """Detect with a model of your own."""
    return await _predict(request, name, query)


async def _predict(request: Request, model: str, query: DetectOptions) -> Predictions:
    image = await uploads.image(request, required=False)
    if request.scope.get("needs_form_key"):
        _require_key(request, image.fields.get("api_key", [""])[0])
    options = with_fields(query, {"min_confidence": image.fields.get("min_confidence", [])})
    served = await find_model(request, model)
    result = await look(request, served, image.data, partial(detection.detect, options=options))
    return Predictions(
        predictions=[
            Prediction(label=d.label, confidence=d.confidence, **d.box.model_dump())
            for d in result.detections
        ]
    )


def _require_key(request: Request, key: object) -> None:
    if not (isinstance(key, str) and role_of(services(request).settings, key.encode(errors="replace"))):
        raise HTTPException(
            401, "The key is missing or wrong. Send it as the form field `api_key`.", CHALLENGE
        )
