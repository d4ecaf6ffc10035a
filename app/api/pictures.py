"""The stored images that replies link to."""

from typing import Annotated

from fastapi import APIRouter, Path, Query, Request, Response
from starlette.concurrency import run_in_threadpool

from foveate.app.api import openapi
from foveate.app.api.context import pool, services
from foveate.app.services import pictures
from foveate.core import images

HEADERS = {
    "Cache-Control": "private, max-age=3600, immutable",  # a key's file never changes
    "Content-Security-Policy": "sandbox",
}

router = APIRouter(prefix=f"/v1/{pictures.KIND}", tags=["Pictures"])


@router.get("/{key}", response_class=Response, responses=openapi.also("image/*"))
async def get_picture(
    request: Request,
    key: Annotated[str, Path(pattern="^[0-9a-f]{32}$")],
    side: Annotated[int | None, Query(ge=16, le=4096, description="Upright, and at most this large.")] = None,
) -> Response:
    """An example or a collection's image. Use the URLs in their replies, which are signed where need be."""
    installation = services(request)

    def read() -> Response:
        data = installation.store.files.get(f"{pictures.KIND}/{key}")
        if side:
            with installation.decoder.open(data, lambda *size: side / max(size)) as picture:
                data = pictures.preview(picture, side)
        kind = images.header(data, max_pixels=installation.settings.max_image_pixels).media_type
        return Response(data, headers=HEADERS, media_type=kind)

    return await pool(request).run(read) if side else await run_in_threadpool(read)
