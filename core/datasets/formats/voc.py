"""Pascal VOC XML, as labelImg and many others write it: a file for each image."""

from posixpath import basename, splitext
from xml.etree.ElementTree import Element

from foveate.core.datasets.records import Reading, Record, Shape, number

CORNERS = ("xmin", "ymin", "xmax", "ymax")


def recognises(root: Element) -> bool:
    return root.tag.rpartition("}")[2] == "annotation"


def read(reading: Reading, file: str, root: Element) -> list[Record]:
    # The stem first: `filename` goes stale when files are renamed.
    stem = splitext(basename(file))[0]
    if not (image := reading.image(file, stem, root.findtext("{*}filename", stem).strip())):
        return []
    width, height = (number(root.findtext(f"{{*}}size/{{*}}{side}")) for side in ("width", "height"))
    record = Record(image, file, size=(width, height))
    objects = root.findall("{*}object")  # not their parts, such as a person's hands
    rows = [[number(each.findtext(f"{{*}}bndbox/{{*}}{corner}")) for corner in CORNERS] for each in objects]
    # VOC counts whole pixels from 1. A fraction or a 0 shows a tool that measures from the edge instead.
    first = int(not any(value < 1 or value % 1 > 0 for row in rows for value in row))
    for n, (each, (x0, y0, x1, y1)) in enumerate(zip(objects, rows, strict=True), 1):
        shift = first if x0 < x1 and y0 < y1 else 0  # a stray click stays empty
        label = each.findtext("{*}name", "")
        record.shapes.append(Shape.box(label, [x0 - shift, y0 - shift, x1, y1], f"object {n}"))
    return [record]
