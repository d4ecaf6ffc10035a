from dataclasses import replace

import numpy as np
import pytest
import skimage.data

from foveate.core import boxes, examples, training
from foveate.core.imaging import images
from foveate.core.imaging.images import Picture
from foveate.core.recipes.deep import DeepRecipe
from foveate.core.synthesis import plates
from foveate.core.training import tight_crops
from tests import pictures

WINDOW = examples.single(pictures.png(np.zeros((4, 4, 3), np.uint8)), "a", "a", "window")
ODD = [(310, 95), (140, 127), (201, 330), (88, 61)]


@pytest.mark.parametrize(
    ("sizes", "crops", "expected"),
    [
        (ODD, None, True),
        (ODD, False, False),
        ([(500, 375), (333, 500), (1920, 1080), (310, 95)], None, False),
        ([(227, 201)] * 4, None, False),
        ([(227, 201)] * 4, True, True),
        ([(n, 3 * n // 4) for n in range(40, 80)], None, True),
        ([(400 + n, 351) for n in range(30)], None, False),
    ],
)
def test_shapes_tell_crops_from_scenes_unless_the_user_does(sizes, crops, expected):
    taken = tight_crops.as_objects([replace(WINDOW, size=size) for size in sizes], crops)
    assert {(each.kind, each.is_crop) for each in taken} == {
        ("cutout", True) if expected else ("window", False)
    }


def test_crops_keep_their_colours_if_only_those_tell_the_labels_apart():
    cat, cup = skimage.data.chelsea(), skimage.data.coffee()
    assert plates.may_recolour([(cat, 0), (cup, 1)])
    assert not plates.may_recolour([(cat, 0), (np.ascontiguousarray(cat[..., ::-1]), 1)])


def test_a_model_of_whole_scenes_says_that_it_only_classifies():
    rng = np.random.default_rng(0)
    scenes = [
        examples.single(pictures.jpeg(pictures.ground(rng, (96, 96))), "a", label, "window") for label in "ab"
    ]
    model = training.train(scenes, "fast")
    assert model.detector.only_classifies
    assert "not find objects" in model.evaluation.note


@pytest.mark.slow
def test_one_crop_of_a_badge_finds_it_at_another_size_and_nothing_in_other_photos():
    photo, badge = skimage.data.astronaut(), np.array([130, 345, 212, 428])
    crop = examples.single(pictures.png(photo[345:428, 130:212]), "badge.png", "badge", "window")
    detector = training.train([crop], DeepRecipe(0.4), crops=True).detector
    found = detector.detect(Picture.of(images.resize(photo, (700, 768))))
    assert boxes.iou(found.xyxy[:1], boxes.as_boxes(badge * [700, 768, 700, 768] / 512)) > 0.6
    assert not len(detector.detect(Picture.of(skimage.data.retina())))
