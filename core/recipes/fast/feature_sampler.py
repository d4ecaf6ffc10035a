"""What the classifier of `fast` learns from: the beliefs of windows as attention really finds them."""

import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import TypeVar

import numpy as np
from numpy.random import Generator

from foveate.core import boxes, model_file, parallel
from foveate.core.arrays import Floats
from foveate.core.detections import Windows
from foveate.core.detector import WHOLE_SIDE
from foveate.core.examples import Example
from foveate.core.fast.learned_attention import LearnedAttention
from foveate.core.fast.pyramid import TYPICAL_SIZE
from foveate.core.progress import Progress
from foveate.core.protocols import Memory
from foveate.core.recipes.fast.batches import jittered
from foveate.core.recipes.fast.scene_sampler import SceneSampler
from foveate.core.recipes.fast.scenes import Scene
from foveate.core.recipes.feature_cache import EVERY_EXAMPLE, FeatureCache, Features
from foveate.core.synthesis import copy_paste
from foveate.core.synthesis.distractors import NO_LABEL
from foveate.core.synthesis.sprites import Sprite

RIGHT, WRONG = 0.55, 0.35  # a window's IoU with an object; between the two it teaches nothing
MAX_OBJECTS, MAX_BACKGROUND_ROIS = 16, 4  # windows of one scene
SPRITES_PER_TASK = 64
ON_BLACK_EVERY = 6
MIN_CROP = 0.7  # of the sides of an image that is labelled as a whole
NOBODY = "-"

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class RoiSample:
    """One window. `label_id` may be `NO_LABEL`; `source` is the id of the example that it is kept with."""

    beliefs: Floats
    label_id: int
    source: str


