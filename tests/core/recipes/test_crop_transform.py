from dataclasses import replace
from itertools import product

import cv2
import numpy as np
import pytest

from foveate.core import boxes
from foveate.core.deep.dinov2 import CELL
from foveate.core.examples import Example
from foveate.core.recipes.deep import crop_transform
from foveate.core.recipes.deep.crop_transform import AugmentationPolicy, are_turned
from tests import pictures


@pytest.mark.parametrize("seed", range(12))
def test_a_box_follows_its_object_into_any_view(seed):
    rng = np.random.default_rng(seed)
    pixels = cv2.ellipse(
        np.zeros((300, 400, 3), np.uint8), ((250, 100), (120, 60), 0), (255,) * 3, cv2.FILLED
    )
    photo = Example("id", "name", "photo", (800, 600), boxes.as_boxes([380, 140, 620, 260]), ("oval",), bytes)
    point = crop_transform.wide(photo, 0.03, rng)
    if seed:
        point = crop_transform.close(photo, photo.xyxy[0], 0.03, AugmentationPolicy(True, True, [4, 12]), rng)
    left, top, width, height = cv2.boundingRect(
        (crop_transform.render(point, pixels, photo.size, rng)[..., 1] > 100).view(np.uint8)
    )
    expected = boxes.clip(point.boxes(photo.xyxy), *point.size) * CELL
    assert boxes.iou(expected, boxes.as_boxes([left, top, left + width, top + height])) > 0.85


def arrow(angle, rng):
    pixels = rng.integers(30, size=(48, 48, 3), dtype=np.uint8)
    tip = np.array([np.cos(angle), np.sin(angle)]) * 20
    return cv2.arrowedLine(
        pixels, (24 - tip).astype(int), (24 + tip).astype(int), (255,) * 3, 6, tipLength=0.5
    )


def test_views_are_turned_only_if_the_examples_lie_every_way():
    rng = np.random.default_rng(0)
    directions = [(arrow(label * np.pi / 2 + rng.normal(0, 0.1), rng), label) for label in list(range(4)) * 8]
    assert not are_turned(directions, rng)
    assert are_turned([(arrow(angle, rng), 0) for angle in rng.uniform(0, 2 * np.pi, 60)], rng)


@pytest.mark.parametrize(("mirror", "turn"), list(product((False, True), repeat=2)))
def test_a_cached_view_is_allowed_only_while_the_examples_allow_its_mirroring_and_turn(mirror, turn):
    rng, policy = np.random.default_rng(0), AugmentationPolicy(mirror, turn, [4])
    [photo] = pictures.photo_examples(1)
    views = [crop_transform.close(photo, photo.xyxy[0], 0.05, policy, rng).matrix for _ in range(50)]
    assert all(map(policy.allow, views))
    assert all(map(replace(policy, mirror=False).allow, views)) != mirror
    assert all(map(replace(policy, turn=False).allow, views)) != turn


def test_a_photo_without_objects_has_close_views_beside_cutouts_which_have_no_sizes():
    rng, [photo] = np.random.default_rng(0), pictures.photo_examples(1)
    views = [
        crop_transform.close(photo, photo.xyxy[0], 0.05, AugmentationPolicy(True, False, []), rng)
        for _ in range(30)
    ]
    assert all(np.isfinite(view.matrix).all() for view in views)
