"""Samples crops of the photos and runs DINOv2 on them. That is most of the work, so each is cached."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, count
from typing import NamedTuple, Self

import numpy as np
from numpy.random import Generator

from foveate.core import boxes, parallel, sampling
from foveate.core.arrays import Indices, Pixels
from foveate.core.boxes import Boxes
from foveate.core.deep import dinov2
from foveate.core.deep.dinov2 import CELL, Tokens
from foveate.core.deep.grid_pyramid import GridPyramid
from foveate.core.examples import Example
from foveate.core.imaging import crops, images
from foveate.core.progress import Progress
from foveate.core.recipes.deep import crop_transform
from foveate.core.recipes.deep.crop_transform import CLOSE_SIDES, WIDE_SIDE, AugmentationPolicy, are_turned
from foveate.core.recipes.feature_cache import FeatureCache, Key
from foveate.core.synthesis import clutter
from foveate.core.synthesis.augmentation import Affine, Doubles
from foveate.core.synthesis.plates import may_recolour
from foveate.core.synthesis.sprites import may_mirror

WIDE_FRACTION = 0.25  # of the cells spent on a photo
CLUTTER_FRACTION = 0.2  # of the other crops, so that unrelated images are known as background
PHOTO_BACKGROUNDS = 0.6  # DINOv2 is not fooled by noise, but it is by things
STALE_ZOOM = 1.4  # a cached crop is made again if detection's resolution has changed by more
MIN_SHOWN = 0.45  # an object cut by the frame counts as one if this much of its box is left
MIN_LENGTH = 0.8  # cells
MAX_STUDIED = 150
THUMBNAIL_SIDE, BACKGROUND_SIDE = 48, 512
STAGE = "extracting features"


class CachedCrop(NamedTuple):
    """A crop's tokens, its `Affine.matrix`, and detection's cells for each pixel when it was made."""

    tokens: Tokens
    matrix: Doubles
    density: Doubles


@dataclass(frozen=True, eq=False)
class Crop:
    """DINOv2's tokens of one crop, with its boxes and ignore regions in cells. An object counts `weight`."""

    tokens: Tokens
    xyxy: Boxes
    label_ids: Indices
    ignored: Boxes
    weight: float = 1

    @classmethod
    def of(cls, tokens: Tokens, xyxy: Boxes, label_ids: Indices, crowds: Boxes) -> Self:
        inside = boxes.clip(xyxy, *tokens.shape[1::-1])
        clear = boxes.areas(inside) > MIN_SHOWN * boxes.areas(xyxy)
        clear &= boxes.extents(inside).max(1) >= MIN_LENGTH
        return cls(tokens, inside[clear], label_ids[clear], np.vstack([crowds, inside[~clear]]))


