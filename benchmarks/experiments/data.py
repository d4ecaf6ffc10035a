"""The data set of the 2018 paper, section 3: ten views of each object, two kinds of split, and scenes."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Literal

import cv2
import numpy as np

from foveate.core import boxes
from foveate.core.arrays import Floats, Indices, Pixels
from foveate.core.boxes import Boxes
from foveate.core.datasets.archive import Archive
from foveate.core.datasets.reading import read_dataset
from foveate.core.errors import InvalidInput
from foveate.core.examples import Kind
from foveate.core.htm.network import WINDOW
from foveate.core.imaging import images
from foveate.core.imaging.images import Picture
from foveate.core.recipes.paper import OPAQUE

SCENE = 512
TRAIN_FRACTION = 0.6
TURNS = (-40, -30, -20, -10, 10, 20, 30, 40)
VIEWS = len(TURNS) + 2
MAX_SHIFT = 10
GROUNDS = ("black", "noise")
ORDERS = (1, 2, 4, 8)
CONDITIONS = tuple(product(GROUNDS, ORDERS))

SplitBy = Literal["view", "object"]


@dataclass(frozen=True, eq=False)
class Views:
    """128² pictures and their labels. Cut-outs have four channels, with the colours blended into black."""

    pixels: Pixels
    label_ids: Indices
    names: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.pixels)

    def __getitem__(self, which: Indices) -> Views:
        return Views(self.pixels[which], self.label_ids[which], self.names)

    @property
    def rgb(self) -> Pixels:
        return np.ascontiguousarray(self.pixels[..., :3])


@dataclass(frozen=True, eq=False)
class Scene:
    """`squares` are the paper's ground truth, the pasted 128² images. `tight` follow the outlines."""

    rgb: Pixels
    squares: Boxes
    tight: Boxes
    label_ids: Indices


def read_cutouts(folder: Path) -> Views:
    """Each cut-out's ten views, one after another."""
    objects = [(label, ten_views(picture)) for label, picture in _read(folder, ("cutout",))]
    return _labelled([(label, view) for label, views in objects for view in views])


def read_classes(folder: Path) -> Views:
    """Whole images, squeezed to 128² as in the 2013 paper."""
    pictures = _read(folder, ("cutout", "window"))
    return _labelled([(label, images.resize(picture.rgb, (WINDOW, WINDOW))) for label, picture in pictures])


def ten_views(picture: Picture) -> list[Pixels]:
    """The original, its mirror image and eight rotations, each as large as it fits."""
    alpha = np.full(picture.rgb.shape[:2], 255, np.uint8) if picture.alpha is None else picture.alpha
    original = images.fit(np.dstack([picture.rgb, alpha]), 2 * WINDOW)
    height, width = original.shape[:2]
    side = int(np.hypot(width, height)) + 2
    views = [original, original[:, ::-1]]
    for degrees in TURNS:
        turn = cv2.getRotationMatrix2D((width / 2, height / 2), degrees, 1)
        turn[:, 2] += (side - width) / 2, (side - height) / 2
        views.append(np.asarray(cv2.warpAffine(original, turn, (side, side)), np.uint8))
    return [_fill_square(view) for view in views]


def split(views: Views, unit: int, share: float, rng: np.random.Generator) -> tuple[Views, Views]:
    """A training `share` of each label and the rest, in which runs of `unit` pictures stay together."""
    training = np.zeros(len(views), bool)
    for label in range(len(views.names)):
        runs = rng.permutation(np.flatnonzero(views.label_ids == label).reshape(-1, unit))
        training[runs[: min(round(share * len(runs)), len(runs) - 1)]] = True
    return views[np.flatnonzero(training)], views[np.flatnonzero(~training)]


def shifted(rgb: Pixels, rng: np.random.Generator) -> Pixels:
    """Moved by up to ten pixels either way along each axis (section 5.2, A)."""
    y, x = rng.integers(2 * MAX_SHIFT + 1, size=2)
    return np.pad(rgb, ((MAX_SHIFT,) * 2, (MAX_SHIFT,) * 2, (0, 0)))[y : y + WINDOW, x : x + WINDOW].copy()


