"""A small convolutional network: its gradients in NumPy, and its inference as ONNX operators."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.random import Generator
from pydantic import Field

from foveate.core.arrays import Floats, StoredFloats, require_shape
from foveate.core.graph import Graph, Value

MAX_KERNEL = 5
MAX_CHANNELS = 4096
RESIDUAL_GAIN = 0.3  # a new residual layer starts close to the identity


@dataclass(frozen=True, eq=False)
class Conv:
    """`weights` are `(size, size, inputs, outputs)`.

    An odd size keeps the resolution. An even size reads blocks that do not overlap, and divides it.
    """

    weights: StoredFloats
    bias: StoredFloats
    dilation: Annotated[int, Field(ge=1, le=16)] = 1

    def __post_init__(self) -> None:
        require_shape("weights", self.weights, None, None, None, None)
        require_shape("bias", self.bias, self.weights.shape[3])
        rows, columns, *channels = self.weights.shape
        if rows != columns or rows > MAX_KERNEL or max(channels) > MAX_CHANNELS:
            raise ValueError(f"weights of shape {self.weights.shape} are out of bounds")

    @classmethod
    def new(cls, size: int, inputs: int, outputs: int, rng: Generator, dilation: int = 1) -> "Conv":
        gain = RESIDUAL_GAIN if size % 2 and inputs == outputs else 1
        weights = rng.standard_normal((size, size, inputs, outputs), np.float32)
        weights *= gain * np.sqrt(2 / (size * size * inputs))
        return cls(weights, np.zeros(outputs, np.float32), dilation)

    @property
    def size(self) -> int:
        return int(self.weights.shape[0])

    @property
    def inputs(self) -> int:
        return int(self.weights.shape[2])

    @property
    def outputs(self) -> int:
        return int(self.weights.shape[3])

    @property
    def stride(self) -> int:
        return 1 if self.size % 2 else self.size

    @property
    def margin(self) -> int:
        return self.size // 2 * self.dilation if self.size % 2 else 0

    def patches(self, maps: Floats) -> Floats:
        """What each output cell sees of `maps`: `(batch, rows, columns, size² × channels)`."""
        batch, rows, columns, channels = maps.shape
        if margin := self.margin:
            padded = np.zeros((batch, rows + 2 * margin, columns + 2 * margin, channels), np.float32)
            padded[:, margin:-margin, margin:-margin] = maps
            maps = padded
        image, down, across, deep = maps.strides
        grid = batch, rows // self.stride, columns // self.stride
        cell_steps = image, down * self.stride, across * self.stride
        tap_steps = down * self.dilation, across * self.dilation, deep
        view = as_strided(maps, (*grid, self.size, self.size, channels), (*cell_steps, *tap_steps))
        return view.reshape(*grid, -1)

    def emit(self, graph: Graph, maps: Value) -> Value:
        return graph.op(
            "Conv",
            maps,
            self.weights.transpose(3, 2, 0, 1),
            self.bias,
            strides=[self.stride] * 2,
            dilations=[self.dilation] * 2,
            pads=[self.margin] * 4,
        )


Tape = list[tuple[Floats, Floats]]
"""Each layer's input patches and its output, kept for the backward pass."""


@dataclass(frozen=True, eq=False)
class ConvNet:
    """Every layer but the last ends in a ReLU, and is residual if it keeps the shape of its input.

    Only the first layer may lower the resolution. In NumPy, maps are `(batch, rows, columns, channels)`.
    """

    layers: Annotated[tuple[Conv, ...], Field(min_length=1, max_length=16)]

    def __post_init__(self) -> None:
        if any(a.outputs != b.inputs or b.stride > 1 for a, b in pairwise(self.layers)):
            raise ValueError("the layers do not fit each other")

    @classmethod
    def new(
        cls, inputs: int, width: int, dilations: Sequence[int], outputs: int, rng: Generator, stride: int = 1
    ) -> "ConvNet":
        """A projection to `width` channels, a 3×3 layer for each dilation, and outputs that start at zero."""
        body = [Conv.new(3, width, width, rng, dilation) for dilation in dilations]
        head = Conv(np.zeros((1, 1, width, outputs), np.float32), np.zeros(outputs, np.float32))
        return cls((Conv.new(stride, inputs, width, rng), *body, head))

    @property
    def parameters(self) -> list[Floats]:
        return [array for layer in self.layers for array in (layer.weights, layer.bias)]

    def emit(self, graph: Graph, maps: Value) -> Value:
        for layer in self.layers[:-1]:
            response = layer.emit(graph, maps)
            maps = graph.op("Relu", graph.op("Add", response, maps) if _is_residual(layer) else response)
        return self.layers[-1].emit(graph, maps)

    def forward(self, maps: Floats) -> tuple[Floats, Tape]:
        tape: Tape = []
        for layer in self.layers:
            patches = layer.patches(maps)
            response = _project(patches, layer.weights)
            response += layer.bias
            if layer is not self.layers[-1]:
                if _is_residual(layer):
                    response += maps
                np.maximum(response, 0, out=response)
            maps = response
            tape.append((patches, maps))
        return maps, tape

    def backward(self, tape: Tape, gradient: Floats) -> list[Floats]:
        """From the loss's gradient at the outputs to its gradient for each of `parameters`."""
        gradients: list[Floats] = []
        for layer, (patches, output) in zip(self.layers[::-1], tape[::-1], strict=True):
            hidden = layer is not self.layers[-1]
            if hidden:
                gradient *= output > 0
            rows = gradient.reshape(-1, layer.outputs)
            for_weights = patches.reshape(len(rows), -1).T @ rows
            gradients[:0] = for_weights.reshape(layer.weights.shape), np.ones(len(rows), np.float32) @ rows
            if layer is not self.layers[0]:
                below = _project(layer.patches(gradient), layer.weights[::-1, ::-1].swapaxes(2, 3))
                if hidden and _is_residual(layer):
                    below += gradient
                gradient = below
        return gradients


def _is_residual(layer: Conv) -> bool:
    return layer.stride == 1 and layer.inputs == layer.outputs


def _project(patches: Floats, weights: Floats) -> Floats:
    depth = patches.shape[-1]
    return (patches.reshape(-1, depth) @ weights.reshape(depth, -1)).reshape(*patches.shape[:3], -1)
