"""Contrast between attention patches, suppressed where they are alike (2018 paper, section 4, after Hu)."""

import cv2
import numpy as np

from foveate.core.arrays import Floats, Pixels
from foveate.core.imaging import tiling
from foveate.core.sensors.fields import NEIGHBOUR_PAIRS
from foveate.core.sensors.spaces import convert

TILE = 512  # the side of what is converted at a time, which bounds the memory that a large photo takes
FAINTEST_CONTRAST = 1  # in Lab units; anything fainter is rounding or compression
GROUND = 2.5  # times a cue's median: the contrast that a busy background has of itself


def patch_means(rgb: Pixels, patch: int) -> Floats:
    """MF: the mean of L, a, b and texture in each patch, `(rows, columns, 4)`.

    The paper's texture feature uses all three channels and is not defined further. Here it is the
    magnitude of their Laplacian. Patches that the border cuts short are filled with their last pixels.
    """
    rows = tiling.tiles(rgb.shape, TILE, 1)  # a pixel of context on each side, for the Laplacian
    return np.vstack(
        [np.hstack([_tile_means(rgb[outer], inner, patch) for outer, inner in row]) for row in rows]
    )


def feature_contrast(means: Floats) -> Floats:
    """FV: each feature's mean absolute difference from a patch's neighbours, of which a corner has three."""
    total, neighbours = np.zeros_like(means), np.zeros_like(means[..., :1])
    for one, other in NEIGHBOUR_PAIRS:
        difference = np.abs(means[one] - means[other])
        for end in (one, other):
            total[end] += difference
            neighbours[end] += 1
    return np.asarray(total / np.maximum(neighbours, 1), np.float32)


def attention_cues(means: Floats) -> Floats:
    """The contrast of intensity, colour and texture, each from 0 to 1: `(rows, columns, 3)`.

    The paper does not say how it normalises. Here 0 is the background's own contrast, without which
    coloured noise outweighs the objects on it, and a square root keeps faint objects beside bold ones.
    """
    lightness, a, b, texture = np.moveaxis(feature_contrast(means), -1, 0)
    cues = np.stack([lightness, a + b, texture], -1)
    highest = cues.max((0, 1))
    background = np.minimum(GROUND * np.median(cues, (0, 1)), 0.8 * highest)
    # A cue that hardly rises above its ground has found nothing, and is not stretched up to 1.
    span = np.maximum(highest - background, np.maximum(background, FAINTEST_CONTRAST))
    return np.asarray(np.sqrt(np.maximum(cues - background, 0) / span), np.float32)


def suppression_factor(cues: Floats, eigenvalues: int, floor: float) -> Floats:
    """τ: the product of the smallest `eigenvalues` of the cues' covariance in each 3×3 neighbourhood.

    `floor` is added to each. Without it a grey object, whose colour cue never varies, has no saliency.
    """
    products = (cues[..., :, None] * cues[..., None, :]).reshape(*cues.shape[:2], -1)
    mean = cv2.blur(cues, (3, 3))
    second_moment = cv2.blur(products, (3, 3)).reshape(*cues.shape, -1)
    ascending = np.linalg.eigvalsh((second_moment - mean[..., :, None] * mean[..., None, :]) * (9 / 8))
    return np.asarray((np.maximum(ascending[..., :eigenvalues], 0) + floor).prod(-1), np.float32)


def saliency_map(cues: Floats, eigenvalues: int, floor: float) -> Floats:
    """S = τ · Σ FV."""
    return np.asarray(suppression_factor(cues, eigenvalues, floor) * cues.sum(-1), np.float32)


def _tile_means(rgb: Pixels, inner: tuple[slice, slice], patch: int) -> Floats:
    lab = convert(rgb, "lab")
    texture = np.sqrt(cv2.transform(cv2.Laplacian(lab, -1) ** 2, np.ones((1, 3))))
    tile = cv2.merge([lab, texture])[inner]
    tile = cv2.copyMakeBorder(
        tile, 0, -tile.shape[0] % patch, 0, -tile.shape[1] % patch, cv2.BORDER_REPLICATE
    )
    size = tile.shape[1] // patch, tile.shape[0] // patch
    return np.asarray(cv2.resize(tile, size, interpolation=cv2.INTER_AREA), np.float32)
