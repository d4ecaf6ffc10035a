"""Pack shots: one object on a plain ground, which can be cut out without a mask."""

import cv2
import numpy as np
from numpy.typing import NDArray

from foveate.core.arrays import Floats, Pixels
from foveate.core.imaging import images
from foveate.core.imaging.images import Picture

TOLERANCE = 14  # grey levels by which a plain ground may stray, as JPEG and paper make it
PLAIN_BORDER = 0.85  # the rest of the border may be the object, in a tightly cropped shot
OBJECT_FRACTION = 0.01, 0.95
RIM = 5  # pixels
SPECK = 0.02  # of the largest piece
JUDGING_SIDE, WORKING_SIDE = 128, 512


def is_pack_shot(rgb: Pixels) -> bool:
    if min(rgb.shape[:2]) < 8:
        return False
    differs = _difference(images.fit(rgb, JUDGING_SIDE)) > TOLERANCE
    return bool(
        _border(differs).mean() <= 1 - PLAIN_BORDER
        and OBJECT_FRACTION[0] < differs.mean() < OBJECT_FRACTION[1]
    )


def cut_out(picture: Picture) -> Picture:
    """Make the ground transparent. Ground-coloured parts inside the outline, such as a white label, stay."""
    difference = _difference(images.fit(picture.rgb, WORKING_SIDE))
    differs = difference > TOLERANCE
    fills_the_frame = _border(differs).mean() > 0.5 or not differs.any()
    whole = np.full(differs.shape, 255, np.uint8)
    mask = whole if fills_the_frame else _without_rim(_object(differs), difference)
    alpha = images.resize(mask, (picture.rgb.shape[1], picture.rgb.shape[0]))
    return Picture(images.over_black(picture.rgb, alpha), picture.size, alpha)


def _difference(rgb: Pixels) -> Floats:
    """How far each pixel is from the ground: a quadric fitted to the border, since light falls off."""
    height, width = rgb.shape[:2]
    x, y = np.meshgrid(
        np.linspace(-1, 1, width, dtype=np.float32), np.linspace(-1, 1, height, dtype=np.float32)
    )
    terms = np.dstack([np.ones_like(x), x, y, x * y, x * x + y * y])
    known, colours = _border(terms), _border(rgb).astype(np.float32)
    error = np.abs(colours - np.median(colours, 0)).max(1)
    for _ in range(2):
        background = error <= max(TOLERANCE, np.quantile(error, 0.7))
        fit = np.linalg.lstsq(known[background], colours[background])[0]
        error = np.abs(colours - known @ fit).max(1)
    red, green, blue = np.abs(rgb - terms @ fit).transpose(2, 0, 1)
    return np.asarray(np.maximum(np.maximum(red, green), blue), np.float32)


def _object(differs: NDArray[np.bool_]) -> Pixels:
    """The filled outlines of all pieces but specks."""
    closed = cv2.morphologyEx(np.pad(differs, 2).astype(np.uint8), cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
    outlines, _ = cv2.findContours(closed, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE, offset=(-2, -2))
    areas = [cv2.contourArea(outline) for outline in outlines]
    least = SPECK * max(areas, default=0)
    mask = np.zeros(differs.shape, np.uint8)
    cv2.drawContours(
        mask, [o for o, area in zip(outlines, areas, strict=True) if area >= least], -1, 255, cv2.FILLED
    )
    return mask


def _without_rim(mask: Pixels, difference: Floats) -> Pixels:
    """At the outline, object and ground mix. Left in, that halo would be the easiest thing to learn."""
    near = np.ones((RIM, RIM), np.uint8)
    fraction = difference / np.maximum(cv2.dilate(difference, near), 1)
    rim = np.clip(2 * fraction - 0.6, 0, 1) * mask
    return np.where(cv2.erode(mask, near) > 0, mask, rim.astype(np.uint8))


def _border(plane: NDArray[np.generic]) -> Floats:
    return np.concatenate([plane[0], plane[-1], plane[1:-1, 0], plane[1:-1, -1]]).astype(np.float32)
