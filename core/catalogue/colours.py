"""A colour histogram in horizontal bands, which tells one flavour of a product from the next."""

import cv2
import numpy as np

from foveate.core.arrays import Floats, Pixels
from foveate.core.imaging import images

SIZE, BANDS = (24, 36), 3
HUES, GREYS = 18, 4  # bins. Each hue has one for light and one for dark
DIMENSIONS = (BANDS + 1) * (2 * HUES + GREYS)
HUE_SPREAD = 0.03  # of the circle
COLOURFUL, LIT = (0.15, 0.45), (0.12, 0.32)  # the saturation and value over which a pixel comes to have a hue
WHITE = 95  # the percentile of a crop's values that counts as its white


def central(columns: int, rows: int, spread: float) -> Floats:
    """Weights that add up to 1 and fall towards the sides, where a box shows its neighbours."""
    x, y = np.meshgrid(np.linspace(-0.5, 0.5, columns), np.linspace(-0.5, 0.5, rows))
    weights = np.exp(-(x * x + y * y / 2) / (2 * spread**2)).ravel()
    return np.asarray(weights / weights.sum(), np.float32)


WEIGHTS = central(*SIZE, 0.3)
_APART = (np.arange(180)[:, None] / 180 - np.arange(HUES) / HUES + 0.5) % 1 - 0.5
_HUE_BINS = np.exp(-(_APART**2) / (2 * HUE_SPREAD**2)).astype(np.float32)
_HUE_BINS /= _HUE_BINS.sum(1, keepdims=True)


def histogram(crop: Pixels, alpha: Pixels | None = None) -> Floats:
    """Each band's and the whole crop's, as roots: a product of two is their Bhattacharyya coefficient."""
    hue, saturation, value = cv2.cvtColor(images.resize(crop, SIZE), cv2.COLOR_RGB2HSV).reshape(-1, 3).T
    light = np.minimum(value / max(np.percentile(value, WHITE), 1), 1)[:, None]
    colourful = np.interp(saturation / 255, COLOURFUL, (0, 1))[:, None] * np.interp(light, LIT, (0, 1))
    hues, greys = (
        _HUE_BINS[hue.astype(int)] * colourful,
        np.maximum(1 - np.abs(light * (GREYS - 1) - range(GREYS)), 0),
    )
    weights = WEIGHTS if alpha is None else WEIGHTS * (images.resize(alpha, SIZE).ravel() + 1e-3)
    bins = np.hstack([hues * light, hues * (1 - light), greys * (1 - colourful)]) * weights[:, None]
    bands = bins.reshape(BANDS, -1, bins.shape[1]).sum(1)
    return np.asarray(np.sqrt(np.append(bands, bands.sum(0)) / (2 * bands.sum())), np.float32)
