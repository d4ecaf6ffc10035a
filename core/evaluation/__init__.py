"""How well detections agree with labelled examples: scores, confusion and the worst mistakes."""

import heapq
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import FiniteFloat

from foveate.core import boxes, parallel
from foveate.core.arrays import Floats, Indices
from foveate.core.detections import Detections
from foveate.core.detector import Detector
from foveate.core.errors import TooLarge
from foveate.core.evaluation import counting, matching, metrics
from foveate.core.evaluation.metrics import Interval, Proportion, Scores, Tally
from foveate.core.examples import Example
from foveate.core.leakage.grouping import Grouping
from foveate.core.pretrained import weights
from foveate.core.progress import Progress, silent, span

MISTAKES_KEPT = 24
MAX_GROUPS = 32  # more are merged, which bounds the jackknife's time and hardly widens an interval
NAMES_LISTED = 5
CALIBRATION_BINS = 10
# With 20 objects, a fraction is still only known to about ±0.2.
ENOUGH_IMAGES, ENOUGH_OBJECTS, ENOUGH_OF_A_LABEL = 5, 20, 3
MIN_THRESHOLD = 30  # percent. A weak model's F1 peaks lower, but it would then report mostly false alarms.
F1_SLACK = 0.01  # thresholds this close to the best F1 count as equally good


@dataclass(frozen=True)
class Confusion:
    """One cell of the confusion matrix. None is the background: a false alarm or a missed object."""

    actual: str | None
    predicted: str | None
    count: int


@dataclass(frozen=True)
class Mistake:
    """`box` is `xyxy` in the example. A missed object has the confidence that it did get, often 0."""

    kind: Literal["confused", "false_alarm", "missed"]
    example: str
    name: str
    actual: str | None
    predicted: str | None
    confidence: Proportion
    box: tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]


@dataclass(frozen=True)
class Evaluation:
    """Scores at IoU 0.5. `ap50` is the mean over labels; precision and recall pool all objects.

    `confusion` lists the cells that are not zero. `note` says when there were too few examples to tell.
    `count_error` and `count_bias` are as `counting.errors` gives them.
    """

    precision: Proportion | None
    recall: Proportion | None
    ap50: Proportion | None
    calibration_error: Proportion | None
    threshold: Proportion
    images: int
    objects: int
    conclusive: bool
    note: str | None
    labels: dict[str, Scores]
    confusion: tuple[Confusion, ...]
    mistakes: tuple[Mistake, ...]
    precision_interval: Interval | None = None
    recall_interval: Interval | None = None
    ap50_interval: Interval | None = None
    count_error: FiniteFloat | None = None
    count_bias: FiniteFloat | None = None

    def noting(self, *sentences: str | None) -> Evaluation:
        """With these added to its `note`."""
        return replace(self, note=" ".join(filter(None, (self.note, *sentences))) or None)


@dataclass(frozen=True, eq=False)
class Matches:
    """Every detection of a set of examples, most confident first. `images` indexes the examples."""

    confidence: Floats
    labels: NDArray[np.object_]
    right: NDArray[np.bool_]
    images: Indices


def score(detector: Detector, examples: Sequence[Example], progress: Progress = silent) -> Evaluation:
    """Run a detector over labelled examples, and evaluate it at its own threshold."""
    weights.fetch_for(detector, span(progress, 0, 0))
    examples = [
        replace(each, intensities=detector.intensities) for each in examples if not each.is_unlabelled
    ]
    found = [*map(detector.calibrated, predict_all(detector, examples, progress, "evaluating"))]
    scores = evaluate(examples, found, detector.threshold, Grouping.of(examples).groups)
    return scores.noting(refusals(detector, examples))


def predict(detector: Detector, example: Example) -> Detections:
    """Search a photo, or classify any other example. Nothing is found in one that is too large."""
    if _is_refused(detector, example):
        return replace(Detections.windows([]), scores=np.zeros((0, len(detector.labels)), np.float32))
    if example.kind == "photo":
        return detector.predict(example.picture(detector.decode_scale))
    return detector.predict_whole(example.picture(detector.decode_scale_of_whole))


