from dataclasses import replace

import numpy as np
import pytest

from foveate.core import boxes
from foveate.core.detections import Detections
from foveate.core.progress import silent
from foveate.core.recipes.deep import second_look
from tests import pictures
from tests.pictures import LABELS


@pytest.fixture(scope="module")
def look():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(second_look, "STEPS", 10)
        patch.setattr(second_look, "SCENES", 60)
        return second_look.learn(
            pictures.photo_examples(6), LABELS, True, None, np.random.default_rng(0), silent
        )


def undecided(xyxy, label_ids):
    """Windows whose labels are only just ahead of the others."""
    scores = np.float32(0.3) + np.eye(len(LABELS), dtype=np.float32)[label_ids] / 100
    return replace(Detections.windows(xyxy), label_ids=np.array(label_ids), scores=scores)


@pytest.mark.parametrize("seed", range(3))
def test_loose_boxes_get_tighter_but_only_for_the_labels_that_it_refines(look, seed):
    scene = pictures.scene(np.random.default_rng(seed))
    loose = boxes.as_boxes(scene.xyxy + np.array([-4, -4, 4, 4]))
    refined = replace(look, refines=(True, True, False)).refined(scene.rgb, undecided(loose, [0, 1, 2])).xyxy
    before, after = (boxes.overlaps(each[:2], scene.xyxy[:2])[0] for each in (loose, refined))
    assert (after > before + 0.02).all()
    assert refined[2] == pytest.approx(boxes.clip(loose, *scene.rgb.shape[1::-1])[2])


@pytest.mark.parametrize("seed", range(3))
def test_it_settles_a_label_that_was_in_doubt(look, seed):
    scene = pictures.scene(np.random.default_rng(seed))
    right = np.array([LABELS.index(label) for label in scene.labels])
    refined = look.refined(scene.rgb, undecided(scene.xyxy, (right + 1) % len(LABELS)))
    assert refined.label_ids.tolist() == right.tolist()
    assert (refined.scores.sum(1) <= 1).all()
