"""The measures of the 2018 paper, sections 5.2 and 6.2, and two stricter rules. Shares are percentages."""

from collections.abc import Sequence

import numpy as np

from benchmarks.experiments.data import Scene
from foveate.core import boxes
from foveate.core.boxes import Boxes
from foveate.core.detections import Detections
from foveate.core.evaluation import matching
from foveate.core.htm.network import WINDOW

HALF_DIAGONAL = WINDOW / np.sqrt(2)
ANY_OVERLAP = 1e-9

Figures = dict[str, float]


def attention(scenes: Sequence[Scene], windows: Sequence[Boxes]) -> Figures:
    """Table 1. A window's dominant object is the one that it overlaps most.

    The paper does not say when an object is "correctly located". Here it must be the dominant object
    of a window whose localisation accuracy is above 0.
    """
    accuracy: list[float] = []
    overlap: list[float] = []
    clutter: list[float] = []
    located = 0
    for scene, xyxy in zip(scenes, windows, strict=True):
        shared = boxes.intersections(xyxy, scene.squares) / WINDOW**2
        dominant = shared.argmax(1)
        distance = np.linalg.norm(boxes.centres(xyxy) - boxes.centres(scene.squares[dominant]), axis=1)
        accuracy += np.maximum(1 - distance / HALF_DIAGONAL, 0).tolist()
        overlap += shared.max(1).tolist()
        clutter += (shared.sum(1) - shared.max(1)).tolist()
        located += len(set(dominant[distance < HALF_DIAGONAL]))
    return {
        "localisation accuracy": percent(sum(accuracy), len(accuracy)),
        "overlap": percent(sum(overlap), len(overlap)),
        "located": percent(located, sum(len(scene.squares) for scene in scenes)),
        "clutter": percent(sum(clutter), len(clutter)),
        "hits": len(accuracy) / len(scenes),
    }


def detection(scenes: Sequence[Scene], found: Sequence[Detections]) -> Figures:
    """The correct detection rate (CDR) and the recall, under three rules.

    - `paper`: a detection is right if it touches the square of an object of its label.
    - `once`: the same, but an object makes only one detection right.
    - `strict`: one to one, at an IoU of 0.5 with the object's tight box.
    """
    right = dict.fromkeys(("paper", "once", "strict"), 0)
    for scene, detections in zip(scenes, found, strict=True):
        same = detections.label_ids[:, None] == scene.label_ids
        touching = same * boxes.iou(detections.xyxy, scene.squares)
        fitting = same * boxes.iou(detections.xyxy, scene.tight)
        right["paper"] += int(touching.any(1).sum())
        right["once"] += int((matching.assign(touching, detections.confidence, ANY_OVERLAP) >= 0).sum())
        right["strict"] += int((matching.assign(fitting, detections.confidence) >= 0).sum())
    totals = {"CDR": sum(map(len, found)), "recall": sum(len(scene.squares) for scene in scenes)}
    return {f"{rule} {name}": percent(right[rule], totals[name]) for rule in right for name in totals}


def percent(part: float | np.integer, whole: int) -> float:
    return 100 * float(part) / max(whole, 1)