def refusals(detector: Detector, examples: Sequence[Example]) -> str | None:
    """A sentence on the photos that are too large for the detector, if there are any."""
    names = [example.name for example in examples if _is_refused(detector, example)]
    return f"Too large for this model, and so counted as missed: {_listed(names)}." if names else None


def predict_all(
    detector: Detector, examples: Sequence[Example], progress: Progress, stage: str
) -> list[Detections]:
    return parallel.map(partial(predict, detector), examples, progress, stage)


def evaluate(
    examples: Sequence[Example],
    found: Sequence[Detections],
    threshold: float | Sequence[float],
    groups: Indices | None = None,
    repeats: float = 1,
) -> Evaluation:
    """Score `found[i]` against `examples[i]`. A classification counts whatever its confidence.

    `threshold` may have a value for each example. Examples with the same number in `groups` are not
    independent, and each object may have been shown `repeats` times. Both widen the intervals.
    """
    is_photo = np.array([example.kind == "photo" for example in examples], bool)
    thresholds = np.where(is_photo, threshold, 0).astype(np.float32)
    groups = np.arange(len(examples)) if groups is None else groups
    matched = matches(examples, found)
    is_shown = matched.confidence >= thresholds[matched.images]
    by_label = _tallies(examples, matched, is_shown, groups)
    total = metrics.scores(list(by_label.values()), repeats)
    mistakes = [
        mistake
        for example, every, lowest in zip(examples, found, thresholds, strict=True)
        for mistake in _mistakes(example, every[every.confidence >= lowest], every)
    ]
    cells = Counter((m.actual, m.predicted) for m in mistakes)
    cells.update((label, label) for label in matched.labels[is_shown & matched.right])
    present = Counter(label for example in examples for label in example.labels)
    conclusive = len(examples) >= ENOUGH_IMAGES and total.objects >= ENOUGH_OBJECTS
    known = {name for detections in found for name in detections.names}
    count_error, count_bias = counting.errors(examples, matched.images[is_shown], matched.labels[is_shown])
    return Evaluation(
        precision=total.precision,
        recall=total.recall,
        ap50=total.ap50,
        calibration_error=calibration_error(matched.confidence[is_shown], matched.right[is_shown]),
        threshold=float(np.median(threshold)) if np.size(threshold) else 1,
        images=len(examples),
        objects=total.objects,
        conclusive=conclusive,
        note=_note(len(examples), len(np.unique(groups)), present, known, conclusive),
        labels={label: metrics.scores([tally], repeats) for label, tally in by_label.items()},
        confusion=tuple(Confusion(*cell, count) for cell, count in cells.most_common()),
        mistakes=tuple(heapq.nlargest(MISTAKES_KEPT, mistakes, key=_gravity)),
        precision_interval=total.precision_interval,
        recall_interval=total.recall_interval,
        ap50_interval=total.ap50_interval,
        count_error=count_error,
        count_bias=count_bias,
    )


def tallies(examples: Sequence[Example], found: Sequence[Detections], groups: Indices) -> list[metrics.Tally]:
    """Each label's detections at any confidence, for `metrics.ap50_gain`."""
    matched = matches(examples, found)
    return list(_tallies(examples, matched, np.ones_like(matched.right), groups).values())


def matches(examples: Sequence[Example], found: Sequence[Detections]) -> Matches:
    confidence: list[float] = []
    labels: list[str] = []
    right: list[bool] = []
    images: list[int] = []
    for image, (example, detections) in enumerate(zip(examples, found, strict=True)):
        hit = matching.match(detections, example.xyxy, example.labels) >= 0
        counted = hit | matching.is_judged(detections.xyxy, example)
        confidence += detections.confidence[counted].tolist()
        labels += detections[counted].labels
        right += hit[counted].tolist()
        images += [image] * int(counted.sum())
    order = np.argsort(np.negative(confidence), kind="stable")
    return Matches(
        np.array(confidence, np.float32)[order],
        np.array(labels, object)[order],
        np.array(right, bool)[order],
        np.array(images, np.int64)[order],
    )


