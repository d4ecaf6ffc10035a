"""From a label record and its image to a sound example: upright, clipped, and without repeats."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from foveate.core import boxes, examples
from foveate.core.datasets.archive import Archive, Skipped
from foveate.core.datasets.records import Record, Shape
from foveate.core.errors import InvalidInput
from foveate.core.examples import Example
from foveate.core.imaging import images, orientation

ROUNDING = 1.5  # pixels by which a box may stick out unremarked
SAME_SHAPE = 0.02  # the relative difference of two aspect ratios that resizing explains

Placing = Callable[[np.ndarray], np.ndarray]


def example_of(record: Record, archive: Archive) -> tuple[Example, list[Skipped]]:
    """The example, and what had to be dropped or repaired. Raises `InvalidInput` if none can be made."""
    read = record.embedded or partial(archive.read, record.image)
    data, name, limit = read(), record.name or record.image, archive.limits.image_pixels
    if record.kind != "photo" and len(record.shapes) == 1:
        single = examples.single(data, name, record.shapes[0].label, record.kind, max_pixels=limit)
        return replace(single, read=read, split=record.split), []
    size = examples.thumbnail(data, limit).size
    notes: list[str] = []
    header = images.header(data, max_pixels=limit)
    place = _placing(record, size, max(header.orientation, header.undoing_xmp), notes)
    kept: dict[tuple[object, ...], Shape] = {}
    for shape in record.shapes:
        try:
            sound = _sound(shape, place, size, notes)
        except InvalidInput as error:
            notes.append(f"Dropped {shape.place} of {record.source}: {error}")
            continue
        if kept.setdefault((sound.label, sound.crowd, *sound.points.flat), sound) is not sound:
            notes.append(f"Dropped {shape.place} of {record.source}: it repeats an earlier box.")
    if not kept and (record.shapes or record.lost):
        raise InvalidInput(" ".join([f"None of its labels in {record.source} is a usable box.", *notes[:3]]))
    objects = [shape for shape in kept.values() if not shape.crowd]
    example = Example(
        examples.identify(data),
        name,
        "photo",
        size,
        boxes.as_boxes([shape.points for shape in objects]),
        tuple(shape.label for shape in objects),
        read,
        record.split,
        tuple(shape.outline for shape in objects) if any(shape.outline for shape in objects) else (),
        boxes.as_boxes([shape.points for shape in kept.values() if shape.crowd]),
        partial=record.partial,
    )
    return example, [Skipped(record.image, note) for note in notes]


def _sound(shape: Shape, place: Placing, size: tuple[int, int], notes: list[str]) -> Shape:
    points = place(shape.points)
    if not len(points) or not np.isfinite(points).all():
        raise InvalidInput("a corner is missing or not a number.")
    corners = np.stack([points.min(0), points.max(0)])
    clipped = corners.clip(0, size).astype(np.float32)
    if not (clipped[1] > clipped[0]).all():
        raise InvalidInput(
            "it lies outside the image." if (corners[1] > corners[0]).all() else "it has no area."
        )
    label = examples.clean_label(shape.label)
    if np.abs(corners - clipped).max() > ROUNDING:
        notes.append(f"Clipped {shape.place} to the image.")
    polygons = (place(polygon) for polygon in shape.outline if len(polygon) >= 3)
    outline = tuple(p.clip(0, size).astype(np.float32) for p in polygons if np.isfinite(p).all())
    return Shape(label, clipped, shape.place, outline, shape.crowd)


def _placing(record: Record, size: tuple[int, int], turn: int, notes: list[str]) -> Placing:
    """How the record's points become upright pixels, going by the size that its tool saw.

    `turn` is the orientation that would make them so, if the tool showed the image another way up.
    """
    upright = np.array(size, float)
    seen = np.array(
        record.size if record.size and all(0 < side < np.inf for side in record.size) else size, float
    )
    units = np.ones(2) if record.relative else seen
    if orientation.transposes(turn) and not _same_shape(seen, upright) and _same_shape(seen[::-1], upright):
        return lambda points: orientation.upright_points(points / units, turn) * upright
    if record.relative or (seen == upright).all() or not record.shapes:
        return lambda points: points * (upright / units)
    differs = f"{record.source} is for {seen[0]:g} × {seen[1]:g} pixels, not {size[0]} × {size[1]}"
    if _same_shape(seen, upright):
        notes.append(f"Scaled its boxes: {differs}.")
        return lambda points: points * (upright / seen)
    if any((shape.points > upright + ROUNDING).any() for shape in record.shapes):
        raise InvalidInput(f"{differs}, and its boxes do not fit. Label the image as it is now.")
    notes.append(f"Check its boxes, which were kept as they are: {differs}.")
    return lambda points: points


def _same_shape(a: np.ndarray, b: np.ndarray) -> bool:
    return bool(abs(a[0] * b[1] / (a[1] * b[0]) - 1) < SAME_SHAPE)
