"""The expected values are what `transformers` 5.27 computes from the same weights and pixels."""

import numpy as np
import pytest
import skimage.data

from foveate.app.services.registry import find_pretrained
from foveate.core import boxes
from foveate.core.pretrained import detr, dinov2
from foveate.core.pretrained.weights import DINOV2

pytestmark = pytest.mark.slow

COFFEE = np.ascontiguousarray(skimage.data.coffee()[32:368, 76:524])


@pytest.fixture(scope="module")
def exact():
    return dinov2.Dinov2(DINOV2.load(), exact=True)(COFFEE)


def test_dinov2_gives_the_tokens_of_the_reference(exact):
    whole, patches = exact
    assert whole[:6] == pytest.approx([5.812, -1.401, 4.011, -0.54, -5.068, -3.395], abs=2e-3)
    last = patches[5, 20, -dinov2.WIDTH :]
    assert last[:6] == pytest.approx([1.719, 1.975, 3.598, -3.417, -3.489, 2.447], abs=2e-3)


def test_bytes_change_the_tokens_little(exact):
    for a, b in zip(exact, dinov2.network()(COFFEE), strict=True):
        cosines = (a * b).sum(-1) / np.linalg.norm(a, axis=-1) / np.linalg.norm(b, axis=-1)
        assert cosines.mean() > 0.98


@pytest.mark.parametrize(("rows", "columns"), [(1, 1), (1, 60), (45, 2)])
def test_dinov2_takes_any_grid(rows, columns):
    _, patches = dinov2.network()(np.zeros((rows * 14, columns * 14, 3), np.uint8))
    assert patches.shape[:2] == (rows, columns)
    assert np.isfinite(patches).all()


def test_detr_boxes_the_cup_the_spoon_and_the_table_as_the_reference_does():
    queries = detr.network()(COFFEE)
    xyxy, probabilities = queries.xyxy, queries.objectness
    best = np.argsort(-probabilities)[:3]
    assert probabilities[best] == pytest.approx([0.9973, 0.9937, 0.9817], abs=1e-3)
    expected = [[94.3, 0.1, 336.9, 249.9], [245.4, 34.4, 345.2, 293.8], [0, 0, 447.9, 335.8]]
    assert xyxy[best] == pytest.approx(np.array(expected), abs=0.2)


def test_detr_in_8_bits_sees_what_it_sees_in_floats():
    ranges = find_pretrained(None)["common"].served.model.detector.attention.sensor.ranges
    exact, quick = detr.network()(COFFEE), detr.network(ranges)(COFFEE)
    sure = exact.objectness > 0.95
    assert boxes.iou(exact.xyxy[sure], quick.xyxy[sure]).diagonal().min() > 0.9
    assert quick.probabilities[sure] == pytest.approx(exact.probabilities[sure], abs=0.05)
