"""A small convolutional network: its gradients in NumPy, and its inference as ONNX operators."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Annotated

import numpy as np
from numpy.random import Generator
from pydantic import Field

from foveate.core.arrays import Floats
from foveate.core.nn.conv import Conv
from foveate.core.nn.graph import Graph, Value

CONTEXT_AT = 2  # layers that come before the context
HALF = 2
MAX_STRIDE = 8

Stage = tuple[int, Sequence[int]]
"""A number of channels, and the dilation of each 3×3 layer that has them."""


@dataclass(frozen=True, eq=False)
class Tape:
    """Each layer's input patches and its output, kept for backpropagation."""

    layers: list[tuple[Floats, Floats]]
    context: Tape | None


@dataclass(frozen=True, eq=False)
class ConvNet:
    """Every layer but the last ends in a ReLU. Those between the ends are residual if their shapes allow.

    Only the first layer may lower the resolution. `context` is another network at half the resolution, whose
    answer is added after the second layer. That makes a U-Net: it sees farther, and has four times the
    weights for the same work.
    """

    layers: Annotated[tuple[Conv, ...], Field(min_length=1, max_length=16)]
    context: ConvNet | None = None

    def __post_init__(self) -> None:
        if any(a.outputs != b.inputs or b.stride > 1 for a, b in pairwise(self.layers)):
            raise ValueError("the layers do not fit each other")
        if context := self.context:
            width = self.layers[CONTEXT_AT].inputs if len(self.layers) > CONTEXT_AT else 0
            shape = context.inputs, context.layers[0].stride, context.outputs
            if shape != (width, HALF, width) or self.stride > MAX_STRIDE:
                raise ValueError("the context does not fit the layers")

    @classmethod
    def new(
        cls,
        inputs: int,
        width: int,
        dilations: Sequence[int],
        outputs: int,
        rng: Generator,
        stride: int = 1,
        coarser: Sequence[Stage] = (),
    ) -> ConvNet:
        """A projection to `width` channels, a 3×3 layer for each dilation, and outputs that start at zero."""
        body = [Conv.new(3, width, width, rng, dilation) for dilation in dilations]
        head = Conv(np.zeros((1, 1, width, outputs), np.float32), np.zeros(outputs, np.float32))
        context = cls.new(width, *coarser[0], width, rng, HALF, coarser[1:]) if coarser else None
        return cls((Conv.new(stride, inputs, width, rng), *body, head), context)

    @property
    def inputs(self) -> int:
        return self.layers[0].inputs

    @property
    def outputs(self) -> int:
        return self.layers[-1].outputs

    @cached_property
    def stride(self) -> int:
        """The total stride of the coarsest stage. The input's rows and columns must be multiples of it."""
        return self.layers[0].stride * (self.context.stride if self.context else 1)

    @property
    def receptive_field(self) -> int:
        """The radius, in cells, beyond which no input changes an output."""
        own = sum(layer.margin for layer in self.layers[1:]) + (
            self.context.receptive_field if self.context else 0
        )
        return self.layers[0].margin + self.layers[0].stride * (own + 1) - 1

    @property
    def parameters(self) -> list[Floats]:
        own = [array for layer in self.layers for array in (layer.weights, layer.bias)]
        return own + (self.context.parameters if self.context else [])

    def emit(self, graph: Graph, maps: Value) -> Value:
        for i, layer in enumerate(self.layers):
            if self.context and i == CONTEXT_AT:
                maps = graph.op("Add", maps, graph.enlarged(self.context.emit(graph, maps), HALF))
            response = layer.emit(graph, maps)
            if self.is_residual(layer):
                response = graph.op("Add", response, maps)
            maps = response if layer is self.layers[-1] else graph.op("Relu", response)
        return maps

    def forward(self, maps: Floats) -> tuple[Floats, Tape]:
        steps, inner = [], None
        for i, layer in enumerate(self.layers):
            if self.context and i == CONTEXT_AT:
                wider, inner = self.context.forward(maps)
                maps = maps + wider.repeat(HALF, 2).repeat(HALF, 1)
            patches = layer.patches(maps)
            response = layer.forward(patches)
            if self.is_residual(layer):
                response += maps
            maps = response if layer is self.layers[-1] else np.maximum(response, 0, out=response)
            steps.append((patches, maps))
        return maps, Tape(steps, inner)

    def backward(self, tape: Tape, gradient: Floats) -> list[Floats]:
        """From the loss's gradient at the outputs to its gradient for each of `parameters`."""
        return self._backward(tape, gradient)[0]

    def _backward(self, tape: Tape, gradient: Floats) -> tuple[list[Floats], Floats]:
        """Also the gradient at the first layer's output."""
        own: list[Floats] = []
        inner: list[Floats] = []
        for i, (patches, output) in reversed(list(enumerate(tape.layers))):
            layer = self.layers[i]
            if layer is not self.layers[-1]:
                gradient *= output > 0
            own[:0] = layer.own_gradients(patches, gradient)
            if i:
                below = layer.input_gradient(gradient)
                gradient = np.add(below, gradient, out=below) if self.is_residual(layer) else below
            if self.context and tape.context and i == CONTEXT_AT:
                rows = gradient[:, ::HALF] + gradient[:, 1::HALF]
                inner, entering = self.context._backward(
                    tape.context, rows[:, :, ::HALF] + rows[:, :, 1::HALF]
                )
                gradient += self.context.layers[0].input_gradient(entering)
        return own + inner, gradient

    def is_residual(self, layer: Conv) -> bool:
        ends = self.layers[0], self.layers[-1]
        return layer not in ends and layer.inputs == layer.outputs
