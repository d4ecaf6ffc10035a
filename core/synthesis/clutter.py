"""Backgrounds for copy-paste. Real rooms have edges and textures, so half of these do too."""

from collections.abc import Sequence
from functools import cache, partial
from importlib.resources import files

import cv2
import numpy as np
from numpy.random import Generator

from foveate.core.arrays import Pixels
from foveate.core.imaging.images import decode
from foveate.core.sampling import any_of

# The public-domain and CC0 photos inside scikit-image's wheel; the rest of its data would need a download.
BUNDLED_PHOTOS = (
    "astronaut.png",
    "brick.png",
    "camera.png",
    "chelsea.png",
    "coffee.png",
    "grass.png",
    "gravel.png",
    "hubble_deep_field.jpg",
    "ihc.png",
    "rocket.jpg",
    "text.png",
)
# Its other photos, which no training sees. The workshop is listed thrice, as the only one with real clutter.
HELD_OUT_PHOTOS = (*["motorcycle_left.png"] * 3, "cell.png", "moon.png", "retina.jpg")
# Plain, clouds, photos and dead leaves. Thin parts are learned on the easy ones, and drown on the others.
FRACTIONS = 0.14, 0.32, 0.32, 0.22


def bundled_photos() -> list[Pixels]:
    """The photos that training scenes are made of."""
    return [_decoded(name) for name in BUNDLED_PHOTOS]


def held_out_photos() -> list[Pixels]:
    """The photos that validation scenes are made of."""
    return [_decoded(name) for name in HELD_OUT_PHOTOS]


@cache
def _decoded(name: str) -> Pixels:
    return decode((files("skimage") / "data" / name).read_bytes()).rgb


def plain(side: int, rng: Generator) -> Pixels:
    """One colour, most often the black that transparency turns into."""
    colours = 0, 0, 255, rng.integers(256), rng.integers(256, size=3)
    return np.full((side, side, 3), any_of(colours, rng), np.uint8)


def clouds(side: int, rng: Generator) -> Pixels:
    """Coloured noise of a few grains, from a slow gradient to static."""
    total = np.zeros((side, side, 3), np.float32)
    for grain in np.exp(rng.triangular(np.log(2), np.log(side / 6), np.log(side), rng.integers(1, 5))).astype(
        int
    ):
        knots = rng.standard_normal((grain, grain, 3), np.float32)
        total += np.asarray(cv2.resize(knots, (side, side), interpolation=cv2.INTER_CUBIC), np.float32)
    total *= np.float32(rng.uniform(15, 70) / total[::4, ::4].std())
    return muted(np.clip(total + np.float32(rng.uniform(70, 180)), 0, 255).astype(np.uint8), rng)


def photo(photos: Sequence[Pixels], side: int, rng: Generator, closer: float = 1) -> Pixels:
    """A part of one of `photos` at some zoom, mostly upright, often recoloured."""
    source = any_of(photos, rng)
    height, width = source.shape[:2]
    zoom = closer * side / (min(height, width) * rng.uniform(0.5, 1.5))
    angle = 90 * rng.integers(4) + rng.normal(0, 12)
    middle = rng.uniform(0.25, 0.75, 2) * (width, height)
    matrix = np.asarray(cv2.getRotationMatrix2D(tuple(middle), angle, zoom), np.float64)
    matrix[:, 2] += side / 2 - middle
    part = cv2.warpAffine(source, matrix, (side, side), borderMode=cv2.BORDER_REFLECT)
    if rng.random() < 0.5:
        mix = np.eye(3)[rng.permutation(3)] * rng.uniform(0.7, 1.3, 3)
        part = cv2.transform(part, np.c_[mix, rng.normal(0, 15, 3)])
    return muted(np.asarray(part, np.uint8), rng)


def dead_leaves(photos: Sequence[Pixels], side: int, rng: Generator) -> Pixels:
    """The dead-leaves model: panels, bars and discs that hide each other, each plain or cut from a photo."""
    sheets = [photo(photos, side, rng) for _ in range(3)]
    image, lean = sheets[0].copy(), rng.normal(0, 8)
    for extent in np.sort(side * np.exp(rng.uniform(-3.5, 0, rng.integers(5, 50))))[::-1]:
        size = extent, extent * np.exp(rng.uniform(-3, 0))
        angle = lean + 90 * rng.integers(2) if rng.random() < 0.7 else rng.uniform(0, 180)
        mask = np.zeros((side, side), np.uint8)
        fill(mask, (rng.uniform(0, side, 2).tolist(), size, angle), oval=rng.random() < 0.25)
        sheet = any_of(sheets, rng)
        if rng.random() < 0.5:
            colour = sheet[tuple(rng.integers(side, size=2))] * 0.85
            sheet = np.asarray(cv2.transform(sheet, np.c_[np.eye(3) * 0.15, colour]), np.uint8)
        cv2.copyTo(sheet, mask, image)
    return np.asarray(cv2.GaussianBlur(image, (3, 3), rng.uniform(0.4, 0.8)), np.uint8)


def background(photos: Sequence[Pixels], side: int, rng: Generator) -> Pixels:
    """A square of any kind."""
    kinds = plain, clouds, partial(photo, photos), partial(dead_leaves, photos)
    return kinds[rng.choice(len(kinds), p=FRACTIONS)](side, rng)


def fill(mask: Pixels, shape: tuple[Sequence[float], Sequence[float], float], *, oval: bool) -> None:
    """Draw an oval or a bar with this centre, size and angle in degrees."""
    if oval:
        cv2.ellipse(mask, shape, 255, cv2.FILLED)
    else:
        cv2.fillConvexPoly(mask, cv2.boxPoints(shape).astype(np.int32), 255)


def muted(image: Pixels, rng: Generator) -> Pixels:
    """Desaturate an image, a third of the time."""
    saturation = min(1, rng.uniform(0, 3))
    return np.asarray(cv2.transform(image, np.eye(3) * saturation + (1 - saturation) / 3), np.uint8)
