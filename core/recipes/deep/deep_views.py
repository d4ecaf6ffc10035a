"""What DINOv2 makes of the views that `deep` learns from. That is most of the work, so each is noted."""

import math
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, count
from typing import Self, TypeVar

import numpy as np
from numpy.random import Generator

from foveate.core import boxes, cores
from foveate.core.arrays import Indices, Pixels
from foveate.core.boxes import Boxes
from foveate.core.deep import dinov2
from foveate.core.deep.dinov2 import CELL, Tokens
from foveate.core.deep.levels import Levels
from foveate.core.examples import Example
from foveate.core.imaging import crops, images
from foveate.core.progress import Progress
from foveate.core.recipes.deep.viewpoints import CLOSE_SIDES, WIDE_SIDE, Habits, Viewpoint, are_turned
from foveate.core.recipes.feature_cache import FeatureCache
from foveate.core.synthesis import clutter
from foveate.core.synthesis.sprites import may_mirror

WIDE_SHARE = 0.4  # of the cells spent on a photo
CLUTTER_SHARE = 0.2  # of the other views, so that unrelated images are known as background
PHOTO_GROUNDS = 0.6  # DINOv2 is not fooled by noise, but it is by things
STALE_ZOOM = 1.4  # a noted view is made again if detection's resolution has changed by more
LEAST_SHOWN = 0.45  # an object cut by the frame counts as one if this much of its box is left
LEAST_LENGTH = 0.8  # cells
MOST_STUDIED = 150
THUMBNAIL_SIDE, GROUND_SIDE = 48, 512

A = TypeVar("A")
B = TypeVar("B")


@dataclass(frozen=True, eq=False)
class View:
    """Boxes are in cells. `vague` ones are neither an object nor background. An object counts `weight`."""

    tokens: Tokens
    xyxy: Boxes
    label_ids: Indices
    vague: Boxes
    weight: float = 1

    @classmethod
    def of(cls, tokens: Tokens, xyxy: Boxes, label_ids: Indices, crowds: Boxes) -> Self:
        inside = boxes.clip(xyxy, *tokens.shape[1::-1])
        clear = boxes.areas(inside) > LEAST_SHOWN * boxes.areas(xyxy)
        clear &= boxes.extents(inside).max(1) >= LEAST_LENGTH
        return cls(tokens, inside[clear], label_ids[clear], np.vstack([crowds, inside[~clear]]))


