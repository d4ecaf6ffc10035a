"""Pascal VOC XML, as labelImg and many others write it: a file for each image."""

import math
from dataclasses import replace
from xml.etree.ElementTree import Element

from foveate.core.datasets.geometry import pairs
from foveate.core.datasets.records import Reading, Record, Shape, number, stem

CORNERS = ("xmin", "ymin", "xmax", "ymax")


def recognises(root: Element) -> bool:
    return _tag(root) == "annotation"


def read(reading: Reading, file: str, root: Element) -> list[Record]:
    # The stem first: `filename` goes stale when files are renamed.
    if not (image := reading.image(file, stem(file), root.findtext("{*}filename", stem(file)).strip())):
        return []
    width, height = _numbers(root, "size", "width", "height")
    objects = root.findall("{*}object")  # not their parts, such as a person's hands
    corners = [value for each in objects for value in _numbers(each, "bndbox", *CORNERS)]
    # VOC counts whole pixels from 1. A fraction or a 0 shows a tool that measures from the edge instead.
    first = int(not any(value < 1 or value % 1 > 0 for value in corners))
    shapes = [_shape(each, first, f"object {n}") for n, each in enumerate(objects, 1)]
    return [Record(image, file, shapes, (width, height))]


def _shape(element: Element, first: int, place: str) -> Shape:
    label = element.findtext("{*}name", "")
    if element.find("{*}robndbox") is not None:  # roLabelImg's
        *xywh, radians = _numbers(element, "robndbox", "cx", "cy", "w", "h", "angle")
        return Shape.centred(label, xywh, place, math.degrees(radians))
    polygon = [number(e.text) for e in element.findall("{*}polygon//*") if _tag(e).startswith(("x", "y"))]
    outline = (pairs(polygon),) if len(polygon) >= 6 and len(polygon) % 2 == 0 else ()
    if element.find("{*}bndbox") is None:
        return Shape.outlined(label, outline, place)
    x0, y0, x1, y1 = _numbers(element, "bndbox", *CORNERS)
    if degrees := _rotation(element):
        return Shape.box(label, [x0, y0, x1, y1], place, degrees)
    shift = first if x0 < x1 and y0 < y1 else 0  # a stray click stays empty
    return replace(Shape.box(label, [x0 - shift, y0 - shift, x1, y1], place), outline=outline)


def _rotation(element: Element) -> float:
    """CVAT gives a turned box as it was before, and the angle among its attributes."""
    for attribute in element.findall("{*}attributes/{*}attribute"):
        if attribute.findtext("{*}name") == "rotation":
            return degrees if math.isfinite(degrees := number(attribute.findtext("{*}value"))) else 0
    return 0


def _numbers(element: Element, parent: str, *tags: str) -> list[float]:
    return [number(element.findtext(f"{{*}}{parent}/{{*}}{tag}")) for tag in tags]


def _tag(element: Element) -> str:
    return element.tag.rpartition("}")[2]
