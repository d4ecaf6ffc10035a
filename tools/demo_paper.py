"""Trains `demo-paper` by the 2018 paper's protocol, and writes its card and its sample scenes."""

from dataclasses import replace
from itertools import chain

import numpy as np
from PIL import Image

from benchmarks.experiments import data, measures, published
from benchmarks.experiments.data import CONDITIONS, Scene
from benchmarks.experiments.detection import Trial
from foveate.core import evaluation, examples, model_file
from foveate.core.detections import Detections
from foveate.core.detector import Detector
from foveate.core.imaging.images import Picture
from foveate.core.model import Model
from foveate.core.recipes.paper import PaperRecipe
from tools import pictures, samples

Condition = tuple[str, int]  # a ground, and the number of objects in a scene

NAME = "demo-paper"
OBJECTS = 400  # in the scenes of each ground and order
SAMPLES = {"paper": ("black", 4), "paper-2": ("black", 8), "paper-3": ("noise", 4)}
MEASURES = {"Correct detection rate": "paper CDR", "Recall": "paper recall"}

DESCRIPTION = "The 2018 paper's system, for study. It knows only emoji of 128 pixels, on black or on noise."
REASON = "It is the 2018 paper's system, trained by that paper's protocol."
NOTE = "Scored on the paper's kind of scene, made of held-out views. An object's box is its 128-pixel square."
CARD = """\
# {name}

The system of the 2018 paper, as a `paper` model of {count} kinds of emoji:
{labels}.

It does the paper's task: objects that fill 128² squares, in a 512² scene of black or of coloured noise.
`examples/paper*.jpg` are scenes of its test, each the first on which it does as well as on average. It has
no background class, so in any other image it gives each salient window a name.

## Training

Each of {objects} objects has ten views: itself, its mirror image and eight rotations. It learned from a
random {fraction:.0%} of the views. `make models` rebuilds it and this card. The pictures are Microsoft's
Fluent emoji (MIT licence; see [CREDITS.md](CREDITS.md)), and their sorting into classes is model-labelled.

## Scores

Percentages by the paper's protocol, **with the published figure in brackets**. A column is the ground and the
number of objects in a scene, and its scenes hold {placed} held-out views. As in the paper, these are views of
objects that it was trained on, and a window is right if it touches an object of its label.

| | {columns} |
|---|{rules}
{rows}

The paper's own pictures are not available, so only the trends compare.
[papers.md](../docs/papers.md) reruns all of its tables on photographed objects, and with stricter rules.
"""


def build() -> None:
    views = data.read_cutouts(pictures.class_folders())
    trial = Trial.of(views, "view", seed=0, objects=OBJECTS, singles=0)
    train, rng = trial.train, np.random.default_rng(trial.seed)
    detector = PaperRecipe().learn_windows(train.rgb, train.label_ids, train.names, rng)
    scenes = {condition: trial.scenes(*condition) for condition in CONDITIONS}

    found = {key: [detector.detect(Picture.of(scene.rgb)) for scene in some] for key, some in scenes.items()}

    labelled = [
        examples.in_memory(scene.rgb, scene.squares, _labels(scene, detector))
        for scene in chain(*scenes.values())
    ]
    scores = replace(evaluation.evaluate(labelled, [*chain(*found.values())], 0), note=NOTE, mistakes=())
    files = {
        NAME + model_file.SUFFIX: model_file.dump(Model(detector, "paper", REASON, scores, DESCRIPTION)),
        f"{NAME}.md": card(detector, scenes, found, len(views) // data.VIEWS).encode(),
    }
    pictures.write(pictures.ROOT / "models", files)
    for name, condition in SAMPLES.items():
        scene = typical(scenes[condition], found[condition])
        objects = zip(_labels(scene, detector), scene.squares, strict=True)
        samples.save(
            name, Image.fromarray(scene.rgb), objects, quality=100
        )  # ringing on black would be edges


def typical(scenes: list[Scene], found: list[Detections]) -> Scene:
    """The first scene with the lowest recall that is not below the mean."""
    recalls = np.array(
        [measures.detection([s], [d])["once recall"] for s, d in zip(scenes, found, strict=True)]
    )
    return scenes[np.where(recalls < recalls.mean(), np.inf, recalls).argmin()]


def card(
    detector: Detector,
    scenes: dict[Condition, list[Scene]],
    found: dict[Condition, list[Detections]],
    objects: int,
) -> str:
    theirs, rows = published.figures("paper"), {title: [title] for title in MEASURES}
    for background, order in CONDITIONS:
        ours = measures.detection(scenes[background, order], found[background, order])
        for title, measure in MEASURES.items():
            rows[title].append(f"{ours[measure]:.0f} ({theirs[f'{background} {order} {measure}']:.0f})")
    return CARD.format(
        name=NAME,
        count=len(detector.labels),
        labels=", ".join(f"`{label}`" for label in detector.labels),
        objects=objects,
        fraction=data.TRAIN_FRACTION,
        placed=OBJECTS,
        columns=" | ".join(f"{background} {order}" for background, order in scenes),
        rules="---|" * len(scenes),
        rows="\n".join(f"| {' | '.join(row)} |" for row in rows.values()),
    )


def _labels(scene: Scene, detector: Detector) -> list[str]:
    return [detector.labels[i] for i in scene.label_ids]
