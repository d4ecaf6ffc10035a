"""Scenes of real objects for pretraining: crops and mosaics of labelled photos, crowds, and packed rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import cv2
import numpy as np
from numpy.random import Generator

from foveate.core import boxes, parallel
from foveate.core.arrays import Pixels
from foveate.core.boxes import Boxes
from foveate.core.detections import NO_LABEL
from foveate.core.imaging import images
from foveate.core.sampling import any_of
from foveate.core.synthesis import clutter, copy_paste, sprites
from foveate.core.synthesis.augmentation import Affine, relit
from foveate.core.synthesis.sprites import Sprite
from tools.teachers import LabelledPhoto

KINDS = 0.3, 0.36, 0.17, 0.17  # the fractions of crops, mosaics, crowds and shelves
GREY, TURNED, BLURRED = 0.08, 0.12, 0.1  # fractions of the scenes
MIN_SHOWN = 0.35  # of an object's box; with less in view, it is an ignore region
MIN_CUTOUT, CUTOUT_SIDE = 48, 192  # pixels
MIN_CUTOUT_FILL, MAX_CUTOUT_ASPECT = 0.4, 5
MIN_PASTED = 18  # pixels


class RealScene(NamedTuple):
    rgb: Pixels
    xyxy: Boxes
    ignored: Boxes


@dataclass(frozen=True, eq=False)
class RealScenes:
    photos: Sequence[LabelledPhoto]
    cutouts: Sequence[Sprite]

    @classmethod
    def of(cls, photos: Sequence[LabelledPhoto]) -> Self:
        return cls(photos, [cutout for each in parallel.map(_cutouts, photos) for cutout in each])

    def scene(self, side: int, rng: Generator) -> RealScene:
        make = (self._crop, self._mosaic, self._crowd, self._shelf)[rng.choice(len(KINDS), p=KINDS)]
        rgb, xyxy, ignored = make(side, rng)
        if rng.random() < GREY:
            rgb = np.dstack([cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)] * 3)
        if rng.random() < BLURRED:
            rgb = np.asarray(cv2.GaussianBlur(rgb, (0, 0), rng.uniform(0.6, 2)), np.uint8)
        return RealScene(relit(rgb, rng), xyxy, ignored)

    def _crop(self, side: int, rng: Generator) -> RealScene:
        """Mostly all of a photo, and sometimes a close-up."""
        photo = any_of(self.photos, rng)
        size = photo.rgb.shape[1], photo.rgb.shape[0]
        scale = side / min(size) * np.exp(max(rng.normal(-0.05, 0.3), -0.3))
        centre = np.divide(size, 2) + rng.uniform(-0.5, 0.5, 2) * np.abs(np.subtract(size, side / scale))
        degrees = 90 * rng.integers(1, 4) * (rng.random() < TURNED)
        affine = Affine.random(centre, side, scale, float(degrees), 0.12, True, rng)
        rgb = affine.warp(
            images.fit(photo.rgb, round(max(size) * scale)), size, rng.integers(256, size=3).tolist()
        )
        return _framed(rgb, affine.boxes(photo.xyxy))

    def _mosaic(self, side: int, rng: Generator) -> RealScene:
        """Several photos side by side (Bochkovskiy et al. 2020), which makes their objects small."""
        count = any_of([n for n in (2, 2, 2, 4) if side // n >= 3 * MIN_PASTED], rng)
        tiles = [self._crop(side // count, rng) for _ in range(count**2)]
        corners = [np.array((column, row) * 2) * (side // count) for row, column in np.ndindex(count, count)]
        rgb = np.vstack([np.hstack([t.rgb for t in tiles[i : i + count]]) for i in range(0, count**2, count)])
        xyxy, ignored = (
            boxes.as_boxes(np.vstack([tile[field] + at for tile, at in zip(tiles, corners, strict=True)]))
            for field in (1, 2)
        )
        return RealScene(rgb, xyxy, ignored)

    def _crowd(self, side: int, rng: Generator) -> RealScene:
        """Many of a few objects, at any angle or all upright, that touch and overlap."""
        is_photo = rng.random() < 0.5
        ground = self._crop(side, rng) if is_photo else _framed(clutter.clouds(side, rng), boxes.as_boxes([]))
        rgb, instances = ground.rgb.copy(), np.zeros((side, side), np.uint16)
        kinds = [self._object(rng, packs=0.2) for _ in range(any_of((1, 1, 2, 4, 12), rng))]
        length, turn = np.exp(rng.uniform(np.log(MIN_PASTED), np.log(side / 2))), any_of((6, 180), rng)
        placed, areas = [], []
        for _ in range(min(int(rng.uniform(0.25, 1.2) * (side / length) ** 2) + 1, 80)):
            own, stretch = length * np.exp(rng.normal(0, 0.2)), np.exp(rng.normal(0, 0.1))
            view = any_of(kinds, rng).view(own, rng.normal(0, turn), stretch, rng.random() < 0.5)
            height, width = view.shape[:2]
            left, top = rng.integers(side, size=2) - (width // 2, height // 2)
            placed.append((left, top, left + width, top + height))
            areas.append(np.count_nonzero(view[..., 3] > copy_paste.SOLID))
            copy_paste.paste(relit(view, rng), placed[-1], len(placed), rgb, instances)
        shown = np.bincount(instances.ravel(), minlength=len(placed) + 1)[1:] / np.maximum(areas, 1)
        visible = boxes.as_boxes([_bounds(instances == n + 1) for n in range(len(placed))])
        covered = (instances[y0 : y1 + 1, x0 : x1 + 1] > 0 for x0, y0, x1, y1 in ground.xyxy.astype(int))
        is_clear = np.array([each.mean() < 0.4 for each in covered], bool)
        xyxy = np.vstack([visible[shown > MIN_SHOWN], ground.xyxy[is_clear]])
        return RealScene(rgb, xyxy, np.vstack([visible[shown <= MIN_SHOWN], ground.ignored]))

    def _shelf(self, side: int, rng: Generator) -> RealScene:
        """Rows in which each object stands a few times beside itself, as products do."""
        rgb = np.asarray(self._crop(side, rng).rgb * rng.uniform(0.1, 0.6) + rng.uniform(0, 100), np.uint8)
        instances, placed = np.zeros((side, side), np.uint16), []
        length, packs = np.exp(rng.uniform(np.log(1.3 * MIN_PASTED), np.log(side / 2.5))), rng.random()
        floor = length * rng.uniform(0.4, 1.4)
        while floor - length < side:
            left = -round(length * rng.random())
            while left < side:
                kind, own, gap = (
                    self._object(rng, packs),
                    length * rng.uniform(0.6, 1),
                    rng.uniform(-0.05, 0.15),
                )
                for _ in range(rng.integers(1, 6)):
                    view = kind.view(
                        own * rng.uniform(0.95, 1.05), rng.normal(0, 2), rng.uniform(0.9, 1), False
                    )
                    (height, width), bottom = view.shape[:2], round(floor + rng.normal(0, 0.03 * length))
                    placed.append((left, bottom - height, left + width, bottom))
                    copy_paste.paste(relit(view, rng), placed[-1], len(placed), rgb, instances)
                    left += round(width * (1 + gap + rng.uniform(0, 0.05))) + 1
            floor += length * rng.uniform(1, 1.4)
        return _framed(rgb, boxes.as_boxes(placed))

    def _object(self, rng: Generator, packs: float) -> Sprite:
        """A cut-out, or with a probability of `packs` a rectangle of a photo, like a printed pack or card."""
        if rng.random() >= packs:
            return any_of(self.cutouts, rng)
        picture = self._crop(CUTOUT_SIDE, rng).rgb[:, : rng.integers(CUTOUT_SIDE // 4, CUTOUT_SIDE)]
        picture = images.resize(picture, picture.shape[1::-1] if rng.random() < 0.75 else picture.shape[:2])
        rim, colour = any_of((0, 2, 10), rng), rng.integers(256, size=3).tolist()
        framed = cv2.copyMakeBorder(picture, rim, rim, rim, rim, cv2.BORDER_CONSTANT, value=colour)
        return Sprite(np.asarray(cv2.cvtColor(framed, cv2.COLOR_RGB2RGBA), np.uint8), NO_LABEL, "")


def _cutouts(photo: LabelledPhoto) -> list[Sprite]:
    """The objects that are large, compact and whole enough to be pasted elsewhere."""
    extents, size = boxes.extents(photo.xyxy), photo.rgb.shape[1::-1]
    is_whole = (photo.xyxy[:, :2] > 2).all(1) & (photo.xyxy[:, 2:] < np.subtract(size, 2)).all(1)
    is_usable = (
        is_whole & (extents.max(1) > MIN_CUTOUT) & (extents.max(1) < MAX_CUTOUT_ASPECT * extents.min(1))
    )
    alphas = (photo.alpha(i) for i in np.flatnonzero(is_usable).tolist())
    cut = (sprites.trimmed(np.dstack([images.over_black(photo.rgb, alpha), alpha])) for alpha in alphas)
    compact = (rgba for rgba in cut if rgba[..., 3].mean() > 255 * MIN_CUTOUT_FILL)
    return [Sprite(images.fit(rgba, CUTOUT_SIDE).copy(), NO_LABEL, "") for rgba in compact]


def _framed(rgb: Pixels, xyxy: Boxes) -> RealScene:
    inside = boxes.clip(xyxy, *rgb.shape[1::-1])
    is_shown = boxes.areas(inside) > MIN_SHOWN * boxes.areas(xyxy)
    return RealScene(rgb, inside[is_shown], inside[~is_shown])


def _bounds(mask: np.ndarray[tuple[int, ...], np.dtype[np.bool_]]) -> tuple[int, int, int, int]:
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    return left, top, left + width, top + height
