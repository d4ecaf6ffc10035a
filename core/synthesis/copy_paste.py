"""Copy-paste augmentation (Dwibedi et al. 2017): cut-outs on a background, at random places and poses."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from foveate.core import boxes
from foveate.core.arrays import Pixels
from foveate.core.boxes import Boxes
from foveate.core.sampling import any_of
from foveate.core.synthesis import plates
from foveate.core.synthesis.augmentation import relit
from foveate.core.synthesis.sprites import Sprite

TURN_DEGREES, STRETCH = 14, 0.07  # standard deviations
TURNED, STICKING_OUT, OVERLAPPING, PACKED = 0.7, 0.15, 0.3, 0.8  # fractions of the objects
MAX_OUT, MAX_OVERLAP = 0.25, 0.2
MAX_GAP = 0.1  # of an object's size, to the one that it is packed beside
PLACEMENT_TRIES = 24
SOLID = 64  # the alpha above which a pixel belongs to the mask

InstanceMap = NDArray[np.uint16]
"""For each pixel, the index of its object plus one, or zero."""

Place = tuple[int, int, int, int]


@dataclass(frozen=True, eq=False)
class Composite:
    """A pasted image, with the sprites that found room and their boxes, which may stick out of it."""

    rgb: Pixels
    instances: InstanceMap
    sprites: list[Sprite]
    xyxy: Boxes


def compose(
    background: Pixels,
    objects: Iterable[tuple[Sprite, float]],
    mirror: bool,
    rng: Generator,
    *,
    crowd: bool = False,
) -> Composite:
    """Paste objects, each with its longer side, on the square `background` in one of six orientations.

    Only a `crowd` is packed in rows. Among other objects, that teaches attention to split thin ones in two.
    """
    turned = cv2.transpose(background) if rng.random() < 0.5 else background
    rgb = np.asarray(cv2.flip(turned, int(rng.integers(-1, 2))), np.uint8)
    instances = np.zeros(rgb.shape[:2], np.uint16)
    placed: list[Place] = []
    sprites = []
    for sprite, side in objects:
        view = any_view(sprite, side, mirror, rng)
        if place := _free_place(view, placed, len(rgb), PACKED * crowd, rng):
            placed.append(place)
            sprites.append(sprite)
            view = plates.grounded(view, place, rgb, instances, rng) if sprite.is_crop else view
            paste(view, place, len(placed), rgb, instances)
    return Composite(rgb, instances, sprites, boxes.as_boxes(placed))


def shelve(background: Pixels, sprites: Sequence[Sprite], views: Sequence[Pixels], columns: int) -> Composite:
    """Paste the sprites' `views` row by row, each in the middle of a square slot, as on a shelf."""
    rgb, instances = background.copy(), np.zeros(background.shape[:2], np.uint16)
    slot = background.shape[1] // columns
    placed: list[Place] = []
    for n, view in enumerate(views):
        (height, width), (row, column) = view.shape[:2], divmod(n, columns)
        left, top = column * slot + (slot - width) // 2, row * slot + (slot - height) // 2
        placed.append((left, top, left + width, top + height))
        paste(view, placed[-1], len(placed), rgb, instances)
    return Composite(rgb, instances, list(sprites), boxes.as_boxes(placed))


def any_view(sprite: Sprite, side: float, mirror: bool, rng: Generator) -> Pixels:
    """The sprite under a random rotation, stretch, mirroring and light."""
    turn = rng.normal(0, TURN_DEGREES * sprite.variety) if rng.random() < TURNED else 0
    stretch = np.exp(rng.normal(0, plates.STRETCH if sprite.is_crop else STRETCH * sprite.variety))
    view = relit(sprite.view(side, turn, stretch, mirror and rng.random() < 0.5), rng)
    return plates.restyled(view, recolour=sprite.recolour, rng=rng) if sprite.is_crop else view


def _free_place(view: Pixels, placed: list[Place], side: int, packed: float, rng: Generator) -> Place | None:
    height, width = view.shape[:2]
    out, overlap = MAX_OUT * (rng.random() < STICKING_OUT), MAX_OVERLAP * (rng.random() < OVERLAPPING)
    beside = bool(placed) and rng.random() < packed
    for x, y in rng.random((PLACEMENT_TRIES, 2)).tolist():  # plain Python is quicker than NumPy on so few
        left = round(x * (side - width) + (2 * x - 1) * out * width)
        top = round(y * (side - height) + (2 * y - 1) * out * height)
        if beside:
            left, top = _beside(any_of(placed, rng), width, height, x, y)
        right, bottom = left + width, top + height
        if (not beside or (min(left, top) >= 0 and max(right, bottom) <= side)) and all(
            max(min(right, x1) - max(left, x0), 0) * max(min(bottom, y1) - max(top, y0), 0)
            <= overlap * min(width * height, (x1 - x0) * (y1 - y0))
            for x0, y0, x1, y1 in placed
        ):
            return left, top, right, bottom
    return None


def _beside(other: Place, width: int, height: int, way: float, gap: float) -> tuple[int, int]:
    """The corner of a box in a row or column with `other`, as on a shelf. `way` and `gap` are from 0 to 1."""
    left, top, right, bottom = other
    across, down = round(gap * MAX_GAP * width), round(gap * MAX_GAP * height)
    corners = (
        (right + across, top),
        (left - width - across, top),
        (left, bottom + down),
        (left, top - height - down),
    )
    return corners[int(way * len(corners))]


def paste(view: Pixels, place: Place, number: int, rgb: Pixels, instances: InstanceMap) -> None:
    left, top, right, bottom = (
        min(max(edge, 0), end) for edge, end in zip(place, rgb.shape[1::-1] * 2, strict=True)
    )
    view = view[top - place[1] : bottom - place[1], left - place[0] : right - place[0]]
    if view.size:
        covered = np.s_[top:bottom, left:right]
        clear = cv2.cvtColor(255 - view[..., 3], cv2.COLOR_GRAY2RGB)
        behind = cv2.multiply(rgb[covered], clear, scale=1 / 255)
        rgb[covered] = cv2.add(behind, cv2.cvtColor(view, cv2.COLOR_RGBA2RGB))
        instances[covered][view[..., 3] > SOLID] = number
