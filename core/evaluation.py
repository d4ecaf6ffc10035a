"""How well detections agree with labelled examples: scores, confusion and the worst mistakes."""

import heapq
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, FiniteFloat

from foveate.core import boxes, cores, matching
from foveate.core.arrays import Floats
from foveate.core.boxes import Detections
from foveate.core.detector import Detector, Sighting
from foveate.core.examples import Example
from foveate.core.pretrained import weights
from foveate.core.progress import Progress, silent, span

MISTAKES_KEPT = 24
RECALL_STEPS = np.linspace(0, 1, 101)  # COCO's
CALIBRATION_BINS = 10
# With 20 objects, a share is still only known to about ±0.2.
ENOUGH_IMAGES, ENOUGH_OBJECTS, ENOUGH_OF_A_LABEL = 5, 20, 3
LEAST_THRESHOLD = 30  # percent. A weak model's F1 peaks lower, but it would then report mostly false alarms.
F1_SLACK = 0.01  # thresholds this close to the best F1 count as equally good

Share = Annotated[float, Field(ge=0, le=1)]


@dataclass(frozen=True)
class Scores:
    """One label's scores. Precision is None without detections, and the others without objects."""

    precision: Share | None
    recall: Share | None
    ap50: Share | None
    objects: int
    detections: int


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
    confidence: Share
    box: tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]


@dataclass(frozen=True)
class Evaluation:
    """Scores at IoU 0.5. `ap50` is the mean over labels; precision and recall pool all objects.

    `confusion` lists the cells that are not zero. `note` says when there were too few examples to tell.
    """

    precision: Share | None
    recall: Share | None
    ap50: Share | None
    calibration_error: Share | None
    threshold: Share
    images: int
    objects: int
    conclusive: bool
    note: str | None
    labels: dict[str, Scores]
    confusion: tuple[Confusion, ...]
    mistakes: tuple[Mistake, ...]


@dataclass(frozen=True, eq=False)
class Verdicts:
    """Every detection of a set of examples, most confident first, and whether it was right."""

    confidence: Floats
    labels: NDArray[np.object_]
    right: NDArray[np.bool_]


def score(detector: Detector, examples: Sequence[Example], progress: Progress = silent) -> Evaluation:
    """Run a detector over labelled examples, and evaluate it at its own threshold."""
    weights.fetch_for(detector, span(progress, 0, 0))
    seen = sightings(detector, examples, progress, "evaluating")
    return evaluate(examples, [*map(detector.detections, seen)], detector.threshold)


def sight(detector: Detector, example: Example) -> Sighting:
    """What the detector sees, before calibration: it searches a photo, and classifies any other example."""
    if example.kind == "photo":
        return detector.sight(example.picture(detector.detail))
    return detector.sight_whole(example.picture(detector.detail_of_whole))


def sightings(
    detector: Detector, examples: Sequence[Example], progress: Progress, stage: str
) -> list[Sighting]:
    seen = []
    with cores.parallel() as each:
        for sighting in each(lambda example: sight(detector, example), examples):
            seen.append(sighting)
            progress(len(seen) / len(examples), stage)
    return seen


def evaluate(examples: Sequence[Example], found: Sequence[Detections], threshold: float) -> Evaluation:
    """Score `found[i]` against `examples[i]`. A classification counts whatever its confidence."""
    judged = verdicts(examples, found)
    pairs = list(zip(examples, found, strict=True))
    shown = [d if e.kind != "photo" else d[d.confidence >= threshold] for e, d in pairs]
    kept = verdicts(examples, shown)
    present = Counter(label for example in examples for label in example.labels)
    labels = {
        label: _scores(label, present[label], judged, kept) for label in sorted({*present, *kept.labels})
    }
    averages = [scores.ap50 for scores in labels.values() if scores.ap50 is not None]
    mistakes = [m for (e, all_of), d in zip(pairs, shown, strict=True) for m in _mistakes(e, d, all_of)]
    cells = Counter((m.actual, m.predicted) for m in mistakes)
    cells.update((label, label) for label in kept.labels[kept.right])
    conclusive = len(examples) >= ENOUGH_IMAGES and present.total() >= ENOUGH_OBJECTS
    return Evaluation(
        precision=_share(kept.right.sum(), len(kept.right)),
        recall=_share(kept.right.sum(), present.total()),
        ap50=_share(sum(averages), len(averages)),
        calibration_error=calibration_error(kept.confidence, kept.right),
        threshold=float(threshold),
        images=len(examples),
        objects=present.total(),
        conclusive=conclusive,
        note=_note(len(examples), present, {name for d in found for name in d.names}, conclusive),
        labels=labels,
        confusion=tuple(Confusion(*cell, count) for cell, count in cells.most_common()),
        mistakes=tuple(heapq.nlargest(MISTAKES_KEPT, mistakes, key=_gravity)),
    )


