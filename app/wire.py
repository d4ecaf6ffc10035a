"""Python values as the service's paths, queries and bodies."""

import json
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote

from pydantic import BaseModel

from foveate.app import sources
from foveate.app.sources import DatasetLike, ImageLike, Objects
from foveate.core.datasets.archive import Archive, Limits
from foveate.core.errors import InvalidInput

UNLIMITED = Limits(image_bytes=sys.maxsize, label_file_bytes=sys.maxsize)  # the server's limits decide


def path(*segments: str) -> str:
    """Each segment stays one, whatever it holds: `..` would otherwise reach another route."""
    if not all(segments):
        raise InvalidInput("A name or id cannot be empty.")
    return "/".join(quote(segment, safe="@").replace(".", "%2E") for segment in segments)


def query(options: BaseModel | None = None, **more: str | None) -> dict[str, Any]:
    values = options.model_dump(exclude_defaults=True) if options else {}
    values |= {name: value for name, value in more.items() if value is not None}
    if "region" in values:
        values["region"] = ",".join(map(str, values["region"]))
    return {name: json.dumps(value) if isinstance(value, dict) else value for name, value in values.items()}


def image(given: ImageLike) -> bytes:
    return sources.as_file(sources.load(given))


def annotation(labels: str | Objects | None, partial: bool | None = None) -> dict[str, Any]:
    given: dict[str, Any] = {} if partial is None else {"partial": partial}
    if labels is None:
        return given
    if isinstance(labels, str):
        return given | {"label": labels}
    return given | {"boxes": [each.model_dump() for each in sources.labelled_boxes(labels)]}


@contextmanager
def zipped(dataset: DatasetLike) -> Iterator[Path]:
    """A zip file to send. A folder's files keep the names that they have when it is read in place."""
    with sources.dataset_path(dataset) as given:
        if given.is_file():
            yield given
            return
        with Archive(given, UNLIMITED) as folder, tempfile.TemporaryDirectory() as scratch:
            with zipfile.ZipFile(made := Path(scratch) / "folder.zip", "w") as archive:
                for name in folder.names:
                    try:
                        archive.writestr(name, folder.read(name))
                    except InvalidInput:  # sent empty, so that the server skips and lists it
                        archive.writestr(name, b"")
            yield made