def scenes(views: Views, ground: str, order: int, objects: int, seed: int) -> Iterator[Scene]:
    """Scenes with about `objects` in all. Asking for more adds to the same ones, so methods share them."""
    rng = np.random.default_rng([seed, GROUNDS.index(ground), order])
    for _ in range(max(objects // order, 1)):
        labels = rng.choice(len(views.names), order, replace=order > len(views.names))
        chosen = np.array([rng.choice(np.flatnonzero(views.label_ids == label)) for label in labels])
        yield compose(views[chosen], ground, rng)


def compose(views: Views, ground: str, rng: np.random.Generator) -> Scene:
    """Paste the views at random places, where their squares do not overlap."""
    rgb = noise(rng) if ground == "noise" else np.zeros((SCENE, SCENE, 3), np.uint8)
    corners = _scatter(len(views), rng)
    for view, (x, y) in zip(views.pixels, corners, strict=True):
        behind = rgb[y : y + WINDOW, x : x + WINDOW]
        behind[:] = cv2.add(images.over_black(behind, 255 - view[..., 3]), view[..., :3])
    origins = boxes.as_boxes(np.tile(corners, 2))
    tight = origins + boxes.as_boxes([_outline(view) for view in views.pixels])
    return Scene(rgb, origins + boxes.as_boxes([0, 0, WINDOW, WINDOW]), tight, views.label_ids)


def noise(rng: np.random.Generator) -> Pixels:
    """Coloured Perlin noise of three grains between 8 and 128 pixels, blurred."""
    total = np.sum([_perlin(round(SCENE / grain), rng) for grain in 2 ** rng.uniform(3, 7, 3)], axis=0)
    coloured = np.asarray(cv2.GaussianBlur(np.dstack(list(total)), (0, 0), rng.uniform(1, 3)), np.float32)
    return np.asarray(np.clip(128 + coloured * (rng.uniform(30, 55) / coloured.std()), 0, 255), np.uint8)


def _perlin(cells: int, rng: np.random.Generator) -> Floats:
    """Three planes of gradient noise. Its fade is separable, so the sum over knots is a matrix product."""
    offsets = (np.linspace(0, cells, SCENE)[:, None] - np.arange(cells + 1)).astype(np.float32)
    nearness = np.maximum(1 - np.abs(offsets), 0)
    fade = nearness**3 * (10 - 15 * nearness + 6 * nearness**2)
    ramp = fade * offsets
    angles = 2 * np.pi * rng.random((3, cells + 1, cells + 1), np.float32)
    return np.asarray(fade @ np.cos(angles) @ ramp.T + ramp @ np.sin(angles) @ fade.T, np.float32)


def _scatter(count: int, rng: np.random.Generator) -> Indices:
    while True:
        free = np.ones((SCENE - WINDOW + 1,) * 2, bool)
        corners: list[tuple[int, int]] = []
        while len(corners) < count and free.any():
            y, x = divmod(int(rng.choice(np.flatnonzero(free))), len(free))
            free[max(y - WINDOW + 1, 0) : y + WINDOW, max(x - WINDOW + 1, 0) : x + WINDOW] = False
            corners.append((x, y))
        if len(corners) == count:
            return np.array(corners)


def _outline(rgba: Pixels) -> tuple[int, int, int, int]:
    x, y, width, height = cv2.boundingRect((rgba[..., 3] > OPAQUE).astype(np.uint8))
    return x, y, x + width, y + height


def _fill_square(rgba: Pixels) -> Pixels:
    left, top, right, bottom = _outline(rgba)
    extent = np.array([right - left, bottom - top])
    width, height = np.maximum(np.rint(extent * WINDOW / extent.max()), 1).astype(int).tolist()
    square = np.zeros((WINDOW, WINDOW, 4), np.uint8)
    x, y = (WINDOW - width) // 2, (WINDOW - height) // 2
    square[y : y + height, x : x + width] = images.resize(rgba[top:bottom, left:right], (width, height))
    return square


def _read(folder: Path, kinds: tuple[Kind, ...]) -> Iterator[tuple[str, Picture]]:
    with Archive(folder) as archive:
        examples = [example for example in read_dataset(archive).examples if example.kind in kinds]
        labels = [example.labels[0] for example in examples]
        if len(set(labels)) < 2 or min(map(labels.count, set(labels))) < 2:
            wanted = "images" if "window" in kinds else "cut-outs"
            raise InvalidInput(f"{folder} needs two or more class folders, each with two or more {wanted}.")
        yield from ((example.labels[0], example.picture()) for example in examples)


def _labelled(pictures: list[tuple[str, Pixels]]) -> Views:
    names, label_ids = np.unique([label for label, _ in pictures], return_inverse=True)
    return Views(np.stack([pixels for _, pixels in pictures]), label_ids, tuple(names.tolist()))
