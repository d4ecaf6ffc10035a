from contextlib import suppress

import numpy as np
import pytest

from foveate.core import boxes, examples
from foveate.core.errors import TooLarge
from foveate.core.fast.pyramid import MAX_ENLARGED_PIXELS, MAX_SIZE, MIN_SIZE, TYPICAL_SIZE, Pyramid


@pytest.mark.parametrize("size", [(160, 160), (512, 512), (1920, 1080), (4000, 3000), (10_000, 8)])
def test_every_size_from_a_small_object_to_the_frame_has_a_level(size):
    scales = np.array(Pyramid().scales(*size))
    for side in np.geomspace(44, max(size), 50):
        assert ((side * scales >= MIN_SIZE - 1e-6) & (side * scales <= MAX_SIZE)).any()


def test_the_examples_objects_are_typical_at_their_own_size_and_at_their_share_of_the_frame():
    photo = examples.in_memory(np.zeros((600, 1000, 3), np.uint8), boxes.as_boxes([0, 0, 30, 20]), ["screw"])
    pyramid = Pyramid.for_examples([photo])
    assert 30 * pyramid.scales(4000, 3000)[0] == pytest.approx(TYPICAL_SIZE)
    assert 15 * pyramid.scales(500, 300)[0] == pytest.approx(TYPICAL_SIZE)


def pyramid_for(size, side):
    photo = examples.Example("id", "name", "photo", size, boxes.as_boxes([0, 0, side, side]), ("dot",), bytes)
    return Pyramid.for_examples([photo])


@pytest.mark.parametrize("seed", range(20))
def test_an_image_is_refused_or_else_its_objects_are_in_range_within_the_limit(seed):
    rng = np.random.default_rng(seed)
    side = float(rng.uniform(8, 100))
    pyramid = pyramid_for((256, 256), side)
    for width, height in np.rint(np.exp(rng.uniform(6, 9.3, (50, 2)))).astype(int).tolist():
        with suppress(TooLarge):
            pyramid.require_fit(width, height)
            scale = pyramid.scales(width, height)[0]
            assert scale <= 1 or width * height * scale**2 <= MAX_ENLARGED_PIXELS * 1.001
            assert side * scale >= MIN_SIZE


def test_a_model_of_14_pixel_dots_takes_12_megapixels_and_refuses_48():
    pyramid = pyramid_for((256, 256), 14)
    pyramid.require_fit(4000, 3000)
    with pytest.raises(TooLarge, match="up to 16 megapixels, and this image has 48"):
        pyramid.require_fit(8000, 6000)


def test_a_model_never_refuses_the_size_of_its_own_examples():
    pyramid_for((8000, 6000), 14).require_fit(8000, 6000)


def finest_sizes(xyxy):
    xyxy = boxes.as_boxes(xyxy)
    photo = examples.Example("id", "name", "photo", (640, 480), xyxy, ("thing",) * len(xyxy), bytes)
    return boxes.extents(xyxy) * Pyramid.for_examples([photo]).scales(640, 480)[0]


def test_a_thin_object_is_a_cell_thick_and_still_in_range():
    [(length, thickness)] = finest_sizes([0, 0, 220, 20])
    assert thickness == pytest.approx(8)
    assert length < MAX_SIZE


def test_an_object_and_one_at_its_centre_are_found_at_different_levels():
    outer, inner = finest_sizes([[100, 100, 300, 220], [155, 145, 245, 175]]).max(1)
    assert MIN_SIZE < inner < MAX_SIZE < outer / 1.5
    assert finest_sizes([[100, 100, 300, 220], [355, 145, 445, 175]]).max() < MAX_SIZE
