"""Shop shelves composed of pack shots: rows of facings that lean, crumple, shine and hide each other."""

from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from foveate.core import boxes
from foveate.core.arrays import Floats, Pixels
from foveate.core.synthesis import copy_paste
from foveate.core.synthesis.augmentation import Doubles, relit
from foveate.core.synthesis.copy_paste import Composite, InstanceMap, Place
from foveate.core.synthesis.sprites import Sprite

LEAN_DEGREES, NARROWING, CRUMPLING = 5, 0.12, 0.025  # standard deviations; the last is of an object's height
PITCH = 0.62, 1.05  # from one facing to the next, as a fraction of its width
HEADROOM, RAIL, COVERED = (0.03, 0.5), (0.08, 0.3), (0, 0.13)  # fractions of a row's height
MAX_RUN = 5  # facings of one product side by side
STOCKED, GAPS, GLOSSY = 0.6, 0.07, 0.6  # the fractions that have more behind them, are missing, and shine
MIN_SHOWN = 0.3  # of a facing, for it to have a box


def facing(sprite: Sprite, height: float, rng: Generator) -> Pixels:
    """A pack shot as a shop shows it, in premultiplied RGBA."""
    side = height * max(1, sprite.rgba.shape[1] / sprite.rgba.shape[0])
    stretch = np.exp(rng.normal(-NARROWING / 2, NARROWING))
    view = sprite.view(side, rng.normal(0, LEAN_DEGREES), stretch, False)
    size = view.shape[1::-1]
    y, x = (
        places + _smooth_noise(size, 4, rng) * np.float32(CRUMPLING * height)
        for places in np.indices(view.shape[:2], np.float32)
    )
    rgba = cv2.remap(view, x, y, cv2.INTER_LINEAR).astype(np.float32)
    shade = np.linspace(rng.uniform(0.55, 1), rng.uniform(0.8, 1.1), size[1])[:, None]
    rgba[..., :3] *= (shade * np.exp(0.15 * _smooth_noise(size, 5, rng)))[..., None]
    if rng.random() < GLOSSY:
        glare = (_smooth_noise(size, int(rng.integers(6, 16)), rng) - rng.uniform(0.8, 1.6)).clip(0, 0.8)
        rgba[..., :3] += (rgba[..., 3:] - rgba[..., :3]) * glare[..., None]
    return relit(np.minimum(rgba, rgba[..., 3:]).clip(0, 255).astype(np.uint8), rng)


def compose(background: Pixels, products: Iterator[Sprite], height: float, rng: Generator) -> Composite:
    """Fill a square with shelves whose products are about `height` pixels tall. Boxes are of what shows."""
    side, board = len(background), rng.uniform(60, 240) * np.exp(rng.normal(0, 0.08, 3))
    rgb = np.asarray(background * rng.uniform(0.03, 0.4) + rng.uniform(0, 50), np.uint8)
    instances, sprites, areas = np.zeros((side, side), np.uint16), list[Sprite](), list[int]()
    floor = height * rng.uniform(0.3, 1.3)
    while floor - height < side:
        row = list(_row(products, side, floor, height, rng))
        for _, view, (left, top, right, bottom) in row:
            if rng.random() < STOCKED:
                across, up = (rng.normal(0, 0.25) * view.shape[1], rng.uniform(0, 0.15) * height)
                behind = np.asarray(view * ([rng.uniform(0.25, 0.7)] * 3 + [1]), np.uint8)
                place = left + round(across), top - round(up), right + round(across), bottom - round(up)
                copy_paste.paste(behind, place, 0, rgb, instances)
        for i in rng.permutation(len(row)) if rng.random() < 0.5 else range(len(row))[:: rng.choice([-1, 1])]:
            sprite, view, place = row[i]
            sprites.append(sprite)
            areas.append(int((view[..., 3] > copy_paste.SOLID).sum()))
            copy_paste.paste(view, place, len(sprites), rgb, instances)
        rail = floor - height * rng.uniform(*COVERED), floor + height * rng.uniform(*RAIL)
        _draw_rail(rgb, instances, slice(*(max(round(edge), 0) for edge in rail)), board, rng)
        floor = rail[1] + height * (1 + rng.uniform(*HEADROOM))
    blurred = np.asarray(cv2.GaussianBlur(rgb, (0, 0), rng.uniform(0.2, 1)), np.uint8)
    return _visible(Composite(blurred, instances, sprites, boxes.as_boxes([])), areas)


def _row(
    products: Iterator[Sprite], side: int, floor: float, height: float, rng: Generator
) -> Iterator[tuple[Sprite, Pixels, Place]]:
    left = -height * rng.uniform(0, 0.5)
    while left < side:
        sprite, own, pitch = next(products), height * rng.uniform(0.75, 1.05), rng.uniform(*PITCH)
        for _ in range(rng.integers(1, MAX_RUN + 1)):
            view = facing(sprite, own * rng.uniform(0.95, 1.05), rng)
            x, y = round(left), round(floor)
            if left < side and rng.random() > GAPS:
                yield sprite, view, (x, y - len(view), x + view.shape[1], y)
            left += max(view.shape[1] * pitch * rng.uniform(0.9, 1.1), 1)


def _draw_rail(rgb: Pixels, instances: InstanceMap, rows: slice, colour: Doubles, rng: Generator) -> None:
    """A shelf's front edge, with price tags."""
    rail, instances[rows] = rgb[rows], 0
    rail[:] = (colour * rng.uniform(0.6, 1.05, (len(rail), 1, 1))).clip(0, 255)
    for left in rng.integers(rgb.shape[1], size=rng.integers(4)):
        tag = rail[len(rail) // 3 :, left : left + 2 * len(rail)]
        tag[:] = np.where(rng.random((*tag.shape[:2], 1)) < 0.12, 30, rng.integers([220, 170, 40], 256))


def _visible(made: Composite, areas: list[int]) -> Composite:
    shown = np.bincount(made.instances.ravel(), minlength=len(areas) + 1)[1:] / np.maximum(areas, 1)
    kept = np.flatnonzero(shown > MIN_SHOWN).tolist()
    xywh = boxes.as_boxes([cv2.boundingRect((made.instances == i + 1).view(np.uint8)) for i in kept])
    xyxy = np.hstack([xywh[:, :2], xywh[:, :2] + xywh[:, 2:]])
    return replace(made, sprites=[made.sprites[i] for i in kept], xyxy=xyxy)


def _smooth_noise(size: tuple[int, ...], grain: int, rng: Generator) -> Floats:
    noise = rng.standard_normal((grain, grain), np.float32)
    return np.asarray(cv2.resize(noise, size, interpolation=cv2.INTER_CUBIC), np.float32)
