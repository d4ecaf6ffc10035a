"""Label Studio's JSON and JSON-MIN exports, whose coordinates are percentages."""

from typing import Any
from urllib.parse import unquote

import numpy as np
from pydantic import AliasChoices, Field

from foveate.core.datasets.records import Entry, Reading, Record, Shape, pairs
from foveate.core.imaging import images


class Region(Entry):
    labels: list[str] = Field(
        min_length=1, validation_alias=AliasChoices("rectanglelabels", "polygonlabels", "labels")
    )
    original_width: float | None = None
    original_height: float | None = None
    points: list[tuple[float, float]] | None = None
    x: float = np.nan
    y: float = np.nan
    width: float = np.nan
    height: float = np.nan
    rotation: float = 0


class Result(Entry):
    id: str | None = None
    type: str = ""
    original_width: float | None = None
    original_height: float | None = None
    value: dict[str, Any] = Field(default_factory=dict)


class Annotation(Entry):
    result: list[Result]
    was_cancelled: bool = False
    ground_truth: bool = False


class Task(Entry):
    data: dict[str, Any]
    annotations: list[Annotation] = Field([], validation_alias=AliasChoices("annotations", "completions"))


def recognises(document: Any) -> bool:
    first = document[0] if isinstance(document, list) and document else None
    return isinstance(first, dict) and (isinstance(first.get("data"), dict) or "annotation_id" in first)


def read(reading: Reading, file: str, document: list[Any]) -> list[Record]:
    records = []
    for n, raw in enumerate(document, 1):
        task = reading.entry(Task, _in_full(raw), file, f"task {n}")
        done = [each for each in task.annotations if not each.was_cancelled] if task else []
        if not task or not done or not (image := reading.image(file, *_references(task))):
            continue
        record = Record(image, file, relative=True)
        chosen = max(reversed(done), key=lambda each: each.ground_truth)  # or else the latest
        for k, fields in enumerate(_regions(chosen), 1):
            place = f"region {k} of task {n}"
            if region := reading.entry(Region, fields, file, place):
                record.size = region.original_width or 0, region.original_height or 0
                record.shapes.append(_shape(region, place))
            else:
                record.lost = True
        # An answer that only classifies the image says nothing of where its objects are.
        record.lost |= bool(chosen.result) and not record.shapes
        records.append(record)
    return records


def _in_full(task: Any) -> Any:
    """JSON-MIN puts a task's data and its lists of regions side by side."""
    if not isinstance(task, dict) or "data" in task:
        return task
    results = [
        {"value": v} for each in task.values() if isinstance(each, list) for v in each if isinstance(v, dict)
    ]
    return {"data": task, "annotations": [{"result": results}] if task.get("annotation_id") else []}


def _references(task: Task) -> list[str]:
    """The image's address may be an upload, `/data/local-files/?d=PATH` or a signed URL. None is fetched."""
    paths = [v.rpartition("?d=")[2].partition("?")[0] for v in task.data.values() if isinstance(v, str)]
    paths = [path for path in paths if path.lower().endswith(tuple(images.SUFFIXES))] or paths or [""]
    return [unquote(paths[0]), paths[0]]


def _regions(annotation: Annotation) -> list[dict[str, Any]]:
    """A region's shape and its labels may be two results with one id."""
    regions: dict[object, dict[str, Any]] = {}
    for n, result in enumerate(annotation.result):
        size = {"original_width": result.original_width, "original_height": result.original_height}
        regions.setdefault(result.id or n, size).update(result.value)
    return [region for region in regions.values() if region.keys() & {"x", "points", "rle"}]


def _shape(region: Region, place: str) -> Shape:
    label = region.labels[0]
    if region.points:
        return Shape.polygon(label, pairs(region.points) / 100, place)
    corner, extent = np.array([region.x, region.y]) / 100, np.array([region.width, region.height]) / 100
    if not region.rotation:
        return Shape.box(label, [corner, corner + extent], place)
    # It turns clockwise about its first corner, and in pixels, which percentages stretch.
    sides = np.array([region.original_width or np.nan, region.original_height or np.nan])
    cos, sin = np.cos(np.radians(region.rotation)), np.sin(np.radians(region.rotation))
    turned = (pairs([0, 0, 1, 0, 1, 1, 0, 1]) * extent * sides) @ np.array([[cos, sin], [-sin, cos]])
    return Shape.polygon(label, corner + turned / sides, place)
