from dataclasses import replace

import numpy as np
import pytest

from foveate.core import model_file
from foveate.core.htm import architecture
from foveate.core.htm.architecture import LevelPlan
from foveate.core.htm.network import Network, sense
from foveate.core.htm.parallel import cut_window
from foveate.core.sensors.colour import ColourPatches
from foveate.core.sensors.fields import flatten, tile
from foveate.core.sensors.texture import Gld
from tests import pictures

WINDOWS = np.stack([pictures.cutout(label, np.random.default_rng(0))[..., :3] for label in pictures.LOOKS])


def by_the_book(level, patterns):
    """One window's `(grid, grid, inputs)` through a level, node by node."""
    beliefs = np.zeros((level.grid**2, level.outputs))
    for place, pattern in enumerate(patterns.reshape(level.grid**2, -1)):
        node = level.nodes[place % len(level.nodes)]
        y = np.exp(-((node.spatial.centres - pattern) ** 2).sum(1) / node.spatial.sigma**2)
        for group in range(node.temporal.size):
            beliefs[place, group] = getattr(y[node.temporal.groups == group], node.temporal.inference)()
    return beliefs.reshape(level.grid, level.grid, -1)


@pytest.mark.parametrize(("shared", "inference"), [(True, "sum"), (False, "max")])
def test_three_levels_infer_as_the_paper_describes_and_survive_a_file(shared, inference):
    plans = [LevelPlan(grid, 8, 4, 2, shared, inference) for grid in (8, 2, 1)]
    learned = architecture.learn(Gld(), plans, WINDOWS, np.random.default_rng(0))
    network = model_file.parse(model_file.dump(learned), Network)
    assert [len(level.nodes) for level in network.levels] == ([1, 1, 1] if shared else [64, 4, 1])

    planes = np.stack([network.sensor.planes(window) for window in WINDOWS[:2]])
    for patterns, inferred in zip(sense(network.sensor, planes, 8), network.infer(planes), strict=True):
        beliefs = by_the_book(network.levels[0], patterns)
        for level in network.levels[1:]:
            beliefs = by_the_book(level, flatten(tile(beliefs[None], len(beliefs) // level.grid)))
        assert inferred == pytest.approx(beliefs, rel=0.01, abs=1e-3)


def test_temporal_groups_change_less_under_a_shift_than_random_groups():
    rng = np.random.default_rng(0)
    network = architecture.learn(ColourPatches(), [LevelPlan(16, 64, 8, 1)], WINDOWS, rng)
    node = network.levels[0].nodes[0]
    planes = np.stack([network.sensor.planes(window) for window in WINDOWS])
    before, after = (node.spatial.winners(sense(network.sensor, np.roll(planes, x, 2), 16)) for x in (0, 1))

    def changes(groups):
        return (groups[before] != groups[after]).sum()

    assert changes(node.temporal.groups) < 0.6 * changes(rng.permutation(node.temporal.groups))


def test_a_network_whose_levels_do_not_fit_its_sensor_is_refused():
    network = architecture.learn(Gld(), [LevelPlan(16, 4, 2)], WINDOWS, np.random.default_rng(0))
    with pytest.raises(ValueError, match="do not match"):
        replace(network, sensor=ColourPatches())


def test_a_window_of_128_pixels_is_copied_and_black_beyond_the_image():
    image = np.random.default_rng(0).integers(1, 256, (100, 300, 3), np.uint8)
    window = cut_window(image, np.array([30, -14, 158, 114], np.float32))
    assert (window == np.pad(image[:, 30:158], ((14, 14), (0, 0), (0, 0)))).all()


@pytest.mark.parametrize(("size", "lit"), [((512, 256), 128 * 64), ((1, 1), 128**2), ((10_000, 8), 128)])
def test_any_other_box_is_fitted(size, lit):
    image = np.full((*size[::-1], 3), 255, np.uint8)
    assert (cut_window(image, np.array([0, 0, *size], np.float32))[..., 0] == 255).sum() == lit
