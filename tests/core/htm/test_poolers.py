import numpy as np
import pytest

from foveate.core.htm import explorer, spatial_pooler, temporal_pooler
from foveate.core.htm.spatial_pooler import SpatialPooler
from foveate.core.htm.temporal_pooler import TemporalPooler
from foveate.core.nn.graph import Graph


def run(pooler, values):
    graph = Graph()
    return graph.compile(pooler.emit(graph, graph.input(values.shape)), threads=1)(values)[0]


def test_a_walk_moves_to_a_neighbour_and_stays_on_the_grid():
    places = explorer.random_walk(50, 200, (5, 9), np.random.default_rng(0))
    assert set(np.abs(np.diff(places, axis=1)).max(-1).flat) == {1}
    assert places.min((0, 1)).tolist() == [0, 0]
    assert places.max((0, 1)).tolist() == [4, 8]


def test_a_walk_stands_still_on_one_cell():
    assert not explorer.random_walk(30, 5, (1, 1), np.random.default_rng(0)).any()


def test_beliefs_are_gaussian_in_the_distance():
    rng = np.random.default_rng(0)
    centres, patterns = rng.random((7, 5), np.float32), rng.random((2, 5, 3, 4), np.float32)
    squared = ((patterns[:, None] - centres[..., None, None]) ** 2).sum(2)
    pooler = SpatialPooler(centres, 0.8)
    assert run(pooler, patterns) == pytest.approx(np.exp(-squared / 0.64), abs=1e-5)
    assert (pooler.winners(patterns.transpose(0, 2, 3, 1)) == squared.argmin(1)).all()


def test_the_codebook_finds_separate_clusters():
    rng = np.random.default_rng(0)
    means = np.eye(6, dtype=np.float32)
    patterns = means[rng.integers(6, size=2000)] + rng.normal(0, 0.02, (2000, 6)).astype(np.float32)
    centres = spatial_pooler.memorise(patterns, 12)
    assert len(centres) == 12
    assert np.linalg.norm(means[:, None] - centres, axis=-1).min(1).max() < 0.1


@pytest.mark.parametrize("distinct", [1, 3])
def test_few_different_patterns_give_a_small_codebook(distinct):
    patterns = np.tile(np.eye(4, dtype=np.float32)[:distinct], (200, 1))
    pooler = spatial_pooler.learn(patterns, 512, 1, np.random.default_rng(0))
    assert len(pooler.centres) == distinct
    assert run(pooler, patterns[..., None, None]).max(1) == pytest.approx(1, abs=0.1)


def test_time_adjacency_counts_steps_within_walks():
    adjacency = temporal_pooler.time_adjacency(np.array([[0, 1, 1], [2, 0, 1]]), 3)
    assert adjacency.tolist() == [[0, 2, 0], [0, 1, 0], [1, 0, 0]]


@pytest.mark.parametrize("seed", range(5))
def test_centres_that_follow_each_other_share_a_group(seed):
    rng = np.random.default_rng(seed)
    families = rng.permutation(20).reshape(4, 5)
    sequences = families[rng.integers(4, size=(200, 1)), rng.integers(5, size=(200, 12))]
    sequences[:, 0] = rng.integers(20, size=200)
    groups = temporal_pooler.learn(sequences, 20, 4).groups[families]
    assert (groups == groups[:, :1]).all()
    assert sorted(groups[:, 0]) == [0, 1, 2, 3]


@pytest.mark.parametrize("inference", ["sum", "max"])
def test_a_group_pools_its_members(inference):
    rng = np.random.default_rng(0)
    groups = rng.permutation(np.repeat(np.arange(6), [9, 1, 3, 2, 4, 1]))
    beliefs = rng.random((2, 20, 3, 3), np.float32)
    expected = np.stack([getattr(beliefs[:, groups == g], inference)(1) for g in range(6)], 1)
    assert run(TemporalPooler(groups, inference), beliefs) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("groups", [[0, 2], [-1, 0], [0, 2**40]])
def test_groups_with_gaps_are_refused(groups):
    with pytest.raises(ValueError, match="without gaps"):
        TemporalPooler(np.array(groups))
