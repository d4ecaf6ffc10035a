"""LabelMe JSON: a file for each image, which may hold the image too."""

import base64
import json
import math
from functools import partial
from typing import Any

from foveate.core.datasets.archive import Archive, require_within
from foveate.core.datasets.geometry import ellipse, pairs
from foveate.core.datasets.records import Entry, Reading, Record, Shape, joined, stem
from foveate.core.errors import InvalidInput

IGNORED = "__ignore__"  # LabelMe's name for a region that is neither object nor background


class Drawn(Entry):
    label: str
    points: list[tuple[float, float]]
    shape_type: str | None = None
    group_id: str | None = None


class Document(Entry):
    imagePath: str | None = None
    imageData: str | None = None
    imageWidth: float | None = None
    imageHeight: float | None = None


def recognises(document: Any) -> bool:
    return isinstance(document, dict) and isinstance(document.get("shapes"), list)


def read(reading: Reading, file: str, document: dict[str, Any]) -> list[Record]:
    if not (about := reading.entry(Document, document, file, "the file")):
        return []
    record = Record(file, file, size=(about.imageWidth or 0, about.imageHeight or 0))
    # The stem first: a renamed pair keeps its old `imagePath`.
    references = [stem(file), about.imagePath or stem(file)]
    if about.imageData and not any(reading.layout.find(reference, file) for reference in references):
        record.embedded = partial(_embedded, reading.archive, file)
    elif image := reading.image(file, *references):
        record.image = image
    else:
        return []
    pieces = []
    for n, raw in enumerate(document["shapes"], 1):
        place = f"shape {n}"
        if not (drawn := reading.entry(Drawn, raw, file, place)):
            record.lost = True
        elif not (shape := _shape(drawn, place)):
            reading.lose(record, place, f"a {str(drawn.shape_type)[:40]} outlines no object.")
        else:
            pieces.append((shape, drawn.group_id if shape.outline else None))
    record.shapes = joined(pieces)
    return [record]


def _shape(drawn: Drawn, place: str) -> Shape | None:
    kind, points = drawn.shape_type or "polygon", pairs(drawn.points)
    if kind == "circle" and len(points) == 2:
        points = ellipse(points[0], math.dist(*points))
    elif kind not in ("rectangle", "mask", "polygon", "rotation", "oriented_rectangle"):
        return None
    outline = (points,) if kind != "rectangle" and len(points) >= 3 else ()
    return Shape(drawn.label, points, place, outline, drawn.label == IGNORED)


def _embedded(archive: Archive, file: str) -> bytes:
    try:
        data = base64.b64decode(json.loads(archive.read(file))["imageData"])
    except (TypeError, ValueError) as error:
        raise InvalidInput("Its imageData is not Base64.") from error
    require_within(len(data), archive.limits.image_bytes)
    return data
