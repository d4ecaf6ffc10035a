"""ResNet-50 (He et al. 2016) as a backbone, in 32-bit floats or with static 8-bit quantisation."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Annotated, Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from foveate.core.arrays import Floats
from foveate.core.nn.graph import Graph, Value, scalar
from foveate.core.pretrained import blocks
from foveate.core.pretrained.weights import Tensors

STRIDE = 32
BLOCKS = (3, 4, 6, 3)  # in each stage
ACTIVATIONS = 2 + len(BLOCKS) + 4 * sum(BLOCKS)  # the input, the stem, the shortcuts, and four in a block
BATCH_NORM_EPSILON = 1e-5
MAX_POOL: dict[str, Any] = {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1] * 4}

Range = tuple[Annotated[float, Field(ge=-1e4, le=0)], Annotated[float, Field(ge=1e-4, le=1e4)]]
"""The lowest and highest value that an activation keeps when it is quantised."""

Ranges = Annotated[tuple[Range, ...], Field(min_length=ACTIVATIONS, max_length=ACTIVATIONS)]


class Arithmetic[T](Protocol):
    """The layers of a ResNet, on activations of type `T`."""

    def enter(self, image: Value) -> T: ...
    def conv(self, x: T, weight: Floats, bias: Floats, stride: int, *, relu: bool) -> T: ...
    def max_pool(self, x: T) -> T: ...
    def add_and_relu(self, a: T, b: T) -> T: ...
    def leave(self, x: T) -> Value: ...


def backbone[T](layers: Arithmetic[T], image: Value, tensors: Tensors, prefix: str) -> Value:
    """The last stage's feature map, `(1, 2048, height / STRIDE, width / STRIDE)`."""

    def conv(x: T, name: str, norm: str, stride: int = 1, *, relu: bool = False) -> T:
        folded = _fold_batch_norm(
            tensors[f"{prefix}.{name}.weight"], lambda k: tensors[f"{prefix}.{norm}.{k}"]
        )
        return layers.conv(x, *folded, stride, relu=relu)

    x = layers.max_pool(conv(layers.enter(image), "conv1", "bn1", 2, relu=True))
    for stage, count in enumerate(BLOCKS, 1):
        for block in range(count):
            name, stride = f"layer{stage}.{block}", 2 if stage > 1 and block == 0 else 1
            y = conv(x, f"{name}.conv1", f"{name}.bn1", relu=True)
            y = conv(y, f"{name}.conv2", f"{name}.bn2", stride, relu=True)
            if block == 0:
                x = conv(x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
            x = layers.add_and_relu(conv(y, f"{name}.conv3", f"{name}.bn3"), x)
    return layers.leave(x)


class FloatLayers:
    """`activations` lists the values that `ByteLayers` quantises, in the order of its ranges."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self.activations: list[Value] = []

    def enter(self, image: Value) -> Value:
        return self._listed(image)

    def conv(self, x: Value, weight: Floats, bias: Floats, stride: int, *, relu: bool) -> Value:
        y = self._graph.op("Conv", x, weight, bias, **_same_padding(weight, stride))
        return self._listed(self._graph.op("Relu", y) if relu else y)

    def max_pool(self, x: Value) -> Value:
        return self._graph.op("MaxPool", x, **MAX_POOL)

    def add_and_relu(self, a: Value, b: Value) -> Value:
        return self._listed(self._graph.op("Relu", self._graph.op("Add", a, b)))

    def leave(self, x: Value) -> Value:
        return x

    def _listed(self, activation: Value) -> Value:
        self.activations.append(activation)
        return activation


class Quantised(NamedTuple):
    """Bytes that stand for `scale × (levels − zero)`."""

    levels: Value
    scale: Floats
    zero: NDArray[np.uint8]


class ByteLayers:
    """Post-training quantisation (Jacob et al. 2018), which takes 0.6 of the time.

    A ReLU needs no operator: its range starts at 0, so the conversion to bytes clips as it would.
    """

    def __init__(self, graph: Graph, ranges: Iterable[Range]) -> None:
        self._graph, self._ranges = graph, iter(ranges)

    def enter(self, image: Value) -> Quantised:
        return self._next(lambda *output: self._graph.op("QuantizeLinear", image, *output))

    def conv(self, x: Quantised, weight: Floats, bias: Floats, stride: int, *, relu: bool) -> Quantised:
        levels, scales = blocks.quantise(weight)
        offsets = np.rint(bias / (scales * x.scale)).clip(-(2**30), 2**30).astype(np.int32)
        weights = levels, scales, np.zeros(len(weight), np.int8)
        conv = partial(self._graph.op, "QLinearConv", *x, *weights, **_same_padding(weight, stride))
        return self._next(lambda *output: conv(*output, offsets))

    def max_pool(self, x: Quantised) -> Quantised:
        return x._replace(levels=self._graph.op("MaxPool", x.levels, **MAX_POOL))

    def add_and_relu(self, a: Quantised, b: Quantised) -> Quantised:
        return self._next(partial(self._graph.op, "QLinearAdd", *a, *b, domain=blocks.RUNTIME))

    def leave(self, x: Quantised) -> Value:
        return self._graph.op("DequantizeLinear", *x)

    def _next(self, operator: Callable[[Floats, NDArray[np.uint8]], Value]) -> Quantised:
        """The result of an operator, which is given the scale and the zero of the next range."""
        low, high = next(self._ranges)
        step = (high - low) / 255
        scale, zero = scalar(step), np.array(round(-low / step), np.uint8)
        return Quantised(operator(scale, zero), scale, zero)


def _fold_batch_norm(weight: Floats, norm: Callable[[str], Floats]) -> tuple[Floats, Floats]:
    gain = norm("weight") / np.sqrt(norm("running_var") + BATCH_NORM_EPSILON)
    return weight * gain[:, None, None, None], norm("bias") - gain * norm("running_mean")


def _same_padding(weight: Floats, stride: int) -> dict[str, Any]:
    return {"strides": [stride] * 2, "pads": [weight.shape[-1] // 2] * 4}
