"""Writes `examples/`: scenes of objects that no model was trained on, and a small dataset to train on."""

import json
import shutil
from collections.abc import Callable, Iterable

import numpy as np
from PIL import Image, ImageEnhance, ImageFilter, ImageOps

from foveate.app.schemas import Box
from foveate.core import boxes
from tools import classes, pictures

EXAMPLES = pictures.ROOT / "examples"
SAMPLES = pictures.ROOT / "app" / "web" / "samples"
CUTOUT_SIDE = 128
GAP = 14  # pixels between objects

Ground = Callable[[np.random.Generator], Image.Image]
Objects = Iterable[tuple[str, Iterable[float]]]


def mottled(rng: np.random.Generator) -> Image.Image:
    """Coloured noise of three grains."""
    grains = [Image.fromarray(rng.integers(256, size=(n, n, 3), dtype=np.uint8)) for n in (4, 11, 30)]
    layers = np.stack([np.asarray(grain.resize((512, 512), Image.Resampling.BICUBIC)) for grain in grains])
    mixed = Image.fromarray(np.average(layers, 0, (4, 3, 2)).astype(np.uint8))
    return ImageEnhance.Color(mixed.filter(ImageFilter.GaussianBlur(4))).enhance(0.7)


def planks(rng: np.random.Generator) -> Image.Image:
    """A wooden table: boards of different shades, with a grain along them and a gap between them."""
    streaks = Image.fromarray(rng.integers(256, size=(200, 8), dtype=np.uint8))
    grain = np.asarray(streaks.resize((640, 480), Image.Resampling.BICUBIC))
    shades = np.repeat(rng.uniform(60, 140, 5), 96) * (np.arange(480) % 96 < 93)
    wood = Image.fromarray((0.35 * grain + shades[:, None]).astype(np.uint8))
    return ImageOps.colorize(wood, (45, 25, 12), (205, 160, 110))


def tablecloth(rng: np.random.Generator) -> Image.Image:
    """Gingham, a little askew: sharp edges everywhere."""
    stripes = np.arange(800) // 36 % 2
    weave = (stripes[:, None] + stripes) * 110 + rng.integers(30, size=(800, 800))
    cloth = (
        Image.fromarray(weave.astype(np.uint8)).rotate(9, Image.Resampling.BICUBIC).crop((80, 160, 720, 640))
    )
    return ImageOps.colorize(cloth, (240, 236, 225), (70, 130, 110))


SETTINGS: dict[str, tuple[Ground, tuple[int, int]]] = {  # the ground, and the range of the objects' sides
    "scene": (mottled, (116, 128)),
    "scene-2": (planks, (84, 170)),
    "scene-3": (tablecloth, (90, 140)),
    "dataset-scene": (mottled, (110, 150)),
}


def write_all() -> None:
    shutil.rmtree(EXAMPLES / "dataset", ignore_errors=True)
    taught = [
        (label, c)
        for label, codes in classes.TUTORIAL.items()
        for c in codes.split()
        if c not in classes.UNSEEN
    ]
    files = {f"dataset/{label}/{c}.png": pictures.png(pictures.cutout(c, CUTOUT_SIDE)) for label, c in taught}
    pictures.write(EXAMPLES, files)
    for seed, (name, codes) in enumerate(classes.SCENES.items()):
        background, sides = SETTINGS[name]
        rng = np.random.default_rng(seed)
        save(name, *compose(codes.split(), background(rng), sides, rng), on_page=name.startswith("scene"))


def save(
    name: str, image: Image.Image, objects: Objects = (), *, quality: int = 92, on_page: bool = True
) -> None:
    """With its true objects, if they are known. The page has a copy, as a link would break on Windows."""
    path = EXAMPLES / f"{name}.jpg"
    image.save(path, quality=quality, subsampling=0)
    if on_page:
        shutil.copy(path, SAMPLES)
    if listed := [json.dumps({"label": label, "box": Box.of(box).model_dump()}) for label, box in objects]:
        path.with_suffix(".json").write_text("[\n  " + ",\n  ".join(listed) + "\n]\n")


def compose(
    codes: list[str], background: Image.Image, sides: tuple[int, int], rng: np.random.Generator
) -> tuple[Image.Image, Objects]:
    """The objects, a little turned, at random places where none touches another; and their true boxes."""
    cutouts = []
    for code in codes:
        turned = pictures.cutout(code).rotate(rng.uniform(-12, 12), Image.Resampling.BICUBIC, expand=True)
        turned = turned.crop(pictures.outline_box(turned))
        turned.thumbnail((int(rng.integers(*sides)),) * 2, Image.Resampling.LANCZOS)
        cutouts.append(turned)
    places = _places(cutouts, background.size, rng)
    for cutout, box in zip(cutouts, places, strict=True):
        background.paste(cutout, (box[0], box[1]), cutout)
    return background, [(classes.LABEL_OF[code], box) for code, box in zip(codes, places, strict=True)]


def _places(cutouts: list[Image.Image], size: tuple[int, int], rng: np.random.Generator) -> list[list[int]]:
    placed: list[list[int]] = []
    while len(placed) < len(cutouts):
        extent = np.array(cutouts[len(placed)].size)
        corners = rng.integers(GAP, size - extent - GAP, (200, 2))
        tries = np.hstack([corners, corners + extent])
        grown = boxes.as_boxes(tries + np.array([-GAP, -GAP, GAP, GAP]))
        free = tries[~boxes.intersections(grown, boxes.as_boxes(placed)).any(1)]
        placed = [*placed, free[0].tolist()] if len(free) else []
    return placed
