"""ONNX operators that turn maps of beliefs into parts of a belief vector."""

import numpy as np

from foveate.core.nn.graph import Graph, Value, scalar

BLUR = 0.55  # of a pool's side: pools overlap, so a small shift changes the vector little


def flat(graph: Graph, maps: Value) -> Value:
    """From `(n, channels, rows, columns)` to `(n, channels, cells)`, which the functions below take."""
    return graph.op("Reshape", maps, np.array([0, 0, -1]))


def on_grid(graph: Graph, maps: Value, side: int, grid: int, span: float = 1) -> Value:
    """Gaussian means of `side`² cells, on a coarser grid over their middle `span`: `(n, channels, grid²)`."""
    places = ((np.arange(side)[:, None] + 0.5) / side - 0.5) / span + 0.5
    weights = np.exp(-0.5 * ((places * grid - np.arange(grid) - 0.5) / BLUR) ** 2)
    weights /= weights.sum(0)
    return graph.op("MatMul", maps, np.kron(weights, weights).astype(np.float32))


def together(graph: Graph, maps: Value, weights: Value, channels: int) -> Value:
    """Covariance pooling: the signed root of each pair's covariance, under the cells' `weights`."""
    mean = graph.op("ReduceSum", graph.op("Mul", maps, weights), np.array([2]))
    centred = graph.op("Sub", maps, mean)
    matrix = graph.op(
        "MatMul", graph.op("Mul", centred, weights), graph.op("Transpose", centred, perm=[0, 2, 1])
    )
    pairs = graph.op("Gather", graph.op("Flatten", matrix), np.flatnonzero(np.tri(channels)), axis=1)
    return graph.op("Div", pairs, graph.op("Sqrt", graph.op("Add", graph.op("Abs", pairs), scalar(1e-8))))


def pair_count(channels: int) -> int:
    return channels * (channels + 1) // 2


def of_length(graph: Graph, values: Value, length: float) -> Value:
    """L2-normalise each of `n` values to a vector of the given length, or of zeros."""
    return graph.op("Mul", graph.op("LpNormalization", graph.op("Flatten", values)), scalar(length))
