"""Image registration, to tell whether two photos show the same objects in the same place.

Two photos overlap if ORB keypoints all over their shared area agree on one homography, and that homography
takes the boxes of one to those of the other. So a fixed camera's frames do not overlap once the objects have
moved, and neither do photos of one object in two places.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from foveate.core import boxes
from foveate.core.arrays import Floats, Indices, Pixels
from foveate.core.examples import Example
from foveate.core.imaging import images

SIDE = 400  # the longer one, at which keypoints are found
KEYPOINTS = 600
RATIO = 0.85  # Lowe's test; it is loose because shelves and tiles repeat themselves
MAX_ERROR = 8  # pixels; parallax keeps a real scene from fitting a homography better
MIN_INLIERS = 15
GRID = 6  # cells along each side of a frame
MIN_SHARED_AREA = 0.15  # of a frame
MIN_COVERAGE = 0.35  # the fraction of the shared cells that must hold an inlier
MIN_BACKGROUND_RATE = 0.2  # of the rate at which all shared keypoints are inliers, for those outside boxes
MIN_MOTION = 0.01  # of a frame's side; with less, the camera counts as fixed
MIN_IOU, MIN_SAME_OBJECTS = 0.4, 0.6  # the second is a fraction of the objects in the shared area


@dataclass(frozen=True, eq=False)
class Keypoints:
    """`points` `(n, 2)` are in pixels of the photo at `size`. Those in no box are background."""

    points: Floats
    descriptors: Pixels
    is_background: NDArray[np.bool_]
    size: tuple[int, int]


def overlap(a: Example, b: Example, in_a: Keypoints, in_b: Keypoints) -> bool:
    """Whether two examples, with these keypoints, show the same objects in the same place."""
    homography = _homography(in_a, in_b)
    return homography is not None and _same_objects(a, b, homography)


def keypoints(example: Example) -> Keypoints:
    """The example's ORB keypoints and their descriptors."""
    rgb = images.fit(example.picture(lambda *size: SIDE / max(size)).rgb, SIDE)
    orb = cv2.ORB.create(KEYPOINTS, nlevels=4, edgeThreshold=16, fastThreshold=10)
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    found, descriptors = orb.detectAndCompute(grey, None) if min(grey.shape) > 32 else ((), None)
    points = np.array([point.pt for point in found], np.float32).reshape(-1, 2)
    size = rgb.shape[1], rgb.shape[0]
    specks = boxes.around(points * np.divide(example.size, size), np.ones_like(points))
    is_background = boxes.intersections(specks, example.xyxy).sum(1) == 0
    return Keypoints(points, np.asarray(descriptors if found else [], np.uint8), is_background, size)


def _homography(a: Keypoints, b: Keypoints) -> NDArray[np.float64] | None:
    """From normalised coordinates in `a` to those in `b`, if the two show one scene."""
    if min(len(a.points), len(b.points)) < MIN_INLIERS:
        return None
    matches = cv2.BFMatcher(cv2.NORM_HAMMING).knnMatch(a.descriptors, b.descriptors, 2)
    pairs = [
        (best.queryIdx, best.trainIdx) for best, rival in matches if best.distance < RATIO * rival.distance
    ]
    if len(pairs) < MIN_INLIERS:
        return None
    here, there = np.transpose(pairs)
    matrix, fits = cv2.findHomography(
        a.points[here], b.points[there], cv2.USAC_DEFAULT, MAX_ERROR, maxIters=1000
    )
    if matrix is None or len(inliers := here[fits.ravel() > 0]) < MIN_INLIERS:
        return None
    homography = np.asarray(np.diag(np.divide(1, [*b.size, 1])) @ matrix @ np.diag([*a.size, 1]), np.float64)
    return homography if _fits_whole_scene(a, inliers, homography) else None


def _fits_whole_scene(frame: Keypoints, inliers: Indices, homography: NDArray[np.float64]) -> bool:
    """Whether the inliers lie all over the shared area, and on its background as well as on its objects."""
    points, cells = frame.points / frame.size, np.indices((GRID, GRID)).reshape(2, -1).T
    shared_cells = _is_inside(_moved((cells + 0.5) / GRID, homography)).sum()
    matched_cells = len(np.unique((points[inliers] * GRID).astype(int), axis=0))
    is_shared = _is_inside(_moved(points, homography))
    expected = len(inliers) * (is_shared & frame.is_background).sum() / max(int(is_shared.sum()), 1)
    return bool(
        shared_cells >= MIN_SHARED_AREA * len(cells)
        and matched_cells >= MIN_COVERAGE * shared_cells
        and frame.is_background[inliers].sum() >= int(MIN_BACKGROUND_RATE * expected)
    )


def _same_objects(a: Example, b: Example, homography: NDArray[np.float64]) -> bool:
    """Whether most objects in the shared area are boxed at the same place in both."""
    if "window" in (a.kind, b.kind):
        # Without boxes, a fixed camera's images of different things cannot be told from those of one.
        frame = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32)
        return a.labels == b.labels and bool(np.abs(_moved(frame, homography) - frame).mean() > MIN_MOTION)
    if not (a.labels and b.labels):
        return a.labels == b.labels
    corners = (a.xyxy / (a.size * 2))[:, [0, 1, 2, 1, 2, 3, 0, 3]].reshape(-1, 2)
    quads = _moved(corners, homography).reshape(-1, 4, 2)
    moved = boxes.as_boxes(np.c_[quads.min(1), quads.max(1)])
    theirs = boxes.as_boxes(b.xyxy / (b.size * 2))
    same = (boxes.iou(boxes.clip(moved, 1, 1), theirs) >= MIN_IOU) & np.equal.outer(a.labels, b.labels)
    back = _moved(boxes.centres(theirs), np.linalg.pinv(homography))
    in_view = max(int(_is_inside(boxes.centres(moved)).sum()), int(_is_inside(back).sum()), 1)
    return bool(same.any(1).sum() >= MIN_SAME_OBJECTS * in_view)


def _moved(points: NDArray[np.floating], homography: NDArray[np.floating]) -> Floats:
    """Far outside a frame, a point goes no further than keeps its box's area finite."""
    moved = cv2.perspectiveTransform(points[None].astype(np.float64), homography)[0]
    return np.asarray(np.clip(moved, -1e3, 1e3), np.float32)


def _is_inside(points: Floats) -> NDArray[np.bool_]:
    return np.asarray(((points >= 0) & (points <= 1)).all(1))