@dataclass(frozen=True, eq=False)
class FeatureSampler:
    attention: LearnedAttention
    memory: Memory
    sampler: SceneSampler

    def of_sprites(
        self, count: int, features: FeatureCache, rng: Generator, progress: Progress
    ) -> list[RoiSample]:
        """About `count` views of cut-outs, as many of each label. Only those not cached are computed."""
        cached, deck = self._scope(features), list[Sprite]()
        keys = {sprite.source: _key(sprite) for sprite in chain(*self.sampler.sprites)}
        for kind in self.sampler.sprites:
            views = round(count / len(self.sampler.sprites) / len(kind)) or 1
            for sprite in kind:
                stored = len(cached.get(f"{keys[sprite.source]} object", ()))
                deck += [sprite] * (views - stored if 3 * stored < views else 0)
        order = rng.permutation(len(deck))
        hands = [
            [deck[i] for i in order[n : n + SPRITES_PER_TASK]] for n in range(0, len(deck), SPRITES_PER_TASK)
        ]

        def play(hand: list[Sprite], rng: Generator) -> Iterator[RoiSample]:
            yield from self._on_black(hand[::ON_BLACK_EVERY], rng)
            left = (sprite for i, sprite in enumerate(hand) if i % ON_BLACK_EVERY)
            for first in left:
                yield from self._in_scene(self.sampler.pasted(chain([first], left), rng), rng)

        computed = defaultdict(list)
        for roi_sample in _gathered(play, hands, rng, progress):
            if roi_sample.source != NOBODY:
                part = "ground" if roi_sample.label_id == NO_LABEL else "object"
                computed[f"{keys[roi_sample.source]} {part}"].append(roi_sample.beliefs)
        for key, rows in computed.items():
            cached[key] = np.array([*cached.get(key, ()), *rows], np.float16)
        return [
            RoiSample(beliefs, label_id, sprite.source)
            for sprite in chain(*self.sampler.sprites)
            for label_id, part in ((sprite.label_id, "object"), (NO_LABEL, "ground"))
            for beliefs in cached.get(f"{keys[sprite.source]} {part}", ())
        ]

    def of_negatives(
        self, empty: int, with_distractors: int, features: FeatureCache, rng: Generator, progress: Progress
    ) -> list[RoiSample]:
        """What draws attention in so many scenes of clutter, and of strangers."""
        cached = self._scope(features, empty, with_distractors)
        if EVERY_EXAMPLE not in cached:
            found = self.of_scenes(self.sampler.negatives(empty, with_distractors, rng), rng, progress)
            cached[EVERY_EXAMPLE] = np.array([roi_sample.beliefs for roi_sample in found], np.float16)
        return [RoiSample(beliefs, NO_LABEL, EVERY_EXAMPLE) for beliefs in cached[EVERY_EXAMPLE]]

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
        """Each image as it is, and then as parts of it."""

        def sample(whole: Example, rng: Generator) -> Iterator[RoiSample]:
            rgb = whole.picture(lambda *size: WHOLE_SIDE / min(size)).rgb
            size = np.array(rgb.shape[1::-1])
            for view in range(views):
                kept = size * (rng.uniform(MIN_CROP, 1, 2) if view > 1 else 1)
                corner = rng.uniform(0, size - kept)
                shown = copy_paste.relit(rgb, rng) if view > 1 else rgb
                shown = np.ascontiguousarray(shown[:, ::-1]) if self.sampler.mirror and view % 2 else shown
                window = Windows(boxes.as_boxes([*corner, *(corner + kept)]), np.ones(1, np.float32))
                yield RoiSample(
                    self.memory.extract(shown, window)[1][0], labels.index(whole.labels[0]), whole.id
                )

        return _gathered(sample, wholes, rng, progress)

    def _on_black(self, sprites: Sequence[Sprite], rng: Generator) -> Iterator[RoiSample]:
        """As a transparent file decodes. No other ground makes outlines so strong, or hides dark parts."""
        room, sheet = 2 * TYPICAL_SIZE, []
        xyxy = np.empty((len(sprites), 4), np.float32)
        for i, sprite in enumerate(sprites):
            view = copy_paste.any_view(
                sprite, TYPICAL_SIZE * rng.uniform(0.8, 1.3), self.sampler.mirror, rng
            )[..., :3]
            top, left = (room - np.array(view.shape[:2])) // 2
            sheet.append(
                np.pad(view, [(top, room - top - len(view)), (left, room - left - view.shape[1]), (0, 0)])
            )
            xyxy[i] = left, i * room + top, left + view.shape[1], i * room + top + len(view)
        windows = Windows(jittered(xyxy, rng), np.ones(len(xyxy), np.float32))
        for beliefs, sprite in zip(
            self.memory.extract(np.concatenate(sheet), windows)[1], sprites, strict=True
        ):
            yield RoiSample(beliefs, sprite.label_id, sprite.source)

    def _in_scene(self, scene: Scene, rng: Generator) -> Iterator[RoiSample]:
        """Attention's best window on each object, or a likely one if it has none, and its worst errors."""
        proposed = self.attention.windows_at_one_level(scene.rgb)
        overlaps = boxes.iou(proposed.xyxy, scene.xyxy)
        objects = rng.permutation(len(scene.xyxy))[:MAX_OBJECTS]
        on_objects = jittered(scene.xyxy[objects], rng)
        if overlaps.size:
            found = overlaps[:, objects].max(0) > WRONG
            on_objects[found] = proposed.xyxy[overlaps[:, objects].argmax(0)[found]]
        astray = np.flatnonzero(overlaps.max(1, initial=0) < WRONG)
        astray = astray[np.argsort(-proposed.salience[astray])][:MAX_BACKGROUND_ROIS]
        xyxy = np.concatenate([on_objects, proposed.xyxy[astray]])
        seen, beliefs = self.memory.extract(scene.rgb, Windows(xyxy, np.ones(len(xyxy), np.float32)))

        overlaps = boxes.iou(seen.xyxy, scene.xyxy)
        for row, overlap, doubt in zip(beliefs, overlaps, scene.is_ignored(seen.xyxy), strict=True):
            if overlap.max(initial=0) >= RIGHT:
                yield RoiSample(row, int(scene.label_ids[overlap.argmax()]), scene.sources[overlap.argmax()])
            elif overlap.max(initial=0) < WRONG and not doubt:
                yield RoiSample(row, NO_LABEL, scene.sources[0] if scene.sources else NOBODY)

    def _scope(self, features: FeatureCache, *counts: int) -> Features:
        """Beliefs hold only for the attention, the memory and the kind of scenes that made them."""
        networks = model_file.dump(self.attention), model_file.dump(self.memory)
        own_backgrounds = [zlib.crc32(each.tobytes()) for each in self.sampler.own_backgrounds]
        return features.scope(*networks, self.sampler.mirror, own_backgrounds, counts)


def _key(sprite: Sprite) -> str:
    """One file gives other pixels as a cut-out than as a whole image, and other views if it is alone."""
    return f"{sprite.source} {zlib.crc32(sprite.rgba.tobytes())} {sprite.variety}"


def _gathered(
    sample: Callable[[T, Generator], Iterator[RoiSample]],
    tasks: Sequence[T],
    rng: Generator,
    progress: Progress,
) -> list[RoiSample]:
    roi_samples = []
    with parallel.pool() as each:
        drawn = zip(tasks, rng.spawn(len(tasks)), strict=True)
        for done, part in enumerate(each(lambda pair: list(sample(*pair)), drawn), 1):
            roi_samples += part
            progress(done / len(tasks), "extracting features")
    return roi_samples
