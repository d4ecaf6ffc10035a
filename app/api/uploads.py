"""Reading what a request sends: a field of a multipart form, or else the raw body."""

import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path

from fastapi import Request
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import FormData, UploadFile
from starlette.exceptions import HTTPException

from foveate.app.api.bodies import FORM_ALLOWANCE, Body, too_large
from foveate.app.api.context import pool, services
from foveate.app.settings import MB, PREFIX, Settings
from foveate.app.storage.files import disk_errors
from foveate.core.errors import InvalidInput, TooLarge

MAX_FIELDS = 64
MALFORMED = "The multipart form is malformed. Check its boundary, or send the raw file."

Fields = dict[str, list[str]]


@dataclass(frozen=True)
class Upload:
    """`data` is empty if nothing was sent. `fields` are a form's other parts."""

    data: bytes
    name: str = ""
    fields: Fields = field(default_factory=dict)


async def image(request: Request, *, required: bool = True) -> Upload:
    pool(request).require_room()
    return await file(request, "image", "max_image_bytes", required=required)


async def file(request: Request, name: str, setting: str, *, required: bool = True) -> Upload:
    if not _allow(request, setting):
        return Upload(await request.body())
    async with form(request) as parsed:
        part = _only_file(parsed, name, required)
        upload = Upload(
            await part.read() if part else b"",
            (part and part.filename) or "",
            await _fields(request, parsed, name),
        )
    if len(upload.data) > getattr(settings := services(request).settings, setting):
        raise too_large(settings, setting)
    return upload


async def images(request: Request) -> list[Upload]:
    pool(request).require_room()
    limit = services(request).settings.max_batch_images
    if _allow(request, "max_batch_bytes"):
        async with form(request, limit) as parsed:
            if parts := _files(parsed, "image"):
                fields = await _fields(request, parsed, "image")
                return [Upload(await part.read(), part.filename or "", fields) for part in parts]
    raise InvalidInput(
        "Send a multipart form with a field `image` for each image, as `curl -F image=@a.jpg` does."
    )


@asynccontextmanager
async def dataset(request: Request) -> AsyncIterator[tuple[Path | None, Fields]]:
    """A zip on disk, if one was sent, and a form's other parts."""
    is_form = _allow(request, "max_zip_bytes", in_memory=False)
    fields: Fields = {}
    installation, body = services(request), _body(request)
    if body.declared > installation.settings.max_zip_bytes + FORM_ALLOWANCE:
        raise too_large(installation.settings, "max_zip_bytes")
    with installation.uploads.spool(body.declared) as path:
        with path.open("wb") as spool:
            if is_form:
                async with form(request) as parsed:
                    if part := _only_file(parsed, "dataset", required=False):
                        await run_in_threadpool(shutil.copyfileobj, part.file, spool)
                    fields = await _fields(request, parsed, "dataset")
            else:
                async for chunk in request.stream():
                    await run_in_threadpool(spool.write, chunk)
        yield path if path.stat().st_size else None, fields


def required(dataset: Path | None) -> Path:
    if dataset is None:
        raise InvalidInput("Send a zip, as the body or as the form field `dataset`.")
    return dataset


def _body(request: Request) -> Body:
    body: Body = request.scope["bounded_body"]
    return body


def _allow(request: Request, setting: str, in_memory: bool = True) -> bool:
    """Raise the body's limit, and tell whether it is a form."""
    kind = request.headers.get("content-type", "").lower()
    is_form = kind.startswith("multipart/form-data") and "boundary=" in kind
    _body(request).allow(setting, form=is_form, in_memory=in_memory)
    return is_form


@asynccontextmanager
async def form(request: Request, max_files: int = MAX_FIELDS) -> AsyncIterator[FormData]:
    settings = services(request).settings
    try:
        with disk_errors():
            parsed = await request.form(
                max_files=max_files, max_fields=MAX_FIELDS, max_part_size=settings.max_json_bytes
            )
    except HTTPException as error:  # Starlette tells its refusals apart only by their words
        if error.status_code != 400:
            raise
        if "exceeded maximum size" in error.detail:
            raise _field_too_large(settings) from None
        for kind, limit in ("files", max_files), ("fields", MAX_FIELDS):
            if error.detail.startswith(f"Too many {kind}"):
                raise TooLarge(
                    f"The form has more than the limit of {limit} {kind}. Send fewer at once."
                ) from None
        raise InvalidInput(MALFORMED) from None
    except ValueError:  # python-multipart's own errors
        raise InvalidInput(MALFORMED) from None
    try:
        yield parsed
    finally:
        await parsed.close()


def _files(form: FormData, name: str) -> list[UploadFile]:
    parts = [part for part in form.getlist(name) if part != ""]  # a form may send a field that was left empty
    if any(isinstance(part, str) for part in parts):
        raise InvalidInput(
            f"The form field `{name}` is text. Send it as a file, as `curl -F {name}=@FILE` does."
        )
    return [part for part in parts if isinstance(part, UploadFile)]


def _only_file(form: FormData, name: str, required: bool) -> UploadFile | None:
    parts = _files(form, name)
    if len(parts) > 1:
        raise InvalidInput(f"The form has several fields `{name}`, and this route takes one.")
    if not parts and (required or any(isinstance(part, UploadFile) for part in form.values())):
        raise InvalidInput(f"The form has no field `{name}`. Send the file as `curl -F {name}=@FILE` does.")
    return parts[0] if parts else None


async def _fields(request: Request, form: FormData, but: str) -> Fields:
    settings = services(request).settings
    fields: Fields = {}
    for name, part in form.multi_items():
        if name == but:
            continue
        if isinstance(part, UploadFile) and (part.size or 0) > settings.max_json_bytes:
            raise _field_too_large(settings)
        text = part if isinstance(part, str) else (await part.read()).decode(errors="replace")
        fields.setdefault(name, []).append(text)
    return fields


def _field_too_large(settings: Settings) -> TooLarge:
    return TooLarge(
        f"A field of the form is past the limit of {settings.max_json_bytes / MB:g} MB. "
        f"Send less, or raise {PREFIX}MAX_JSON_BYTES."
    )
