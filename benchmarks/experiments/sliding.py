"""What both baselines share: a 128² window that slides by 8 pixels, and a tuned threshold on its scores."""

from collections.abc import Sequence

import cv2
import numpy as np

from benchmarks.experiments import measures
from benchmarks.experiments.data import Scene
from foveate.core import boxes
from foveate.core.arrays import Floats
from foveate.core.attention.windows import regional_maxima
from foveate.core.detections import Detections
from foveate.core.htm.network import WINDOW

STRIDE = 8
CELLS = WINDOW // STRIDE  # along a window's side
THRESHOLDS = 40  # that tuning tries


def peaks(scores: Floats, names: tuple[str, ...]) -> Detections:
    """Each label's best places within a window's reach, from score maps `(labels, rows, columns)`."""
    reach = np.ones((2 * CELLS - 1,) * 2, np.uint8)
    tops = [np.where(plane >= cv2.dilate(plane, reach), plane, -np.inf) for plane in scores]
    found = [regional_maxima(top, plane.min()) for top, plane in zip(tops, scores, strict=True)]
    corners = STRIDE * (np.concatenate([points for points, _ in found]) - 0.5)
    xyxy = boxes.as_boxes(np.concatenate([corners, corners + WINDOW], 1))
    label_ids = np.repeat(np.arange(len(names)), [len(points) for points, _ in found])
    return Detections(xyxy, np.concatenate([heights for _, heights in found]), label_ids, names)


def best_threshold(scenes: Sequence[Scene], found: Sequence[Detections]) -> float:
    """The threshold with the best F1, when any overlap counts and each object counts once."""
    ranked = np.sort(np.concatenate([detections.confidence for detections in found]))[::-1]
    if not len(ranked):
        return 0

    def f1(threshold: float) -> float:
        figures = measures.detection(scenes, [each[each.confidence >= threshold] for each in found])
        rate, recall = figures["once CDR"], figures["once recall"]
        return rate * recall / (rate + recall) if recall else 0

    return float(max(ranked[np.geomspace(1, len(ranked), THRESHOLDS).astype(int) - 1], key=f1))
