"""No answer is scored by a calibration, a threshold or a background that was fitted on it."""

from dataclasses import replace

import numpy as np
import pytest

from foveate.core import boxes, examples
from foveate.core.detections import Detections
from foveate.core.synthesis import clutter
from foveate.core.training import cross_fitting, validation
from tests import pictures
from tests.stand_in.quick_training import demo

PLACES = boxes.as_boxes([[20 * i, 0, 20 * i + 10, 10] for i in range(10)])


def answered(rng):
    """A photo with five objects, and an answer with those and five false alarms."""
    labels = demo().detector.labels
    shares = np.zeros((10, len(labels)), np.float32)
    shares[:, 0] = rng.uniform(0.2, 1, 10)
    photo = examples.in_memory(np.zeros((1, 1, 3), np.uint8), PLACES[:5], labels[:1] * 5)
    return photo, replace(Detections.windows(PLACES), scores=shares)


@pytest.mark.parametrize("seed", range(3))
def test_a_group_s_own_truth_moves_the_calibration_of_the_others_but_not_its_own(seed):
    rng = np.random.default_rng(seed)
    photos, answers = zip(*(answered(rng) for _ in range(8)), strict=True)
    groups = rng.permutation(8) // 2 * 7
    changed = [
        replace(each, xyxy=PLACES[5:]) if group == 7 else each
        for each, group in zip(photos, groups, strict=True)
    ]
    before, after = (
        cross_fitting.cross_fitted(demo().detector, each, answers, groups) for each in (photos, changed)
    )
    same = [
        (a.calibration, a.threshold) == (b.calibration, b.threshold)
        for a, b in zip(before, after, strict=True)
    ]
    assert same == (groups == 7).tolist()


def test_a_cutout_and_its_copies_are_in_the_scenes_of_one_group_only():
    held, groups = pictures.cutout_examples(count=20, side=32), np.arange(60) // 2
    shown_in = {}
    for question in validation.scenes_for(held, groups, np.random.default_rng(0)):
        for cutout in question.cutouts:
            assert shown_in.setdefault(groups[held.index(cutout)], question.group) == question.group
    assert len(shown_in) == 30


def test_validation_scenes_use_none_of_the_photos_of_training(monkeypatch):
    assert not set(clutter.HELD_OUT_PHOTOS) & set(clutter.BUNDLED_PHOTOS)
    monkeypatch.setattr(clutter, "bundled_photos", lambda: pytest.fail("a photo of training was used"))
    assert validation.scenes_for(pictures.cutout_examples(count=1), np.arange(3), np.random.default_rng(0))
