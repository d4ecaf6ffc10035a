"""Tunes the pretrained box head for `catalogue`: on composed shelves, loose objects and boxed photos."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from foveate.core import boxes, model_file, parallel
from foveate.core.arrays import Pixels
from foveate.core.deep import dinov2
from foveate.core.deep.dinov2 import CELL
from foveate.core.deep.grid_pyramid import GridPyramid
from foveate.core.deep.patch_attention import PatchAttention
from foveate.core.examples import Example
from foveate.core.progress import Progress, span
from foveate.core.recipes.deep import localisation, scenes
from foveate.core.recipes.deep.crop_sampler import STAGE, Crop, CropSampler
from foveate.core.recipes.feature_cache import FeatureCache, Key
from foveate.core.sampling import any_of
from foveate.core.synthesis import shelves
from foveate.core.synthesis.sprites import Sprite

SHELF_CELLS, LOOSE_CELLS, PHOTO_CELLS = 40_000, 12_000, 30_000  # that DINOv2 looks at
CELLS_PER_PHOTO = 6000  # so that one or two photos do not outweigh all shelves
SIDE, HEIGHTS = 20, (3, 11)  # cells: of a shelf's scene, and of its products
LEVELS = GridPyramid(density=1 / 36, max_cells=6000)  # where no photo says how large they are


class Learned(NamedTuple):
    """Marks a photo that one head has been tuned on, with these boxes."""

    mark: Pixels = np.ones(1, np.uint8)


def learn(
    examples: Sequence[Example],
    labels: Sequence[str],
    start: PatchAttention | None,
    effort: float,
    features: FeatureCache,
    rng: Generator,
    progress: Progress,
) -> PatchAttention:
    """The head knows no labels, so a few more pack shots would teach it nothing."""
    photos = [example for example in examples if example.kind == "photo"]
    keys = {Key.of(photo.id, photo.xyxy.tobytes()) for photo in photos}
    if start and features.table(Learned, model_file.dump(start.net)).keys() >= keys:
        return start
    sampler, crops = CropSampler.of(examples, labels, features, rng), []
    if singles := [example for example in examples if example.kind != "photo"]:
        draws = rng.spawn(round(effort * SHELF_CELLS / SIDE**2) or 1)
        crops += parallel.map(lambda rng: _shelf(sampler, singles, rng), draws, span(progress, 0, 0.4), STAGE)
        crops += scenes.of_singles(sampler, singles, effort * LOOSE_CELLS, rng, span(progress, 0.4, 0.5))
    if photos:
        cells = min(PHOTO_CELLS, CELLS_PER_PHOTO * len(photos)) if singles else PHOTO_CELLS
        crops += sampler.of_photos(photos, effort * cells, rng, span(progress, 0.5, 0.7))
    crops = [replace(crop, label_ids=np.zeros_like(crop.label_ids)) for crop in crops]
    levels = sampler.levels if any(photo.labels for photo in photos) else LEVELS
    sensor = start.sensor if start else localisation.sensor(crops, rng)
    attention = localisation.pretrained_head().attention(levels, sensor)
    inputs = parallel.map(attention.inputs, [crop.tokens for crop in crops])
    net = localisation.train_box_head(
        crops, inputs, start.net if start else None, rng, span(progress, 0.7, 1)
    )
    features.table(Learned, model_file.dump(net)).update(dict.fromkeys(keys, Learned()))
    return replace(attention, net=net)


def _any_products(singles: Sequence[Example], rng: Generator) -> Iterator[Sprite]:
    while True:
        yield Sprite.of(any_of(singles, rng), 0)


def _shelf(sampler: CropSampler, singles: Sequence[Example], rng: Generator) -> Crop:
    height = CELL * np.exp(rng.uniform(*np.log(HEIGHTS)))
    made = shelves.compose(sampler.background(SIDE, rng), _any_products(singles, rng), height, rng)
    label_ids, xyxy = np.zeros(len(made.xyxy), np.int64), boxes.as_boxes(made.xyxy / CELL)
    return Crop.of(dinov2.tokens(made.rgb), xyxy, label_ids, boxes.as_boxes([]))
