"""Each loss's gradient is that of its value, and a training whose loss runs away fails."""

from functools import partial

import numpy as np
import pytest

from foveate.core import boxes
from foveate.core.deep import fcos
from foveate.core.errors import FoveateError
from foveate.core.fast import centernet, refinement
from foveate.core.nn import optimiser
from foveate.core.nn.conv_net import ConvNet
from foveate.core.progress import silent

XYXY, NOTHING = boxes.as_boxes([[2, 3, 9, 8], [8, 9, 15, 15]]), boxes.as_boxes([])
MASKS = np.random.default_rng(0).random((2, 16, 16), np.float32)
# Each with the channel of its predicted IoU, if it has one.
LOSSES = {
    "centernet": (centernet.Targets.of(XYXY, NOTHING, MASKS[0]).loss, (1, 16, 16, 6), None),
    "refinement": (refinement.Targets(MASKS, XYXY / 16).loss, (2, 16, 16, 6), refinement.IOU),
    "fcos": (
        partial(
            fcos.loss, targets=fcos.targets(XYXY, np.float32([1, 2]), NOTHING, 16, 16), cells_per_object=9
        ),
        (16, 16, 10),
        [0, 5],
    ),
}


@pytest.mark.parametrize("name", LOSSES)
def test_the_gradient_is_that_of_the_value(name):
    loss, shape, iou_channel = LOSSES[name]
    outputs = np.random.default_rng(1).normal(0.3, 0.5, shape)
    if iou_channel is not None:  # its target follows the box with no gradient, which at 0 changes no value
        outputs[..., iou_channel] = 0
    gradient = loss(outputs)[1]
    for channel in range(shape[-1]):
        nudge = np.zeros(shape)
        nudge[..., channel] = 3e-4 * np.sign(gradient[..., channel])  # small, since IoU has kinks
        change = loss(outputs + nudge)[0] - loss(outputs - nudge)[0]
        assert change == pytest.approx(2 * (nudge * gradient).sum(), rel=0.02), channel


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(("rate", "target"), [(1e3, 1), (0.05, np.nan)])
def test_a_training_that_diverges_fails(rate, target):
    def batch(rng):
        maps = rng.standard_normal((2, 4, 4, 1), np.float32)
        return maps, lambda outputs: (float(((outputs - target) ** 2).sum()), -2 * (outputs - target))

    rng = np.random.default_rng(0)
    with pytest.raises(FoveateError, match="diverged while testing"):
        optimiser.train(ConvNet.new(1, 4, (1,), 1, rng), batch, 200, rate, rng, silent, "testing")