def verdicts(examples: Sequence[Example], found: Sequence[Detections]) -> Verdicts:
    confidence: list[float] = []
    labels: list[str] = []
    right: list[bool] = []
    for example, detections in zip(examples, found, strict=True):
        hit = matching.match(detections, example.xyxy, example.labels) >= 0
        counted = hit | ~matching.in_crowd(detections.xyxy, example.crowds)
        confidence += detections.confidence[counted].tolist()
        labels += detections[counted].labels
        right += hit[counted].tolist()
    order = np.argsort(np.negative(confidence), kind="stable")
    return Verdicts(
        np.array(confidence, np.float32)[order], np.array(labels, object)[order], np.array(right, bool)[order]
    )


def average_precision(right: NDArray[np.bool_], objects: int) -> float:
    """COCO's 101-point average precision, from verdicts in order of confidence."""
    hits = np.cumsum(right)
    best_from_here = np.maximum.accumulate((hits / np.arange(1, len(hits) + 1))[::-1])[::-1]
    return float(np.append(best_from_here, 0)[np.searchsorted(hits / objects, RECALL_STEPS)].mean())


def calibration_error(confidence: Floats, right: NDArray[np.bool_]) -> float | None:
    """The expected calibration error: the mean gap between confidence and the share that is right."""
    bins = np.minimum(confidence * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
    return _share(np.abs(np.bincount(bins, confidence - right)).sum(), len(right))


def best_threshold(examples: Sequence[Example], found: Sequence[Detections], default: float = 0.5) -> float:
    """Of the thresholds with about the best F1, the nearest to `default`: few examples move it little."""
    judged = verdicts(examples, found)
    if not judged.right.any():
        return default
    candidates = np.append(np.arange(LEAST_THRESHOLD, 96) / 100, default)
    kept = np.searchsorted(-judged.confidence, -candidates.astype(np.float32), side="right")
    hits = np.append(0, np.cumsum(judged.right))[kept]
    f1 = 2 * hits / (kept + sum(len(example.labels) for example in examples))
    good = candidates[f1 >= f1.max() - F1_SLACK]
    return float(good[np.abs(good - default).argmin()])


def _scores(label: str, objects: int, judged: Verdicts, kept: Verdicts) -> Scores:
    right = kept.right[kept.labels == label]
    ap50 = average_precision(judged.right[judged.labels == label], objects) if objects else None
    return Scores(_share(right.sum(), len(right)), _share(right.sum(), objects), ap50, objects, len(right))


def _mistakes(example: Example, shown: Detections, every: Detections) -> Iterator[Mistake]:
    """A wrong detection on an object that was not found is one confusion, not a false alarm and a miss."""
    matched = matching.match(shown, example.xyxy, example.labels)
    wrong = shown[(matched < 0) & ~matching.in_crowd(shown.xyxy, example.crowds)]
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


def _note(images: int, present: Counter[str], known: set[str], conclusive: bool) -> str | None:
    if not images:
        return "There were too few examples to hold any out, so nothing was scored. Add more of each label."
    if not conclusive:
        return (
            f"Too few examples to tell. Scores begin to mean something from {ENOUGH_OBJECTS} different "
            f"objects in {ENOUGH_IMAGES} images, and these rest on {present.total()} in {images}."
        )
    if rare := sorted(label for label in known if present[label] < ENOUGH_OF_A_LABEL):
        more = f" and {len(rare) - 5} more" if len(rare) > 5 else ""
        return f"Too few examples to tell for {', '.join(map(repr, rare[:5]))}{more}."
    return None


def _share(part: float, whole: int) -> float | None:
    return min(float(part) / whole, 1.0) if whole else None
