"""Distractors: objects of no label, without which a model of few labels claims anything that stands out."""

from collections.abc import Iterator, Sequence
from functools import cache
from importlib.resources import files
from itertools import product

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image

from foveate.core.arrays import Pixels
from foveate.core.detections import NO_LABEL
from foveate.core.imaging import images
from foveate.core.sampling import any_of
from foveate.core.synthesis import clutter
from foveate.core.synthesis.sprites import Sprite, trimmed

DRAWINGS, DRAWING_SIDE = "encoders/distractors.webp", 64
DRAWN, HELD_OUT = 0.7, 125
SKIN_WEIGHT = 0.2, 1
SIDE = 96
CLOSER = 2.5
MAX_PARTS = 5
MIN_AREA = 0.03  # of the square


def distractors(rng: Generator, *, held_out: bool = False) -> Iterator[Sprite]:
    """Endless sprites: mostly clip art that is textured with a photo, and otherwise random `shapes`.

    Some drawings are `held_out` of every training, for validation, and get textures that it never saw.
    """
    photos = clutter.held_out_photos() if held_out else clutter.bundled_photos()
    others, drawings = shapes(rng, photos), _drawings()[:HELD_OUT] if held_out else _drawings()[HELD_OUT:]
    while True:
        if rng.random() > DRAWN:
            yield next(others)
            continue
        drawing = any_of(drawings, rng)
        skin = clutter.photo(photos, DRAWING_SIDE, rng, rng.uniform(1, CLOSER))
        weight = rng.uniform(*SKIN_WEIGHT)
        paint = cv2.addWeighted(drawing[..., :3], 1 - weight / 2, skin, weight, -weight * skin.mean() * 0.75)
        rgb = images.over_black(clutter.muted(np.asarray(paint, np.uint8), rng), drawing[..., 3])
        yield Sprite(trimmed(np.dstack([rgb, drawing[..., 3]])), NO_LABEL, "")


def shapes(rng: Generator, photos: Sequence[Pixels] = ()) -> Iterator[Sprite]:
    """Endless shapes that depict nothing, each cut from one of `photos`, or else of the bundled ones."""
    while True:
        mask = (_assembled if rng.random() < 0.6 else _grown)(rng)
        if np.count_nonzero(mask) > MIN_AREA * mask.size:
            skin = clutter.photo(photos or clutter.bundled_photos(), SIDE, rng, CLOSER)
            rgb = cv2.bitwise_and(skin, skin, mask=mask)
            yield Sprite(trimmed(np.dstack([rgb, mask])), NO_LABEL, "")


@cache
def _drawings() -> list[Pixels]:
    """RGBA squares, from one sheet of rows and columns."""
    with (files("foveate.models") / DRAWINGS).open("rb") as file:
        sheet = np.asarray(Image.open(file))
    corners = product(*(range(0, length, DRAWING_SIDE) for length in sheet.shape[:2]))
    return [sheet[top : top + DRAWING_SIDE, left : left + DRAWING_SIDE] for top, left in corners]


def _assembled(rng: Generator) -> Pixels:
    """The mask of a few ovals and bars, mostly at right angles, like a made thing."""
    mask, lean = np.zeros((SIDE, SIDE), np.uint8), rng.normal(0, 20)
    for _ in range(rng.integers(1, MAX_PARTS + 1)):
        length = SIDE * rng.uniform(0.4, 0.75)
        angle = lean + 90 * rng.integers(2) if rng.random() < 0.6 else rng.uniform(0, 180)
        middle, size = rng.normal(SIDE / 2, SIDE / 10, 2).tolist(), (length, length * rng.uniform(0.1, 1))
        clutter.fill(mask, (middle, size, angle), oval=rng.random() < 0.5)
    return mask


def _grown(rng: Generator) -> Pixels:
    """The mask of the largest blob in thresholded smooth noise, like a living thing."""
    grain = int(rng.integers(4, 11))
    heights = cv2.resize(
        rng.standard_normal((grain, grain), np.float32), (SIDE, SIDE), interpolation=cv2.INTER_CUBIC
    )
    slope = np.linspace(-1, 1, SIDE, dtype=np.float32) ** 2
    _, islands = cv2.connectedComponents((heights + 1.2 > 3 * (slope + slope[:, None])).view(np.uint8))
    sizes = np.bincount(islands.astype(int).ravel(), minlength=2)[1:]
    return np.asarray(islands == sizes.argmax() + 1, np.uint8) * np.uint8(255)
