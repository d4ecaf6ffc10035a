"""One convolution: forward and backward in NumPy, where maps are `(batch, rows, columns, channels)`."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.random import Generator
from pydantic import Field

from foveate.core.arrays import Floats, StoredFloats, require_shape
from foveate.core.nn.graph import Graph, Value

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
    def new(cls, size: int, inputs: int, outputs: int, rng: Generator, dilation: int = 1) -> Conv:
        gain = RESIDUAL_GAIN if size == 3 and inputs == outputs else 1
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

    def forward(self, patches: Floats) -> Floats:
        response = _project(patches, self.weights)
        response += self.bias
        return response

    def own_gradients(self, patches: Floats, gradient: Floats) -> list[Floats]:
        """For the weights and the bias, from the gradient at the output."""
        rows = gradient.reshape(-1, self.outputs)
        for_weights = patches.reshape(len(rows), -1).T @ rows
        return [for_weights.reshape(self.weights.shape), np.ones(len(rows), np.float32) @ rows]

    def input_gradient(self, gradient: Floats) -> Floats:
        if self.stride > 1:
            return _unblock(_project(gradient, self.weights.transpose(3, 0, 1, 2)), self.stride)
        return _project(self.patches(gradient), self.weights[::-1, ::-1].swapaxes(2, 3))

    def emit(self, graph: Graph, maps: Value) -> Value:
        geometry = {"strides": [self.stride] * 2, "dilations": [self.dilation] * 2, "pads": [self.margin] * 4}
        return graph.op("Conv", maps, self.weights.transpose(3, 2, 0, 1), self.bias, **geometry)


def _unblock(maps: Floats, size: int) -> Floats:
    """Spreads each cell's channels over a block of `size` × `size` cells."""
    batch, rows, columns, _ = maps.shape
    blocks = maps.reshape(batch, rows, columns, size, size, -1)
    return blocks.swapaxes(2, 3).reshape(batch, rows * size, columns * size, -1)


def _project(patches: Floats, weights: Floats) -> Floats:
    depth = patches.shape[-1]
    return (patches.reshape(-1, depth) @ weights.reshape(depth, -1)).reshape(*patches.shape[:3], -1)
