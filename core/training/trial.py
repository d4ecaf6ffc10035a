"""One recipe on trial: trained without some examples, then calibrated and scored on those."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from foveate.core import evaluation
from foveate.core.arrays import Indices
from foveate.core.detector import Detector, Sighting
from foveate.core.evaluation import Evaluation
from foveate.core.examples import Example
from foveate.core.leakage.grouping import Grouping
from foveate.core.progress import Progress, span
from foveate.core.recipes.feature_cache import FeatureCache
from foveate.core.recipes.protocol import Recipe
from foveate.core.training import cross_fitting, exam, holdout
from foveate.core.training.holdout import Fold
from foveate.core.training.training_cache import Attempt, Cache, digests

FOLDS = 4
LEARNING_SHARE = 0.9  # of the time of one fold
LEAK_NOTE = (
    "The held-out images overlap those of training, as frames of one video do, so the scores are too high. "
    "Add images of other places and objects."
)


@dataclass(frozen=True, eq=False)
class Syllabus:
    """The examples of one training."""

    examples: Sequence[Example]
    labels: tuple[str, ...]
    grouping: Grouping
    seed: int

    @cached_property
    def test(self) -> Indices:
        """The examples that nothing may be learned, fitted or chosen on."""
        return holdout.for_testing(self.examples, self.grouping)

    def chosen(self, indices: Indices) -> list[Example]:
        return [self.examples[i] for i in indices]

    def folds(self, most: int) -> list[Fold]:
        """One fold, or as many more as it takes for the held-out examples to tell something."""
        folds = holdout.folds(self.examples, self.grouping, FOLDS, self.seed)[:most]
        for count in range(1, len(folds)):
            held = np.concatenate([fold.held for fold in folds[:count]])
            if exam.unanswered(self.chosen(held), self.grouping.groups[held], self.labels).conclusive:
                return folds[:count]
        return folds

    def resumed(self, attempt: Attempt, fold: Fold) -> Fold | None:
        """The fold less the held-out examples that an earlier attempt knows, or None if it is of no use."""
        seen = set(attempt.seen)
        grouping = Grouping.of_sources(self.grouping.sources) if fold.leaks else self.grouping
        is_known = grouping.related(np.flatnonzero([example.id in seen for example in self.examples]))
        held = fold.held[~is_known[fold.held]]
        if (
            is_known[self.test].any()
            or 2 * len(held) < len(fold.held)
            or not attempt.suits(self.chosen(fold.train))
        ):
            return None
        returned = np.intersect1d(
            fold.held[~grouping.related(held)[fold.held]], holdout.trainable(self.examples)
        )
        return replace(fold, train=np.union1d(fold.train, returned), held=held)

    def ask(
        self, detector: Detector, held: Indices, part: int, progress: Progress
    ) -> tuple[list[exam.Question], list[Sighting]]:
        """Questions on `held`, and the answers. Every recipe gets the same ones, so that scores compare."""
        rng = np.random.default_rng([self.seed, part, 1])
        asked = exam.questions(self.chosen(held), self.grouping.groups[held], rng)
        scenes = [question.example for question in asked]
        return asked, evaluation.sightings(detector, scenes, progress, "scoring on held-out examples")

    def marks(
        self,
        held: Indices,
        asked: Sequence[exam.Question],
        answers: Sequence[Sighting],
        detectors: Sequence[Detector],
        served: Detector,
    ) -> Evaluation:
        """The scores of each answer under the calibration and threshold of its own one of `detectors`."""
        found = [detector.detections(answer) for detector, answer in zip(detectors, answers, strict=True)]
        examples, thresholds = self.chosen(held), [detector.threshold for detector in detectors]
        scores = exam.marks(examples, self.grouping.groups[held], asked, found, thresholds, self.labels)
        return replace(scores, threshold=served.threshold).noting(evaluation.refusals(served, examples))


@dataclass(frozen=True, eq=False)
class Trial:
    """`detector` is the first fold's, with the calibration and threshold that all folds chose."""

    recipe: Recipe
    detector: Detector
    evaluation: Evaluation
    attempts: Sequence[Attempt]
    features: FeatureCache
    is_whole: bool

    def finish(self, syllabus: Syllabus, progress: Progress) -> Detector:
        """The detector to serve: fitted on the held-out examples too."""
        if self.is_whole:
            return self.detector
        examples = syllabus.chosen(holdout.trainable(syllabus.examples))
        rng = np.random.default_rng([syllabus.seed, FOLDS])
        final = self.recipe.learn(examples, syllabus.labels, rng, progress, self.detector, self.features)
        return replace(final, calibration=self.detector.calibration, threshold=self.detector.threshold)


def run(recipe: Recipe, syllabus: Syllabus, cache: Cache, progress: Progress) -> Trial:
    earlier, features = cache.load(syllabus.examples)
    folds = syllabus.folds(recipe.most_folds)
    attempts: list[Attempt] = []
    asked: list[exam.Question] = []
    answers: list[Sighting] = []
    for n, planned in enumerate(folds):
        step = span(progress, n / len(folds), (n + 1) / len(folds))
        resumed = syllabus.resumed(earlier[n], planned) if n < len(earlier) else None
        start = earlier[n] if resumed else None
        folds[n] = fold = resumed or planned
        if not (n or start):
            features = FeatureCache()  # the stored ones were made by detectors that are given up
        taught, rng = syllabus.chosen(fold.train), np.random.default_rng([syllabus.seed, n])
        learning = span(step, 0, LEARNING_SHARE)
        detector = recipe.learn(
            taught, syllabus.labels, rng, learning, start.detector if start else None, features
        )
        seen = tuple(sorted({example.id for example in taught}.union(start.seen if start else ())))
        attempts.append(Attempt(detector, seen, start.basis if start else digests(taught)))
        questions, sightings = syllabus.ask(detector, fold.held, n, span(step, LEARNING_SHARE, 1))
        asked += questions
        answers += sightings

    scenes, groups = [q.example for q in asked], np.array([q.group for q in asked], np.int64)
    detector = cross_fitting.calibrated(attempts[0].detector, scenes, answers)
    unbiased = cross_fitting.cross_fitted(attempts[0].detector, scenes, answers, groups)
    scores = syllabus.marks(np.concatenate([fold.held for fold in folds]), asked, answers, unbiased, detector)
    if folds[0].leaks:
        scores = replace(scores, conclusive=False, note=LEAK_NOTE)
    is_whole = len(folds[0].train) == len(holdout.trainable(syllabus.examples))
    return Trial(recipe, detector, scores, attempts, features, is_whole)


def score_on_test(detector: Detector, syllabus: Syllabus, progress: Progress) -> Evaluation:
    """The scores of the finished detector on the user's test split."""
    asked, answers = syllabus.ask(detector, syllabus.test, FOLDS, progress)
    return syllabus.marks(syllabus.test, asked, answers, [detector] * len(asked), detector)
