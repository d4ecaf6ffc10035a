"""Self-training (Scudder 1965): objects without boxes get pseudo-labels, first from the marks' look-alikes.

What is likely becomes a box, and what is in doubt an ignore region, so that neither is learned as background.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from foveate.core import boxes, evaluation, parallel
from foveate.core.detections import Detections
from foveate.core.detector import Detector
from foveate.core.errors import TooLarge
from foveate.core.evaluation import matching
from foveate.core.examples import Example
from foveate.core.look_alikes import Survey, decode_scale
from foveate.core.model import Unboxed
from foveate.core.pretrained.weights import DINOV2
from foveate.core.progress import Progress, span

SURE, DOUBTFUL = 0.55, 0.1  # of the look-alikes of marks
# Of a student's own detections. It never saw the faint objects that its teacher missed, and doubts them.
THRESHOLD, STUDENT_DOUBTFUL = 0.25, 0.05
SAME_OBJECT = 0.3  # the IoU from which a find is taken for one that has its box already
MAX_LISTED = 5000
MAX_DIAGNOSED = 3  # photos
MIN_UNBOXED = 5


def from_marks(examples: Sequence[Example], labels: Sequence[str], progress: Progress) -> list[Example]:
    """The examples, with the look-alikes of their own marks boxed in those that are partial."""

    def completed(photo: Example) -> Example:
        survey = _survey(photo)
        found = survey.like(photo.xyxy, photo.labels)
        if set(photo.labels) != set(labels):  # any other object may have a label that is not marked here
            photo = replace(photo, crowds=np.vstack([photo.crowds, survey.objects()]))
        return pseudo_labelled(photo, found, SURE, DOUBTFUL)

    marked = [example for example in examples if example.partial]
    if marked:
        DINOV2.fetch(span(progress, 0, 0))
    done = dict(zip(marked, parallel.map(completed, marked, progress, "finding look-alikes"), strict=True))
    return [done.get(example, example) for example in examples]


def predictions(detector: Detector, photos: Sequence[Example], progress: Progress) -> list[Detections]:
    return [*map(detector.calibrated, evaluation.predict_all(detector, photos, progress, "pseudo-labelling"))]


def from_student(photos: Sequence[Example], found: Sequence[Detections], threshold: float) -> list[Example]:
    return [pseudo_labelled(*pair, threshold, STUDENT_DOUBTFUL) for pair in zip(photos, found, strict=True)]


def pseudo_labelled(photo: Example, found: Detections, sure: float, doubtful: float) -> Example:
    """The user's own boxes stay first, and as they are."""
    new = _unboxed(photo, found)
    added, ignored = new[new.confidence >= sure], new[(new.confidence < sure) & (new.confidence >= doubtful)]
    return replace(
        photo,
        xyxy=np.vstack([photo.xyxy, added.xyxy]),
        labels=(*photo.labels, *added.labels),
        outlines=(*photo.outlines, *[()] * len(added)) if photo.outlines else (),
        crowds=np.vstack([photo.crowds, ignored.xyxy]),
    )


def added(given: Sequence[Example], completed: Sequence[Example]) -> tuple[Unboxed, ...]:
    """The pseudo-labels of `completed`, each of which is a photo of `given`."""
    counts = {photo.id: len(photo.labels) for photo in given}
    listed = [
        Unboxed(photo.id, photo.name, label, tuple(box), learned=True)
        for photo in completed
        for label, box in list(zip(photo.labels, photo.xyxy.tolist(), strict=True))[counts[photo.id] :]
    ]
    return tuple(listed[:MAX_LISTED])


def overlooked(examples: Sequence[Example]) -> tuple[Unboxed, ...]:
    """The unboxed look-alikes in a few photos that count as fully boxed, if they outnumber the boxes."""
    photos = [each for each in examples if each.kind == "photo" and each.labels and not each.partial]
    completed = []
    for photo in photos[:MAX_DIAGNOSED]:
        try:
            found = _survey(photo).like(photo.xyxy, photo.labels)
        except TooLarge:
            continue
        completed.append(
            pseudo_labelled(photo, found[~matching.in_crowd(found.xyxy, photo.crowds)], SURE, SURE)
        )
    unboxed, boxed = added(photos, completed), sum(len(photo.labels) for photo in photos[:MAX_DIAGNOSED])
    return (
        tuple(replace(each, learned=False) for each in unboxed)
        if len(unboxed) >= max(boxed, MIN_UNBOXED)
        else ()
    )


def _survey(photo: Example) -> Survey:
    try:
        return Survey.of(
            photo.picture(partial(decode_scale, photo.xyxy, photo.labels)), photo.xyxy, photo.labels
        )
    except TooLarge as error:
        raise TooLarge(f"{photo.name}: {error}") from error


def _unboxed(photo: Example, found: Detections) -> Detections:
    return found[boxes.iou(found.xyxy, photo.xyxy).max(1, initial=0) < SAME_OBJECT]
