"""Cross-validates one recipe: trains it on each fold, then calibrates and scores it on what was held out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from foveate.core import evaluation
from foveate.core.arrays import Indices
from foveate.core.detections import Detections
from foveate.core.detector import Detector
from foveate.core.evaluation import Evaluation
from foveate.core.evaluation.metrics import Tally
from foveate.core.examples import Example
from foveate.core.leakage.grouping import Grouping
from foveate.core.progress import Progress, span
from foveate.core.recipes.feature_cache import FeatureCache
from foveate.core.recipes.protocol import Recipe, Selective
from foveate.core.training import cross_fitting, holdout, validation
from foveate.core.training.cache import Cache, Checkpoint, digests
from foveate.core.training.holdout import Fold

FOLDS = 4
LEARNED, SELECTED = 0.85, 0.92  # the progress at which these steps end
LEAK_NOTE = (
    "The held-out images overlap those of training, as frames of one video do, so the scores are too high. "
    "Add images of other places and objects."
)


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """The examples of one training. A catalogue must `keep_cutouts`: no pack shot stands for another."""

    examples: Sequence[Example]
    labels: tuple[str, ...]
    grouping: Grouping
    seed: int
    keep_cutouts: bool = False

    @cached_property
    def test(self) -> Indices:
        """The examples that nothing may be learned, fitted or chosen on."""
        return holdout.for_testing(self.examples, self.grouping)

    def chosen(self, indices: Indices) -> list[Example]:
        return [self.examples[i] for i in indices]

    def folds(self, most: int) -> list[Fold]:
        """One fold, or as many more as it takes for the held-out examples to tell something."""
        folds = holdout.folds(self.examples, self.grouping, FOLDS, self.seed, keep_cutouts=self.keep_cutouts)[
            :most
        ]
        return next((folds[:count] for count in range(1, len(folds)) if self._tells(folds[:count])), folds)

    def is_conclusive(self, most_folds: int) -> bool:
        """Whether enough can be held out for scores to mean something."""
        return self._tells(self.folds(most_folds))

    def resumed(self, checkpoint: Checkpoint, fold: Fold) -> Fold | None:
        """The fold less the held-out examples that a checkpoint has seen, or None if that is of no use."""
        seen = set(checkpoint.seen)
        grouping = Grouping.of_sources(self.grouping.sources) if fold.leaks else self.grouping
        is_known = grouping.related(np.flatnonzero([example.id in seen for example in self.examples]))
        held = fold.held[~is_known[fold.held]]
        if (
            is_known[self.test].any()
            or 2 * len(held) < len(fold.held)
            or not checkpoint.suits(self.chosen(fold.train))
        ):
            return None
        returned = np.intersect1d(
            fold.held[~grouping.related(held)[fold.held]], holdout.trainable(self.examples)
        )
        return replace(fold, train=np.union1d(fold.train, returned), held=held)

    def validate(
        self, detector: Detector, held: Indices, part: int, progress: Progress
    ) -> tuple[list[validation.ValidationScene], list[Detections]]:
        """Scenes of `held` and the raw predictions. Every recipe gets the same scenes, so that scores
        compare.
        """
        rng = np.random.default_rng([self.seed, part, 1])
        scenes = validation.scenes_for(self.chosen(held), self.grouping.groups[held], rng)
        images = [scene.example for scene in scenes]
        return scenes, evaluation.predict_all(detector, images, progress, "validating")

    def score(
        self,
        held: Indices,
        scenes: Sequence[validation.ValidationScene],
        predictions: Sequence[Detections],
        detectors: Sequence[Detector],
        served: Detector,
    ) -> Evaluation:
        """Score each scene under the calibration and threshold of its own one of `detectors`."""
        found = [detector.calibrated(raw) for detector, raw in zip(detectors, predictions, strict=True)]
        examples, thresholds = self.chosen(held), [detector.threshold for detector in detectors]
        scores = validation.score(
            examples, self.grouping.groups[held], scenes, found, thresholds, self.labels
        )
        return replace(scores, threshold=served.threshold).noting(evaluation.refusals(served, examples))

    def _tells(self, folds: Sequence[Fold]) -> bool:
        held = np.concatenate([fold.held for fold in folds])
        baseline = validation.baseline(self.chosen(held), self.grouping.groups[held], self.labels)
        return baseline.conclusive and not folds[0].leaks


@dataclass(frozen=True, eq=False)
class CrossValidation:
    """`detector` is the first fold's, with the calibration and threshold that all folds chose.

    It `is_whole` if it has learned from all examples that may be learned from.
    """

    recipe: Recipe
    detector: Detector
    evaluation: Evaluation
    tallies: Sequence[Tally]
    folds: Sequence[Fold]
    checkpoints: Sequence[Checkpoint]
    features: FeatureCache
    is_whole: bool

    def finish(self, training_set: TrainingSet, examples: Sequence[Example], progress: Progress) -> Detector:
        """The detector to serve, which goes on from the first fold's."""
        rng = np.random.default_rng([training_set.seed, FOLDS])
        final = self.recipe.learn(examples, training_set.labels, rng, progress, self.detector, self.features)
        return replace(final, calibration=self.detector.calibration, threshold=self.detector.threshold)


