"""The VGG Image Annotator's JSON and CSV exports, and its project files, of versions 1 and 2."""

import json
import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from pydantic import Field

from foveate.core.datasets import geometry
from foveate.core.datasets.records import Entry, Reading, Record, Shape, require_unicode
from foveate.core.datasets.sheets import Sheet, plain
from foveate.core.errors import InvalidInput

COLUMNS = {
    "filename": ("filename",),
    "shape_attributes": ("regionshapeattributes",),
    "region_attributes": ("regionattributes",),
}
# Users name the attributes. Of several, one of the first group is the label, or else one of the second.
LABEL_KEYS = (
    {"label", "labels", "class", "classes", "classname", "category"},
    {"name", "names", "type", "kind", "object", "objects", "species"},
)
UNNAMED = "object"  # the label of a file in which no region has an attribute


class Geometry(Entry):
    name: str
    x: float = np.nan
    y: float = np.nan
    width: float = np.nan
    height: float = np.nan
    cx: float = np.nan
    cy: float = np.nan
    r: float | None = None
    rx: float = np.nan
    ry: float = np.nan
    theta: float = 0
    all_points_x: list[float] = Field(default_factory=list)
    all_points_y: list[float] = Field(default_factory=list)


class Region(Entry):
    shape_attributes: Geometry
    region_attributes: dict[str, Any] = Field(default_factory=dict)

    @property
    def answers(self) -> dict[str, str]:
        """The attributes that are filled in. Of a group of checkboxes, exactly one must be ticked."""
        answers = {}
        for key, value in self.region_attributes.items():
            given = [option for option in value if value[option]] if isinstance(value, dict) else [value]
            if len(given) == 1 and isinstance(given[0], str | int) and str(given[0]).strip():
                answers[key] = str(given[0])
        return answers


class Image(Entry):
    filename: str
    regions: list[Any] | dict[str, Any]


def recognises(document: Any) -> bool:
    if isinstance(document, Sheet):
        return document.header(COLUMNS, COLUMNS) is not None
    first = next(iter(_entries(document)), None)
    return isinstance(first, dict) and first.keys() >= {"filename", "regions"}


def read(reading: Reading, file: str, document: Any) -> list[Record]:
    records, regions = [], []
    for n, raw in enumerate(_from_rows(document) if isinstance(document, Sheet) else _entries(document), 1):
        listed = reading.entry(Image, raw, file, f"image {n}")
        if not listed or not (image := reading.image(file, listed.filename)):
            continue
        records.append(record := Record(image, file))
        for k, fields in enumerate(_values(listed.regions), 1):
            place = f"region {k} of {listed.filename[:120]}"
            if region := reading.entry(Region, fields, file, place):
                regions.append((record, region, place))
            else:
                record.lost = True
    key = _label_key(file, {key for _, region, _ in regions for key in region.answers})
    for record, region, place in regions:
        if not (label := UNNAMED if key is None else region.answers.get(key)):
            reading.lose(record, place, f"it has no single value for {str(key)[:40]!r}.")
        elif shape := _shape(label, region.shape_attributes, place):
            record.shapes.append(shape)
        else:
            reading.lose(record, place, f"a {region.shape_attributes.name[:40]} outlines no object.")
    return records


def _entries(document: Any) -> Iterable[Any]:
    return _values(document.get("_via_img_metadata", document) if isinstance(document, dict) else document)


def _values(listed: Any) -> Iterable[Any]:
    return listed.values() if isinstance(listed, dict) else listed if isinstance(listed, list) else ()


def _from_rows(sheet: Sheet) -> list[dict[str, Any]]:
    """The CSV has a row for each region, with JSON in its cells, and one with `{}` for an empty image."""
    header = sheet.header(COLUMNS, COLUMNS)
    assert header
    regions: dict[str, list[Any]] = {}
    for line, row in sheet.rows(header):
        name, *cells = (require_unicode(row[key], sheet.file, line) for key in COLUMNS)
        try:
            shape, attributes = json.loads(cells[0]), json.loads(cells[1] or "{}")
        except (ValueError, RecursionError) as error:
            raise InvalidInput(
                f"{sheet.file}, line {line}: the region is not JSON. Export it again."
            ) from error
        region = {"shape_attributes": shape, "region_attributes": attributes}
        regions.setdefault(name, []).extend([] if shape == {} else [region])
    return [{"filename": name, "regions": each} for name, each in regions.items()]


def _label_key(file: str, keys: set[str]) -> str | None:
    likely = next(filter(None, ([key for key in keys if plain(key) in group] for group in LABEL_KEYS)), keys)
    if len(likely) > 1:
        listed = " or ".join(repr(key[:40]) for key in sorted(likely)[:5])
        raise InvalidInput(
            f"{file}: the label may be the attribute {listed}. Rename the right one to 'label'."
        )
    return next(iter(likely), None)


def _shape(label: str, at: Geometry, place: str) -> Shape | None:
    if at.name == "rect":
        return Shape.box(label, [at.x, at.y, at.x + at.width, at.y + at.height], place)
    if at.name in ("circle", "ellipse"):
        radii = [at.rx, at.ry] if at.r is None else [at.r, at.r]
        return Shape.polygon(label, geometry.ellipse([at.cx, at.cy], radii, math.degrees(at.theta)), place)
    # Users outline objects with the polyline too, since a polygon is awkward to close.
    if at.name in ("polygon", "polyline") and len(at.all_points_x) == len(at.all_points_y) >= 3:
        return Shape.polygon(label, np.transpose([at.all_points_x, at.all_points_y]), place)
    return None
