"""Contrast between attention patches, suppressed where they are alike (2018 paper, section 4, after Hu)."""

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from foveate.core.arrays import Floats, Pixels
from foveate.core.sensors.spaces import convert

STRIP_PIXELS = 2**20  # converted at a time, which bounds the memory that a large photo takes
FAINTEST_CONTRAST = 1  # in Lab units; anything fainter is rounding or compression
GROUND = 2.5  # times a cue's median: the contrast that a busy background has of itself


def patch_means(rgb: Pixels, patch: int) -> Floats:
    """MF: the mean of L, a, b and texture in each patch, `(rows, columns, 4)`.

    The paper's texture feature uses all three channels and is not defined further. Here it is the
    magnitude of their Laplacian. Patches that the border cuts short are filled with their last pixels.
    """
    height, width = rgb.shape[:2]
    rows = patch * max(STRIP_PIXELS // (patch * max(width, patch)), 1)
    means = []
    for top in range(0, height, rows):
        lead = min(top, 1)  # one row of context on either side, for the Laplacian
        lab = convert(rgb[top - lead : top + rows + 1], "lab")
        texture = np.sqrt(cv2.transform(cv2.Laplacian(lab, -1) ** 2, np.ones((1, 3))))
        strip = cv2.merge([lab, texture])[lead : lead + rows]
        strip = cv2.copyMakeBorder(strip, 0, -len(strip) % patch, 0, -width % patch, cv2.BORDER_REPLICATE)
        size = strip.shape[1] // patch, len(strip) // patch
        means.append(cv2.resize(strip, size, interpolation=cv2.INTER_AREA))
    return np.concatenate(means, dtype=np.float32)


def feature_contrast(means: Floats) -> Floats:
    """FV: each feature's mean absolute difference from a patch's neighbours, of which a corner has three."""
    around = _neighbourhoods(np.pad(means, ((1, 1), (1, 1), (0, 0))))
    inside = _neighbourhoods(np.pad(np.ones_like(means[..., :1]), ((1, 1), (1, 1), (0, 0))))
    differences = np.abs(around - means[..., None]) * inside
    return np.asarray(differences.sum(-1) / np.maximum(inside.sum(-1) - 1, 1), np.float32)


def attention_cues(means: Floats) -> Floats:
    """The contrast of intensity, colour and texture, each from 0 to 1: `(rows, columns, 3)`.

    The paper does not say how it normalises. Here 0 is the background's own contrast, without which
    coloured noise outweighs the objects on it, and a square root keeps faint objects beside bold ones.
    """
    lightness, a, b, texture = np.moveaxis(feature_contrast(means), -1, 0)
    cues = np.stack([lightness, a + b, texture], -1)
    highest = cues.max((0, 1))
    ground = np.minimum(GROUND * np.median(cues, (0, 1)), 0.8 * highest)
    # A cue that hardly rises above its ground has found nothing, and is not stretched up to 1.
    span = np.maximum(highest - ground, np.maximum(ground, FAINTEST_CONTRAST))
    return np.asarray(np.sqrt(np.maximum(cues - ground, 0) / span), np.float32)


def suppression_factor(cues: Floats, eigenvalues: int, floor: float) -> Floats:
    """τ: the product of the smallest `eigenvalues` of the cues' covariance in each 3×3 neighbourhood.

    `floor` is added to each. Without it a grey object, whose colour cue never varies, has no saliency.
    """
    around = _neighbourhoods(np.pad(cues, ((1, 1), (1, 1), (0, 0)), mode="reflect"))
    centred = around - around.mean(-1, keepdims=True)
    ascending = np.linalg.eigvalsh(centred @ centred.swapaxes(-1, -2) / (around.shape[-1] - 1))
    return np.asarray((np.maximum(ascending[..., :eigenvalues], 0) + floor).prod(-1), np.float32)


def saliency_map(cues: Floats, eigenvalues: int, floor: float) -> Floats:
    """S = τ · Σ FV."""
    return np.asarray(suppression_factor(cues, eigenvalues, floor) * cues.sum(-1), np.float32)


def _neighbourhoods(padded: Floats) -> Floats:
    """The nine patches around each one, `(rows, columns, features, 9)`."""
    view = sliding_window_view(padded, (3, 3), (0, 1))
    return view.reshape(*view.shape[:3], 9)
