"""Augments tight crops for copy-paste. A crop shows its object with some ground, as a logo on its sign.

Pasted as it is, its rectangle would be the easiest thing to learn. So its edge is feathered, and its ground
often goes on beyond its box, as a plate.
"""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from foveate.core.arrays import Floats, Pixels
from foveate.core.imaging import images

ON_A_PLATE, FEATHERED, RECOLOURED, BLURRED = 0.6, 0.5, 0.5, 0.3  # fractions of the views
STRETCH = 0.2  # a standard deviation: flat things are seen from the side
MARGINS = 0.05, 0.9  # of a plate, as fractions of the crop's longer side
FEATHER, MAX_TEXTURE = 0.08, 0.35  # of the crop's shorter side; of what a plate covers
THUMBNAIL_SIDE, MAX_COMPARED, MAX_CORRELATION = 16, 300, 0.8


def restyled(view: Pixels, *, recolour: bool, rng: Generator) -> Pixels:
    """Premultiplied RGBA, perhaps blurred, and perhaps in other colours."""
    alpha = view[..., 3:] / np.float32(255)
    rgb = np.asarray(view[..., :3] / np.maximum(alpha, 0.01), np.float32)
    if recolour and rng.random() < RECOLOURED:
        rgb = _recoloured(rgb, rng)
    rgba = np.dstack([rgb.clip(0, 255) * alpha, view[..., 3]]).astype(np.uint8)
    sigma = max(view.shape[:2]) / rng.uniform(35, 90)
    return np.asarray(cv2.GaussianBlur(rgba, (0, 0), sigma), np.uint8) if rng.random() < BLURRED else rgba


def grounded(
    view: Pixels, place: Sequence[int], rgb: Pixels, is_taken: NDArray[np.uint16], rng: Generator
) -> Pixels:
    """Perhaps paint a plate around `place` on `rgb`, where that is not taken. Returns the view to paste."""
    depth = cv2.distanceTransform(np.pad(view[..., 3] > 127, 1).view(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
    if has_plate := rng.random() < ON_A_PLATE and depth.any():
        margins = (
            max(view.shape[:2]) * np.exp(np.interp(rng.random(4), (0, 1), np.log(MARGINS))) * [-1, -1, 1, 1]
        )
        left, top, right, bottom = (place + margins).clip(0).astype(int)
        plate, is_free = rgb[top:bottom, left:right], is_taken[top:bottom, left:right] == 0
        texture = (plate - np.array(cv2.mean(plate)[:3])) * rng.uniform(0, MAX_TEXTURE)
        plate[is_free] = (texture + np.median(view[(depth > 0) & (depth < 3), :3], 0)).clip(0, 255)[is_free]
    if has_plate or rng.random() < FEATHERED:
        return np.asarray(
            view * np.minimum(depth / (FEATHER * min(view.shape[:2]) + 1), 1)[..., None], np.uint8
        )
    return view


def may_recolour(objects: Sequence[tuple[Pixels, int]]) -> bool:
    """Whether other colours keep the labels true. They do not if two labels look the same in grey."""
    size, chosen = (THUMBNAIL_SIDE, THUMBNAIL_SIDE), objects[:MAX_COMPARED]
    greys = np.array([images.resize(pixels, size)[..., :3].mean(2).ravel() for pixels, _ in chosen])
    greys -= greys.mean(1, keepdims=True)
    lengths, labels = np.linalg.norm(greys, axis=1), np.array([label for _, label in chosen])
    is_plain = lengths < 8 * THUMBNAIL_SIDE  # a patch of one colour has nothing else to go by
    correlations = np.abs(greys @ greys.T) / np.maximum(np.outer(lengths, lengths), 1)
    return not is_plain.any() and not (correlations[labels[:, None] != labels] > MAX_CORRELATION).any()


def _recoloured(rgb: Floats, rng: Generator) -> Floats:
    """In grey, faded, or in two tones that may also be inverted."""
    grey, draw = (rgb @ rng.dirichlet([1, 1, 1]))[..., None], rng.random()
    if draw < 0.35:
        return np.asarray(grey.repeat(3, 2))
    if draw < 0.65:
        return np.asarray((rgb - 128) * rng.uniform(0.4, 0.9) + rng.uniform(70, 170))
    low, high = np.percentile(grey, [3, 97])
    first, second = [rng.uniform(0, 110, 3), rng.uniform(140, 255, 3)][:: -1 if rng.random() < 0.4 else 1]
    return np.asarray(first + (second - first) * ((grey - low) / (high - low + 1)).clip(0, 1))
