"""What training does with unlabelled photos: it tests whether they help, and says which to label first."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from foveate.core import evaluation, parallel
from foveate.core.detections import Detections
from foveate.core.evaluation import metrics
from foveate.core.examples import Example
from foveate.core.postprocess import novelty
from foveate.core.progress import Progress, span
from foveate.core.training import self_training, validation
from foveate.core.training.cross_validation import CrossValidation, TrainingSet

MAX_RANKED, MAX_LEARNED = 500, 40  # photos; each takes as long as a request
MIN_GAIN = 0.005  # of AP50, after one standard error is taken off
NOVELTY_WEIGHT = 2  # of a wholly novel photo, beside 1 for the one that the model doubts most


def gain(
    run: CrossValidation, training_set: TrainingSet, photos: Sequence[Example], progress: Progress
) -> float | None:
    """How much AP50 on held-out examples rises when each fold also learns from its own pseudo-labels.

    It is None unless that is more than luck.
    """
    if not run.evaluation.conclusive:
        return None
    scenes: list[validation.ValidationScene] = []
    found: list[Detections] = []
    for n, (checkpoint, fold) in enumerate(zip(run.checkpoints, run.folds, strict=True)):
        step = span(progress, n / len(run.folds), (n + 1) / len(run.folds))
        teacher = replace(checkpoint.detector, calibration=run.detector.calibration)
        guessed = self_training.predictions(teacher, photos, span(step, 0, 0.2))
        examples = training_set.chosen(fold.train) + self_training.from_student(
            photos, guessed, run.detector.threshold
        )
        rng, learning = np.random.default_rng([training_set.seed, n, 2]), span(step, 0.2, 0.9)
        student = run.recipe.learn(examples, training_set.labels, rng, learning, teacher, run.features)
        new_scenes, raw = training_set.validate(student, fold.held, n, span(step, 0.9, 1))
        scenes += new_scenes
        found += map(run.detector.calibrated, raw)
    images, groups = [scene.example for scene in scenes], np.array([scene.group for scene in scenes])
    rise, error = metrics.ap50_gain(evaluation.tallies(images, found, groups), run.tallies)
    return rise if rise - error > MIN_GAIN else None


def by_worth(
    photos: Sequence[Example], found: Sequence[Detections], labelled: Sequence[Example]
) -> tuple[str, ...]:
    """Active learning: ids by the model's doubt, and by how unlike a photo is to all that come before it.

    The second part is the greedy core-set of Sener and Savarese (2018), and keeps near copies apart.
    """
    if not photos:
        return ()
    doubt = np.sqrt([np.sum(each.confidence * (1 - each.confidence)) for each in found])
    doubt /= max(doubt.max(), 1e-9)
    known = [each for each in labelled if each.kind == "photo"][: novelty.MAX_EXAMPLES]
    own, others = np.split(np.array(parallel.map(novelty.of_example, [*photos, *known])), [len(photos)])
    apart = np.array([novelty.distances(others, each).min(initial=novelty.MIN_RADIUS) for each in own])
    order: list[int] = []
    for _ in photos:
        newness = np.minimum(apart / novelty.MIN_RADIUS, 1)
        worth = doubt * newness**0.25 + NOVELTY_WEIGHT * newness**2
        worth[order] = -1
        order.append(int(worth.argmax()))
        apart = np.minimum(apart, novelty.distances(own, own[order[-1]]))
    return tuple(photos[i].id for i in order)
