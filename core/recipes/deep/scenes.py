"""Views for `deep` from cut-outs, which are pasted on clutter.

A scene is cached with its cast, which includes its background if that is an example. It is used again
whenever all of that cast are among the examples.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count, islice

import numpy as np
from numpy.random import Generator

from foveate.core import boxes
from foveate.core.deep import dinov2
from foveate.core.deep.dinov2 import CELL
from foveate.core.deep.grid_pyramid import MAX_SIZE
from foveate.core.examples import Example
from foveate.core.progress import Progress
from foveate.core.recipes.deep.crop_sampler import Crop, CropSampler, extracted
from foveate.core.recipes.deep.crop_transform import COARSE_SIDES
from foveate.core.recipes.feature_cache import Features
from foveate.core.sampling import any_of
from foveate.core.synthesis import copy_paste
from foveate.core.synthesis.copy_paste import Composite
from foveate.core.synthesis.distractors import shapes
from foveate.core.synthesis.sprites import Sprite

# Lengths are in cells.
SIDE, OBJECTS = 22, 8
MEAN_CELLS = 380
LENGTHS = (2.2, 8, 13)  # of an object: the least, the likeliest and the most
SHELF_SHAPES = ((14, 3), (14, 4), (14, 5), (22, 4), (22, 5), (22, 6))  # the side, and the objects along it
SHELVES, COARSE, WITH_A_GIANT, EMPTY = 0.15, 0.22, 0.08, 0.06  # shares of the scenes
SHELF_OBJECTS = 3  # as many as a whole shelf counts for
DISTRACTORS_PER_LABEL = 0.4  # how often a stranger is pasted, beside 1 for each label
OWN_BACKGROUNDS_PER_PHOTO, MAX_OWN_BACKGROUNDS = 0.04, 0.5  # shares of the scenes whose ground is an example
MIN_KEPT, MAX_KEPT = 0.8, 2  # how far noted scenes may fall short of the number wanted, or pass it


def of_singles(
    sampler: CropSampler, singles: Sequence[Example], cells: float, rng: Generator, progress: Progress
) -> list[Crop]:
    """About `cells` cells of scenes: noted ones, and new ones for the examples that are new."""
    cached = sampler.features.scope("scenes", sampler.policy.mirror)
    by_role = {_role(example): example for example in singles}
    present = {*by_role, *sampler.own_backgrounds}
    scenes = [key for key in sorted(cached) if key.endswith(" scene") and present >= set(_cast(cached, key))]
    kinds = _by_label(singles)
    new = _by_label([example for example in singles if f"{_role(example)} met" not in cached])
    wanted = cells / MEAN_CELLS
    for_new = wanted * sum(len(new[label]) / len(kinds[label]) for label in new) / len(kinds)
    deck = _in_turns(new if for_new >= MIN_KEPT * wanted - len(scenes) else kinds, rng)
    draws = rng.spawn(math.ceil(max(for_new, MIN_KEPT * wanted - len(scenes))))
    hands = [(list(islice(deck, OBJECTS)), draw) for draw in draws]
    scenes += extracted(lambda hand: _cache_scene(sampler, cached, *hand), hands, progress)
    cached.update({f"{role} met": np.ones(1, np.uint8) for role in by_role})

    def view(key: str) -> Crop:
        label_ids = [sampler.labels.index(by_role[role].labels[0]) for role in _cast(cached, key)[1:]]
        made = Crop.of(cached[key], cached[f"{key} boxes"], np.array(label_ids, np.int64), boxes.as_boxes([]))
        # A shelf repeats a few objects, which must not outweigh all the others.
        return replace(made, weight=SHELF_OBJECTS / len(label_ids)) if len(label_ids) > OBJECTS else made

    return [view(key) for key in scenes[-math.ceil(MAX_KEPT * wanted) :]]


def _cache_scene(sampler: CropSampler, cached: Features, hand: Sequence[Example], rng: Generator) -> str:
    backgrounds, roles = list(sampler.own_backgrounds), {example.id: _role(example) for example in hand}
    is_own = rng.random() < min(OWN_BACKGROUNDS_PER_PHOTO * len(backgrounds), MAX_OWN_BACKGROUNDS)
    own, sprites = any_of(backgrounds, rng) if is_own else None, [Sprite.of(example, 0) for example in hand]
    made = (_shelf if rng.random() < SHELVES else _scattered)(sampler, sprites, own, rng)
    known = [i for i, sprite in enumerate(made.sprites) if sprite.source]
    cast = ",".join([own or _role(hand[0]), *(roles[made.sprites[i].source] for i in known)])
    key = f"{own or hand[0].id} {rng.integers(1 << 60):x} scene"
    cached[key], cached[f"{key} boxes"] = dinov2.tokens(made.rgb), made.xyxy[known] / CELL
    cached[f"{key} cast"] = np.frombuffer(cast.encode(), np.uint8)
    return key


def _role(example: Example) -> str:
    """One file gives other pixels as a cut-out than as a whole image."""
    return f"{example.id} {example.kind}"


def _cast(cached: Features, key: str) -> list[str]:
    """The example that a scene is cached under, then the `_role` of each of its boxes."""
    return cached[f"{key} cast"].tobytes().decode().split(",")


def _scattered(sampler: CropSampler, sprites: Sequence[Sprite], own: str | None, rng: Generator) -> Composite:
    # Not drawings as strangers: DINOv2 would see a label in a drawing of it.
    (side, lengths), distractors = _layout(rng), shapes(rng)
    is_distractor = rng.random(len(lengths)) < DISTRACTORS_PER_LABEL / (
        DISTRACTORS_PER_LABEL + len(sampler.labels)
    )
    objects = [
        (next(distractors) if is_distractor[i] else sprites[i], CELL * each) for i, each in enumerate(lengths)
    ]
    return copy_paste.compose(sampler.background(side, rng, own), objects, sampler.policy.mirror, rng)


def _shelf(sampler: CropSampler, sprites: Sequence[Sprite], own: str | None, rng: Generator) -> Composite:
    """Rows of like objects that touch. To DINOv2 these are a pattern, and look unlike the same ones apart."""
    side, slots = SHELF_SHAPES[rng.integers(len(SHELF_SHAPES))]
    rgb, slot, kinds = (
        sampler.background(side, rng, own).copy(),
        side * CELL // slots,
        rng.integers(1, len(sprites)),
    )
    fill, upright = rng.uniform(0.85, 1), rng.random() < 0.5
    shown, xyxy = [], []
    for row, column in np.ndindex(slots, slots):
        shown.append(sprites[(column if upright else row) % kinds])
        view = shown[-1].view(slot * fill, rng.normal(0, copy_paste.TURN_DEGREES), 1, False)
        height, width = view.shape[:2]
        left, top = column * slot + (slot - width) // 2, row * slot + (slot - height) // 2
        place = rgb[top : top + height, left : left + width]
        place[:] = np.minimum(view[..., :3] + place * (1 - view[..., 3:] / 255), 255)
        xyxy.append((left, top, left + width, top + height))
    return Composite(rgb, np.zeros(rgb.shape[:2], np.uint16), shown, boxes.as_boxes(xyxy))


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


def _by_label(singles: Sequence[Example]) -> dict[str, list[Example]]:
    kinds = defaultdict(list)
    for example in singles:
        kinds[example.labels[0]].append(example)
    return kinds


def _in_turns(kinds: dict[str, list[Example]], rng: Generator) -> Iterator[Example]:
    """Without end: each label as often as any other, and all of a label's examples before any comes again."""
    decks = [[kind[i] for i in rng.permutation(len(kind))] for kind in kinds.values()]
    for turn in count():
        yield from (decks[i][turn % len(decks[i])] for i in rng.permutation(len(decks)))
