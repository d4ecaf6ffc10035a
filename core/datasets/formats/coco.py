"""COCO JSON, with boxes, polygons, masks and crowds, and with what Foveate's own export adds to it."""

from dataclasses import replace
from typing import Any

from foveate.core.datasets.geometry import pairs, traced_runs
from foveate.core.datasets.records import Entry, Reading, Record, Shape, in_own_units
from foveate.core.errors import InvalidInput
from foveate.core.examples import Kind, Outline, Split

MAX_RUN_BITS = 60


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
    attributes: Any = None

    @property
    def cvat(self) -> dict[str, Any]:
        """The attributes, if they are those that CVAT gives every shape."""
        is_cvat = isinstance(self.attributes, dict) and self.attributes.keys() & {"occluded", "rotation"}
        return self.attributes if is_cvat else {}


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
    listed = [raw for raw in document["annotations"] if isinstance(raw, dict)]
    individual = {str(raw.get("category_id")) for raw in listed if not raw.get("iscrowd")}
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
                record.shapes.append(_shape(annotation, label, place, annotation.category_id in individual))
    found = [record for record in records.values() if record]
    return found if any(record.name for record in found) else in_own_units(found)


def _record(reading: Reading, file: str, image: Image) -> Record | None:
    if not (name := reading.image(file, image.file_name)):
        return None
    record = Record(name, file, size=(image.width or 0, image.height or 0))
    if own := image.foveate:
        record.name, record.kind, record.split, record.partial = own.name, own.kind, own.split, own.partial
    return record


def _shape(annotation: Annotation, label: str, place: str, has_individuals: bool) -> Shape:
    """CVAT and others set `iscrowd` on every mask. A true crowd is the rest of many individuals."""
    mask, degrees = annotation.segmentation, annotation.cvat.get("rotation")
    is_mere_mask = isinstance(mask, dict) and (bool(annotation.cvat) or not has_individuals)
    crowd = bool(annotation.iscrowd) and not is_mere_mask
    box = annotation.bbox if annotation.bbox and len(annotation.bbox) == 4 and any(annotation.bbox) else None
    outline = () if crowd and box else _outline(mask)
    if not box:
        return replace(Shape.outlined(label, outline, place), crowd=crowd)
    x, y, width, height = box
    # CVAT gives a turned box as it was before, but a turned ellipse's mask as it lies.
    turn = degrees if isinstance(degrees, int | float) and abs(degrees) < 1e6 and not mask else 0
    shape = Shape.box(label, [x, y, x + width, y + height], place, turn, crowd)
    return replace(shape, outline=outline or shape.outline)


def _outline(mask: Any) -> Outline:
    if not isinstance(mask, dict):
        parts = [mask] if mask and not isinstance(mask[0], list) else mask or []
        return tuple(pairs(part) for part in parts if len(part) >= 6 and len(part) % 2 == 0)
    try:
        runs, (height, width) = mask["counts"], map(int, mask["size"])
        runs = _unpacked(runs) if isinstance(runs, str) else list(map(float, runs))
        return tuple(piece[:, ::-1] for piece in traced_runs(runs, height, width))  # down the columns
    except LookupError, TypeError, ValueError, OverflowError:
        return ()


def _unpacked(text: str) -> list[int]:
    """COCO's compressed runs: signed groups of five bits, from the fourth on relative to the run two back."""
    runs: list[int] = []
    value = shift = 0
    for letter in text:
        bits = ord(letter) - 48
        value, shift = value | (bits & 0x1F) << shift, shift + 5
        if not bits & 0x20 or shift >= MAX_RUN_BITS:
            runs.append(value - (1 << shift if bits & 0x10 else 0) + (runs[-2] if len(runs) > 2 else 0))
            value = shift = 0
    return runs


def _repeated(file: str, what: str, identifier: str) -> InvalidInput:
    return InvalidInput(
        f"{file} gives the {what} id {identifier[:40]} twice. Give each {what} an id of its own."
    )
