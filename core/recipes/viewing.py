"""What DINOv2 makes of the training views. That is most of the work, so every view is kept in the notes."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, count, islice
from typing import Self, TypeVar

import numpy as np
from numpy.random import Generator

from foveate.core import boxes, cores, crops, images
from foveate.core.arrays import Indices, Pixels
from foveate.core.attention.levels import LARGEST, Levels
from foveate.core.boxes import Boxes
from foveate.core.datasets import clutter, collage
from foveate.core.datasets.sprites import Sprite, may_mirror
from foveate.core.datasets.viewpoints import (
    CLOSE_SIDES,
    COARSE_SIDES,
    WIDE_SIDE,
    Habits,
    Viewpoint,
    are_turned,
)
from foveate.core.examples import Example
from foveate.core.progress import Progress
from foveate.core.recipes.protocol import Notes
from foveate.core.sensors import dinov2
from foveate.core.sensors.dinov2 import CELL, Tokens

STAGE = "looking at the examples"
WIDE_SHARE, CLUTTER_SHARE = 0.4, 0.12  # of the cells spent on photos
STALE_ZOOM = 1.4  # a noted view is made again if detection's resolution has changed by more
LEAST_SHOWN = 0.45  # an object cut by the frame counts as one if this much of its box is left
LEAST_LENGTH = 0.8  # cells
MOST_STUDIED = 150
SCENE_SIDE, SCENE_OBJECTS = 20, 8
OBJECT_LENGTHS = (1.8, 6.5, 13)  # the least, the likeliest and the most, in cells
COARSE_SCENES, CROWDED_SCENES, EMPTY_SCENES = 0.2, 0.08, 0.08

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class View:
    """Boxes are in cells. `vague` ones are neither an object nor background."""

    tokens: Tokens
    xyxy: Boxes
    label_ids: Indices
    vague: Boxes

    @classmethod
    def of(cls, tokens: Tokens, xyxy: Boxes, label_ids: Indices, crowds: Boxes) -> Self:
        inside = boxes.clip(xyxy, *tokens.shape[1::-1])
        clear = boxes.areas(inside) > LEAST_SHOWN * boxes.areas(xyxy)
        clear &= boxes.extents(inside).max(1) >= LEAST_LENGTH
        return cls(tokens, inside[clear], label_ids[clear], np.vstack([crowds, inside[~clear]]))


@dataclass(frozen=True, eq=False)
class Viewer:
    labels: Sequence[str]
    levels: Levels
    habits: Habits
    grounds: Sequence[Pixels]
    notes: Notes

    @classmethod
    def of(
        cls, examples: Sequence[Example], labels: Sequence[str], levels: Levels, notes: Notes, rng: Generator
    ) -> Self:
        shuffled = [examples[i] for i in rng.permutation(len(examples))]
        studied = [example for example in shuffled if example.labels][:MOST_STUDIED]
        empty = [example for example in shuffled if not example.labels and not len(example.crowds)]

        def objects(example: Example) -> list[tuple[Pixels, int]]:
            picture = example.picture(lambda *size: levels.finest(*size) * CELL / 2)
            parts = crops.cut(picture.rgb, example.xyxy, example.size)
            return [
                (images.fit(part, 48).copy(), labels.index(name))
                for part, name in zip(parts, example.labels, strict=True)
            ]

        with cores.parallel() as each:
            seen = list(chain(*each(objects, studied)))
            own = each(
                lambda e: images.fit(e.picture(lambda *size: 512 / max(size)).rgb, 512), empty[:MOST_STUDIED]
            )
            grounds = [*clutter.bundled_photos(), *own]
        sizes = [boxes.extents(e.xyxy).max(1) * levels.finest(*e.size) for e in studied if e.kind == "photo"]
        habits = Habits(may_mirror(seen, rng), are_turned(seen, rng), list(chain(*sizes)))
        return cls(labels, levels, habits, grounds, notes)

    def of_photos(
        self, photos: Sequence[Example], cells: float, rng: Generator, progress: Progress
    ) -> list[View]:
        """About `cells` cells in all. Photos with many objects, or rare ones, get more of them."""
        counts = Counter(label for photo in photos for label in photo.labels)
        rarity = [np.array([counts[label] ** -0.5 for label in photo.labels]) for photo in photos]
        weights = np.sqrt([each.sum() for each in rarity])
        weights[weights == 0] = weights.mean() / 2 if weights.any() else 1
        # Seeded by the photo, so that a later training asks for the same views, which are then in the notes.
        draws = [np.random.default_rng(list(photo.id.encode())).random(2) for photo in photos]
        jobs = list(
            zip(photos, rarity, cells * weights / weights.sum(), draws, rng.spawn(len(photos)), strict=True)
        )
        return list(chain(*gathered(lambda job: list(self._of_photo(*job)), jobs, progress)))

    def of_singles(
        self, singles: Sequence[Example], cells: float, rng: Generator, progress: Progress
    ) -> list[View]:
        """Scenes of cut-outs on clutter: the noted ones, and new ones for the cut-outs that those lack."""
        if not singles:
            return []
        by_id = {example.id: example for example in singles}
        noted = [key for key in self.notes if key.endswith(" scene") and by_id.keys() >= set(self._cast(key))]
        pasted = {id for key in noted for id in self._cast(key)[1:]}
        asked = {key.partition(" ")[0] for key in self.notes if key.endswith(" asked")}
        new = [example for example in singles if example.id not in pasted | asked]
        wanted = cells / SCENE_SIDE**2
        share = len(new) / len(singles)
        missing = max(wanted * share, wanted * 0.8 - len(noted), len(new) > 0)
        deck = _in_turns(new if len(noted) > wanted / 2 and new else singles, rng)
        hands = [(list(islice(deck, SCENE_OBJECTS)), each) for each in rng.spawn(math.ceil(missing))]
        noted += gathered(lambda hand: self._note_scene(*hand), hands, progress)
        self.notes.update({f"{example.id} asked": np.zeros(1, np.uint8) for example in new})
        views = []
        for key in noted[-math.ceil(2 * wanted) :]:
            label_ids = np.array(
                [self.labels.index(by_id[id].labels[0]) for id in self._cast(key)[1:]], np.int64
            )
            views.append(View.of(self.notes[key], self.notes[f"{key} boxes"], label_ids, boxes.as_boxes([])))
        return views

    def _of_photo(
        self, photo: Example, rarity: np.ndarray, quota: float, draws: Sequence[float], rng: Generator
    ) -> Iterator[View]:
        density, pixels = self.levels.finest(*photo.size), None
        label_ids = np.array([self.labels.index(label) for label in photo.labels], np.int64)
        wide_cells = min(density**2 * math.prod(photo.size), WIDE_SIDE**2)
        wide = min(1, (WIDE_SHARE if photo.labels else 1) * quota / wide_cells)
        left = quota - wide * wide_cells
        for n in count(draws[0] > wide):
            key = f"{photo.id} view {n}"
            made_at = self.notes.get(f"{key} density", [density / 10])[0]
            is_noted = abs(math.log(made_at / density)) < math.log(STALE_ZOOM)
            if n and left < (-quota if is_noted else draws[1] * CLOSE_SIDES[0] ** 2):
                return
            if not is_noted:
                if pixels is None:
                    pixels = photo.picture(lambda *_: 2 * density * CELL).rgb
                self._note_view(key, photo, pixels, rarity if n else None, rng)
            tokens = self.notes[key]
            point = Viewpoint(self.notes[f"{key} matrix"], *tokens.shape[1::-1])
            left -= bool(n) * point.columns * point.rows
            yield View.of(tokens, point.moved(photo.xyxy), label_ids, point.moved(photo.crowds))

    def _note_view(
        self, key: str, photo: Example, pixels: Pixels, rarity: np.ndarray | None, rng: Generator
    ) -> None:
        """A wide view without `rarity`. Some of the others show clutter instead, and none of the photo."""
        density = self.levels.finest(*photo.size)
        if rarity is not None and rng.random() < CLUTTER_SHARE / (1 - WIDE_SHARE):
            matrix, image = np.zeros((2, 3)), self._ground(CLOSE_SIDES[0], rng)
        else:
            point = Viewpoint.wide(photo, density, rng)
            if rarity is not None:
                box = boxes.around(rng.uniform(0, photo.size), np.full(2, rng.uniform(3, 12) / density))
                if photo.labels:
                    box = photo.xyxy[rng.choice(len(rarity), p=rarity / rarity.sum())]
                point = Viewpoint.close(photo, box, density, self.habits, rng)
            matrix, image = point.matrix, point.render(pixels, photo.size, rng)
        self.notes.update(
            {key: dinov2.tokens(image), f"{key} matrix": matrix, f"{key} density": np.array([density])}
        )

    def _note_scene(self, hand: Sequence[Example], rng: Generator) -> str:
        side, lengths = _layout(rng)
        objects = [(Sprite.of(hand[i % len(hand)], 0), length * CELL) for i, length in enumerate(lengths)]
        made = collage.compose(self._ground(side, rng), objects, self.habits.mirror, rng)
        cast = " ".join([hand[0].id, *(sprite.source for sprite in made.sprites)])
        key = f"{hand[0].id} {rng.integers(1 << 60):x} scene"
        cast_bytes = np.frombuffer(cast.encode(), np.uint8)
        self.notes.update(
            {f"{key} cast": cast_bytes, f"{key} boxes": made.xyxy / CELL, key: dinov2.tokens(made.rgb)}
        )
        return key

    def _cast(self, key: str) -> list[str]:
        """The example that a scene is noted under, then the example of each of its boxes."""
        return self.notes[f"{key} cast"].tobytes().decode().split()

    def _ground(self, side: int, rng: Generator) -> Pixels:
        """Mostly real photos: DINOv2 is not fooled by noise, but it is by things."""
        make = clutter.photo if rng.random() < 0.6 else clutter.background
        return make(self.grounds, side * CELL, rng)


def gathered(work: Callable[[T], object], jobs: Sequence[T], progress: Progress) -> list:
    results = []
    with cores.parallel() as each:
        for result in each(work, jobs):
            results.append(result)
            progress(len(results) / len(jobs), STAGE)
    return results


def _layout(rng: Generator) -> tuple[int, list[float]]:
    """A scene's side and the lengths of its objects, longest first."""
    draw = rng.random()
    if draw < COARSE_SCENES:
        side = int(rng.choice(COARSE_SIDES))
        return side, [side * rng.uniform(0.45, 1), *rng.uniform(1.5, 3, 3)]
    if draw < COARSE_SCENES + CROWDED_SCENES:
        length = rng.uniform(1.8, 4)
        return CLOSE_SIDES[0], [length] * int((CLOSE_SIDES[0] / length) ** 2 * 0.7)
    if draw > 1 - EMPTY_SCENES:
        return SCENE_SIDE, []
    lengths = np.exp(rng.triangular(*np.log(OBJECT_LENGTHS), SCENE_OBJECTS)).tolist()
    return SCENE_SIDE, sorted(
        [*lengths[1:], LARGEST * rng.uniform(0.8, 1.25) if rng.random() < 0.1 else lengths[0]], reverse=True
    )


def _in_turns(singles: Iterable[Example], rng: Generator) -> Iterator[Example]:
    """Without end: each label as often as any other, and all of a label's examples before any comes again."""
    kinds: dict[str, list[Example]] = {}
    for example in singles:
        kinds.setdefault(example.labels[0], []).append(example)
    decks = [[kind[i] for i in rng.permutation(len(kind))] for kind in kinds.values()]
    for turn in count():
        yield from (decks[i][turn % len(decks[i])] for i in rng.permutation(len(decks)))
