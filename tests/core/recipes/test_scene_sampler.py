import cv2
import numpy as np
import pytest

from foveate.core import boxes, examples
from foveate.core.fast.pyramid import Pyramid
from foveate.core.recipes.fast.scene_sampler import SceneSampler
from foveate.core.synthesis.sprites import Sprite, may_mirror, trimmed
from tests import pictures


def box_of(mask):
    x, y, width, height = cv2.boundingRect(mask.astype(np.uint8))
    return boxes.as_boxes([x, y, x + width, y + height])


def arrow(direction, rng):
    rgba = np.zeros((64, 64, 4), np.uint8)
    cv2.arrowedLine(rgba, (4, 32), (60, 32), (int(rng.integers(200, 256)), 40, 40, 255), 6, tipLength=0.5)
    return trimmed(rgba[:, ::direction].copy())


@pytest.mark.parametrize("seed", range(8))
def test_a_view_is_as_large_as_asked_and_tight_around_its_object(seed):
    rng = np.random.default_rng(seed)
    sprite, side = Sprite.of(pictures.cutout_examples(["square"], 1, seed)[0], 0), rng.uniform(25, 200)
    view = sprite.view(side, rng.uniform(-60, 60), rng.uniform(0.8, 1.2), seed % 2)
    assert max(view.shape[:2]) == round(side)
    np.testing.assert_allclose(box_of(view[..., 3] > 16)[0], [0, 0, *view.shape[1::-1]], atol=2)


def test_mirroring_is_left_out_when_it_would_change_the_label():
    rng = np.random.default_rng(0)
    right, left = ([(arrow(direction, rng), direction) for _ in range(3)] for direction in (1, -1))
    discs = [(pictures.cutout("disc", rng), 0) for _ in range(3)]
    assert may_mirror(right + discs, rng)
    assert not may_mirror(right + left + discs, rng)


@pytest.mark.parametrize("taught", [pictures.cutout_examples, pictures.photo_examples])
def test_scenes_boxes_masks_and_labels_agree_with_their_pixels(taught):
    rng, labels = np.random.default_rng(0), ("disc", "square")
    given = taught(labels=labels, count=3)
    scenes = SceneSampler.of(given, labels, Pyramid.for_examples(given), rng).scenes(30, rng)
    overlaps, hues = [], []
    for scene in scenes + [scene.mirrored() for scene in scenes]:
        for number, (box, label_id) in enumerate(zip(scene.xyxy, scene.label_ids, strict=True), 1):
            overlaps.append(boxes.iou(box[None], box_of(scene.instances == number))[0, 0])
            red, _, blue = np.median(scene.rgb[scene.instances == number], axis=0)
            hues.append((red > blue) == (labels[label_id] == "disc"))
    assert len(overlaps) > 50
    assert np.percentile(overlaps, 10) > 0.8
    assert np.mean(hues) > 0.97


def test_the_users_empty_photos_become_backgrounds():
    teal = np.full((300, 300, 3), (0, 200, 200), np.uint8)
    empty = [examples.in_memory(teal + n, boxes.as_boxes([]), []) for n in range(10)]
    sampler = SceneSampler.of(
        pictures.cutout_examples(count=1) + empty, pictures.LABELS, Pyramid(), np.random.default_rng(0)
    )
    assert sum(np.abs(ground - teal[0, 0].astype(int)).max() <= 10 for ground in sampler.own_backgrounds) >= 3
