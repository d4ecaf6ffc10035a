"""`foveate find`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

from foveate.app.cli import output
from foveate.app.cli.options import Format, FormatOption, Url, backend

UNNAMED = "object"


def find(
    image: Annotated[Path, Argument(help="One image; - reads it from standard input.")],
    mark: Annotated[
        list[str], Option(metavar="[LABEL=]X0,Y0,X1,Y1", help="The box of one object. Repeat it for a few.")
    ],
    min_confidence: Annotated[float | None, Option(help="By default, 0.5.")] = None,
    format: FormatOption = Format.json,
    draw: Annotated[Path | None, Option(metavar="FILE", help="Also save the image with its boxes.")] = None,
    url: Url = None,
) -> None:
    """Find the objects in an image that are like a few marked ones, with no model."""
    from foveate.app.cli import files
    from foveate.app.services import tables

    marks = [_parsed(text) for text in mark]
    if draw and draw.resolve() == image.resolve():
        raise BadParameter("The drawing would replace the image itself. Choose another name.")
    with output.progress_bar() as progress, backend(url, progress) as service:
        result = service.find(files.source(image), marks, min_confidence=min_confidence)
    if draw:
        result.save(draw)
    rows = [tables.csv_columns(), *tables.csv_rows(result)]
    print(tables.to_csv(rows) if format == Format.csv else result.model_dump_json() + "\n", end="")


def _parsed(text: str) -> tuple[str, tuple[float, ...]]:
    from pydantic import TypeAdapter, ValidationError

    from foveate.app.schemas.common import Region

    label, _, corners = text.rpartition("=")
    try:
        return label or UNNAMED, TypeAdapter(Region).validate_python(corners)
    except ValidationError:
        raise BadParameter(f"A mark is X0,Y0,X1,Y1 in pixels, perhaps after LABEL=, not {text!r}.") from None