def run(recipe: Recipe, training_set: TrainingSet, cache: Cache, progress: Progress) -> CrossValidation:
    folds, checkpoints, features = _learn_folds(recipe, training_set, cache, span(progress, 0, LEARNED))
    if isinstance(recipe, Selective):
        pairs = [
            (each.detector, training_set.chosen(fold.held))
            for each, fold in zip(checkpoints, folds, strict=True)
        ]
        selected = recipe.selected(pairs, features, span(progress, LEARNED, SELECTED))
        checkpoints = [replace(each, detector=own) for each, own in zip(checkpoints, selected, strict=True)]
    scenes: list[validation.ValidationScene] = []
    predictions: list[Detections] = []
    for n, (checkpoint, fold) in enumerate(zip(checkpoints, folds, strict=True)):
        step = span(span(progress, SELECTED, 1), n / len(folds), (n + 1) / len(folds))
        new_scenes, new_predictions = training_set.validate(checkpoint.detector, fold.held, n, step)
        scenes += new_scenes
        predictions += new_predictions

    images, groups = [q.example for q in scenes], np.array([q.group for q in scenes], np.int64)
    detector = cross_fitting.calibrated(checkpoints[0].detector, images, predictions)
    unbiased = cross_fitting.cross_fitted(checkpoints[0].detector, images, predictions, groups)
    held = np.concatenate([fold.held for fold in folds])
    scores = training_set.score(held, scenes, predictions, unbiased, detector)
    if folds[0].leaks:
        scores = replace(scores, conclusive=False, note=LEAK_NOTE)
    tallies = evaluation.tallies(images, [*map(detector.calibrated, predictions)], groups)
    is_whole = len(folds[0].train) == len(holdout.trainable(training_set.examples))
    return CrossValidation(recipe, detector, scores, tallies, folds, checkpoints, features, is_whole)


def _learn_folds(
    recipe: Recipe, training_set: TrainingSet, cache: Cache, progress: Progress
) -> tuple[list[Fold], list[Checkpoint], FeatureCache]:
    """Each fold goes on from its cached checkpoint if it can. All share one feature cache."""
    earlier, features = cache.load(training_set.examples)
    folds, checkpoints = training_set.folds(recipe.max_folds), []
    for n, planned in enumerate(folds):
        step = span(progress, n / len(folds), (n + 1) / len(folds))
        resumed = training_set.resumed(earlier[n], planned) if n < len(earlier) else None
        start = earlier[n] if resumed else None
        folds[n] = fold = resumed or planned
        if not (n or start):
            features = FeatureCache()  # the stored ones were made by detectors that are given up
        train, rng = training_set.chosen(fold.train), np.random.default_rng([training_set.seed, n])
        detector = recipe.learn(
            train, training_set.labels, rng, step, start.detector if start else None, features
        )
        seen = tuple(sorted({example.id for example in train}.union(start.seen if start else ())))
        checkpoints.append(Checkpoint(detector, seen, start.basis if start else digests(train)))
    return folds, checkpoints, features


def score_on_test(detector: Detector, training_set: TrainingSet, progress: Progress) -> Evaluation:
    """The scores of the finished detector on the user's test split."""
    scenes, predictions = training_set.validate(detector, training_set.test, FOLDS, progress)
    return training_set.score(training_set.test, scenes, predictions, [detector] * len(scenes), detector)
