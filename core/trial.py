"""One recipe on trial: trained without some examples, then calibrated and scored on those."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from foveate.core import evaluation, exam, holdout, matching
from foveate.core.arrays import Indices
from foveate.core.detector import Detector, Sighting
from foveate.core.evaluation import Evaluation
from foveate.core.examples import Example
from foveate.core.feature_cache import FeatureCache
from foveate.core.holdout import Fold
from foveate.core.progress import Progress, span
from foveate.core.recipes.protocol import Recipe
from foveate.core.training_cache import Attempt, Cache, digests

FOLDS = 4
LEARNING_SHARE = 0.9  # of the time of one fold


@dataclass(frozen=True, eq=False)
class Syllabus:
    """The examples of one training. `sources` numbers them so that copies of one image share a number."""

    examples: Sequence[Example]
    labels: tuple[str, ...]
    sources: Indices
    seed: int

    def chosen(self, indices: Indices) -> list[Example]:
        return [self.examples[i] for i in indices]

    def folds(self, most: int) -> list[Fold]:
        """One fold, or as many more as it takes for the held-out examples to tell something."""
        folds = holdout.folds(self.examples, self.sources, FOLDS, self.seed)[:most]
        for count in range(1, len(folds)):
            held = self.chosen(np.concatenate([fold.held for fold in folds[:count]]))
            if exam.unanswered(held, self.labels).conclusive:
                return folds[:count]
        return folds

    def unseen_by(self, attempt: Attempt, fold: Fold) -> Fold:
        """The fold, with what an earlier attempt has learned from moved out of its held-out part."""
        seen = set(attempt.seen)
        known = np.isin(self.sources[fold.held], self.sources[[e.id in seen for e in self.examples]])
        returned = np.intersect1d(fold.held[known], holdout.trainable(self.examples))
        return Fold(np.union1d(fold.train, returned), fold.held[~known])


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
    held: list[Example] = []
    asked: list[exam.Question] = []
    answers: list[Sighting] = []
    for n, fold in enumerate(folds):
        step = span(progress, n / len(folds), (n + 1) / len(folds))
        start = earlier[n] if n < len(earlier) and earlier[n].suits(syllabus.chosen(fold.train)) else None
        if start and 2 * len((unseen := syllabus.unseen_by(start, fold)).held) >= len(fold.held):
            folds[n] = fold = unseen
        else:
            start = None
        if not (n or start):
            features = FeatureCache()  # the stored ones were made by detectors that are given up
        taught, rng = syllabus.chosen(fold.train), np.random.default_rng([syllabus.seed, n])
        detector = recipe.learn(
            taught,
            syllabus.labels,
            rng,
            span(step, 0, LEARNING_SHARE),
            start.detector if start else None,
            features,
        )
        seen = tuple({example.id for example in taught}.union(start.seen if start else ()))
        attempts.append(Attempt(detector, seen, start.basis if start else digests(taught)))

        held += syllabus.chosen(fold.held)
        # The same questions for every recipe, so that their scores compare.
        questions = exam.questions(syllabus.chosen(fold.held), np.random.default_rng([syllabus.seed, n, 1]))
        asked += questions
        scenes, scoring = [question.example for question in questions], span(step, LEARNING_SHARE, 1)
        answers += evaluation.sightings(detector, scenes, scoring, "scoring on held-out examples")

    detector, examples = attempts[0].detector, [question.example for question in asked]
    detector = _calibrated(detector, examples, answers)
    found = [*map(detector.detections, answers)]
    scores = exam.marks(held, asked, found, detector.threshold, syllabus.labels)
    is_whole = len(folds[0].train) == len(holdout.trainable(syllabus.examples))
    return Trial(recipe, detector, scores, attempts, features, is_whole)


def _calibrated(detector: Detector, examples: Sequence[Example], answers: Sequence[Sighting]) -> Detector:
    """With the calibration that fits its answers, and the threshold that is then best."""
    if not (detector.calibration and answers):
        return detector
    shares, salience, right = [], [], []
    for example, answer in zip(examples, answers, strict=True):
        hit = matching.match(detector.detections(answer), example.xyxy, example.labels) >= 0
        counted = hit | ~matching.in_crowd(answer.xyxy, example.crowds)
        shares.append(answer.shares.max(1)[counted])
        salience.append(answer.salience[counted])
        right.append(hit[counted])
    fitted = detector.calibration.fitted(
        np.concatenate(shares), np.concatenate(salience), np.concatenate(right)
    )
    detector = replace(detector, calibration=fitted)
    found = [detector.detections(answer) for answer in answers]
    return replace(detector, threshold=evaluation.best_threshold(examples, found, detector.threshold))
