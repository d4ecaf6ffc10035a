import numpy as np
import pytest

from foveate.core import boxes
from foveate.core.fast import refinement
from foveate.core.fast.refinement import CELLS, CHANNELS, SIDE, RoiResampler


@pytest.mark.parametrize("side", [20, 64, 150, 500])
def test_a_view_shows_its_box_at_any_size(side):
    image = np.zeros((1100, 1100, 3), np.uint8)
    image[300 : 300 + side, 400 : 400 + side] = 255
    (view,) = (
        RoiResampler(image).rois(boxes.around([[400 + side / 2, 300 + side / 2]], 2 * side))[..., 0] / 255
    )
    assert view.sum() == pytest.approx((SIDE / 2) ** 2, rel=0.02)
    assert (np.indices(view.shape) * view).sum((1, 2)) / view.sum() == pytest.approx((SIDE - 1) / 2, abs=0.15)


def test_fine_stripes_do_not_alias():
    image = np.zeros((512, 512, 3), np.uint8)
    image[:, ::2] = 255
    assert np.ptp(RoiResampler(image).rois(boxes.as_boxes([10, 10, 400, 400]))) <= 2


def test_batches_keep_the_order_of_the_boxes():
    image = np.repeat(np.arange(200, dtype=np.uint8), 200 * 3).reshape(200, 200, 3)
    xyxy = boxes.around(np.c_[np.full(70, 100), np.arange(70) + 50.5], 32)
    (means,) = RoiResampler(image).inspect(lambda grey, *_: [grey.mean((1, 2, 3))], xyxy)
    np.testing.assert_allclose(means, np.arange(70) + 50, atol=0.1)


def test_following_the_gradient_leads_to_the_true_mask_and_box():
    instances = np.zeros((128, 128), np.uint16)
    instances[40:70, 30:90], instances[72:90, 30:60] = 1, 2
    truth = boxes.as_boxes([30, 40, 90, 70])
    seen = refinement.frames(truth + np.float32([[3, -2, 5, 4], [0, -45, 0, -45]]))
    targets = refinement.Targets.of(instances, np.array([1, 0]), truth, seen)
    outputs = np.zeros((2, CELLS, CELLS, CHANNELS), np.float32)
    for _ in range(400):
        outputs -= targets.loss(outputs)[1]
    evidence = outputs.transpose(0, 3, 1, 2)
    np.testing.assert_allclose(refinement.refined_boxes(evidence, seen)[:1], truth, atol=0.3)
    assert targets.masks[0].mean() * boxes.areas(seen)[0] == pytest.approx(60 * 30, rel=0.05)
    assert refinement.predicted_iou(evidence) == pytest.approx([1, 0], abs=0.06)
    assert not outputs[1, ..., : refinement.IOU].any()  # a view without an object has no mask to teach
