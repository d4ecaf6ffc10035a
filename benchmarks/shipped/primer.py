"""Trains the primer: the HTMs and the class-agnostic finder that every `fast` model starts from."""

import io
import sys

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image

from benchmarks.shipped import pictures
from foveate.core import examples, images, model_file
from foveate.core.arrays import Pixels
from foveate.core.attention.pyramid import Pyramid
from foveate.core.datasets import clutter
from foveate.core.datasets.studio import Studio
from foveate.core.examples import Example
from foveate.core.progress import silent
from foveate.core.recipes import fast, finding

EFFORT = finding.Effort(glance_steps=16_000, fixation_steps=10_000, rate=0.025, recolour=0.4)
SETS, SCENES_A_SET = 7, 1200  # each set has new disguises and new backgrounds
SIDE = 128
LABEL = "object"


def build() -> None:
    rng = np.random.default_rng(0)
    files = pictures.emoji()
    emoji = [
        Image.open(io.BytesIO(files[code])).convert("RGBA").resize((SIDE, SIDE), Image.Resampling.BOX)
        for code in pictures.pretraining_codes()
    ]
    scenes = []
    for _ in range(SETS):
        studio = Studio.of([disguised(each, rng) for each in emoji], [LABEL], Pyramid(), rng)
        scenes += studio.scenes(SCENES_A_SET, rng)
    data = model_file.dump(
        finding.learn(finding.Finder.untaught(fast.PLANS, scenes, rng), scenes, EFFORT, True, rng, silent)
    )
    pictures.write(pictures.ROOT / "models", {fast.PRIMER: data})
    print(f"primer: {len(data) / 1e6:.1f} MB", file=sys.stderr)


def disguised(emoji: Image.Image, rng: Generator) -> Example:
    """Emoji are round, smooth and bright. Real objects are also long, spindly, textured, dull and dark."""
    rgba = with_limbs(np.array(emoji), rng) if rng.random() < 0.45 else np.array(emoji)
    if rng.random() < 0.75:
        texture = clutter.photo(clutter.bundled_photos(), SIDE, rng).astype(np.float32)
        own = cv2.transform(rgba[..., :3], np.eye(3) * (colour := rng.random()) + (1 - colour) / 3).astype(
            np.float32
        )
        grain = (texture - texture.mean((0, 1))) * rng.uniform(0.2, 1.2)
        paint = own + grain if rng.random() < 0.7 else texture + (own - own.mean((0, 1))) / 2
        rgba[..., :3] = 255 * (paint / 255).clip(0, 1) ** rng.uniform(0.8, 2.5)
    image = Image.fromarray(rgba)
    if rng.random() < 0.6:
        image = image.rotate(rng.uniform(0, 360), Image.Resampling.BILINEAR, expand=True)
        image = image.resize((image.width, round(image.height * rng.uniform(0.3, 1))), Image.Resampling.BOX)
        image = image.rotate(rng.uniform(0, 360), Image.Resampling.BILINEAR, expand=True)
    file = io.BytesIO()
    image.save(file, "PNG", compress_level=0)
    return examples.single(file.getvalue(), "", LABEL, "cutout")


def with_limbs(rgba: Pixels, rng: Generator) -> Pixels:
    """A smaller body, from which a few bent lines of its own colours stick out, some with a knob."""
    side = round(SIDE * rng.uniform(0.35, 0.75))
    corner = rng.integers(SIDE - side + 1, size=2)
    body = images.resize(rgba, (side, side))
    inside = np.argwhere(body[..., 3] > 200)
    if not len(inside):
        return rgba
    canvas = np.zeros_like(rgba)
    for row, column in inside[rng.integers(len(inside), size=rng.integers(1, 5))]:
        root, tip = corner + np.array([column, row]), rng.uniform(8, SIDE - 8, 2)
        knee = (root + tip) / 2 + rng.normal(0, 8, 2)
        colour, width = [*body[row, column, :3].tolist(), 255], int(rng.integers(2, 11))
        cv2.polylines(canvas, [np.array([root, knee, tip], np.int32)], False, colour, width)
        if rng.random() < 0.4:
            knob = (tip.tolist(), rng.uniform((6, 10), (14, 50)).tolist(), rng.uniform(0, 180))
            cv2.ellipse(canvas, knob, colour, cv2.FILLED)
    whole = Image.fromarray(canvas)
    whole.alpha_composite(Image.fromarray(body), (int(corner[0]), int(corner[1])))
    return np.array(whole)
