"""What each of the three HTMs of `fast`, and their temporal pooling, add on objects that were never seen.

    python -m benchmarks.ablation [--cutouts DIR] [--backgrounds DIR] [--seed 0]

Each variant is learned without the primer, which has all three networks, so all score below `fast` itself.
"""

import argparse
from dataclasses import replace
from itertools import cycle
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from benchmarks.experiments import data
from foveate.core import boxes, evaluation, examples
from foveate.core.arrays import Pixels
from foveate.core.examples import Example
from foveate.core.recipes.fast import PLANS, FastRecipe
from foveate.core.synthesis import clutter, copy_paste
from foveate.core.synthesis.sprites import SPRITE_SIDE, Sprite, trimmed
from tools import pictures

SCENES, OBJECTS = 100, 8
VARIANTS = {
    "all three networks": PLANS,
    **{f"without {plan.sense}": tuple(other for other in PLANS if other != plan) for plan in PLANS},
    "no temporal pooling, as many beliefs": tuple(replace(plan, centres=plan.groups) for plan in PLANS),
    "no temporal pooling, as many centres": tuple(replace(plan, groups=plan.centres) for plan in PLANS),
}


def scenes(views: data.Views, grounds: list[Pixels], rng: np.random.Generator) -> list[Example]:
    made = []
    for _, ground in zip(range(SCENES), cycle(grounds)):
        drawn = views[rng.choice(len(views), OBJECTS)]
        sprites = [
            Sprite(trimmed(rgba), label, "")
            for rgba, label in zip(drawn.pixels, drawn.label_ids, strict=True)
        ]
        scene = copy_paste.compose(ground, [(sprite, SPRITE_SIDE) for sprite in sprites], False, rng)
        labels = [views.names[sprite.label_id] for sprite in scene.sprites]
        made.append(examples.in_memory(scene.rgb, boxes.clip(scene.xyxy, *scene.instances.shape), labels))
    return made


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.ablation", description=__doc__)
    parser.add_argument(
        "--cutouts", type=Path, help="a folder per class; by default the shipped models' emoji"
    )
    parser.add_argument(
        "--backgrounds", type=Path, help="a folder of JPEG photos; by default composed clutter"
    )
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng, side = np.random.default_rng(options.seed), data.SCENE
    views = data.read_cutouts(options.cutouts or pictures.class_folders())
    train, test = data.split(views, data.VIEWS, data.TRAIN_FRACTION, rng)
    taught = [
        examples.single(pictures.png(Image.fromarray(view)), "", train.names[label], "cutout")
        for view, label in zip(train.pixels, train.label_ids, strict=True)
    ]
    if options.backgrounds:
        paths = sorted(options.backgrounds.glob("*.jpg"))
        photos = [np.array(ImageOps.fit(Image.open(path).convert("RGB"), (side, side))) for path in paths]
    else:
        photos = [clutter.dead_leaves(clutter.bundled_photos(), side, rng) for _ in range(SCENES)]
    tests = [scenes(test, grounds, rng) for grounds in ([data.noise(rng) for _ in range(SCENES)], photos)]

    print("| AP50 | On noise | On photos |\n|---|---|---|")
    for name, plans in VARIANTS.items():
        detector = FastRecipe(plans).learn(taught, train.names, np.random.default_rng(options.seed))
        scores = (f"{evaluation.score(detector, each).ap50:.3f}" for each in tests)
        print(f"| {name} | {' | '.join(scores)} |", flush=True)


if __name__ == "__main__":
    main()
