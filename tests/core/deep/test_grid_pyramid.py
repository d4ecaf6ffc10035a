import math

import numpy as np
import pytest

from foveate.core import boxes
from foveate.core.deep import grid_pyramid
from foveate.core.deep.grid_pyramid import GridPyramid
from foveate.core.examples import Example


def photo(size, side):
    return Example("id", "name", "photo", size, boxes.as_boxes([0, 0, side, side]), ("thing",), bytes)


@pytest.mark.parametrize(("size", "side"), [((640, 480), 300), ((640, 480), 40), ((4000, 3000), 60)])
def test_the_examples_objects_span_a_few_cells_at_a_cost_that_follows_their_size(size, side):
    chosen = GridPyramid.for_examples([photo(size, side)])
    cells = side * chosen.finest(*size)
    assert cells > 2.1
    assert cells < 3.1 or chosen.cells == grid_pyramid.MIN_CELLS


def test_objects_keep_their_pixel_size_in_a_larger_image_and_their_share_in_a_smaller():
    chosen = GridPyramid.for_examples([photo((640, 480), 60)])
    assert 60 * chosen.finest(2000, 1500) > 2
    assert 15 * chosen.finest(160, 120) == pytest.approx(60 * chosen.finest(640, 480))


def test_twelve_megapixels_cost_a_few_times_as_much_as_an_example():
    chosen = GridPyramid.for_examples([photo((640, 480), 60)])
    assert math.prod(chosen.grids(4000, 3000)[0]) == pytest.approx(6 * grid_pyramid.USUAL_CELLS, rel=0.05)


def test_any_image_gets_a_bounded_number_of_cells_and_a_level_at_which_one_object_may_fill_it():
    rng = np.random.default_rng(0)
    sizes = np.rint(np.exp(rng.uniform(0, 9.3, (300, 2)))).astype(int).tolist()
    for size in [*sizes, (1, 1), (10_000, 8), (1, 60_000_000)]:
        grids = GridPyramid().grids(*size)
        assert min(map(min, grids)) >= 1
        assert math.prod(grids[0]) <= 1.5 * grid_pyramid.MAX_FOR_PIXELS
        assert max(grids[-1]) <= grid_pyramid.MAX_SIZE
