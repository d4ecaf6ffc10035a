"""What the classifier of `fast` learns from: the beliefs of windows as attention really finds them."""

import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import TypeVar

import numpy as np
from numpy.random import Generator

from foveate.core import boxes, cores, model_file
from foveate.core.arrays import Floats
from foveate.core.detections import Windows
from foveate.core.detector import WHOLE_SIDE
from foveate.core.examples import Example
from foveate.core.fast.learned import LearnedAttention
from foveate.core.fast.pyramid import TYPICAL
from foveate.core.progress import Progress
from foveate.core.recipes.fast.lessons import jittered
from foveate.core.recipes.fast.scenes import Scene
from foveate.core.recipes.fast.studio import Studio
from foveate.core.recipes.feature_cache import EVERY_EXAMPLE, FeatureCache, Features
from foveate.core.seams import Memory
from foveate.core.synthesis import collage
from foveate.core.synthesis.sprites import Sprite
from foveate.core.synthesis.strangers import NO_LABEL

RIGHT, WRONG = 0.55, 0.35  # a window's IoU with an object; between the two it teaches nothing
MOST_OBJECTS, MOST_GROUND = 16, 4  # windows of one scene
SPRITES_A_TASK = 64
ON_BLACK_EVERY = 6
LEAST_CROP = 0.7  # of the sides of an image that is labelled as a whole
NOBODY = "-"

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Glimpse:
    """One window. `label_id` may be `NO_LABEL`; `source` is the id of the example that it is kept with."""

    beliefs: Floats
    label_id: int
    source: str


