"""The map of discriminative local regions: stable SIFT keypoints (2018 paper, section 4, after Bi)."""

from itertools import chain

import cv2
import numpy as np

from foveate.core.arrays import Floats, Pixels
from foveate.core.imaging import tiling

RESAMPLING = 0.5**0.5  # of each side, at each iteration
TILE = 512  # SIFT takes about 250 bytes a pixel, so a large image is searched in pieces
TILE_MARGIN = 32
MIN_SIDE = 8
CONTRAST = 0.2  # five times SIFT's usual threshold, at which every blob of a noisy ground is a keypoint


def keypoints(grey: Pixels) -> Floats:
    """The extrema of the difference-of-Gaussian pyramid, as rows of `(x, y, σ)`."""
    if min(grey.shape) < MIN_SIDE:
        return np.empty((0, 3), np.float32)
    sift, found = cv2.SIFT.create(contrastThreshold=CONTRAST), []
    for outer, (rows, columns) in chain(*tiling.tiles(grey.shape, TILE, TILE_MARGIN)):
        for point in sift.detect(grey[outer]):
            x, y = point.pt
            if columns.start <= x < columns.stop and rows.start <= y < rows.stop:
                found.append((outer[1].start + x, outer[0].start + y, point.size / 2))
    # A keypoint with two orientations is reported twice.
    return np.unique(np.array(found, np.float32).reshape(-1, 3), axis=0)


def stable_keypoints(grey: Pixels, iterations: int) -> Floats:
    """Z^k: the keypoints that are still extracted after `iterations` resamplings, in pixels of `grey`."""
    small = grey
    for _ in range(iterations):
        size = [max(round(side * RESAMPLING), 1) for side in small.shape[::-1]]
        small = np.asarray(cv2.resize(small, size, interpolation=cv2.INTER_AREA), np.uint8)
    zoom_y, zoom_x = np.divide(grey.shape, small.shape)
    return keypoints(small) * np.array([zoom_x, zoom_y, RESAMPLING**-iterations], np.float32)


def region_map(points: Floats, shape: tuple[int, int], scale: float) -> Floats:
    """SM_DLR: the sum of a Gaussian template for each keypoint, on a map `scale` times the image's size.

    A template has σ_T = σ · scale and a side of L_T = 2 (2 σ_T + 1) + 1. It is scaled to sum to 1, as the
    paper's 1 / (2π σ_T²) does only while σ_T is larger than a cell.
    """
    total = np.zeros(shape, np.float32)
    columns, rows = np.minimum(points[:, :2] * scale, np.subtract(shape, 1)[::-1]).astype(int).T
    # Keypoints of about one size share a template, which makes their sum one convolution.
    sizes = np.rint(4 * np.log2(points[:, 2] * scale))
    for size in np.unique(sizes):
        counts = np.zeros(shape, np.float32)
        np.add.at(counts, (rows[sizes == size], columns[sizes == size]), 1)
        sigma = float(2 ** (size / 4))
        side = 2 * round(2 * sigma + 1) + 1
        total += cv2.GaussianBlur(counts, (side, side), sigma, borderType=cv2.BORDER_CONSTANT)
    return total
