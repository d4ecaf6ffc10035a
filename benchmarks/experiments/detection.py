"""One trial of the 2018 paper's protocol: a method learns from one split and is measured on its scenes."""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from benchmarks.experiments import data, measures, sliding
from benchmarks.experiments.cascades import Cascades
from benchmarks.experiments.data import CONDITIONS, GROUNDS, ORDERS, Scene, SplitBy, Views
from benchmarks.experiments.measures import Figures
from benchmarks.experiments.templates import Templates
from foveate.core import examples, training
from foveate.core.arrays import Floats, Indices, Pixels
from foveate.core.detections import Detections
from foveate.core.detector import Detector
from foveate.core.htm.architecture import LevelPlan
from foveate.core.imaging.images import Picture
from foveate.core.recipes.paper import PaperRecipe

TUNING_SEEDS = 1_000_000  # added to a split's seed, so that tuning sees other scenes than scoring
SECOND_LEVEL = LevelPlan(grid=4, groups=128, spread=2, inference="max")
THIRD_LEVEL = LevelPlan(grid=1, groups=256, spread=2, inference="max")
RECIPES = {
    "paper": PaperRecipe(),
    "narrow σ": PaperRecipe(levels=(LevelPlan(spread=1.25, inference="max"),)),
    "2 levels": PaperRecipe(levels=(LevelPlan(), SECOND_LEVEL)),
    "3 levels": PaperRecipe(levels=(LevelPlan(), SECOND_LEVEL, THIRD_LEVEL)),
}


@dataclass(frozen=True, eq=False)
class Trial:
    """`objects` are placed in the scenes of each ground and order, and `singles` views are shown alone."""

    train: Views
    test: Views
    seed: int
    objects: int
    singles: int

    @classmethod
    def of(cls, views: Views, by: SplitBy, seed: int, objects: int, singles: int) -> Trial:
        unit = data.VIEWS if by == "object" else 1
        train, test = data.split(views, unit, data.TRAIN_FRACTION, np.random.default_rng(seed))
        return cls(train, test, seed, objects, singles)

    def scenes(self, ground: str, order: int) -> list[Scene]:
        return list(data.scenes(self.test, ground, order, self.objects, self.seed))


def paper(trial: Trial, recipe: str = "paper") -> dict[str, Figures]:
    """The paper's system, or a variant of it."""
    rng = np.random.default_rng(trial.seed)
    detector = RECIPES[recipe].learn_windows(trial.train.rgb, trial.train.label_ids, trial.train.names, rng)
    return {recipe: _measure(detector, trial)}


def fast(trial: Trial) -> dict[str, Figures]:
    """The `fast` preset, trained as a user would, on the views as transparent PNG files."""
    taught = []
    for i, (view, label_id) in enumerate(zip(trial.train.pixels, trial.train.label_ids, strict=True)):
        file = io.BytesIO()
        blended = Image.frombytes("RGBa", view.shape[:2], view.tobytes())
        blended.convert("RGBA").save(file, "PNG", compress_level=1)
        taught.append(examples.single(file.getvalue(), f"{i}.png", trial.train.names[label_id], "cutout"))
    return {"fast": _measure(training.train(taught, "fast", seed=trial.seed).detector, trial)}


def cascade(trial: Trial, feature: str) -> dict[str, Figures]:
    return _slide(Cascades.learn(feature, trial.train, np.random.default_rng(trial.seed)).scores, trial)


def templates(trial: Trial) -> dict[str, Figures]:
    return _slide(Templates.learn(trial.train).scores, trial)


def _measure(detector: Detector, trial: Trial) -> Figures:
    """Figures are named `ground order measure`, but for those of single objects."""

    def accuracy(pictures: Sequence[Pixels], label_ids: Indices) -> float:
        answers = [detector.classify(Picture.of(rgb)).argmax() for rgb in pictures]
        return measures.percent(np.equal(answers, label_ids).sum(), len(pictures))

    if detector.labels != trial.test.names:
        raise ValueError("the detector numbers its labels differently from the data")
    rng = np.random.default_rng(trial.seed)
    singles = trial.test[rng.permutation(len(trial.test))[: trial.singles]]
    figures = {
        "single": accuracy(list(singles.rgb), singles.label_ids),
        "shifted": accuracy([data.shifted(rgb, rng) for rgb in singles.rgb], singles.label_ids),
    }
    whole: list[Scene] = []
    for ground, order in CONDITIONS:
        scenes = trial.scenes(ground, order)
        found = [detector.detect(Picture.of(scene.rgb)) for scene in scenes]
        measured = measures.detection(scenes, found) | measures.attention(scenes, [d.xyxy for d in found])
        figures |= {f"{ground} {order} {name}": value for name, value in measured.items()}
        whole += scenes if order == 1 else []
    figures["no attention"] = accuracy([s.rgb for s in whole], np.concatenate([s.label_ids for s in whole]))
    return figures


def _slide(scores: Callable[[Pixels], dict[str, Floats]], trial: Trial) -> dict[str, Figures]:
    """Each variant gets a threshold for each ground, tuned on further scenes of the test views.

    That favours the baselines: `paper` and `fast` neither see test views nor know the ground.
    """

    def search(scenes: list[Scene]) -> dict[str, list[Detections]]:
        found: dict[str, list[Detections]] = {}
        for scene in scenes:
            for variant, maps in scores(scene.rgb).items():
                found.setdefault(variant, []).append(sliding.peaks(maps, trial.test.names))
        return found

    figures: dict[str, Figures] = {}
    for ground in GROUNDS:
        seed, objects = TUNING_SEEDS + trial.seed, trial.objects // 3
        tuning = [s for order in ORDERS for s in data.scenes(trial.test, ground, order, objects, seed)]
        thresholds = {name: sliding.best_threshold(tuning, found) for name, found in search(tuning).items()}
        for order in ORDERS:
            scenes = trial.scenes(ground, order)
            for variant, found in search(scenes).items():
                measured = measures.detection(scenes, [d[d.confidence >= thresholds[variant]] for d in found])
                figures.setdefault(variant, {}).update(
                    {f"{ground} {order} {k}": v for k, v in measured.items()}
                )
    return figures