@dataclass(frozen=True, eq=False)
class Onlooker:
    attention: LearnedAttention
    memory: Memory
    studio: Studio

    def of_sprites(
        self, count: int, features: FeatureCache, rng: Generator, progress: Progress
    ) -> list[Glimpse]:
        """About `count` views of cut-outs, as many of each label. Only those not cached are computed."""
        cached, deck = self._scope(features), list[Sprite]()
        keys = {sprite.source: _key(sprite) for sprite in chain(*self.studio.sprites)}
        for kind in self.studio.sprites:
            views = round(count / len(self.studio.sprites) / len(kind)) or 1
            for sprite in kind:
                noted = len(cached.get(f"{keys[sprite.source]} object", ()))
                deck += [sprite] * (views - noted if 3 * noted < views else 0)
        order = rng.permutation(len(deck))
        hands = [
            [deck[i] for i in order[n : n + SPRITES_A_TASK]] for n in range(0, len(deck), SPRITES_A_TASK)
        ]

        def play(hand: list[Sprite], rng: Generator) -> Iterator[Glimpse]:
            yield from self._on_black(hand[::ON_BLACK_EVERY], rng)
            left = (sprite for i, sprite in enumerate(hand) if i % ON_BLACK_EVERY)
            for first in left:
                yield from self._in_scene(self.studio.pasted(chain([first], left), rng), rng)

        computed = defaultdict(list)
        for glimpse in _gathered(play, hands, rng, progress):
            if glimpse.source != NOBODY:
                part = "ground" if glimpse.label_id == NO_LABEL else "object"
                computed[f"{keys[glimpse.source]} {part}"].append(glimpse.beliefs)
        for key, rows in computed.items():
            cached[key] = np.array([*cached.get(key, ()), *rows], np.float16)
        return [
            Glimpse(beliefs, label_id, sprite.source)
            for sprite in chain(*self.studio.sprites)
            for label_id, part in ((sprite.label_id, "object"), (NO_LABEL, "ground"))
            for beliefs in cached.get(f"{keys[sprite.source]} {part}", ())
        ]

    def of_negatives(
        self, empty: int, strange: int, features: FeatureCache, rng: Generator, progress: Progress
    ) -> list[Glimpse]:
        """What draws attention in so many scenes of clutter, and of strangers."""
        cached = self._scope(features, empty, strange)
        if EVERY_EXAMPLE not in cached:
            found = self.of_scenes(self.studio.negatives(empty, strange, rng), rng, progress)
            cached[EVERY_EXAMPLE] = np.array([glimpse.beliefs for glimpse in found], np.float16)
        return [Glimpse(beliefs, NO_LABEL, EVERY_EXAMPLE) for beliefs in cached[EVERY_EXAMPLE]]

    def of_scenes(self, scenes: Sequence[Scene], rng: Generator, progress: Progress) -> list[Glimpse]:
        return _gathered(self._in_scene, scenes, rng, progress)

    def of_wholes(
        self,
        wholes: Sequence[Example],
        labels: Sequence[str],
        views: int,
        rng: Generator,
        progress: Progress,
    ) -> list[Glimpse]:
        """Each image as it is, and then as parts of it."""

        def look(whole: Example, rng: Generator) -> Iterator[Glimpse]:
            rgb = whole.picture(lambda *size: WHOLE_SIDE / min(size)).rgb
            size = np.array(rgb.shape[1::-1])
            for view in range(views):
                kept = size * (rng.uniform(LEAST_CROP, 1, 2) if view > 1 else 1)
                corner = rng.uniform(0, size - kept)
                shown = collage.relit(rgb, rng) if view > 1 else rgb
                shown = np.ascontiguousarray(shown[:, ::-1]) if self.studio.mirror and view % 2 else shown
                window = Windows(boxes.as_boxes([*corner, *(corner + kept)]), np.ones(1, np.float32))
                yield Glimpse(self.memory.look(shown, window)[1][0], labels.index(whole.labels[0]), whole.id)

        return _gathered(look, wholes, rng, progress)

    def _on_black(self, sprites: Sequence[Sprite], rng: Generator) -> Iterator[Glimpse]:
        """As a transparent file decodes. No other ground makes outlines so strong, or hides dark parts."""
        room, sheet = 2 * TYPICAL, []
        xyxy = np.empty((len(sprites), 4), np.float32)
        for i, sprite in enumerate(sprites):
            view = collage.any_view(sprite, TYPICAL * rng.uniform(0.8, 1.3), self.studio.mirror, rng)[..., :3]
            top, left = (room - np.array(view.shape[:2])) // 2
            sheet.append(
                np.pad(view, [(top, room - top - len(view)), (left, room - left - view.shape[1]), (0, 0)])
            )
            xyxy[i] = left, i * room + top, left + view.shape[1], i * room + top + len(view)
        windows = Windows(jittered(xyxy, rng), np.ones(len(xyxy), np.float32))
        for beliefs, sprite in zip(self.memory.look(np.concatenate(sheet), windows)[1], sprites, strict=True):
            yield Glimpse(beliefs, sprite.label_id, sprite.source)

    def _in_scene(self, scene: Scene, rng: Generator) -> Iterator[Glimpse]:
        """Attention's best window on each object, or a likely one if it has none, and its worst errors."""
        proposed = self.attention.windows_at_one_level(scene.rgb)
        overlaps = boxes.iou(proposed.xyxy, scene.xyxy)
        objects = rng.permutation(len(scene.xyxy))[:MOST_OBJECTS]
        on_objects = jittered(scene.xyxy[objects], rng)
        if overlaps.size:
            found = overlaps[:, objects].max(0) > WRONG
            on_objects[found] = proposed.xyxy[overlaps[:, objects].argmax(0)[found]]
        astray = np.flatnonzero(overlaps.max(1, initial=0) < WRONG)
        astray = astray[np.argsort(-proposed.salience[astray])][:MOST_GROUND]
        xyxy = np.concatenate([on_objects, proposed.xyxy[astray]])
        seen, beliefs = self.memory.look(scene.rgb, Windows(xyxy, np.ones(len(xyxy), np.float32)))

        overlaps = boxes.iou(seen.xyxy, scene.xyxy)
        for row, overlap, doubt in zip(beliefs, overlaps, scene.in_doubt(seen.xyxy), strict=True):
            if overlap.max(initial=0) >= RIGHT:
                yield Glimpse(row, int(scene.label_ids[overlap.argmax()]), scene.sources[overlap.argmax()])
            elif overlap.max(initial=0) < WRONG and not doubt:
                yield Glimpse(row, NO_LABEL, scene.sources[0] if scene.sources else NOBODY)

    def _scope(self, features: FeatureCache, *counts: int) -> Features:
        """Beliefs hold only for the attention, the memory and the kind of scenes that made them."""
        networks = model_file.dump(self.attention), model_file.dump(self.memory)
        own_backgrounds = [zlib.crc32(each.tobytes()) for each in self.studio.own_backgrounds]
        return features.scope(*networks, self.studio.mirror, own_backgrounds, counts)


def _key(sprite: Sprite) -> str:
    """One file gives other pixels as a cut-out than as a whole image, and other views if it is alone."""
    return f"{sprite.source} {zlib.crc32(sprite.rgba.tobytes())} {sprite.variety}"


def _gathered(
    look: Callable[[T, Generator], Iterator[Glimpse]], tasks: Sequence[T], rng: Generator, progress: Progress
) -> list[Glimpse]:
    glimpses = []
    with cores.parallel() as each:
        drawn = zip(tasks, rng.spawn(len(tasks)), strict=True)
        for done, part in enumerate(each(lambda pair: list(look(*pair)), drawn), 1):
            glimpses += part
            progress(done / len(tasks), "learning to name")
    return glimpses
