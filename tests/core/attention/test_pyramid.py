import cv2
import numpy as np
import pytest

from foveate.core import boxes, examples
from foveate.core.attention import learned
from foveate.core.attention.learned import LearnedAttention
from foveate.core.attention.pyramid import LARGEST, SMALLEST, TYPICAL, Pyramid, in_tiles
from foveate.core.images import Picture
from foveate.core.recipes import fast
from tests import pictures


@pytest.mark.parametrize("size", [(160, 160), (512, 512), (1920, 1080), (4000, 3000), (10_000, 8)])
def test_every_size_from_a_small_object_to_the_frame_has_a_level(size):
    scales = np.array(Pyramid().scales(*size))
    for side in np.geomspace(44, max(size), 50):
        assert ((side * scales >= SMALLEST - 1e-6) & (side * scales <= LARGEST)).any()


def test_the_examples_objects_are_typical_at_their_own_size_and_at_their_share_of_the_frame():
    photo = examples.in_memory(np.zeros((600, 1000, 3), np.uint8), boxes.as_boxes([0, 0, 30, 20]), ["screw"])
    pyramid = Pyramid.for_examples([photo])
    assert 30 * pyramid.scales(4000, 3000)[0] == pytest.approx(TYPICAL)
    assert 15 * pyramid.scales(500, 300)[0] == pytest.approx(TYPICAL)


@pytest.mark.parametrize("shape", [(125, 215), (1, 300), (193, 97), (20, 20)])
def test_a_map_made_in_tiles_has_no_seams(shape):
    def look(rows, columns):
        return cv2.blur(cells[rows, columns], (5, 5))[None]

    cells = np.random.default_rng(0).random(shape, np.float32)
    np.testing.assert_allclose(in_tiles(look, shape, 48, 2), look(slice(None), slice(None)), atol=1e-5)


def test_the_glance_sees_a_large_image_in_tiles_as_it_would_whole(monkeypatch):
    finder = fast.primer()
    attention = LearnedAttention(finder.networks, finder.glance, Pyramid())
    picture = Picture.of(pictures.scene(np.random.default_rng(0), ["star"] * 20, (3400, 1100)).rgb)
    tiled = attention.gaze(picture).maps["centres"]
    monkeypatch.setattr(learned, "BELIEF_TILE", 1000)
    monkeypatch.setattr(learned, "VOTE_TILE", 1000)
    np.testing.assert_allclose(tiled, attention.gaze(picture).maps["centres"], atol=1e-4)
