"""Label Studio's JSON and JSON-MIN exports, whose coordinates are percentages."""

from typing import Any
from urllib.parse import unquote

import numpy as np
from pydantic import AliasChoices, Field

from foveate.core.datasets.geometry import ellipse, pairs, turned
from foveate.core.datasets.records import Entry, Reading, Record, Shape
from foveate.core.imaging import images


class Region(Entry):
    labels: list[str] = Field(
        min_length=1,
        validation_alias=AliasChoices("rectanglelabels", "polygonlabels", "ellipselabels", "labels"),
    )
    original_width: float | None = None
    original_height: float | None = None
    points: list[tuple[float, float]] | None = None
    x: float = np.nan
    y: float = np.nan
    width: float = np.nan
    height: float = np.nan
    radiusX: float | None = None
    radiusY: float = np.nan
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
    updated_at: str | None = None
    created_at: str | None = None
    id: float | None = None

    @property
    def authority(self) -> tuple[bool, str, float]:
        """The ground truth counts, or else the latest. Times are ISO 8601 in UTC, which sorts as text."""
        return self.ground_truth, self.updated_at or self.created_at or "", self.id or 0


class Task(Entry):
    data: dict[str, Any]
    annotations: list[Annotation] = Field([], validation_alias=AliasChoices("annotations", "completions"))


def recognises(document: Any) -> bool:
    first = document[0] if isinstance(document, list) and document else None
    return isinstance(first, dict) and (isinstance(first.get("data"), dict) or "annotation_id" in first)


def read(reading: Reading, file: str, document: list[Any]) -> list[Record]:
    answers: dict[str, list[tuple[int, Annotation]]] = {}  # JSON-MIN repeats a task for each annotation
    for n, raw in enumerate(document, 1):
        task = reading.entry(Task, _in_full(raw), file, f"task {n}")
        done = [(n, each) for each in task.annotations if not each.was_cancelled] if task else []
        if task and done and (image := reading.image(file, *_references(task))):
            answers.setdefault(image, []).extend(done)
    records = []
    for image, given in answers.items():
        record = Record(image, file, relative=True)
        n, chosen = max(reversed(given), key=lambda answer: answer[1].authority)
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
    annotation = task | {"result": results, "id": task.get("annotation_id")}
    return {"data": task, "annotations": [annotation] if annotation["id"] else []}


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
    if not region.rotation and region.radiusX is None:
        return Shape.box(label, [corner, corner + extent], place)
    # It turns clockwise about its first corner or its centre, and in pixels, which percentages stretch.
    sides = np.array([region.original_width or np.nan, region.original_height or np.nan])
    if region.radiusX is None:
        offsets = turned(pairs([0, 0, 1, 0, 1, 1, 0, 1]) * extent * sides, region.rotation)
    else:
        offsets = ellipse(0, sides * [region.radiusX, region.radiusY] / 100, region.rotation)
    return Shape.polygon(label, corner + offsets / sides, place)
