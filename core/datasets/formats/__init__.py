"""A reader for each label format. A new one is a module, and a line in `FORMATS`."""

from types import ModuleType
from typing import NamedTuple

from foveate.core.datasets.formats import (
    coco,
    createml,
    cvat,
    kitti,
    label_studio,
    labelme,
    table,
    via,
    voc,
    yolo,
)


class Format(NamedTuple):
    """A reader with `suffixes` is offered each such file: `recognises(document)`, then `read(reading, file,
    document)`. One without them gets the whole archive, as `read(reading)`, less what earlier ones `used`.
    """

    name: str
    title: str
    reader: ModuleType
    suffixes: tuple[str, ...] = ()


FORMATS = (
    Format("coco", "COCO", coco, ("json",)),
    Format("voc", "Pascal VOC", voc, ("xml",)),
    Format("kitti", "KITTI", kitti),
    Format("yolo", "YOLO", yolo),
    Format("labelme", "LabelMe", labelme, ("json",)),
    Format("label_studio", "Label Studio", label_studio, ("json",)),
    Format("cvat", "CVAT", cvat, ("xml",)),
    Format("createml", "CreateML", createml, ("json",)),
    Format("via", "VIA", via, ("json", "csv", "tsv")),
    Format("csv", "CSV", table, ("csv", "tsv")),
)
SUFFIXES = tuple(dict.fromkeys(f".{suffix}" for each in FORMATS for suffix in each.suffixes))


def titles(formats: tuple[Format, ...] = FORMATS) -> str:
    *others, last = (each.title for each in formats)
    return " or ".join(filter(None, [", ".join(others), last]))
