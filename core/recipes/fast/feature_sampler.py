"""Samples the classifier's training features for `fast`, from windows as the localizer really finds them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from foveate.core import boxes, model_file, parallel, sampling
from foveate.core.arrays import Floats
from foveate.core.detections import NO_LABEL, Detections
from foveate.core.detector import WHOLE_SIDE
from foveate.core.examples import Example
from foveate.core.fast.learned_attention import LearnedAttention
from foveate.core.fast.pyramid import TYPICAL_SIZE
from foveate.core.progress import Progress
from foveate.core.protocols import Memory
from foveate.core.recipes.fast.batches import jittered
from foveate.core.recipes.fast.scene_sampler import SceneSampler
from foveate.core.recipes.fast.scenes import Scene
from foveate.core.recipes.feature_cache import EVERY_EXAMPLE, FeatureCache, Key
from foveate.core.synthesis import copy_paste
from foveate.core.synthesis.augmentation import relit
from foveate.core.synthesis.sprites import Sprite

RIGHT, WRONG = 0.55, 0.35  # a window's IoU with an object; between the two it teaches nothing
MAX_OBJECTS, MAX_BACKGROUND_ROIS = 16, 4  # windows of one scene
SPRITES_PER_TASK = 64
ON_BLACK_EVERY = 6
MIN_CROP = 0.7  # of the sides of an image that is labelled as a whole


@dataclass(frozen=True, eq=False)
class RoiSample:
    """One window's beliefs. `label_id` may be `NO_LABEL`; `source` is the id of the example that owns it."""

    beliefs: Floats
    label_id: int
    source: str


class CachedBeliefs(NamedTuple):
    """The belief vectors of windows on a cut-out, and of those that missed it."""

    objects: NDArray[np.float16]
    background: NDArray[np.float16]


