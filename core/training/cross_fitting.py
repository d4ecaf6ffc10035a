"""Cross-fitting of calibration and threshold, so that no prediction is scored by values fitted on it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from foveate.core import evaluation
from foveate.core.arrays import Indices
from foveate.core.detections import Detections
from foveate.core.detector import Detector
from foveate.core.evaluation import matching
from foveate.core.examples import Example

FOLDS = 5


def calibrated(
    detector: Detector, examples: Sequence[Example], predictions: Sequence[Detections]
) -> Detector:
    """The detector with the calibration that fits these predictions, and the threshold that is then best."""
    if not (detector.calibration and predictions):
        return detector
    probabilities, salience, right = [], [], []
    for example, raw in zip(examples, predictions, strict=True):
        hit = matching.match(detector.calibrated(raw), example.xyxy, example.labels) >= 0
        counted = hit | matching.is_judged(raw.xyxy, example)
        probabilities.append(raw.top_scores[counted])
        salience.append(raw.confidence[counted])
        right.append(hit[counted])
    evidence = np.concatenate(probabilities), np.concatenate(salience)
    fitted = detector.calibration.fitted(*evidence, np.concatenate(right))
    detector = replace(detector, calibration=fitted)
    found = [detector.calibrated(raw) for raw in predictions]
    return replace(detector, threshold=evaluation.best_threshold(examples, found, detector.threshold))


def cross_fitted(
    detector: Detector, examples: Sequence[Example], predictions: Sequence[Detections], groups: Indices
) -> list[Detector]:
    """For each example, the detector as `calibrated` on the examples of other groups only."""
    folds = (np.unique(groups, return_inverse=True)[1] % FOLDS).tolist()
    fitted = {}
    for fold in set(folds):
        others = [i for i, each in enumerate(folds) if each != fold]
        fitted[fold] = calibrated(detector, [examples[i] for i in others], [predictions[i] for i in others])
    return [fitted[fold] for fold in folds]
