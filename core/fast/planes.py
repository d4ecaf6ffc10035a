"""The three senses of the `fast` preset: the papers' three aspects, made cheap.

`edge` is lightness, `texture` the grey-level differences to the right and below, and `colour` is opponent
colour. Canny's thresholds and Lab's cube roots cost more than the networks behind them, and lose contrast.

A sense is computed as bytes with its planes interleaved, and convolved just so: to make floats of it and
take the planes apart would cost a fifth of a whole pass.
"""

from typing import Literal

import cv2
import numpy as np

from foveate.core.arrays import Floats, Pixels
from foveate.core.nn.graph import Graph, Value, scalar

Sense = Literal["edge", "texture", "colour"]

# From a sense's bytes, less their zero, to its planes. Mid-grey is zero in each, as is the padding.
OPPONENTS = np.array([[0.299, 0.587, 0.114], [1, -1, 0], [0.5, 0.5, -1]])
MIXING: dict[Sense, np.ndarray] = {"edge": np.eye(1), "texture": np.eye(2), "colour": OPPONENTS}
ZERO: dict[Sense, int] = {"edge": 128, "texture": 0, "colour": 128}
PLANES = {name: len(matrix) for name, matrix in MIXING.items()}


def sense(pixels: Pixels) -> list[Pixels]:
    """From images `(n, height, width, 3)` to each sense's bytes, `(n, 1, height, width × planes)`."""
    count, height, width, _ = pixels.shape
    grey = cv2.cvtColor(pixels.reshape(-1, width, 3), cv2.COLOR_RGB2GRAY)
    padded = cv2.copyMakeBorder(grey, 0, 1, 0, 1, cv2.BORDER_REPLICATE)
    right, below = cv2.absdiff(grey, padded[:-1, 1:]), cv2.absdiff(grey, padded[1:, :-1])
    below[height - 1 :: height] = 0  # below an image's last row lies the next image
    senses = grey, cv2.merge([right, below]), pixels
    return [np.asarray(each, np.uint8).reshape(count, 1, height, -1) for each in senses]


def maps(pixels: Pixels) -> dict[Sense, Floats]:
    """Each sense's planes, `(n, planes, height, width)`, to learn from."""
    return {
        name: np.moveaxis(
            (each.reshape(*pixels.shape[:3], -1) - np.float32(ZERO[name])) @ _to_planes(name).T, 3, 1
        )
        for name, each in zip(PLANES, sense(pixels), strict=True)
    }


def inputs(graph: Graph, side: int | None = None) -> dict[Sense, Value]:
    """A graph's inputs for what `sense` gives of square images of this `side`, or of any images."""
    return {name: graph.input([None, 1, side, side and side * n], np.uint8) for name, n in PLANES.items()}


def emit_matches(graph: Graph, sensed: dict[Sense, Value], name: Sense, codebook: Floats, step: int) -> Value:
    """Convolves a sense's planes with `codebook`, `(centres, planes, field, field)`, every `step` pixels."""
    centres, planes, field, _ = codebook.shape
    kernel = (codebook.transpose(0, 2, 3, 1) @ _to_planes(name)).reshape(centres, 1, field, -1)
    levels = graph.op("DequantizeLinear", sensed[name], scalar(1), np.array(ZERO[name], np.uint8))
    margin = (field - step) // 2
    return graph.op("Conv", levels, kernel, strides=[step, step * planes], pads=[margin, margin * planes] * 2)


def _to_planes(name: Sense) -> Floats:
    return np.asarray(MIXING[name] / 255, np.float32)
