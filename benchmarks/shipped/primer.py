"""Trains the primer: the HTMs and the class-agnostic finder that every `fast` model starts from."""

import io
import sys

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image

from benchmarks.shipped import pictures
from foveate.core import examples, model_file
from foveate.core.attention.pyramid import Pyramid
from foveate.core.datasets import clutter
from foveate.core.datasets.studio import Studio
from foveate.core.examples import Example
from foveate.core.progress import silent
from foveate.core.recipes import fast, finding

EFFORT = finding.Effort(glance_steps=10_000, fixation_steps=6000, rate=0.03, recolour=0.4)
SETS, SCENES_A_SET = 5, 1200  # each set has new disguises and new backgrounds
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
    data = model_file.dump(finding.learn(fast.PLANS, scenes, EFFORT, True, rng, silent))
    pictures.write(pictures.ROOT / "models", {fast.PRIMER: data})
    print(f"primer: {len(data) / 1e6:.1f} MB", file=sys.stderr)


def disguised(emoji: Image.Image, rng: Generator) -> Example:
    """Emoji are round, smooth and bright. Real objects are also long, textured, dull and dark."""
    rgba = np.array(emoji)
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
