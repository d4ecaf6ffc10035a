"""Images for a browser to show: the stored ones that replies link to, and any that it sends."""

from typing import Annotated

from fastapi import APIRouter, Path, Query, Request, Response
from starlette.concurrency import run_in_threadpool

from foveate.app.api import openapi, traits, uploads
from foveate.app.api.context import on_core, services, size_class
from foveate.app.services import pictures
from foveate.core.imaging import images

SIDE = Query(ge=16, le=4096, description="Upright, and at most this many pixels wide and high.")
HEADERS = {
    "Cache-Control": "private, max-age=3600, immutable",  # a key's file never changes
    "Content-Security-Policy": "sandbox",
}

router = APIRouter(prefix="/v1", tags=["Pictures"])


@router.get(f"/{pictures.KIND}/{{key}}", response_class=Response, responses=openapi.also("image/*"))
@traits.reads
async def get_picture(
    request: Request,
    key: Annotated[str, Path(pattern="^[0-9a-f]{32}$")],
    side: Annotated[int | None, SIDE] = None,
) -> Response:
    """An example or a collection's image. Use the URLs in their replies, which are signed where need be."""
    installation = services(request)
    stored = await run_in_threadpool(installation.store.files.get, f"{pictures.KIND}/{key}")

    def reply() -> Response:
        data = stored
        if side:
            with installation.decoder.open(data, lambda *size: side / max(size)) as picture:
                data = pictures.preview(picture, side)
        kind = images.header(data, max_pixels=installation.settings.max_image_pixels).media_type
        return Response(data, headers=HEADERS, media_type=kind)

    return await on_core(request, reply, size_class(len(stored))) if side else await run_in_threadpool(reply)


@router.post(
    "/preview",
    response_class=Response,
    responses=openapi.also("image/jpeg", "image/png"),
    openapi_extra=openapi.upload("image"),
)
@traits.reads
async def preview(request: Request, side: Annotated[int, SIDE] = pictures.VIEW_SIDE) -> Response:
    """Any image as Foveate sees it, in a format that browsers show. Nothing is stored.

    The headers `Image-Width` and `Image-Height` give the full size, which boxes refer to.
    """
    image = await uploads.image(request)

    def convert() -> Response:
        with services(request).decoder.open(image.data, lambda *size: side / max(size)) as picture:
            headers = {"Image-Width": str(picture.size[0]), "Image-Height": str(picture.size[1])}
            data = pictures.preview(picture, side)
        return Response(data, headers=headers, media_type=images.header(data).media_type)

    return await on_core(request, convert)
