"""The three senses of the `fast` preset, as ONNX operators: the papers' three aspects, made cheap.

Canny's thresholds and Lab's cube roots cost more than the networks behind them, and lose contrast.
"""

from typing import Literal

import numpy as np
from onnx import TensorProto

from foveate.core.graph import Graph, Value

Sense = Literal["edge", "texture", "colour"]

PLANES: dict[Sense, int] = {"edge": 1, "texture": 2, "colour": 3}

# Lightness, red against green, and yellow against blue. Mid-grey is zero in each, as is the padding.
OPPONENTS = np.array([[0.299, 0.587, 0.114], [1, -1, 0], [0.5, 0.5, -1]], np.float32) / 255
MID_GREY = np.array([0.5, 0, 0], np.float32)
NEIGHBOURS = (0, 0, 0, -1, 0, 0, 0, 1), (0, 0, -1, 0, 0, 0, 1, 0)  # a pixel off one side, and onto the other


def emit(graph: Graph, pixels: Value) -> dict[Sense, Value]:
    """From RGB `uint8` images `(n, height, width, 3)` to each sense's `(n, planes, height, width)`.

    `edge` is lightness, `texture` the grey-level differences to the right and below, and `colour` is
    opponent colour.
    """
    # Not as convolutions, which ONNX Runtime would pad to eight channels at full resolution.
    rows = graph.op("Cast", graph.op("Reshape", pixels, np.array([0, -1, 3])), to=TensorProto.FLOAT)
    mixed = graph.op("MatMul", OPPONENTS, graph.op("Transpose", rows, perm=[0, 2, 1]))
    shape = graph.op("Gather", graph.op("Shape", pixels), np.array([0, 3, 1, 2]))
    colour = graph.op("Reshape", graph.op("Sub", mixed, MID_GREY[:, None]), shape)
    lightness = graph.channels(colour, 0, 1)
    right, below = (graph.op("Pad", lightness, np.array(shift)) for shift in NEIGHBOURS)
    differences = graph.op("Sub", graph.op("Concat", right, below, axis=1), lightness)
    return {"edge": lightness, "texture": graph.op("Abs", differences), "colour": colour}
