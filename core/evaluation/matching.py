"""Which detection is right about which object: one to one, most confident first, as COCO matches them."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from foveate.core import boxes
from foveate.core.arrays import Floats, Indices
from foveate.core.boxes import Boxes
from foveate.core.detections import Detections
from foveate.core.examples import Example

MIN_IOU = 0.5
UNMATCHED = -1


def assign(overlaps: Floats, confidence: Floats, min_iou: float = MIN_IOU) -> Indices:
    """For each detection (a row), the free object (a column) that it overlaps most, or `UNMATCHED`."""
    matched = np.full(len(overlaps), UNMATCHED, np.int64)
    free = np.ones(overlaps.shape[1], bool)
    hopeful = np.flatnonzero((overlaps >= min_iou).any(1))
    for row in hopeful[np.argsort(-confidence[hopeful], kind="stable")]:
        open_overlaps = np.where(free, overlaps[row], -1)
        best = open_overlaps.argmax()
        if open_overlaps[best] >= min_iou:
            matched[row], free[best] = best, False
    return matched


def match(found: Detections, xyxy: Boxes, labels: Sequence[str], min_iou: float = MIN_IOU) -> Indices:
    """For each detection, the object of its own label that it is right about, or `UNMATCHED`."""
    ids = {name: i for i, name in enumerate(found.names)}
    same = found.label_ids[:, None] == np.array([ids.get(label, -1) for label in labels], np.int64)
    return assign(np.where(same, boxes.iou(found.xyxy, xyxy), np.float32(-1)), found.confidence, min_iou)


def in_crowd(xyxy: Boxes, crowds: Boxes) -> NDArray[np.bool_]:
    """Boxes that lie mostly in a region whose objects nobody labelled, and so are neither right nor wrong."""
    return np.asarray((boxes.intersections(xyxy, crowds) >= MIN_IOU * boxes.areas(xyxy)[:, None]).any(1))


def is_judged(xyxy: Boxes, example: Example) -> NDArray[np.bool_]:
    """Boxes that are wrong unless they match an object. In a partial photo, only those on a box are."""
    is_clear = ~in_crowd(xyxy, example.crowds)
    return is_clear & (boxes.iou(xyxy, example.xyxy) >= MIN_IOU).any(1) if example.partial else is_clear
