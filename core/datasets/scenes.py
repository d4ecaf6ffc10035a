"""Training scenes: cut-outs pasted on clutter, and parts of boxed photos, at attention's resolution."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from foveate.core import boxes, cores, images
from foveate.core.arrays import Indices, Pixels
from foveate.core.attention.pyramid import LARGEST, SMALLEST, TYPICAL, Pyramid
from foveate.core.boxes import Boxes
from foveate.core.datasets import clutter
from foveate.core.datasets.sprites import VISIBLE, Sprite, halved, may_mirror
from foveate.core.examples import Example

SCENE_SIDE = 256
BACKGROUNDS = 200  # each is reused in six orientations
PHOTO_PIXELS_KEPT = 300_000_000
TURN_DEGREES = 14  # standard deviations, here and below
PHOTO_TURN_DEGREES = 4  # less, because a box does not say where a turned object ends
STRETCH = 0.07
CLUTTER_SHARE = 0.15  # of scenes, beside boxed photos, so that unrelated images are known as background
LEAST_SHOWN = 0.6  # an object cut by the frame counts as one if this much of its box is left
PLACEMENT_TRIES = 24

Place = tuple[int, int, int, int]


@dataclass(frozen=True, eq=False)
class Scene:
    """`owners` holds, for each pixel, the index of its object plus one, or zero.

    `vague` boxes hold something that is neither an object to find nor background.
    """

    rgb: Pixels
    xyxy: Boxes
    label_ids: Indices
    owners: NDArray[np.uint16]
    vague: Boxes

    def mirrored(self) -> "Scene":
        side = len(self.rgb)
        xyxy, vague = (boxes.as_boxes((side, 0, side, 0) + b[:, [2, 1, 0, 3]] * (-1, 1, -1, 1)) for b in (self.xyxy, self.vague))
        return Scene(np.asarray(cv2.flip(self.rgb, 1)), xyxy, self.label_ids, np.asarray(cv2.flip(self.owners, 1)), vague)


@dataclass(frozen=True, eq=False)
class Studio:
    """All that scenes are composed from. Any number of threads may draw from it."""

    labels: tuple[str, ...]
    pyramid: Pyramid
    sprites: Sequence[Sequence[Sprite]]
    photos: Sequence[Example]
    pixels_of: Callable[[Example], Pixels]
    backgrounds: Sequence[Pixels]
    mirror: bool

    @classmethod
    def of(cls, examples: Sequence[Example], labels: Sequence[str], pyramid: Pyramid, rng: Generator) -> Self:
        ids = {label: i for i, label in enumerate(labels)}
        photos = [example for example in examples if example.kind == "photo"]

        def detail(width: int, height: int) -> float:
            return min(1, 1.3 * pyramid.scales(width, height)[0])

        largest = max((np.prod(photo.size) * detail(*photo.size) ** 2 for photo in photos), default=1)

        @lru_cache(max(4, int(PHOTO_PIXELS_KEPT / largest)))
        def pixels_of(photo: Example) -> Pixels:
            size = np.maximum(np.rint(np.multiply(photo.size, detail(*photo.size))), 1)
            return images.resize(photo.picture(detail).rgb, (int(size[0]), int(size[1])))

        with cores.parallel() as each:
            singles = [example for example in examples if example.kind != "photo"]
            sprites = list(each(lambda example: Sprite.of(example, ids[example.labels[0]]), singles))
            empty = [photo for photo in photos if not photo.labels and not len(photo.crowds)]
            sources = clutter.bundled_photos() + list(each(pixels_of, empty[:BACKGROUNDS]))
            draws = rng.spawn(BACKGROUNDS)
            backgrounds = list(each(lambda draw: clutter.background(sources, SCENE_SIDE, draw), draws))

        objects = [(sprite.rgba, sprite.label_id) for sprite in sprites]
        for photo in photos[:BACKGROUNDS]:
            zoomed = (photo.xyxy * detail(*photo.size)).astype(int)
            for (left, top, right, bottom), label in zip(zoomed, photo.labels, strict=True):
                objects.append((pixels_of(photo)[top : bottom + 1, left : right + 1], ids[label]))
        objects = [(pixels, label) for pixels, label in objects if pixels.size]
        mirror = may_mirror([pixels for pixels, _ in objects], [label for _, label in objects], rng)
        by_label = [[s for s in sprites if s.label_id == i] for i in sorted({s.label_id for s in sprites})]
        return cls(tuple(labels), pyramid, by_label, photos, pixels_of, backgrounds, mirror)

    def scene(self, rng: Generator, side: int = SCENE_SIDE) -> Scene:
        pasted = 0.5 if self.sprites else CLUTTER_SHARE
        if any(photo.labels for photo in self.photos) and rng.random() > pasted:
            return self._part_of_photo(side, rng)
        return self._pasted(side, rng)

    def _pasted(self, side: int, rng: Generator) -> Scene:
        left, top = rng.integers(SCENE_SIDE - side + 1, size=2)
        ground = self.backgrounds[rng.integers(len(self.backgrounds))][top : top + side, left : left + side]
        rgb = np.asarray(cv2.flip(cv2.transpose(ground) if rng.random() < 0.5 else ground, int(rng.integers(-1, 2))))
        owners = np.zeros((side, side), np.uint16)
        placed: list[Place] = []
        label_ids = []
        for size in _sizes(side, rng) if self.sprites else ():
            kin = self.sprites[rng.integers(len(self.sprites))]
            sprite = kin[rng.integers(len(kin))]
            turn = rng.normal(0, TURN_DEGREES) if rng.random() < 0.7 else 0
            view = sprite.view(size, turn, np.exp(rng.normal(0, STRETCH)), self.mirror and rng.random() < 0.5)
            box = _free_place(view, placed, side, rng)
            if box is not None:
                placed.append(box)
                label_ids.append(sprite.label_id)
                _paste(_relit(view, rng), box, len(placed), rgb, owners)
        return _framed(rgb, boxes.as_boxes(placed), np.array(label_ids, np.int64), owners, boxes.as_boxes([]))

    def _part_of_photo(self, side: int, rng: Generator) -> Scene:
        photo = self.photos[rng.integers(len(self.photos))]
        scale = self.pyramid.scales(*photo.size)[0] * np.exp(rng.normal(0, 0.15))
        middle = rng.uniform(0, 1, 2) * photo.size
        if photo.labels and rng.random() < 0.8:
            chosen = photo.xyxy[rng.integers(len(photo.xyxy))]
            size = float(boxes.extents(chosen).max())
            if size * scale > LARGEST or rng.random() < 0.3:
                scale = _any_size(rng) / size
            middle = boxes.centres(chosen) + rng.uniform(-0.4, 0.4, 2) * side / scale
        reach = np.minimum(side / scale, photo.size) / 2
        middle = np.clip(middle, reach, photo.size - reach)

        flip = -1 if self.mirror and rng.random() < 0.5 else 1
        linear = cv2.getRotationMatrix2D((0, 0), rng.normal(0, PHOTO_TURN_DEGREES), scale)[:, :2]
        linear *= flip * np.exp(rng.normal(0, STRETCH)), 1
        shift = side / 2 - linear @ middle

        def moved(xyxy: Boxes) -> Boxes:  # as the boxes of the ellipses that they hold
            sizes = np.sqrt(boxes.extents(xyxy) ** 2 @ (linear**2).T)
            return boxes.around(boxes.centres(xyxy) @ linear.T + shift, sizes)

        source = self.pixels_of(photo)
        while scale * photo.size[0] / source.shape[1] < 0.55 and min(source.shape[:2]) > 1:
            source = halved(source)
        from_source = linear * photo.size / source.shape[1::-1]
        matrix = np.c_[from_source, shift + from_source.sum(1) / 2 - 0.5]
        ground = rng.integers(256, size=3).tolist()
        rgb = _relit(np.asarray(cv2.warpAffine(source, matrix, (side, side), borderValue=ground)), rng)

        xyxy, owners = moved(photo.xyxy), np.zeros((side, side), np.uint16)
        shown = np.flatnonzero(boxes.areas(boxes.clip(xyxy, side, side)) > 0)
        shown = shown[np.argsort(-boxes.areas(xyxy[shown]))]
        for number, i in enumerate(shown.tolist(), 1):
            if photo.outlines and photo.outlines[i]:
                cv2.fillPoly(owners, [(p @ linear.T + shift).astype(np.int32) for p in photo.outlines[i]], number)
            else:
                oval = boxes.centres(xyxy[i]).tolist(), boxes.extents(xyxy[i]).tolist(), 0
                cv2.ellipse(owners, cv2.RotatedRect(*oval), number, cv2.FILLED)
        label_ids = np.array([self.labels.index(photo.labels[i]) for i in shown], np.int64)
        return _framed(rgb, xyxy[shown], label_ids, owners, moved(photo.crowds))


def _any_size(rng: Generator) -> float:
    return float(np.exp(rng.triangular(np.log(0.9 * SMALLEST), np.log(TYPICAL), np.log(1.15 * LARGEST))))


def _sizes(side: int, rng: Generator) -> list[float]:
    """The objects of one scene: a mix, a crowd of one size, or one that belongs to a coarser level."""
    draw = rng.random()
    if side < SCENE_SIDE:
        return [min(_any_size(rng), side * rng.uniform(0.8, 1)) for _ in range(rng.integers(3))]
    if draw < 0.12:
        size = _any_size(rng)
        return [size * rng.uniform(0.9, 1.1) for _ in range(min(24, int((side / size) ** 2)))]
    sizes = sorted((_any_size(rng) for _ in range(rng.integers(4, 13))), reverse=True)
    return [LARGEST * rng.uniform(1.5, 3), *sizes[-3:]] if draw < 0.2 else sizes


def _free_place(view: Pixels, placed: list[Place], side: int, rng: Generator) -> Place | None:
    """A box for `view` that at most touches the others, and now and then sticks out of the frame."""
    height, width = view.shape[:2]
    out, overlap = (0.25 if rng.random() < 0.15 else 0), (0.2 if rng.random() < 0.3 else 0)
    for x, y in rng.random((PLACEMENT_TRIES, 2)).tolist():  # plain Python is quicker than NumPy on so few
        left = round(x * (side - width) + (2 * x - 1) * out * width)
        top = round(y * (side - height) + (2 * y - 1) * out * height)
        right, bottom = left + width, top + height
        if all(
            max(min(right, x1) - max(left, x0), 0) * max(min(bottom, y1) - max(top, y0), 0)
            <= overlap * min(width * height, (x1 - x0) * (y1 - y0))
            for x0, y0, x1, y1 in placed
        ):
            return left, top, right, bottom
    return None


def _relit(pixels: Pixels, rng: Generator) -> Pixels:
    """RGB or premultiplied RGBA under another light."""
    gains = np.exp(rng.normal(rng.normal(0, 0.12), 0.03, 3))
    return np.asarray(cv2.transform(pixels, np.diag([*gains, 1][: pixels.shape[2]])), np.uint8)


def _paste(view: Pixels, box: Place, number: int, rgb: Pixels, owners: NDArray[np.uint16]) -> None:
    left, top, right, bottom = (min(max(edge, 0), len(rgb)) for edge in box)
    view = view[top - box[1] : bottom - box[1], left - box[0] : right - box[0]]
    if view.size:
        place = np.s_[top:bottom, left:right]
        clear = cv2.cvtColor(255 - view[..., 3], cv2.COLOR_GRAY2RGB)
        behind = cv2.multiply(rgb[place], clear, scale=1 / 255)
        rgb[place] = cv2.add(behind, cv2.cvtColor(view, cv2.COLOR_RGBA2RGB))
        owners[place][view[..., 3] > 4 * VISIBLE] = number


def _framed(rgb: Pixels, xyxy: Boxes, label_ids: Indices, owners: NDArray[np.uint16], vague: Boxes) -> Scene:
    """Keeps the objects that this level should find.

    Those cut off or nearly in range are vague. The rest are background here, for another level to find.
    """
    inside = boxes.clip(xyxy, *owners.shape)
    sizes = boxes.extents(xyxy).max(1)
    whole = boxes.areas(inside) >= LEAST_SHOWN * boxes.areas(xyxy)
    kept = whole & (sizes >= 0.85 * SMALLEST) & (sizes <= 1.15 * LARGEST)
    unsure = ~kept & (sizes >= 0.6 * SMALLEST) & (sizes <= 1.4 * LARGEST)
    numbers = np.r_[0, kept.cumsum() * kept].astype(np.uint16)
    owners = owners if kept.all() else numbers[owners]
    return Scene(rgb, inside[kept], label_ids[kept], owners, np.vstack([vague, inside[unsure]]))
