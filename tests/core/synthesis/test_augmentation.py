import numpy as np
import pytest

from foveate.core import boxes
from foveate.core.synthesis import augmentation


def test_thin_objects_are_tilted_less():
    rng = np.random.default_rng(0)
    square, thin = (
        np.std([augmentation.tilt(boxes.as_boxes([0, 0, 100, height]), 8, rng) for _ in range(400)])
        for height in (100, 10)
    )
    assert square == pytest.approx(8, rel=0.15)
    assert thin < 2


def test_a_few_views_are_grey_and_as_bright_as_before():
    rng, rgb = np.random.default_rng(0), np.array([[[200, 0, 0], [90, 90, 90]]], np.uint8)
    views = [augmentation.sometimes_grey(rgb, rng) for _ in range(400)]
    grey = np.array([view for view in views if view is not rgb])
    assert 20 < len(grey) < 80
    assert not np.ptp(grey, axis=3).any()
    assert (grey[:, 0, 1] == 90).all()
