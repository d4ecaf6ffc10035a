import numpy as np
import pytest

from foveate.core import boxes
from foveate.core.fast import centernet

NONE = boxes.as_boxes([])


def perfect(xyxy, ignored=NONE):
    targets = centernet.Targets.of(xyxy, ignored, np.zeros((24, 32), np.float32))
    outputs = targets.votes.copy()
    probabilities = outputs[..., :2].clip(1e-4, 1 - 1e-4)
    outputs[..., :2] = np.log(probabilities / (1 - probabilities))
    return targets, outputs


@pytest.mark.parametrize("seed", range(5))
def test_the_votes_that_are_taught_merge_into_the_boxes_that_taught_them(seed):
    rng = np.random.default_rng(seed)
    xyxy = boxes.around(rng.normal([(6, 6), (22, 7), (15, 17)], 0.4), rng.uniform(2, 10, (3, 2)))
    targets, outputs = perfect(xyxy)
    found, salience = centernet.merge(outputs[0].transpose(2, 0, 1), 0.1)
    assert len(found) == 3
    assert boxes.iou(xyxy, found).max(1).min() > 0.999
    assert salience.min() > 0.99
    assert np.abs(targets.loss(outputs)[1]).max() < 1e-3


def test_an_ignored_region_teaches_nothing():
    targets, outputs = perfect(NONE, boxes.as_boxes([4, 4, 10, 10]))
    gradient = targets.loss(np.zeros_like(outputs))[1][0, ..., centernet.CENTRE]
    assert not gradient[4:10, 4:10].any()
    assert (gradient[12:] > 0).all()
