"""Augments boxed photos into training scenes: random crops, zoomed, slightly rotated and relit."""

from collections.abc import Sequence
from functools import lru_cache

import cv2
import numpy as np
from numpy.random import Generator

from foveate.core import boxes
from foveate.core.arrays import Pixels
from foveate.core.boxes import Boxes
from foveate.core.examples import Example
from foveate.core.fast.pyramid import MAX_SIZE, Pyramid
from foveate.core.imaging import images
from foveate.core.recipes.fast import scenes
from foveate.core.recipes.fast.scenes import Scene
from foveate.core.sampling import any_of
from foveate.core.synthesis import copy_paste
from foveate.core.synthesis.augmentation import Affine, relit, sometimes_grey, tilt

PIXELS_KEPT = 300_000_000
HEADROOM = 1.3  # resolution kept beyond the finest level's, for zooming in
TURN_DEGREES, ZOOM = 4, 0.15  # standard deviations. A box does not say where a much turned object ends.
ON_AN_OBJECT, AT_ANY_SIZE = 0.8, 0.3  # fractions of the scenes


class PhotoAugmenter:
    """Photos are decoded when first drawn, and as many are kept as fit in `PIXELS_KEPT`."""

    def __init__(self, photos: Sequence[Example], labels: Sequence[str], pyramid: Pyramid) -> None:
        self.photos, self._pyramid = photos, pyramid
        self._ids = {label: i for i, label in enumerate(labels)}
        largest = max(
            (np.prod(photo.size) * self._decode_scale(*photo.size) ** 2 for photo in photos), default=1
        )
        self.pixels = lru_cache(max(4, int(PIXELS_KEPT / largest)))(self._decode)

    def objects(self, photo: Example) -> list[tuple[Pixels, int]]:
        """The pixels in each box, and its label."""
        zoomed = (photo.xyxy * self._decode_scale(*photo.size)).astype(int).tolist()
        crops = [
            self.pixels(photo)[top : bottom + 1, left : right + 1] for left, top, right, bottom in zoomed
        ]
        return [
            (crop, self._ids[label]) for crop, label in zip(crops, photo.labels, strict=True) if crop.size
        ]

    def scene(self, side: int, mirror: bool, rng: Generator) -> Scene:
        photo = any_of(self.photos, rng)
        middle, scale = self._placement(photo, side, rng)
        affine = Affine.random(
            middle, side, scale, tilt(photo.xyxy, TURN_DEGREES, rng), copy_paste.STRETCH, mirror, rng
        )
        source = self.pixels(photo)
        while scale * photo.size[0] < 0.55 * source.shape[1] and min(source.shape[:2]) > 1:
            source = images.halve(source)
        rgb = sometimes_grey(affine.warp(source, photo.size, rng.integers(256, size=3).tolist()), rng)

        xyxy, instances = affine.boxes(photo.xyxy), np.zeros((side, side), np.uint16)
        shown = np.flatnonzero(boxes.areas(boxes.clip(xyxy, side, side)) > 0)
        shown = shown[np.argsort(-boxes.areas(xyxy[shown]))]
        for number, i in enumerate(shown.tolist(), 1):
            if photo.outlines and photo.outlines[i]:
                polygons = [affine.points(polygon).astype(np.int32) for polygon in photo.outlines[i]]
                cv2.fillPoly(instances, polygons, number)
            else:
                oval = boxes.centres(xyxy[i]).tolist(), boxes.extents(xyxy[i]).tolist(), 0
                cv2.ellipse(instances, oval, number, cv2.FILLED)
        label_ids = np.array([self._ids[photo.labels[i]] for i in shown], np.int64)
        sources = [photo.id] * len(shown)
        return Scene(
            relit(rgb, rng), instances, xyxy[shown], label_ids, sources, affine.boxes(photo.crowds)
        ).in_range()

    def _placement(self, photo: Example, side: int, rng: Generator) -> tuple[Boxes, float]:
        """The point of the photo at the scene's centre, and the scale: mostly the one that detection uses."""
        scale: float = self._pyramid.scales(*photo.size)[0] * np.exp(rng.normal(0, ZOOM))
        middle = rng.uniform(0, 1, 2) * photo.size
        if photo.labels and rng.random() < ON_AN_OBJECT:
            chosen = photo.xyxy[rng.integers(len(photo.xyxy))]
            size = float(boxes.extents(chosen).max())
            if size * scale > min(side, MAX_SIZE) or rng.random() < AT_ANY_SIZE:
                scale = min(side, scenes.any_size(rng)) / size
            middle = boxes.centres(chosen) + rng.uniform(-0.4, 0.4, 2) * side / scale
        half_side = np.minimum(side / scale, photo.size) / 2
        return np.clip(middle, half_side, photo.size - half_side), scale

    def _decode_scale(self, width: int, height: int) -> float:
        return min(1, HEADROOM * self._pyramid.scales(width, height)[0])

    def _decode(self, photo: Example) -> Pixels:
        side = max(1, round(max(photo.size) * self._decode_scale(*photo.size)))
        return images.fit(photo.picture(self._decode_scale).rgb, side)
