"""Regions of interest, as flat numbers: a circle `x, y, radius`, a box `xyxy`, or a polygon's corners."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from foveate.core import boxes
from foveate.core.arrays import Floats
from foveate.core.boxes import Boxes

CIRCLE, BOX = 3, 4  # how many numbers each has


def bounds(region: Sequence[float]) -> Boxes:
    if len(region) == CIRCLE:
        return boxes.around([region[:2]], [[2 * region[2]] * 2])
    corners = np.reshape(region, (-1, 2))
    return boxes.as_boxes([corners.min(0), corners.max(0)])


def contains(region: Sequence[float], points: Floats) -> NDArray[np.bool_]:
    """A box leaves out its right and lower edge, so that boxes side by side count no point twice."""
    if len(region) == CIRCLE:
        return np.asarray(np.hypot(*(points - region[:2]).T) <= region[2])
    if len(region) == BOX:
        return np.asarray(((points >= region[:2]) & (points < region[2:])).all(1))
    polygon = np.array(region, np.float32).reshape(-1, 2)
    return np.array([cv2.pointPolygonTest(polygon, point, False) >= 0 for point in points.tolist()], bool)