@dataclass(frozen=True, eq=False)
class FeatureSampler:
    attention: LearnedAttention
    memory: Memory
    sampler: SceneSampler

    def of_sprites(
        self, count: int, features: FeatureCache, rng: Generator, progress: Progress
    ) -> list[RoiSample]:
        """About `count` views of cut-outs, as many of each label. Only those not cached are computed."""
        cached, deck, sprites = self._table(features), list[Sprite](), list(chain(*self.sampler.sprites))
        keys, nothing = {sprite.source: _key(sprite) for sprite in sprites}, self._entry([])
        for kind in self.sampler.sprites:
            views = round(count / len(self.sampler.sprites) / len(kind)) or 1
            for sprite in kind:
                stored = len(cached.setdefault(keys[sprite.source], nothing).objects)
                deck += [sprite] * (views - stored if 3 * stored < views else 0)
        deck = sampling.shuffled(deck, rng)
        hands = [deck[n : n + SPRITES_PER_TASK] for n in range(0, len(deck), SPRITES_PER_TASK)]

        def play(hand: list[Sprite], rng: Generator) -> Iterator[RoiSample]:
            yield from self._on_black(hand[::ON_BLACK_EVERY], rng)
            left = (sprite for i, sprite in enumerate(hand) if i % ON_BLACK_EVERY)
            for first in left:
                yield from self._in_scene(self.sampler.pasted(chain([first], left), rng), rng)

        computed = sampling.grouped(_gathered(play, hands, rng, progress), lambda roi: roi.source)
        for source, key in keys.items():
            parts = zip(cached[key], self._entry(computed[source]), strict=True)
            cached[key] = CachedBeliefs(*map(np.concatenate, parts))
        return [
            RoiSample(beliefs, label_id, sprite.source)
            for sprite in sprites
            for label_id, rows in zip((sprite.label_id, NO_LABEL), cached[keys[sprite.source]], strict=True)
            for beliefs in rows
        ]

    def of_negatives(
        self, empty: int, with_distractors: int, features: FeatureCache, rng: Generator, progress: Progress
    ) -> list[RoiSample]:
        """The false positives in so many scenes of clutter alone, and of clutter with distractors."""
        cached, key = self._table(features), Key.of(EVERY_EXAMPLE, empty, with_distractors)
        if key not in cached:
            scenes = self.sampler.negatives(empty, with_distractors, rng)
            cached[key] = self._entry(self.of_scenes(scenes, rng, progress))
        return [RoiSample(beliefs, NO_LABEL, EVERY_EXAMPLE) for beliefs in cached[key].background]

    def of_scenes(self, scenes: Sequence[Scene], rng: Generator, progress: Progress) -> list[RoiSample]:
        return _gathered(self._in_scene, scenes, rng, progress)

    def of_wholes(
        self,
        wholes: Sequence[Example],
        labels: Sequence[str],
        views: int,
        rng: Generator,
        progress: Progress,
    ) -> list[RoiSample]:
        """Each image that is labelled as a whole, and then random crops of it."""

        def sample(whole: Example, rng: Generator) -> Iterator[RoiSample]:
            rgb = whole.picture(lambda *size: WHOLE_SIDE / min(size)).rgb
            size = np.array(rgb.shape[1::-1])
            for view in range(views):
                kept = size * (rng.uniform(MIN_CROP, 1, 2) if view > 1 else 1)
                corner = rng.uniform(0, size - kept)
                shown = relit(rgb, rng) if view > 1 else rgb
                shown = np.ascontiguousarray(shown[:, ::-1]) if self.sampler.mirror and view % 2 else shown
                window = Detections.windows([*corner, *(corner + kept)])
                yield RoiSample(
                    self.memory.extract(shown, window)[1][0], labels.index(whole.labels[0]), whole.id
                )

        return _gathered(sample, wholes, rng, progress)

    def _on_black(self, sprites: Sequence[Sprite], rng: Generator) -> Iterator[RoiSample]:
        """Sprites on black, as a transparent file decodes. Outlines are strongest there, and dark parts
        vanish.
        """
        slot, mirror = 2 * TYPICAL_SIZE, self.sampler.mirror
        views = [copy_paste.any_view(s, TYPICAL_SIZE * rng.uniform(0.8, 1.3), mirror, rng) for s in sprites]
        shelf = copy_paste.shelve(np.zeros((len(views) * slot, slot, 3), np.uint8), sprites, views, 1)
        _, beliefs = self.memory.extract(shelf.rgb, Detections.windows(jittered(shelf.xyxy, rng)))
        return (RoiSample(row, s.label_id, s.source) for row, s in zip(beliefs, sprites, strict=True))

    def _in_scene(self, scene: Scene, rng: Generator) -> Iterator[RoiSample]:
        """The best proposal on each object, or else a jittered box, and the most salient false positives."""
        proposed = self.attention.windows_at_one_level(scene.rgb)
        overlaps = boxes.iou(proposed.xyxy, scene.xyxy)
        objects = rng.permutation(len(scene.xyxy))[:MAX_OBJECTS]
        on_objects = jittered(scene.xyxy[objects], rng)
        if overlaps.size:
            found = overlaps[:, objects].max(0) > WRONG
            on_objects[found] = proposed.xyxy[overlaps[:, objects].argmax(0)[found]]
        astray = np.flatnonzero(overlaps.max(1, initial=0) < WRONG)
        astray = astray[np.argsort(-proposed.confidence[astray])][:MAX_BACKGROUND_ROIS]
        xyxy = np.concatenate([on_objects, proposed.xyxy[astray]])
        seen, beliefs = self.memory.extract(scene.rgb, Detections.windows(xyxy))

        overlaps = boxes.iou(seen.xyxy, scene.xyxy)
        for row, overlap, doubt in zip(beliefs, overlaps, scene.is_ignored(seen.xyxy), strict=True):
            if overlap.max(initial=0) >= RIGHT:
                yield RoiSample(row, int(scene.label_ids[overlap.argmax()]), scene.sources[overlap.argmax()])
            elif overlap.max(initial=0) < WRONG and not doubt:
                yield RoiSample(row, NO_LABEL, scene.sources[0] if scene.sources else EVERY_EXAMPLE)

    def _table(self, features: FeatureCache) -> dict[Key, CachedBeliefs]:
        """Beliefs hold only for the attention, the memory and the kind of scenes that made them."""
        networks = model_file.dump(self.attention), model_file.dump(self.memory)
        own_backgrounds = (each.tobytes() for each in self.sampler.own_backgrounds)
        return features.table(CachedBeliefs, *networks, self.sampler.mirror, *own_backgrounds)

    def _entry(self, rois: Sequence[RoiSample]) -> CachedBeliefs:
        beliefs = np.array([roi.beliefs for roi in rois], np.float16).reshape(-1, self.memory.dimensions)
        is_object = np.array([roi.label_id != NO_LABEL for roi in rois], bool)
        return CachedBeliefs(beliefs[is_object], beliefs[~is_object])


def _key(sprite: Sprite) -> Key:
    """One file gives other pixels as a cut-out than as a whole image, and other views if it is alone."""
    return Key.of(sprite.source, sprite.rgba.tobytes(), sprite.variety)


def _gathered[T](
    sample: Callable[[T, Generator], Iterator[RoiSample]],
    tasks: Sequence[T],
    rng: Generator,
    progress: Progress,
) -> list[RoiSample]:
    parts = parallel.map_seeded(
        lambda *task: list(sample(*task)), tasks, rng, progress, "extracting features"
    )
    return list(chain(*parts))
