"""The three senses of the `fast` preset, as ONNX operators: the papers' three aspects, made cheap.

Canny's thresholds and Lab's cube roots cost more than the networks behind them, and lose contrast.
"""

from typing import Literal

import numpy as np

from foveate.core.graph import Graph, Value

Sense = Literal["edge", "texture", "colour"]

PLANES: dict[Sense, int] = {"edge": 1, "texture": 2, "colour": 3}

# Lightness, red against green, and yellow against blue. Mid-grey is zero in each, as is the padding.
OPPONENTS = np.array([[0.299, 0.587, 0.114], [1, -1, 0], [0.5, 0.5, -1]], np.float32) / 255
MID_GREY = np.array([0.5, 0, 0], np.float32)
NEIGHBOURS = np.array([[[-1, 1], [0, 0]], [[-1, 0], [1, 0]]], np.float32)


def emit(graph: Graph, pixels: Value) -> dict[Sense, Value]:
    """From RGB `uint8` images `(n, height, width, 3)` to each sense's `(n, planes, height, width)`.

    `edge` is lightness, `texture` the grey-level differences to the right and below, and `colour` is
    opponent colour.
    """
    rgb = graph.op("Cast", graph.op("Transpose", pixels, perm=[0, 3, 1, 2]), to=1)
    colour = graph.op("Conv", rgb, OPPONENTS[..., None, None], -MID_GREY)
    lightness = graph.channels(colour, 0, 1)
    differences = graph.op("Conv", lightness, NEIGHBOURS[:, None], pads=[0, 0, 1, 1])
    return {"edge": lightness, "texture": graph.op("Abs", differences), "colour": colour}