@dataclass(frozen=True, eq=False)
class Viewer:
    """What all views of one training share. `own_grounds` are the photos without objects, by their ids."""

    labels: Sequence[str]
    levels: Levels
    habits: Habits
    own_grounds: Mapping[str, Pixels]
    features: FeatureCache

    @classmethod
    def of(
        cls, examples: Sequence[Example], labels: Sequence[str], features: FeatureCache, rng: Generator
    ) -> Self:
        levels, shuffled = (
            Levels.for_examples(examples),
            [examples[i] for i in rng.permutation(len(examples))],
        )
        studied = [example for example in shuffled if example.labels][:MOST_STUDIED]
        empty = [example for example in shuffled if not example.labels and not len(example.crowds)]

        def objects(example: Example) -> list[tuple[Pixels, int]]:
            picture = example.picture(lambda *size: levels.finest(*size) * CELL / 2)
            parts = zip(crops.cut(picture.rgb, example.xyxy, example.size), example.labels, strict=True)
            return [(images.fit(part, THUMBNAIL_SIDE).copy(), labels.index(label)) for part, label in parts]

        def ground(example: Example) -> Pixels:
            return images.fit(example.picture(lambda *size: GROUND_SIDE / max(size)).rgb, GROUND_SIDE)

        with cores.parallel() as each:
            seen = list(chain(*each(objects, studied)))
            grounds = dict(zip([e.id for e in empty], each(ground, empty[:MOST_STUDIED]), strict=False))
        sizes = [boxes.extents(e.xyxy).max(1) * levels.finest(*e.size) for e in studied if e.kind == "photo"]
        habits = Habits(may_mirror(seen, rng), are_turned(seen, rng), list(chain(*sizes)))
        return cls(labels, levels, habits, grounds, features)

    def ground(self, side: int, rng: Generator, own: str | None = None) -> Pixels:
        """A square of clutter, `side` cells long: a part of the photo `own`, or else of no example."""
        if own:
            return clutter.photo([self.own_grounds[own]], side * CELL, rng)
        make = clutter.photo if rng.random() < PHOTO_GROUNDS else clutter.background
        return make(clutter.bundled_photos(), side * CELL, rng)

    def of_photos(
        self, photos: Sequence[Example], cells: float, rng: Generator, progress: Progress
    ) -> list[View]:
        """About `cells` cells in all. Photos with many objects, or rare ones, get more of them."""
        counts = Counter(label for photo in photos for label in photo.labels)
        rarities = [[counts[label] ** -0.5 for label in photo.labels] for photo in photos]
        weights = np.sqrt([sum(each) for each in rarities])
        weights[weights == 0] = weights.mean() / 2 if counts else 1
        jobs = zip(photos, rarities, cells * weights / weights.sum(), rng.spawn(len(photos)), strict=True)
        return list(chain(*looked_at(lambda job: list(self._of_photo(*job)), list(jobs), progress)))

    def _of_photo(
        self, photo: Example, rarities: list[float], quota: float, rng: Generator
    ) -> Iterator[View]:
        """View 0 is wide, and the others are close. Noted ones are free, so they may pass the quota."""
        density, pixels = self.levels.finest(*photo.size), None
        label_ids = np.array([self.labels.index(label) for label in photo.labels], np.int64)
        wide_cells = min(density**2 * math.prod(photo.size), WIDE_SIDE**2)
        wide_chance = min(1, (WIDE_SHARE if photo.labels else 1) * quota / wide_cells)
        left = quota - wide_chance * wide_cells
        # The photo decides how its quota is rounded, so that a later training asks for the same views.
        wide_draw, close_draw = np.random.default_rng(list(photo.id.encode())).random(2)
        cached = self.features.scope("views")
        for n in count(int(wide_draw > wide_chance)):
            # Close views are placed around the boxes. Labels play no part, so correcting one costs nothing.
            key = f"{photo.id} {n} {zlib.crc32(photo.xyxy.tobytes()) if n else 0}"
            [made_at] = cached.get(f"{key} density", [math.inf])
            is_noted = 1 / STALE_ZOOM < made_at / density < STALE_ZOOM and self.habits.allow(
                cached[f"{key} matrix"]
            )
            if n and left < (-quota if is_noted else close_draw * CLOSE_SIDES[0] ** 2):
                return
            if not is_noted:
                if pixels is None:
                    pixels = photo.picture(lambda *_: 2 * density * CELL).rgb
                point = self._close(photo, rarities, rng) if n else Viewpoint.wide(photo, density, rng)
                image = point.render(pixels, photo.size, rng) if point else self.ground(CLOSE_SIDES[0], rng)
                cached[key], cached[f"{key} density"] = dinov2.tokens(image), np.array([density])
                cached[f"{key} matrix"] = point.matrix if point else np.zeros((2, 3))
            point = Viewpoint(cached[f"{key} matrix"], *cached[key].shape[1::-1])
            left -= point.columns * point.rows if n else 0
            yield View.of(cached[key], point.moved(photo.xyxy), label_ids, point.moved(photo.crowds))

    def _close(self, photo: Example, rarities: list[float], rng: Generator) -> Viewpoint | None:
        """None stands for clutter in place of the photo."""
        if rng.random() < CLUTTER_SHARE:
            return None
        density = self.levels.finest(*photo.size)
        if rarities:
            box = photo.xyxy[rng.choice(len(rarities), p=np.divide(rarities, sum(rarities)))]
        else:
            box = boxes.around(rng.uniform(0, photo.size), np.full(2, rng.uniform(3, 12) / density))
        return Viewpoint.close(photo, box, density, self.habits, rng)


def looked_at(look: Callable[[A], B], jobs: Sequence[A], progress: Progress) -> list[B]:
    """`look` of each job, on every core."""
    results = []
    with cores.parallel() as each:
        for result in each(look, jobs):
            results.append(result)
            progress(len(results) / len(jobs), "looking at the examples")
    return results
