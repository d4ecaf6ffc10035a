import cv2
import numpy as np
import pytest

from foveate.core import boxes, examples
from foveate.core.attention.pyramid import LARGEST, SMALLEST, TYPICAL, Pyramid, in_tiles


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


@pytest.mark.parametrize("shape", [(1000, 1720), (8, 2400), (1544, 776)])
def test_a_map_made_in_tiles_has_no_seams(shape):
    def look(image):
        return cv2.blur(image[..., 0].astype(np.float32), (33, 33))[None, ::8, ::8]

    image = np.random.default_rng(0).integers(256, size=(*shape, 3), dtype=np.uint8)
    np.testing.assert_allclose(in_tiles(look, image, 8, 16), look(image), atol=1e-3)
