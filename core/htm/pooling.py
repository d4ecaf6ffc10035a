"""ONNX operators that turn maps of beliefs into parts of a belief vector."""

import numpy as np

from foveate.core.graph import Graph, Value

BLUR = 0.55  # of a pool's side: pools overlap, so a small shift changes the vector little


def on_grid(graph: Graph, maps: Value, cells: int, grid: int) -> Value:
    """Gaussian means of `(n, channels, cells, cells)` on a coarser grid: `(n, channels, grid²)`."""
    gaps = (np.arange(cells)[:, None] + 0.5) * grid / cells - (np.arange(grid) + 0.5)
    weights = np.exp(-0.5 * (gaps / BLUR) ** 2)
    weights /= weights.sum(0)
    rows = graph.op("Reshape", maps, np.array([0, 0, cells * cells]))
    return graph.op("MatMul", rows, np.kron(weights, weights).astype(np.float32))


def of_length(graph: Graph, values: Value, length: float) -> Value:
    """Each of `n` values as one vector of the given length, or of zeros."""
    return graph.op(
        "Mul", graph.op("LpNormalization", graph.op("Flatten", values)), np.array(length, np.float32)
    )