@dataclass(frozen=True, eq=False)
class CropSampler:
    """What all crops of one training share. `own_backgrounds` are the photos without objects, by id."""

    labels: Sequence[str]
    levels: GridPyramid
    policy: AugmentationPolicy
    own_backgrounds: Mapping[str, Pixels]
    features: FeatureCache

    @classmethod
    def of(
        cls, examples: Sequence[Example], labels: Sequence[str], features: FeatureCache, rng: Generator
    ) -> Self:
        levels, shuffled = GridPyramid.for_examples(examples), sampling.shuffled(examples, rng)
        studied = [example for example in shuffled if example.labels][:MAX_STUDIED]
        empty = [example for example in shuffled if not example.labels and not len(example.crowds)]

        def objects(example: Example) -> list[tuple[Pixels, int]]:
            picture = example.picture(lambda *size: levels.finest(*size) * CELL / 2)
            parts = zip(crops.cut(picture.rgb, example.xyxy, example.size), example.labels, strict=True)
            return [(images.fit(part, THUMBNAIL_SIDE).copy(), labels.index(label)) for part, label in parts]

        def background(example: Example) -> Pixels:
            return images.fit(example.picture(lambda *size: BACKGROUND_SIDE / max(size)).rgb, BACKGROUND_SIDE)

        seen = list(chain(*parallel.map(objects, studied)))
        backgrounds = dict(
            zip([e.id for e in empty], parallel.map(background, empty[:MAX_STUDIED]), strict=False)
        )
        sizes = [boxes.extents(e.xyxy).max(1) * levels.finest(*e.size) for e in studied if e.kind == "photo"]
        recolour = any(example.is_crop for example in studied) and may_recolour(seen)
        policy = AugmentationPolicy(
            may_mirror(seen, rng), are_turned(seen, rng), list(chain(*sizes)), recolour
        )
        return cls(labels, levels, policy, backgrounds, features)

    def background(self, side: int, rng: Generator, own: str | None = None) -> Pixels:
        """A square of clutter, `side` cells long: a part of the photo `own`, or else of no example."""
        if own:
            return clutter.photo([self.own_backgrounds[own]], side * CELL, rng)
        make = clutter.photo if rng.random() < PHOTO_BACKGROUNDS else clutter.background
        return make(clutter.bundled_photos(), side * CELL, rng)

    def of_photos(
        self, photos: Sequence[Example], cells: float, rng: Generator, progress: Progress
    ) -> list[Crop]:
        """About `cells` cells in all. Photos with many objects, or rare ones, get more of them."""
        counts = Counter(label for photo in photos for label in photo.labels)
        rarities = [[counts[label] ** -0.5 for label in photo.labels] for photo in photos]
        weights = np.sqrt([sum(each) for each in rarities])
        weights[weights == 0] = weights.mean() / 2 if counts else 1
        jobs = zip(photos, rarities, cells * weights / weights.sum(), rng.spawn(len(photos)), strict=True)
        return list(chain(*parallel.map(lambda job: list(self._of_photo(*job)), jobs, progress, STAGE)))

    def _of_photo(
        self, photo: Example, rarities: list[float], quota: float, rng: Generator
    ) -> Iterator[Crop]:
        """Crop 0 is wide, and the others are close. Cached ones are free, so they may pass the quota."""
        density, pixels = self.levels.finest(*photo.size), None
        label_ids = np.array([self.labels.index(label) for label in photo.labels], np.int64)
        wide_cells = min(density**2 * math.prod(photo.size), WIDE_SIDE**2)
        wide_chance = min(1, (WIDE_FRACTION if photo.labels else 1) * quota / wide_cells)
        left = quota - wide_chance * wide_cells
        # The photo decides how its quota is rounded, so that a later training asks for the same crops.
        wide_draw, close_draw = np.random.default_rng(list(photo.id.encode())).random(2)
        cached = self.features.table(CachedCrop)
        for n in count(int(wide_draw > wide_chance)):
            # Close crops are placed around the boxes. Labels play no part, so correcting one costs nothing.
            key = Key.of(photo.id, n, photo.xyxy.tobytes() if n else b"")
            is_cached = key in cached and self._is_fresh(cached[key], density)
            if n and left < (-quota if is_cached else close_draw * CLOSE_SIDES[0] ** 2):
                return
            if not is_cached:
                pixels = photo.picture(lambda *_: 2 * density * CELL).rgb if pixels is None else pixels
                if (
                    affine := self._close(photo, rarities, rng)
                    if n
                    else crop_transform.wide(photo, density, rng)
                ):
                    image, matrix = crop_transform.render(affine, pixels, photo.size, rng), affine.matrix
                else:
                    image, matrix = self.background(CLOSE_SIDES[0], rng), np.zeros((2, 3))
                cached[key] = CachedCrop(dinov2.tokens(image), matrix, np.array([density]))
            tokens, matrix, _ = cached[key]
            affine = Affine(matrix, (tokens.shape[1], tokens.shape[0]))
            left -= math.prod(affine.size) if n else 0
            yield Crop.of(tokens, affine.boxes(photo.xyxy), label_ids, affine.boxes(photo.crowds))

    def _is_fresh(self, crop: CachedCrop, density: float) -> bool:
        return 1 / STALE_ZOOM < crop.density[0] / density < STALE_ZOOM and self.policy.allow(crop.matrix)

    def _close(self, photo: Example, rarities: list[float], rng: Generator) -> Affine | None:
        """A crop around one object, rare labels more often. None stands for clutter in place of the photo."""
        if rng.random() < CLUTTER_FRACTION:
            return None
        density = self.levels.finest(*photo.size)
        if rarities:
            box = photo.xyxy[rng.choice(len(rarities), p=np.divide(rarities, sum(rarities)))]
        else:
            box = boxes.around(rng.uniform(0, photo.size), np.full(2, rng.uniform(3, 12) / density))
        return crop_transform.close(photo, box, density, self.policy, rng)
