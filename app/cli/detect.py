"""`foveate detect` and `foveate classify`."""

import json
import os
import sys
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from foveate.app.cli import output
from foveate.app.cli.options import Format, FormatOption, Images, ModelOption, Url, backend
from foveate.core.errors import InvalidInput
from foveate.core.labels import require_known

if TYPE_CHECKING:
    from pydantic import BaseModel


def detect(
    paths: Images,
    model: ModelOption = None,
    min_confidence: Annotated[float | None, Option(help="By default, the model's own threshold.")] = None,
    label: Annotated[
        list[str] | None, Option(metavar="LABEL", help="Only this label; may be repeated.")
    ] = None,
    max_detections: Annotated[int | None, Option(help="Only this many of the most confident.")] = None,
    region: Annotated[
        str | None,
        Option(
            metavar="X0,Y0,X1,Y1", help="Only objects centred in it. Also X,Y,RADIUS, or a polygon's X,Y,…"
        ),
    ] = None,
    min_size: Annotated[
        float | None, Option(help="Only objects whose longer side has so many pixels.")
    ] = None,
    max_size: Annotated[float | None, Option(help="And no more than so many.")] = None,
    zeros: Annotated[
        bool, Option("--zeros", help="Also list labels and images with nothing, and the threshold.")
    ] = False,
    format: FormatOption = Format.json,
    draw: Annotated[
        Path | None, Option(metavar="FOLDER", help="Also save each image with its boxes.")
    ] = None,
    url: Url = None,
) -> None:
    """Find and name the objects in images."""
    from foveate.app import schemas, sources
    from foveate.app.cli import files
    from foveate.app.results import Result
    from foveate.app.services import tables

    given = {
        "min_confidence": min_confidence,
        "labels": label,
        "max_detections": max_detections,
        "region": region,
        "min_size": min_size,
        "max_size": max_size,
        "zeros": zeros,
    }
    options = sources.checked(schemas.DetectOptions, **given).model_dump()
    found = files.expand(paths, leave_out=draw)
    drawings = _drawings(found, draw) if draw else {}
    with output.progress_bar() as progress, backend(url, progress) as service:
        model = model or service.default_model()
        require_known(label or (), service.labels(model))

        def work(batch: list[Path]) -> list[Result | InvalidInput]:
            outcomes = service.detect_batch([files.source(file) for file in batch], model, **options)
            for file, outcome in zip(batch, outcomes, strict=True):
                if draw and isinstance(outcome, Result):
                    outcome.save(drawings[file])
            return outcomes

        outcomes = files.each(found, work, service.BATCH, progress, "detecting")
        _report(outcomes, format, tables.csv_columns(zeros), partial(tables.csv_rows, zeros=zeros))


def classify(
    paths: Images, model: ModelOption = None, format: FormatOption = Format.json, url: Url = None
) -> None:
    """Name each image as a whole. CSV has only the best label."""
    from foveate.app.batches import attempt
    from foveate.app.cli import files

    found = files.expand(paths)
    with output.progress_bar() as progress, backend(url, progress) as service:
        model = model or service.default_model()
        service.labels(model)  # a wrong model is one error, not one for each file
        outcomes = files.each(
            found,
            lambda batch: [attempt(service.classify, files.source(f), model) for f in batch],
            1,
            progress,
            "classifying",
        )
        _report(
            outcomes, format, ("label", "confidence"), lambda r: [(r.labels[0].label, r.labels[0].confidence)]
        )


def _report[T: BaseModel](
    outcomes: Iterable[tuple[Path, T | InvalidInput]],
    format: Format,
    columns: Iterable[str],
    rows: Callable[[T], Iterable[Iterable[Any]]],
) -> None:
    """JSON has a line for a bad file too, so that there is one for each input."""
    from foveate.app.cli import files
    from foveate.app.services.tables import to_csv

    if format == Format.csv:
        sys.stdout.write(to_csv([("file", *columns)]))
    for file, outcome in outcomes:
        for warning in getattr(outcome, "warnings", ()):
            output.tell(f"{files.name(file)}: {warning}")
        if format == Format.json:
            fields = {"error": str(outcome)} if isinstance(outcome, InvalidInput) else outcome.model_dump()
            print(json.dumps({"file": files.name(file)} | fields, ensure_ascii=False))
        elif not isinstance(outcome, InvalidInput):
            sys.stdout.write(to_csv((files.name(file), *row) for row in rows(outcome)))
        sys.stdout.flush()


def _drawings(found: list[Path], folder: Path) -> dict[Path, Path]:
    """Where each drawing goes. They keep the inputs' tree of folders, so that none overwrites another."""
    absolute = {file: Path(os.path.abspath(file)) for file in found}  # noqa: PTH100 (it must not follow links)
    root = os.path.commonpath([path.parent for path in absolute.values()])
    names = {
        file: "stdin" if str(file) == "-" else str(path.relative_to(root)) for file, path in absolute.items()
    }
    drawings = {file: folder / (n if n.lower().endswith(".jpg") else f"{n}.jpg") for file, n in names.items()}
    if not {path.resolve() for path in drawings.values()}.isdisjoint(path.resolve() for path in found):
        raise InvalidInput(
            f"The drawings in {folder} would replace the images themselves. Choose another folder."
        )
    for parent in {path.parent for path in drawings.values()}:
        parent.mkdir(parents=True, exist_ok=True)
    return drawings
