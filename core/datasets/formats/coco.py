"""COCO JSON, with boxes, polygons and crowds, and with what Foveate's own export adds to it."""

from typing import Any

import numpy as np

from foveate.core.datasets.records import Entry, Reading, Record, Shape, pairs
from foveate.core.errors import InvalidInput
from foveate.core.examples import Kind, Split


class Extension(Entry):
    """What COCO has no field for."""

    name: str
    kind: Kind
    split: Split | None
    partial: bool = False


class Image(Entry):
    id: str
    file_name: str
    width: float | None = None
    height: float | None = None
    foveate: Extension | None = None


class Category(Entry):
    id: str
    name: str


class Annotation(Entry):
    image_id: str
    category_id: str
    bbox: list[float] | None = None
    segmentation: list[list[float]] | list[float] | dict[str, Any] | None = None
    iscrowd: bool | None = None


def recognises(document: Any) -> bool:
    return isinstance(document, dict) and all(
        isinstance(document.get(key), list) for key in ("images", "annotations", "categories")
    )


def read(reading: Reading, file: str, document: dict[str, list[Any]]) -> list[Record]:
    names: dict[str, str] = {}
    for n, raw in enumerate(document["categories"], 1):
        category = reading.entry(Category, raw, file, f"category {n}")
        if category and names.setdefault(category.id, category.name) != category.name:
            raise _repeated(file, "category", category.id)
    records: dict[str, Record | None] = {}
    for n, raw in enumerate(document["images"], 1):
        if image := reading.entry(Image, raw, file, f"image {n}"):
            record = _record(reading, file, image)
            if (earlier := records.setdefault(image.id, record)) and record and earlier.image != record.image:
                raise _repeated(file, "image", image.id)
    for n, raw in enumerate(document["annotations"], 1):
        place = f"annotation {n}"
        annotation = reading.entry(Annotation, raw, file, place)
        record = records.get(
            annotation.image_id if annotation else str(isinstance(raw, dict) and raw.get("image_id"))
        )
        if annotation and annotation.image_id not in records:
            reading.skip(file, f"Dropped {place}: no image has the id {annotation.image_id[:40]}.")
        elif record and not annotation:
            record.lost = True
        elif record and annotation:
            if (label := names.get(annotation.category_id)) is None:
                reading.lose(record, place, f"no category has the id {annotation.category_id[:40]}.")
            else:
                record.shapes.append(_shape(annotation, label, place))
    return [record for record in records.values() if record]


def _record(reading: Reading, file: str, image: Image) -> Record | None:
    if not (name := reading.image(file, image.file_name)):
        return None
    record = Record(name, file, size=(image.width or 0, image.height or 0))
    if own := image.foveate:
        record.name, record.kind, record.split, record.partial = own.name, own.kind, own.split, own.partial
    return record


def _shape(annotation: Annotation, label: str, place: str) -> Shape:
    """A mask that is run-length encoded gives only its box."""
    parts: list[Any] = annotation.segmentation if isinstance(annotation.segmentation, list) else []
    if parts and not isinstance(parts[0], list):
        parts = [parts]
    outline = tuple(pairs(part) for part in parts if len(part) >= 6 and len(part) % 2 == 0)
    if annotation.bbox and len(annotation.bbox) == 4 and any(annotation.bbox):
        x, y, width, height = annotation.bbox
        points = pairs([x, y, x + width, y + height])
    else:
        points = np.concatenate([pairs([]), *outline])
    return Shape(label, points, place, outline, bool(annotation.iscrowd))


def _repeated(file: str, what: str, identifier: str) -> InvalidInput:
    return InvalidInput(
        f"{file} gives the {what} id {identifier[:40]} twice. Give each {what} an id of its own."
    )
