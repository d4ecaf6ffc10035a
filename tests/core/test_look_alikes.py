"""With DINOv2's real weights."""

import numpy as np
import pytest
import skimage.data

from foveate.core import boxes, look_alikes
from foveate.core.errors import TooLarge
from foveate.core.evaluation import matching
from foveate.core.imaging import images
from foveate.core.imaging.images import Picture
from tests import pictures

LABELS = ["disc"] * 12 + ["star"] * 12


def field(seed):
    return pictures.scene(np.random.default_rng(seed), LABELS, (480, 400), 48)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("marked", [[0, 1, 2], [0, 1, 2, 12, 13, 14]])
def test_it_finds_the_kinds_that_were_marked_and_no_other(seed, marked):
    scene, labels = field(seed), [LABELS[i] for i in marked]
    found = look_alikes.find(Picture.of(scene.rgb), scene.xyxy[marked], labels).wanted(
        look_alikes.THRESHOLD, None
    )
    assert sorted(matching.match(found, scene.xyxy, LABELS)) == list(range(12 * len(set(labels))))
    assert found.xyxy[: len(marked)].tolist() == scene.xyxy[marked].tolist()


@pytest.mark.slow
def test_boxes_are_of_the_full_size_when_the_image_was_decoded_smaller():
    scene = field(0)
    found = look_alikes.find(Picture(scene.rgb, (1920, 1600)), 4 * scene.xyxy[:3], LABELS[:3])
    assert (boxes.iou(4 * scene.xyxy[:12], found.xyxy[:12]).max(1) > 0.6).all()


@pytest.mark.slow
@pytest.mark.parametrize("size", [(1, 1), (3, 200), (64, 64)])
def test_an_image_with_nothing_else_in_it_gives_the_mark_back(size):
    picture = Picture.of(images.resize(np.zeros((1, 1, 3), np.uint8), size))
    found = look_alikes.find(picture, boxes.as_boxes([0, 0, *size]), ["a"])
    assert found.wanted(look_alikes.THRESHOLD, None).xyxy.tolist() == [[0, 0, *size]]


def test_marks_that_would_vanish_are_refused_before_any_work():
    with pytest.raises(TooLarge, match="must be 26 pixels wide"):
        look_alikes.decode_scale(boxes.as_boxes([0, 0, 10, 10]), ["a"], 4000, 3000)


@pytest.mark.slow
def test_marks_in_one_corner_find_the_objects_far_from_it():
    coins = np.dstack([np.tile(skimage.data.coins(), (2, 2))] * 3)
    marks = boxes.as_boxes(
        [(22, 35, 68, 75), (81, 39, 121, 74), (131, 29, 180, 74), (24, 104, 67, 146), (84, 107, 122, 145)]
    )
    found = look_alikes.find(Picture.of(coins), marks, ["coin"] * 5).wanted(look_alikes.THRESHOLD, None)
    assert 0.9 * 96 <= len(found) <= 96
