from collections import Counter
from itertools import product

import numpy as np
import pytest
from skimage.color import rgb2lab
from skimage.feature import graycomatrix

from foveate.core.htm.network import sense
from foveate.core.sensors.colour import COMPONENT_PAIRS, ColourPatches, Rsccm
from foveate.core.sensors.edges import Canny
from foveate.core.sensors.spaces import convert
from foveate.core.sensors.texture import Glc, Gld, GreyPatches

SPACES = ("rgb", "i1i2i3", "uvw", "lab")
FIELD = np.random.default_rng(0).integers(256, size=(8, 8, 3), dtype=np.uint8)


def pattern(sensor, rgb):
    return sensor.patterns(sensor.planes(rgb))


def from_grey(levels):
    return np.dstack([np.asarray(levels, np.uint8)] * 3)


def colour(rgb, space):
    return convert(np.array([[rgb]], np.uint8), space)[0, 0]


def test_lab_agrees_with_scikit_image():
    assert convert(FIELD, "lab") == pytest.approx(rgb2lab(FIELD), abs=0.5)


def test_i1i2i3_is_ohtas_transform():
    assert colour((255, 51, 102), "i1i2i3") == pytest.approx([1.6 / 3, 0.3, -0.25], abs=1e-6)


@pytest.mark.parametrize(
    ("rgb", "uvw"),
    [
        ((255, 255, 255), (0, 0, 99.04)),  # W = 25 · 100^⅓ − 17
        ((255, 0, 0), (171.8, 24.7, 52.26)),  # Y = 21.267; (u, v) = (0.4507, 0.3486) less (0.1978, 0.3122)
        ((0, 0, 0), (0, 0, 0)),
        ((1, 0, 0), (0, 0, 0)),
    ],
)
def test_uvw_is_cie_1964_and_black_has_no_hue(rgb, uvw):
    assert colour(rgb, "uvw") == pytest.approx(uvw, abs=0.1)


@pytest.mark.parametrize("space", SPACES)
def test_colour_patches_keep_the_proportions_of_their_space(space):
    values, original = pattern(ColourPatches(space=space), FIELD), convert(FIELD, space).ravel()
    assert values / np.abs(values).max() == pytest.approx(original / np.abs(original).max(), abs=1e-5)
    assert 0.3 < np.abs(values).max() <= 1


def test_grey_patches_are_luma():
    assert pattern(GreyPatches(), FIELD) == pytest.approx(
        FIELD.reshape(-1, 3) @ [0.299, 0.587, 0.114] / 255, abs=3e-3
    )


def test_glc_agrees_with_scikit_image():
    expected = graycomatrix(FIELD[..., 0] // 32, [1], [0], levels=8, normed=True)
    assert pattern(Glc(), from_grey(FIELD[..., 0])) == pytest.approx(expected.ravel())


@pytest.mark.parametrize(
    ("form", "expected"),
    [
        ("patch", np.tile([4, 0, 200, 0], 4) / 255),
        ("histogram", [0.5, 0, 0.25, 0, 0, 0, 0, 0.25]),
        ("statistics", [51 / 255, 10_004**0.5 / 255, 0.375, 0.5]),
    ],
)
def test_gld_by_hand(form, expected):
    assert pattern(Gld(form=form), from_grey([[204, 200, 200, 0]] * 4)) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("space", SPACES)
def test_rsccm_counts_each_pixel_with_its_eight_neighbours(space):
    sensor = Rsccm(space=space)
    levels = sensor.planes(FIELD)
    counts = Counter(
        (matrix, levels[y, x, i], levels[v, u, j])
        for y, x, v, u in product(range(8), repeat=4)
        if max(abs(y - v), abs(x - u)) == 1
        for matrix, (i, j) in enumerate(COMPONENT_PAIRS)
    )
    expected = [counts[cell] / 420 for cell in product(range(6), range(8), range(8))]
    assert pattern(sensor, FIELD) == pytest.approx(expected)


@pytest.mark.parametrize("space", SPACES)
def test_rsccm_spreads_each_component_over_eight_levels(space):
    colours = np.array([list(product(range(0, 256, 17), repeat=3))], np.uint8)
    assert [set(plane) for plane in Rsccm(space=space).planes(colours)[0].T] == [set(range(8))] * 3


def test_canny_marks_a_step_and_ignores_a_ramp():
    step = Canny().planes(from_grey([[0] * 8 + [200] * 8] * 16))[..., 0]
    assert step.sum(1).tolist() == [1] * 16
    assert step[:, 7:9].sum() == 16
    assert not Canny().planes(from_grey([range(0, 96, 6)] * 16)).any()


def test_each_node_sees_its_own_field():
    window = np.zeros((128, 128, 3), np.uint8)
    window[16:24, 40:48] = 255
    patterns = sense(GreyPatches(), GreyPatches().planes(window)[None], 16)[0]
    assert patterns[2, 5].tolist() == [1] * 64
    assert patterns.sum() == 64
