"""`foveate index` and `foveate search`."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from foveate.app.cli import output
from foveate.app.cli.options import SOME_FILES_FAILED, Format, FormatOption, Url, backend


class Descriptor(StrEnum):
    deep = "deep"
    htm = "htm"


def index(
    collection: Annotated[str, Argument(help="The collection, which is made if it is new.")],
    images: Annotated[
        Path, Argument(help="A folder or zip. Each image's id is its path in it.", exists=True)
    ],
    descriptor: Annotated[
        Descriptor | None, Option(help="For a new one: deep, or htm with no download.")
    ] = None,
    model: Annotated[str | None, Option("--model", "-m", help="Index what this model detects too.")] = None,
    url: Url = None,
) -> None:
    """Add images to a collection, to search them."""
    from foveate.core.imaging.images import SUFFIXES

    given = {"descriptor": descriptor and descriptor.value, "model": model}
    with output.progress_bar() as progress, backend(url, progress) as service:
        service.put_collection(collection, **{name: value for name, value in given.items() if value})
        result = service.index(collection, images, progress=progress)
    output.tell_imported(result.imported)
    output.job_result(result)
    if not result.imported or not result.imported.images:
        raise Exit(1)
    if any(Path(each.file).suffix.lower() in SUFFIXES for each in result.imported.skipped):
        raise Exit(SOME_FILES_FAILED)


def search(
    collection: Annotated[str, Argument(help="The collection to search.")],
    image: Annotated[Path | None, Argument(help="The image to search by; - reads standard input.")] = None,
    id: Annotated[str | None, Option(help="Search by this stored image instead.")] = None,
    region: Annotated[str | None, Option(metavar="X0,Y0,X1,Y1", help="Search by this part of it.")] = None,
    label: Annotated[
        list[str] | None, Option(metavar="LABEL", help="Only images with this label; may be repeated.")
    ] = None,
    where: Annotated[
        list[str] | None, Option(metavar="KEY:VALUE", help="Only images with this metadata.")
    ] = None,
    min_score: Annotated[
        float | None, Option(help="Only matches at least this alike; 1 is the same.")
    ] = None,
    limit: Annotated[int, Option(help="How many matches.")] = 20,
    offset: Annotated[int, Option(help="How many of the best to pass over.")] = 0,
    format: FormatOption = Format.json,
    url: Url = None,
) -> None:
    """Find the images or objects that look most like an image."""
    from foveate.app.cli import files
    from foveate.app.services.tables import to_csv

    filters = {"label": label, "where": where, "min_score": min_score, "limit": limit, "offset": offset}
    with output.progress_bar() as progress, backend(url, progress) as service:
        matches = service.search(collection, image and files.source(image), id=id, region=region, **filters)
    if format == Format.csv:
        rows = [(match.id, match.score, *(match.box.xyxy if match.box else [""] * 4)) for match in matches]
        sys.stdout.write(to_csv([("id", "score", "x_min", "y_min", "x_max", "y_max"), *rows]))
    else:
        for match in matches:
            print(match.model_dump_json(include={"id", "score", "box", "metadata", "detections"}))
