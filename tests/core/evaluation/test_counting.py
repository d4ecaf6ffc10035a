from dataclasses import replace

import numpy as np
import pytest

from foveate.core import boxes, evaluation, examples
from foveate.core.detections import Detections

NAMES = "nut", "bolt"


def row(count):
    return boxes.as_boxes([[10 * n, 0, 10 * n + 8, 8] for n in range(count)])


def photo(*labels):
    return examples.in_memory(np.zeros((8, 100, 3), np.uint8), row(len(labels)), labels)


def found(*labels):
    return replace(
        Detections.windows(row(len(labels))),
        label_ids=np.array([*map(NAMES.index, labels)], int),
        names=NAMES,
    )


def test_errors_of_both_signs_add_up_but_cancel_in_the_bias():
    photos = [photo("nut", "nut", "nut"), photo("nut", "bolt"), photo()]
    scores = evaluation.evaluate(photos, [found("nut"), found("nut", "bolt"), found("bolt")], 0.5)
    assert (scores.count_error, scores.count_bias) == pytest.approx((3 / 5, -1 / 5))


def test_a_partial_photo_has_no_count_and_its_unboxed_objects_are_no_false_alarms():
    scores = evaluation.evaluate(
        [replace(photo("nut", "nut"), partial=True)], [found("nut", "bolt", "nut")], 0.5
    )
    assert (scores.count_error, scores.precision, scores.recall) == (None, 0.5, 0.5)
