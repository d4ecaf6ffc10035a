"""Samples endless training scenes from a few examples, whether cut-outs, boxed photos or both."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, cycle, islice
from typing import Self

import numpy as np
from numpy.random import Generator

from foveate.core import boxes, parallel, sampling
from foveate.core.arrays import Pixels
from foveate.core.examples import Example
from foveate.core.fast.pyramid import STEP, Pyramid
from foveate.core.imaging import images
from foveate.core.recipes.fast import scenes
from foveate.core.recipes.fast.photo_augmenter import PhotoAugmenter
from foveate.core.recipes.fast.scenes import SCENE_SIDE, Scene, any_side
from foveate.core.sampling import any_of
from foveate.core.synthesis import clutter, copy_paste
from foveate.core.synthesis.distractors import distractors
from foveate.core.synthesis.sprites import Sprite, may_mirror

BACKGROUNDS, DISTRACTORS = 200, 800
OWN_BACKGROUNDS_PER_PHOTO, MAX_OWN_BACKGROUNDS = 10, 150
LONE, LONE_VARIETY = 2, 1.6
MAX_SPRITES = 10_000  # 800 MB
MAX_PHOTOS_STUDIED = 100  # for backgrounds, and to decide on mirroring
CLUTTER_FRACTION = 0.15  # of scenes, beside boxed photos, so that unrelated images are known as background


@dataclass(frozen=True, eq=False)
class SceneSampler:
    """`sprites` has a list for each label that has any. Any number of threads may draw scenes.

    `backgrounds` are the same kind of clutter for every user, and `own_backgrounds` are made of the examples
    that show no object.
    """

    sprites: Sequence[Sequence[Sprite]]
    augmenter: PhotoAugmenter
    backgrounds: Sequence[Pixels]
    mirror: bool
    own_backgrounds: Sequence[Pixels] = ()

    @classmethod
    def of(cls, examples: Sequence[Example], labels: Sequence[str], pyramid: Pyramid, rng: Generator) -> Self:
        ids = {label: i for i, label in enumerate(labels)}
        shuffled = sampling.shuffled(examples, rng)
        augmenter = PhotoAugmenter([each for each in shuffled if each.kind == "photo"], labels, pyramid)
        singles = sampling.grouped((each for each in shuffled if each.kind != "photo"), lambda e: e.labels[0])
        balanced = islice(sampling.round_robin(singles[label] for label in labels), MAX_SPRITES)
        sprites = parallel.map(lambda example: Sprite.of(example, ids[example.labels[0]]), balanced)
        empty = [photo for photo in augmenter.photos if not photo.labels and not len(photo.crowds)]
        bundled, own = clutter.bundled_photos(), parallel.map(augmenter.pixels, empty[:MAX_PHOTOS_STUDIED])
        backgrounds = parallel.map(partial(clutter.background, bundled, SCENE_SIDE), rng.spawn(BACKGROUNDS))
        draws = rng.spawn(min(OWN_BACKGROUNDS_PER_PHOTO * len(own), MAX_OWN_BACKGROUNDS))
        own_backgrounds = parallel.map(partial(clutter.photo, own, SCENE_SIDE), draws)
        boxed = chain(*parallel.map(augmenter.objects, augmenter.photos[:MAX_PHOTOS_STUDIED]))
        mirror = may_mirror([*((sprite.rgba, sprite.label_id) for sprite in sprites), *boxed], rng)
        kinds = [[sprite for sprite in sprites if sprite.label_id == i] for i in range(len(labels))]
        # One or two examples show nothing of how a label varies, so their views must vary more.
        kinds = [
            [replace(each, variety=LONE_VARIETY) for each in kind] if len(kind) <= LONE else kind
            for kind in kinds
        ]
        return cls([kind for kind in kinds if kind], augmenter, backgrounds, mirror, own_backgrounds)

    @property
    def photo_fraction(self) -> float:
        """The fraction of scenes that are crops of photos."""
        if not any(photo.labels for photo in self.augmenter.photos):
            return 0
        return 0.5 if self.sprites else 1 - CLUTTER_FRACTION

    def scenes(self, count: int, rng: Generator) -> list[Scene]:
        return parallel.map(lambda rng: self.scene(rng, any_side(rng)), rng.spawn(count))

    def scene(self, rng: Generator, side: int = SCENE_SIDE) -> Scene:
        if rng.random() < self.photo_fraction:
            return self.augmenter.scene(side, self.mirror, rng)
        return self.pasted(self._any_sprites(rng), rng, side)

    def negatives(self, empty: int, with_distractors: int, rng: Generator) -> list[Scene]:
        """Clutter alone, half of it as the top of a pyramid sees it, and clutter with distractors."""
        sides = (SCENE_SIDE, SCENE_SIDE // STEP) * (empty // 2)
        cast = cycle(islice(distractors(rng), DISTRACTORS))
        clutter_alone = [self.pasted(iter(()), rng, side) for side in sides]
        return clutter_alone + [self.pasted(cast, rng) for _ in range(with_distractors)]

    def pasted(self, sprites: Iterator[Sprite], rng: Generator, side: int = SCENE_SIDE) -> Scene:
        """Clutter, with the next few of `sprites` on it."""
        background = images.fit(any_of([*self.backgrounds, *self.own_backgrounds], rng), side)
        sizes, crowd = scenes.sizes(side, rng)
        objects = [(sprite, size) for size, sprite in zip(sizes, sprites, strict=False)]
        made = copy_paste.compose(background, objects, self.mirror, rng, crowd=crowd)
        label_ids = np.array([sprite.label_id for sprite in made.sprites], np.int64)
        sources = [sprite.source for sprite in made.sprites]
        return Scene(made.rgb, made.instances, made.xyxy, label_ids, sources, boxes.as_boxes([])).in_range()

    def _any_sprites(self, rng: Generator) -> Iterator[Sprite]:
        """Each label is as likely as any other."""
        while self.sprites:
            kind = any_of(self.sprites, rng)
            yield any_of(kind, rng)
