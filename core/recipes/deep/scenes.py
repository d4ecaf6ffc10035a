"""Training crops for `deep` from cut-outs, by copy-paste. A cached one serves while all of its sources do."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import cycle, islice
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from foveate.core import boxes, parallel, sampling
from foveate.core.arrays import Pixels
from foveate.core.boxes import Boxes
from foveate.core.deep import dinov2
from foveate.core.deep.dinov2 import CELL, Tokens
from foveate.core.deep.grid_pyramid import MAX_SIZE
from foveate.core.examples import Example
from foveate.core.progress import Progress
from foveate.core.recipes.deep.crop_sampler import STAGE, Crop, CropSampler
from foveate.core.recipes.deep.crop_transform import COARSE_SIDES
from foveate.core.recipes.feature_cache import Key
from foveate.core.sampling import any_of
from foveate.core.synthesis import copy_paste
from foveate.core.synthesis.copy_paste import Composite
from foveate.core.synthesis.distractors import shapes
from foveate.core.synthesis.signs import signs
from foveate.core.synthesis.sprites import Sprite

# Lengths are in cells.
SIDE, OBJECTS = 22, 8
MEAN_CELLS = 380
LENGTHS = (2.2, 8, 13)  # of an object: the least, the likeliest and the most
SHELF_SHAPES = ((14, 3), (14, 4), (14, 5), (22, 4), (22, 5), (22, 6))  # the side, and the objects along it
SHELVES, COARSE, WITH_A_GIANT, EMPTY = 0.15, 0.22, 0.08, 0.06  # fractions of the scenes
SHELF_OBJECTS = 3  # as many as a whole shelf counts for
DISTRACTORS_PER_LABEL = 0.4  # how often a distractor is pasted, beside 1 for each label
SIGNS_PER_CROP = 0.4  # the same among tight crops, however many labels there are
OWN_BACKGROUNDS_PER_PHOTO = 0.04  # the fraction of the scenes on each empty photo that the user gives
MAX_OWN_BACKGROUNDS = 0.5
MIN_KEPT, MAX_KEPT = 0.8, 2  # how far cached scenes may fall short of the number wanted, or pass it


class CachedScene(NamedTuple):
    """A scene's tokens and boxes. `sources` is ASCII: its owner's `_source`, then that of each box."""

    tokens: Tokens
    xyxy: Boxes
    sources: Pixels

    def listed(self) -> list[str]:
        return self.sources.tobytes().decode().split(",")


class Offered(NamedTuple):
    """Marks an example that had its turn to be pasted, and so is no longer new."""

    mark: Pixels = np.ones(1, np.uint8)


def of_singles(
    sampler: CropSampler, singles: Sequence[Example], cells: float, rng: Generator, progress: Progress
) -> list[Crop]:
    """About `cells` cells of scenes: cached ones, and new ones for the examples that are new."""
    cached = sampler.features.table(CachedScene, sampler.policy.mirror, sampler.policy.recolour)
    offered = sampler.features.table(Offered, sampler.policy.mirror, sampler.policy.recolour)
    labels = {_source(example): sampler.labels.index(example.labels[0]) for example in singles}
    present = {*labels, *sampler.own_backgrounds}
    scenes = [cached[key] for key in sorted(cached) if present >= set(cached[key].listed())]
    kinds = sampling.grouped(singles, lambda e: e.labels)
    new = sampling.grouped((e for e in singles if Key(e.id, e.kind) not in offered), lambda e: e.labels)
    wanted = cells / MEAN_CELLS
    for_new = wanted * sum(len(new[label]) / len(kinds[label]) for label in new) / len(kinds)
    missing = MIN_KEPT * wanted - len(scenes)
    decks = (cycle(sampling.shuffled(kind, rng)) for kind in (new if for_new >= missing else kinds).values())
    deck = sampling.round_robin(decks, rng)
    hands = [list(islice(deck, OBJECTS)) for _ in range(math.ceil(max(for_new, missing)))]
    made = dict(parallel.map_seeded(partial(_scene, sampler), hands, rng, progress, STAGE))
    cached |= made
    offered |= {Key(example.id, example.kind): Offered() for example in singles}

    def crop(scene: CachedScene) -> Crop:
        label_ids = np.array([labels[source] for source in scene.listed()[1:]], np.int64)
        whole = Crop.of(scene.tokens, scene.xyxy, label_ids, boxes.as_boxes([]))
        # A shelf repeats a few objects, which must not outweigh all the others.
        return replace(whole, weight=SHELF_OBJECTS / len(label_ids)) if len(label_ids) > OBJECTS else whole

    return [crop(scene) for scene in [*scenes, *made.values()][-math.ceil(MAX_KEPT * wanted) :]]


def _scene(sampler: CropSampler, hand: Sequence[Example], rng: Generator) -> tuple[Key, CachedScene]:
    backgrounds, names = list(sampler.own_backgrounds), {example.id: _source(example) for example in hand}
    is_own = rng.random() < min(OWN_BACKGROUNDS_PER_PHOTO * len(backgrounds), MAX_OWN_BACKGROUNDS)
    own = any_of(backgrounds, rng) if is_own else None
    sprites = [replace(Sprite.of(example, 0), recolour=sampler.policy.recolour) for example in hand]
    made = (_shelf if rng.random() < SHELVES and not hand[0].is_crop else _scattered)(
        sampler, sprites, own, rng
    )
    known = [i for i, sprite in enumerate(made.sprites) if sprite.source]
    sources = ",".join([own or _source(hand[0]), *(names[made.sprites[i].source] for i in known)])
    tokens, xyxy = dinov2.tokens(made.rgb), boxes.as_boxes(made.xyxy[known] / CELL)
    scene = CachedScene(tokens, xyxy, np.frombuffer(sources.encode(), np.uint8))
    return Key(own or hand[0].id, f"{rng.integers(1 << 60):x}"), scene


def _source(example: Example) -> str:
    """One file gives other pixels as a cut-out than as a whole image."""
    return f"{example.id} {example.kind}"


def _scattered(sampler: CropSampler, sprites: Sequence[Sprite], own: str | None, rng: Generator) -> Composite:
    # Not drawings as distractors: DINOv2 would see a label in a drawing of it.
    (side, lengths), distractors = _layout(rng), shapes(rng)
    odds = DISTRACTORS_PER_LABEL / len(sampler.labels)
    if sprites[0].is_crop:
        distractors, odds = signs(rng, recolour=sampler.policy.recolour), SIGNS_PER_CROP
    is_distractor = rng.random(len(lengths)) < odds / (1 + odds)
    objects = [
        (next(distractors) if is_distractor[i] else sprites[i], CELL * each) for i, each in enumerate(lengths)
    ]
    return copy_paste.compose(sampler.background(side, rng, own), objects, sampler.policy.mirror, rng)


def _shelf(sampler: CropSampler, sprites: Sequence[Sprite], own: str | None, rng: Generator) -> Composite:
    """Rows of like objects that touch. To DINOv2 these are a pattern, and look unlike the same ones apart."""
    side, slots = SHELF_SHAPES[rng.integers(len(SHELF_SHAPES))]
    background, kinds = sampler.background(side, rng, own), rng.integers(1, len(sprites))
    length, upright = side * CELL // slots * rng.uniform(0.85, 1), rng.random() < 0.5
    shown = [sprites[(column if upright else row) % kinds] for row, column in np.ndindex(slots, slots)]
    views = [sprite.view(length, rng.normal(0, copy_paste.TURN_DEGREES), 1, False) for sprite in shown]
    return copy_paste.shelve(background, shown, views, slots)


def _layout(rng: Generator) -> tuple[int, list[float]]:
    """A scene's side and the lengths of its objects, longest first."""
    draw = rng.random()
    if draw < COARSE:  # as a coarser level sees one large object
        side = int(rng.choice(COARSE_SIDES))
        return side, [side * rng.uniform(0.45, 1), *rng.uniform(1.5, 3, 3)]
    least, likeliest, most = np.log(LENGTHS)
    lengths = sorted(np.exp(rng.triangular(least, likeliest, most, OBJECTS)).tolist(), reverse=True)
    if draw < COARSE + WITH_A_GIANT:
        lengths[0] = MAX_SIZE * rng.uniform(0.8, 1.3)
    return SIDE, lengths if draw < 1 - EMPTY else []
