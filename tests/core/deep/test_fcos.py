import numpy as np
import pytest

from foveate.core import boxes
from foveate.core.deep import fcos
from foveate.core.deep.fcos import Votes

NOTHING = boxes.as_boxes([])


def targets_for(xyxy, side, ignored=NOTHING):
    return fcos.targets(xyxy, np.ones(len(xyxy), np.float32), ignored, side, side)


def perfect_outputs(targets):
    strength = np.minimum(2 * targets[..., 4:5], 1).clip(1e-4, 1 - 1e-4)
    return np.concatenate([np.log(strength / (1 - strength)), np.log(targets[..., :4])], -1)


@pytest.mark.parametrize("seed", range(5))
def test_right_votes_give_back_each_box_of_touching_objects(seed):
    rng = np.random.default_rng(seed)
    xs, ys = np.cumsum(rng.uniform(2, 7, (2, 5)), 1)
    xyxy = boxes.as_boxes([[xs[i], ys[j], xs[i + 1], ys[j + 1]] for i in range(4) for j in range(4)])
    votes = Votes.of(perfect_outputs(targets_for(xyxy, 36)[:, :, 0]))
    found = votes.candidates()
    assert len(found) == len(xyxy)
    assert boxes.iou(xyxy, found).max(1).min() > 0.9


def test_an_object_and_the_one_around_it_each_have_a_slot():
    xyxy = boxes.as_boxes([[6, 6, 14, 14], [4, 1, 16, 19]])
    inner, outer = (Votes.of(perfect_outputs(slot)) for slot in np.moveaxis(targets_for(xyxy, 20), 2, 0))
    assert boxes.iou(xyxy[:1], inner.candidates()).max() > 0.8  # its rim votes for the outer one
    assert outer.candidates() == pytest.approx(xyxy[1:], abs=0.01)


def test_agreement_prefers_the_object_to_a_part_a_pair_and_the_ground():
    xyxy = boxes.as_boxes([[2, 2, 10, 10], [10, 2, 18, 10]])
    votes = Votes.of(perfect_outputs(targets_for(xyxy, 20)[:, :, 0]))
    whole, part, pair, ground = votes.agreement(
        boxes.as_boxes([xyxy[0], [4, 4, 8, 8], [2, 2, 18, 10], [2, 12, 10, 19]])
    )
    assert whole > 0.9
    assert max(part, pair) < 0.4
    assert ground < 0.01


def test_the_box_gradient_is_that_of_the_iou(monkeypatch):
    monkeypatch.setattr(fcos, "LOST_PULL", 0)
    targets = targets_for(boxes.as_boxes([1, 1, 6.5, 5]), 8)[:, :, 0]
    outputs = np.random.default_rng(0).normal(0.5, 0.5, (8, 8, 5))

    def iou(logs):
        own, right = (boxes.as_boxes(fcos.OUTWARD * each) for each in (np.exp(logs), targets[3, 3, :4]))
        return float(boxes.iou(own, right)[0, 0])

    slopes = [
        (iou(outputs[3, 3, 1:] + step) - iou(outputs[3, 3, 1:] - step)) / 2e-3 for step in np.eye(4) * 1e-3
    ]
    expected = -fcos.BOX_WEIGHT * targets[3, 3, 5] * np.array(slopes)
    assert fcos.loss(outputs, targets, 1)[1][3, 3, 1:] == pytest.approx(expected, rel=0.02)


def test_ignore_regions_teach_nothing_and_the_ground_teaches_no_box():
    targets = targets_for(NOTHING, 8, boxes.as_boxes([0, 0, 4, 8]))[:, :, 0]
    gradient = fcos.loss(np.zeros((8, 8, 5), np.float32), targets, 4)[1]
    assert not gradient[:, :4].any()
    assert (gradient[:, 4:, 0] > 0).all()
    assert not gradient[..., 1:].any()
