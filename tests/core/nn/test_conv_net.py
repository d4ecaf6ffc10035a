import numpy as np
import pytest

from foveate.core.nn.conv import Conv
from foveate.core.nn.conv_net import ConvNet
from foveate.core.nn.graph import Graph
from foveate.core.nn.optimiser import standardising, train
from foveate.core.progress import silent


def u_net(rng):
    net = ConvNet.new(3, 4, (1, 2), 2, rng, coarser=[(6, (1, 1)), (5, (1,))])
    for parameter in net.parameters:
        parameter += rng.normal(0, 0.2, parameter.shape).astype(np.float32)
    return net


@pytest.mark.parametrize("seed", range(3))
def test_gradients_match_finite_differences(seed):
    rng = np.random.default_rng(seed)
    net, maps = u_net(rng), rng.standard_normal((2, 8, 12, 3), np.float32)
    outputs, tape = net.forward(maps)
    pull = rng.standard_normal(outputs.shape, np.float32)
    for parameter, gradient in zip(net.parameters, net.backward(tape, pull.copy()), strict=True):
        nudge = 3e-4 * gradient / np.linalg.norm(gradient)
        losses = []
        for step in (1, -2):
            parameter += step * nudge
            losses.append((net.forward(maps)[0] * pull).sum(dtype=np.float64))
        parameter += nudge
        assert losses[0] - losses[1] == pytest.approx(2 * (nudge * gradient).sum(), rel=0.1)


def test_the_graph_computes_what_was_trained():
    rng = np.random.default_rng(0)
    net, maps = u_net(rng), rng.standard_normal((2, 8, 12, 3), np.float32)
    graph = Graph()
    (served,) = graph.compile(net.emit(graph, graph.input([None] * 4)))(maps.transpose(0, 3, 1, 2).copy())
    np.testing.assert_allclose(served.transpose(0, 2, 3, 1), net.forward(maps)[0], atol=1e-3)


def test_nothing_beyond_its_reach_changes_an_output():
    rng = np.random.default_rng(0)
    net, maps = u_net(rng), rng.standard_normal((1, 4, 80, 3), np.float32)
    for column in range(38, 42):
        poked = maps.copy()
        poked[:, :, column] += 50
        changed = np.flatnonzero((net.forward(poked)[0] != net.forward(maps)[0]).any((0, 1, 3)))
        assert net.receptive_field / 2 < np.abs(changed - column).max() <= net.receptive_field


def test_standardising_folds_a_change_of_inputs_into_the_first_layer():
    rng = np.random.default_rng(0)
    net, maps = u_net(rng), rng.standard_normal((1, 4, 4, 3), np.float32)
    mean, whitening = rng.standard_normal(3, np.float32), rng.standard_normal((3, 3), np.float32)
    folded = standardising(net, mean, whitening).forward(maps)[0]
    np.testing.assert_allclose(folded, net.forward((maps - mean) @ whitening)[0], atol=1e-3)


def test_descent_learns_a_rule_that_needs_the_neighbours_and_repeats_with_its_seed():
    def rule(maps):
        return np.abs(maps - np.roll(maps, 1, axis=2))[:, :, 1:]

    def batch(rng):
        maps = rng.standard_normal((4, 6, 6, 1), np.float32)

        def loss(outputs):
            errors = np.pad(outputs[:, :, 1:] - rule(maps), [(0, 0), (0, 0), (1, 0), (0, 0)])
            return float((errors**2).sum() / 2), errors

        return maps, loss

    start = ConvNet.new(1, 8, (1,), 1, np.random.default_rng(0))
    net, again = (train(start, batch, 150, 0.1, np.random.default_rng(1), silent, "") for _ in range(2))
    maps = np.random.default_rng(2).standard_normal((8, 6, 6, 1), np.float32)
    assert np.abs(net.forward(maps)[0][:, :, 1:] - rule(maps)).mean() < 0.2 * rule(maps).mean()
    np.testing.assert_array_equal(net.forward(maps)[0], again.forward(maps)[0])
    assert not start.layers[-1].weights.any()


def test_layers_that_do_not_fit_are_refused():
    rng = np.random.default_rng(0)
    with pytest.raises(ValueError, match="do not fit"):
        ConvNet((Conv.new(1, 3, 4, rng), Conv.new(1, 5, 2, rng)))
    with pytest.raises(ValueError, match="context"):
        ConvNet(u_net(rng).layers, u_net(rng))
