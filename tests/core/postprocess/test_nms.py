import numpy as np
import pytest

from foveate.core import boxes, examples
from foveate.core.postprocess.nms import Nms


@pytest.mark.parametrize("seed", range(3))
def test_the_sweep_keeps_what_comparing_every_pair_keeps(seed):
    rng = np.random.default_rng(seed)
    xyxy, strength = (
        boxes.around(rng.uniform(0, 900, (700, 2)), rng.uniform(20, 90, (700, 2))),
        rng.random(700),
    )
    overlaps, expected = boxes.iou(xyxy, xyxy), []
    for i in np.argsort(-strength):
        if not (overlaps[i, expected] > 0.3).any():
            expected.append(i)
    assert Nms(0.3, 1).keep(xyxy, strength).tolist() == expected


def test_a_box_inside_another_stays_only_if_the_examples_have_such_boxes():
    nested, strength = boxes.as_boxes([[0, 0, 100, 100], [40, 40, 60, 60]]), np.float32([0.9, 0.8])
    taught = examples.in_memory(np.zeros((100, 100, 3), np.uint8), nested, ["bottle", "logo"])
    assert Nms.for_examples([]).keep(nested, strength).tolist() == [0]
    assert Nms.for_examples([taught]).keep(nested, strength).tolist() == [0, 1]


def test_boxes_of_one_label_may_be_held_to_less_overlap_than_others():
    xyxy = np.array([[0, 0, 100, 100], [25, 0, 125, 100]], np.float32)  # an IoU of 0.6
    rule, strength = Nms(iou=0.7, inside=1, same_label_iou=0.5), np.array([0.8, 0.9], np.float32)
    assert rule.keep(xyxy, strength, np.array([3, 3])).tolist() == [1]
    assert rule.keep(xyxy, strength, np.array([3, 4])).tolist() == [1, 0]
