"""Distractors for tight crops: made-up signs. Without them, a model of a logo takes any lettering for it."""

import string
from collections.abc import Iterator

import cv2
import numpy as np
from numpy.random import Generator

from foveate.core.arrays import Pixels
from foveate.core.detections import NO_LABEL
from foveate.core.imaging import images
from foveate.core.sampling import any_of
from foveate.core.synthesis import clutter
from foveate.core.synthesis.distractors import distractors
from foveate.core.synthesis.sprites import SPRITE_SIDE, Sprite

WORDS, EMBLEMS = 0.55, 0.2  # fractions of the signs; the rest are pieces of photos
LETTER_SIZE = 40
LETTERS = [*string.ascii_lowercase, *"aeiou" * 3, *"0123456789"[::3]]


def signs(rng: Generator, *, recolour: bool) -> Iterator[Sprite]:
    """Endless opaque sprites, which are pasted just as the user's crops are."""
    emblems = distractors(rng)
    while True:
        if (draw := rng.random()) < WORDS:
            rgb = _printed(_lettering(rng), rng)
        elif draw < WORDS + EMBLEMS:
            rgb = _printed(next(emblems).rgba[..., 3], rng)
        else:
            rgb = clutter.photo(clutter.bundled_photos(), SPRITE_SIDE, rng)[
                : rng.integers(64, SPRITE_SIDE + 1)
            ]
        rgba = np.asarray(cv2.cvtColor(images.fit(rgb, SPRITE_SIDE), cv2.COLOR_RGB2RGBA), np.uint8)
        yield Sprite(rgba, NO_LABEL, "", is_crop=True, recolour=recolour)


def _lettering(rng: Generator) -> Pixels:
    """The mask of a line or three of random letters, perhaps in a ring or frame."""
    lines = any_of((1, 1, 2, 3), rng)
    mask = np.zeros(((lines + 1) * 2 * LETTER_SIZE, 16 * LETTER_SIZE), np.uint8)
    font, weight = cv2.FontFace(any_of(("sans", "italic"), rng)), int(rng.integers(300, 900))
    case = any_of((str.upper, str.title, str.lower), rng)
    for line in range(lines):
        word = case("".join(rng.choice(LETTERS, rng.integers(2, 10))))
        cv2.putText(
            mask, word, (LETTER_SIZE, round((line + 1.5) * 1.1 * LETTER_SIZE)), 255, font, LETTER_SIZE, weight
        )
    left, top, width, height = cv2.boundingRect(mask)
    mask = mask[top : top + height, left : left + width]
    if rng.random() < 0.3:
        mask = np.pad(mask, [(round(height * rng.uniform(0.3, 1)),), (width // 4,)])
        frame = np.zeros_like(mask)
        clutter.fill(
            frame, (np.divide(mask.shape[::-1], 2).tolist(), mask.shape[::-1], 0), oval=rng.random() < 0.6
        )
        mask = np.asarray(cv2.subtract(frame, mask), np.uint8)
    return mask


def _printed(mask: Pixels, rng: Generator) -> Pixels:
    """In a light and a dark colour, with a margin."""
    dark, light = rng.integers([200, 110, 140]), rng.integers(any_of((130, 240), rng), 256, 3)
    ink, paper = any_of([(dark, light), (light, dark)], rng)
    cover = np.pad(mask, round(min(mask.shape) * rng.uniform(0.05, 0.25)))[..., None] / 255
    return np.asarray(paper + (ink - paper) * cover, np.uint8)
