"""From maps to windows: branches A and B of the 2018 paper's figure 3. Points are `(n, 2)` as `xy`."""

import cv2
import numpy as np

from foveate.core import boxes
from foveate.core.arrays import Floats
from foveate.core.boxes import Boxes


def regional_maxima(saliency: Floats, lowest: float) -> tuple[Floats, Floats]:
    """The cells above `lowest` that no neighbour exceeds: their centres and heights, highest first.

    A plateau gives one point.
    """
    peaks = (saliency >= cv2.dilate(saliency, np.ones((3, 3), np.uint8))) & (saliency > lowest)
    count, regions, _, middles = cv2.connectedComponentsWithStats(peaks.astype(np.uint8))
    heights = np.zeros(count, np.float32)
    heights[regions[peaks].astype(np.int64)] = saliency[peaks]
    order = 1 + np.argsort(-heights[1:], kind="stable")
    return np.asarray(middles[order] + 0.5, np.float32), heights[order]


def centroids(features: Floats, points: Floats, side: int) -> Floats:
    """The centre of mass of `features` in the square of `side` cells around each point."""
    result = points.copy()
    for point, (left, top) in zip(result, np.rint(points - side / 2).astype(int), strict=True):
        x, y = max(left, 0), max(top, 0)
        mass = features[y : top + side, x : left + side]
        if (total := mass.sum()) > 0:
            point[0] = x + 0.5 + mass.sum(0) @ np.arange(mass.shape[1]) / total
            point[1] = y + 0.5 + mass.sum(1) @ np.arange(mass.shape[0]) / total
    return result


def merge(points: Floats, heights: Floats, distance: float) -> tuple[Floats, Floats]:
    """Merge pairs of points into their mean until none are closer than `distance`. Their top height stays."""
    merged, peaks, members = points.copy(), heights.copy(), np.ones(len(points))
    for i in range(len(points)):
        while True:
            gaps = np.where(members[:i] > 0, np.hypot(*(merged[:i] - merged[i]).T), np.inf)
            if gaps.min(initial=np.inf) >= distance:
                break
            j = int(gaps.argmin())
            merged[i] = np.average(merged[[i, j]], axis=0, weights=members[[i, j]])
            peaks[i], members[i], members[j] = max(peaks[i], peaks[j]), members[i] + members[j], 0
    return merged[members > 0], peaks[members > 0]


def clamp(points: Floats, side: int, width: int, height: int) -> Boxes:
    """Squares around the points, moved inside the image, or centred on one that is too small."""
    room = np.array([width - side, height - side])
    corners = np.where(room < 0, room // 2, np.clip(np.rint(points - side / 2), 0, np.maximum(room, 0)))
    return boxes.as_boxes(np.concatenate([corners, corners + side], 1))
