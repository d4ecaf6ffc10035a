"""Collections of images, and searching them."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Body, Query, Request, Response
from pydantic import ConfigDict, WithJsonSchema
from starlette.concurrency import run_in_threadpool
from starlette.convertors import PathConvertor, register_url_convertor

from foveate.app.api import openapi, traits, uploads
from foveate.app.api.context import link, on_core, services, size_class
from foveate.app.api.downloads import with_weights
from foveate.app.api.parameters import CollectionName, accepted, with_fields
from foveate.app.schemas import (
    CollectionInfo,
    CollectionList,
    CollectionOptions,
    ImageInfo,
    ImagePage,
    ImageQuery,
    Job,
    SearchQuery,
    SearchResult,
)
from foveate.app.schemas.collections import Metadata
from foveate.app.schemas.common import FromJson, Options


class TextConvertor(PathConvertor):
    """The rest of a path, which unlike Starlette's `path` may hold line breaks."""

    regex = "(?s:.*)"


register_url_convertor("text", TextConvertor())
router = APIRouter(prefix="/v1/collections", tags=["Search"])


class NewImage(Options):
    model_config = ConfigDict(allow_inf_nan=False)

    metadata: Annotated[Metadata | None, FromJson, WithJsonSchema({"type": "string"})] = None
    """A JSON object, by whose values searches can be filtered."""


@router.post("/{name}/search", openapi_extra=openapi.upload("image", required=False))
@traits.reads
@traits.hot
async def search(
    request: Request, name: CollectionName, query: Annotated[SearchQuery, Query()]
) -> SearchResult:
    """The images most like an image, a region of it, or a stored image. Each appears once."""
    image, links = await uploads.image(request, required=False), link(request)
    query = with_fields(query, image.fields)
    steps = services(request).search
    probe = await run_in_threadpool(steps.fetch, name, image.data or None, query)
    ranking = await on_core(request, lambda: steps.score(probe, query), size_class(len(probe.image)))
    return await run_in_threadpool(steps.results, probe.collection, ranking, query, links)


@router.get("")
@traits.reads
def list_collections(request: Request) -> CollectionList:
    return services(request).collections.all()


@router.put("/{name}", responses={201: {"model": CollectionInfo, "description": "Created"}})
async def put_collection(
    request: Request,
    response: Response,
    name: CollectionName,
    options: Annotated[CollectionOptions | None, FromJson, Body()] = None,
) -> CollectionInfo:
    """Create a collection, or attach another model to it."""
    put = partial(services(request).collections.put, name, options or CollectionOptions())
    info, created = await with_weights(request, lambda: run_in_threadpool(put))
    response.status_code = 201 if created else 200
    return info


@router.get("/{name}")
@traits.reads
def get_collection(request: Request, name: CollectionName) -> CollectionInfo:
    return services(request).collections.get(name)


@router.delete("/{name}", status_code=204)
def delete_collection(request: Request, name: CollectionName) -> None:
    services(request).collections.delete(name)


@router.post("/{name}/import", status_code=202, openapi_extra=openapi.upload("dataset"))
async def import_images(request: Request, response: Response, name: CollectionName) -> Job:
    """Index a zip of images. Each id is the path in the zip, and a bad file fails alone."""
    collections = services(request).collections
    await run_in_threadpool(collections.row, name)  # before a long upload
    async with uploads.dataset(request) as (archive, _):
        return accepted(
            response, await run_in_threadpool(collections.import_images, name, uploads.required(archive))
        )


@router.post("/{name}/relabel", status_code=202)
def relabel(request: Request, response: Response, name: CollectionName) -> Job:
    """Apply the model's serving version to the images that it has not seen, as a new version does."""
    return accepted(response, services(request).collections.relabel(name))


@router.get("/{name}/images")
@traits.reads
def list_images(request: Request, name: CollectionName, query: Annotated[ImageQuery, Query()]) -> ImagePage:
    """In the order of their ids."""
    return services(request).search.page(name, query, link(request))


@router.put(
    "/{name}/images/{id:text}",
    responses={201: {"model": ImageInfo, "description": "Created"}},
    openapi_extra=openapi.upload("image", metadata="A JSON object."),
)
async def put_image(
    request: Request,
    response: Response,
    name: CollectionName,
    id: str,
    query: Annotated[NewImage, Query()],
) -> ImageInfo:
    """Add or replace an image under an id of your own, which may hold slashes."""
    installation, image, links = services(request), await uploads.image(request), link(request)
    indexing, values = installation.indexing, with_fields(query, image.fields).metadata or {}
    target = await run_in_threadpool(indexing.target, name)
    entry = await on_core(request, lambda: indexing.prepare(target, id, lambda: image.data, values))
    saved = await run_in_threadpool(indexing.save, target, [entry])
    response.status_code = 200 if saved.replaced else 201
    return await run_in_threadpool(installation.search.image, name, id, links)


@router.get("/{name}/images/{id:text}")
@traits.reads
def get_image(request: Request, name: CollectionName, id: str) -> ImageInfo:
    return services(request).search.image(name, id, link(request))


@router.delete("/{name}/images/{id:text}", status_code=204)
def delete_image(request: Request, name: CollectionName, id: str) -> None:
    services(request).indexing.delete(name, id)
