import numpy as np
import pytest

from foveate.core.fast import whitened
from foveate.core.fast.whitened import Plan
from foveate.core.synthesis import clutter


@pytest.fixture(scope="module")
def photos():
    rng = np.random.default_rng(0)
    return np.array([clutter.photo(clutter.bundled_photos(), 64, rng) for _ in range(24)])


def beliefs(plan, photos, shown):
    networks = whitened.learn([plan], photos, np.random.default_rng(0))
    return whitened.believer(networks, 2)(np.ascontiguousarray(shown))[..., 1:-1, 1:-1]


def test_temporal_groups_make_beliefs_steadier_under_a_shift(photos):
    def unsteadiness(groups):
        both = np.concatenate([photos[:, :60, :60], photos[:, 1:61, 1:61]])
        here, shifted = np.split(beliefs(Plan("edge", 6, 48, groups), photos, both), 2)
        return np.linalg.norm(here - shifted) / np.linalg.norm(here)

    assert unsteadiness(12) < 0.8 * unsteadiness(48)


def test_only_the_colour_network_tells_plain_colours_apart(photos):
    plain = np.ones((2, 32, 32, 3), np.uint8) * np.uint8([[200, 30, 30], [30, 30, 200]])[:, None, None]
    for sense in "edge", "texture":
        assert beliefs(Plan(sense, 4, 16, 8), photos, plain).max() < 0.01
    red, blue = beliefs(Plan("colour", 4, 16, 8), photos, plain)
    assert np.abs(red - blue).max() > 0.3
