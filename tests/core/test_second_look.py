from dataclasses import replace

import numpy as np
import pytest

from foveate.core import boxes
from foveate.core.detections import Detections
from foveate.core.recipes import fast
from foveate.core.second_look import SecondLook
from tests import pictures


@pytest.mark.parametrize("seed", range(3))
def test_loose_boxes_get_tighter_but_only_for_the_labels_that_it_refines(seed):
    scene = pictures.scene(np.random.default_rng(seed))
    loose = boxes.as_boxes(scene.xyxy + np.array([-4, -4, 4, 4]))
    raw = replace(
        Detections.windows(loose), label_ids=np.array([0, 0, 1]), scores=np.ones((3, 2), np.float32)
    )
    look = SecondLook(fast.pretrained_localizer().memory(), (True, False))
    refined = look.refined(scene.rgb, raw).xyxy
    before, after = (boxes.overlaps(each[:2], scene.xyxy[:2])[0] for each in (loose, refined))
    assert (after > before + 0.02).all()
    assert refined[2] == pytest.approx(boxes.clip(loose, *scene.rgb.shape[1::-1])[2])
