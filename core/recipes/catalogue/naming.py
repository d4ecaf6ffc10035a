"""Fills the gallery of `catalogue` from pack shots and boxes, and fits the means that let them compare."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, islice

import cv2
import numpy as np
from numpy.random import Generator

from foveate.core import boxes, parallel, sampling
from foveate.core.arrays import Floats, Pixels
from foveate.core.catalogue.crop_memory import COMPONENTS, DEPTH, CropMemory, Look
from foveate.core.catalogue.gallery import Gallery
from foveate.core.examples import Example
from foveate.core.imaging import crops, images
from foveate.core.progress import Progress
from foveate.core.recipes.deep.crop_sampler import STAGE
from foveate.core.recipes.feature_cache import FeatureCache, Key
from foveate.core.sampling import any_of
from foveate.core.synthesis import clutter, shelves
from foveate.core.synthesis.sprites import SPRITE_SIDE, Sprite

MAX_ENTRIES = 12  # of a label: its pack shots first, and then boxes from as many photos as possible
GROUND, BLUR = 60, 0.7  # a pack shot is put on a shelf's dark, and loses the sharpness that no facing has
MIN_SAMPLE, MAX_SAMPLE = 12, 200  # crops for a mean. Too few products are made up with pieces of photos
SHELF_SIDE = 3 * SPRITE_SIDE
WHITENING = 0.25
STRANGERS, STRANGER_SIDE = 200, 128  # pieces of photos, always the same ones


@dataclass(frozen=True, eq=False)
class Entry:
    look: Look
    label_id: int
    in_studio: bool


def entries(
    examples: Sequence[Example], labels: Sequence[str], features: FeatureCache, progress: Progress
) -> list[Entry]:
    cached, ids = features.table(Look), {label: i for i, label in enumerate(labels)}
    objects = [(example, i) for example in examples for i in range(len(example.labels))]
    chosen = sampling.grouped(
        chain(*map(_best, sampling.grouped(objects, lambda pair: pair[0].labels[pair[1]]).values())),
        lambda pair: pair[0],
    )

    def of_example(example: Example) -> list[Entry]:
        keys = {i: Key.of(example.id, example.kind, example.xyxy[i].tobytes()) for _, i in chosen[example]}
        if missing := [i for i in keys if keys[i] not in cached]:
            cached.update(zip(map(keys.__getitem__, missing), _looks(example, missing), strict=True))
        return [
            Entry(cached[key], ids[example.labels[i]], example.kind != "photo") for i, key in keys.items()
        ]

    return list(chain(*parallel.map(of_example, list(chosen), progress, STAGE)))


def memory(examples: Sequence[Example], known: Sequence[Entry], rng: Generator) -> CropMemory:
    """Scenes are the user's own as far as there are any, and else composed shelves."""
    shuffled = sampling.shuffled(known, rng)
    studio, seen = (
        [e.look for e in shuffled if e.in_studio == wanted][:MAX_SAMPLE] for wanted in (True, False)
    )
    singles = sampling.shuffled([example for example in examples if example.kind != "photo"], rng)[
        :MAX_SAMPLE
    ]
    others = [_piece_of_a_photo(rng) for _ in range(MIN_SAMPLE - len(singles))]
    products = [*(Sprite.of(example, 0) for example in singles), *others]
    studio += parallel.map(_in_studio, others)
    seen += parallel.map(
        Look.of, _facings(products, (MAX_SAMPLE if singles else MIN_SAMPLE) - len(seen), rng)
    )
    tokens = [np.array([look.tokens for look in looks], np.float32) for looks in (seen, studio)]
    mean, studio_mean = (each.mean(0) for each in tokens)
    centred = tokens[1] - studio_mean if singles else tokens[0] - mean
    projection = _axes(centred.reshape(-1, DEPTH))
    return CropMemory(mean.astype(np.float16), studio_mean.astype(np.float16), projection.astype(np.float16))


def gallery(fitted: CropMemory, known: Sequence[Entry]) -> Gallery:
    beliefs = parallel.map(lambda entry: fitted.belief(entry.look, in_studio=entry.in_studio), known)
    rng = np.random.default_rng(0)
    pieces = [clutter.photo(clutter.bundled_photos(), STRANGER_SIDE, rng) for _ in range(STRANGERS)]
    strangers = parallel.map(lambda piece: fitted.belief(Look.of(piece)), pieces)
    return Gallery.of(beliefs, [entry.label_id for entry in known], strangers)


def _best(objects: Sequence[tuple[Example, int]]) -> list[tuple[Example, int]]:
    largest = sorted(objects, key=lambda pair: (pair[0].kind == "photo", -boxes.areas(pair[0].xyxy[pair[1]])))
    return list(
        islice(sampling.round_robin(sampling.grouped(largest, lambda pair: pair[0]).values()), MAX_ENTRIES)
    )


def _looks(example: Example, indices: list[int]) -> list[Look]:
    if example.kind != "photo":
        return [_in_studio(Sprite.of(example, 0))]
    xyxy = example.xyxy[indices]
    picture = example.picture(lambda *_: 2 * SPRITE_SIDE / float(boxes.extents(xyxy).max(1).min()))
    return [Look.of(crop) for crop in crops.cut(picture.rgb, xyxy, example.size)]


def _in_studio(sprite: Sprite) -> Look:
    alpha = sprite.rgba[..., 3]
    rgb = sprite.rgba[..., :3] + (255 - alpha[..., None]) * (GROUND / 255)
    return Look.of(cv2.GaussianBlur(rgb, (0, 0), BLUR).clip(0, 255).astype(np.uint8), alpha)


def _piece_of_a_photo(rng: Generator) -> Sprite:
    rgb = clutter.photo(clutter.bundled_photos(), SPRITE_SIDE, rng)[:, : 2 * SPRITE_SIDE // 3]
    return Sprite(np.asarray(cv2.cvtColor(rgb, cv2.COLOR_RGB2RGBA), np.uint8), 0, "")


def _facings(products: Sequence[Sprite], count: int, rng: Generator) -> list[Pixels]:
    found: list[Pixels] = []
    while len(found) < count:
        background = clutter.photo(clutter.bundled_photos(), SHELF_SIDE, rng)
        made = shelves.compose(background, iter(lambda: any_of(products, rng), None), SPRITE_SIDE, rng)
        found += crops.cut(made.rgb, made.xyxy[::2]) or [images.fit(made.rgb, SPRITE_SIDE)]
    return found[:count]


def _axes(centred: Floats) -> Floats:
    """The leading principal axes, partly whitened."""
    variances, axes = np.linalg.eigh(centred.T @ centred / len(centred))
    return np.asarray((axes * np.maximum(variances, 1e-3) ** -WHITENING)[:, -COMPONENTS:])
