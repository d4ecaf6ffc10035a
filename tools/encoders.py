"""Builds the frozen parts of the search encoders, from emoji and scikit-image's photos.

Collections depend on every value in these files. After a release, a rebuilt one needs a new encoder id.
"""

import numpy as np
from numpy.random import Generator

from foveate.core import examples, model_file
from foveate.core.fast.learned_attention import LearnedAttention
from foveate.core.fast.pyramid import Pyramid
from foveate.core.recipes import fast
from foveate.core.recipes.fast.scene_sampler import SceneSampler
from foveate.core.retrieval import htm, regions
from foveate.core.synthesis import clutter
from tools import classes, pictures

ENCODERS = pictures.ROOT / "models" / "encoders"
OBJECTS = 800
SQUARES = 3000
PHOTO_FRACTION = 0.7


def sampler(rng: Generator) -> SceneSampler:
    """Scenes of emoji of every kind, under one label. Variants, such as skin tones, are left out."""
    codes = sorted({code for code in pictures.emoji() if "-" not in code} - classes.UNSEEN)
    cutouts = [
        examples.single(pictures.emoji()[code], code, "object", "cutout")
        for code in rng.permutation(codes)[:OBJECTS]
    ]
    return SceneSampler.of(cutouts, ["object"], Pyramid(), rng)


def build_htm() -> None:
    rng = np.random.default_rng(0)
    scenes, photos = sampler(rng), clutter.bundled_photos()
    squares = [
        clutter.photo(photos, htm.SIDE, rng)
        if rng.random() < PHOTO_FRACTION
        else scenes.scene(rng, htm.SIDE).rgb
        for _ in range(SQUARES)
    ]
    pictures.write(ENCODERS, {"htm-1.safetensors": model_file.dump(htm.learn(np.array(squares), rng))})


def build_windows() -> None:
    """A copy of the pretrained localizer's attention, which later releases are free to retrain."""
    localizer = fast.pretrained_localizer()
    attention = LearnedAttention(localizer.networks, localizer.proposal_head, regions.PYRAMID)
    pictures.write(ENCODERS, {"windows-1.safetensors": model_file.dump(attention)})


def build_all() -> None:
    build_windows()
    build_htm()
