"""DINOv2-S (Oquab et al. 2023): a vision transformer that describes each 14-pixel patch of an image."""

from functools import lru_cache

import cv2
import numpy as np

from foveate.core.arrays import Floats, Pixels
from foveate.core.nn.graph import Graph, Value
from foveate.core.pretrained import blocks
from foveate.core.pretrained.blocks import affine
from foveate.core.pretrained.weights import DINOV2, Tensors

PATCH = 14
WIDTH = 384
HEADS = 6
DEPTH = 12
TRAINED_GRID = 37
EPSILON = 1e-6
TAPS = (6, 9, 12)
"""The layers whose tokens are given out. Earlier ones know marks and texture, and later ones know things."""


class Dinov2:
    """With `exact`, it computes in 32-bit floats, which takes twice as long."""

    def __init__(self, tensors: Tensors, *, exact: bool = False, threads: int | None = None) -> None:
        self._linear = blocks.linear if exact else blocks.byte_linear
        positions = tensors["embeddings.position_embeddings"][0]
        self._grid_positions = positions[1:].reshape(TRAINED_GRID, TRAINED_GRID, WIDTH)
        self._positions = lru_cache(8)(self._resized_positions)

        graph = Graph()
        projection = affine(tensors, "embeddings.patch_embeddings.projection")
        patches = graph.op("Conv", blocks.standard_image(graph), *projection, strides=[PATCH, PATCH])
        x = graph.op("Add", blocks.as_tokens(graph, patches), graph.input([None, WIDTH]))
        x = graph.op("Concat", tensors["embeddings.cls_token"] + positions[0], x, axis=1)
        taps = []
        for depth in range(DEPTH):
            x = self._layer(graph, x, tensors, f"encoder.layer.{depth}")
            if depth + 1 in TAPS:
                taps.append(graph.op("LayerNormalization", x, *affine(tensors, "layernorm"), epsilon=EPSILON))
        self._session = graph.compile(graph.op("Concat", *taps, axis=2), threads=threads)

    def __call__(self, image: Pixels) -> tuple[Floats, Floats]:
        """The class token `(WIDTH,)`, and the patches of all taps, `(rows, columns, len(TAPS) × WIDTH)`.

        The image's sides are multiples of `PATCH`.
        """
        rows, columns = image.shape[0] // PATCH, image.shape[1] // PATCH
        [[tokens]] = self._session(image[None], self._positions(rows, columns))
        return tokens[0, -WIDTH:].copy(), tokens[1:].reshape(rows, columns, -1)

    def _resized_positions(self, rows: int, columns: int) -> Floats:
        # OpenCV resizes at most 128 channels at a time.
        parts = np.split(self._grid_positions, WIDTH // 128, axis=2)
        resized = [cv2.resize(part, (columns, rows), interpolation=cv2.INTER_CUBIC) for part in parts]
        return np.concatenate(resized, 2, dtype=np.float32).reshape(-1, WIDTH)

    def _layer(self, graph: Graph, x: Value, tensors: Tensors, name: str) -> Value:
        def normed(x: Value, part: str) -> Value:
            return graph.op("LayerNormalization", x, *affine(tensors, f"{name}.{part}"), epsilon=EPSILON)

        def dense(x: Value, part: str, gain: Floats | float = 1) -> Value:
            weight, bias = affine(tensors, f"{name}.{part}")
            return self._linear(graph, x, (weight.T * gain).T, bias * gain)

        seen = normed(x, "norm1")
        queries, keys, values = (
            dense(seen, f"attention.attention.{part}") for part in ("query", "key", "value")
        )
        mixed = blocks.attend(graph, queries, keys, values, HEADS)
        x = graph.op(
            "Add", x, dense(mixed, "attention.output.dense", tensors[f"{name}.layer_scale1.lambda1"])
        )
        hidden = graph.op("Gelu", dense(normed(x, "norm2"), "mlp.fc1"), domain=blocks.RUNTIME)
        return graph.op("Add", x, dense(hidden, "mlp.fc2", tensors[f"{name}.layer_scale2.lambda1"]))


@blocks.once
def network(threads: int | None = 1) -> Dinov2:
    """One thread suits many images side by side; `None` gives one image every core."""
    return Dinov2(DINOV2.load(), threads=threads)