def calibration_error(confidence: Floats, right: NDArray[np.bool_]) -> float | None:
    """The expected calibration error: the mean gap between confidence and the fraction that is right."""
    bins = np.minimum(confidence * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
    return metrics.ratio(np.abs(np.bincount(bins, confidence - right)).sum(), len(right))


def best_threshold(examples: Sequence[Example], found: Sequence[Detections], default: float = 0.5) -> float:
    """Of the thresholds with about the best F1, the nearest to `default`: few examples move it little."""
    matched = matches(examples, found)
    if not matched.right.any():
        return default
    candidates = np.append(np.arange(MIN_THRESHOLD, 96) / 100, default)
    kept = np.searchsorted(-matched.confidence, -candidates.astype(np.float32), side="right")
    hits = np.append(0, np.cumsum(matched.right))[kept]
    f1 = 2 * hits / (kept + sum(len(example.labels) for example in examples))
    good = candidates[f1 >= f1.max() - F1_SLACK]
    return float(good[np.abs(good - default).argmin()])


def _tallies(
    examples: Sequence[Example], matched: Matches, is_shown: NDArray[np.bool_], groups: Indices
) -> dict[str, Tally]:
    """Of each label that has an object, or a detection that reaches its threshold."""
    groups = np.unique(groups, return_inverse=True)[1] % MAX_GROUPS
    labels = np.array([label for example in examples for label in example.labels], object)
    object_groups = groups.repeat([len(example.labels) for example in examples])
    tallies = {}
    for label in sorted({*labels, *matched.labels[is_shown]}):
        own = matched.labels == label
        tallies[label] = Tally(
            matched.right[own], is_shown[own], groups[matched.images[own]], object_groups[labels == label]
        )
    return tallies


def _mistakes(example: Example, shown: Detections, every: Detections) -> Iterator[Mistake]:
    """A wrong detection on an object that was not found is one confusion, not a false alarm and a miss."""
    matched = matching.match(shown, example.xyxy, example.labels)
    wrong = shown[(matched < 0) & matching.is_judged(shown.xyxy, example)]
    left = np.setdiff1d(np.arange(len(example.labels)), matched)
    taken_for = matching.assign(boxes.iou(wrong.xyxy, example.xyxy[left]), wrong.confidence)
    for box, label, confidence, i in zip(
        wrong.xyxy.tolist(), wrong.labels, wrong.confidence.tolist(), taken_for, strict=True
    ):
        actual = example.labels[left[i]] if i >= 0 else None
        kind: Literal["confused", "false_alarm"] = "confused" if i >= 0 else "false_alarm"
        yield Mistake(kind, example.id, example.name, actual, label, confidence, tuple(box))
    if len(missed := np.delete(left, taken_for[taken_for >= 0])):
        nearly = matching.match(every, example.xyxy, example.labels)
        for i in missed:
            confidence, box = float(every.confidence[nearly == i].sum()), example.xyxy[i].tolist()
            yield Mistake("missed", example.id, example.name, example.labels[i], None, confidence, tuple(box))


def _gravity(mistake: Mistake) -> float:
    """How sure the model was of the wrong answer."""
    return 1 - mistake.confidence if mistake.kind == "missed" else mistake.confidence


def _note(images: int, groups: int, present: Counter[str], known: set[str], conclusive: bool) -> str | None:
    if not images:
        return "There were too few examples to hold any out, so nothing was scored. Add more of each label."
    if not conclusive:
        return (
            f"Too few examples to tell. Scores begin to mean something from {ENOUGH_OBJECTS} different "
            f"objects in {ENOUGH_IMAGES} images, and these rest on {present.total()} in {images}."
        )
    if groups < ENOUGH_IMAGES:
        return (
            f"The {images} images are copies or overlapping frames that count as only {groups}, so the "
            "scores say little. Add images of other places and objects."
        )
    if rare := sorted(label for label in known if present[label] < ENOUGH_OF_A_LABEL):
        return f"Too few examples to tell for {_listed(rare)}."
    return None


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - NAMES_LISTED} more" if len(names) > NAMES_LISTED else ""
    return ", ".join(map(repr, names[:NAMES_LISTED])) + more


def _is_refused(detector: Detector, example: Example) -> bool:
    try:
        detector.decode_scale(*example.size)
    except TooLarge:
        return example.kind == "photo"
    return False
