"""Apple's CreateML JSON: a list of images, whose boxes are given by their centres."""

from typing import Any

from pydantic import AliasChoices, Field

from foveate.core.datasets.records import Entry, Reading, Record, Shape, in_own_units

NAME_KEYS, BOX_KEYS = ("image", "imagefilename", "imageFilename"), ("annotations", "annotation")


class Coordinates(Entry):
    x: float
    y: float
    width: float
    height: float


class Annotation(Entry):
    label: str
    coordinates: Coordinates


class Image(Entry):
    name: str = Field(validation_alias=AliasChoices(*NAME_KEYS))
    annotations: list[Any] = Field(validation_alias=AliasChoices(*BOX_KEYS))


def recognises(document: Any) -> bool:
    """Not CreateML's files for classification, whose annotations are bare labels."""
    first = document[0] if isinstance(document, list) and document else None
    if not isinstance(first, dict) or first.keys().isdisjoint(NAME_KEYS):
        return False
    boxes = next((first[key] for key in BOX_KEYS if key in first), None)
    return isinstance(boxes, list) and all(isinstance(box, dict) for box in boxes)


def read(reading: Reading, file: str, document: list[Any]) -> list[Record]:
    records = []
    for n, raw in enumerate(document, 1):
        listed = reading.entry(Image, raw, file, f"image {n}")
        if not listed or not (image := reading.image(file, listed.name)):
            continue
        records.append(record := Record(image, file))
        for k, fields in enumerate(listed.annotations, 1):
            place = f"annotation {k} of image {n}"
            if annotation := reading.entry(Annotation, fields, file, place):
                at = annotation.coordinates
                record.shapes.append(
                    Shape.centred(annotation.label, [at.x, at.y, at.width, at.height], place)
                )
            else:
                record.lost = True
    return in_own_units(records)
