"""The layers that the published networks share, added to a graph from named tensors."""

import threading
from collections.abc import Callable
from functools import lru_cache, wraps

import numpy as np
from numpy.typing import NDArray

from foveate.core.arrays import Floats
from foveate.core.nn.graph import Graph, Value
from foveate.core.pretrained.weights import Tensors

RUNTIME = "com.microsoft"
IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32) * 255
IMAGENET_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32) * 255
# Processors without VNNI add pairs of byte products in 16 bits, which weights of 8 bits would overflow.
WEIGHT_LEVELS = 63
MAX_VARIANTS = 4  # of one network in memory; each uploaded model file could ask for another


def once[**P, T](build: Callable[P, T]) -> Callable[P, T]:
    """Share one network in a process, also when the first requests for it arrive together."""
    lock = threading.Lock()
    cached: Callable[..., T] = lru_cache(MAX_VARIANTS)(build)

    @wraps(build)
    def shared(*args: P.args, **kwargs: P.kwargs) -> T:
        with lock:
            return cached(*args, **kwargs)

    return shared


def standard_image(graph: Graph) -> Value:
    """An input for one RGB image of bytes, as `(1, 3, height, width)` in ImageNet's units."""
    pixels = graph.op("Cast", graph.input([1, None, None, 3], np.uint8), to=1)
    planes = graph.op("Transpose", pixels, perm=[0, 3, 1, 2])
    centred = graph.op("Sub", planes, IMAGENET_MEAN[:, None, None])
    return graph.op("Mul", centred, 1 / IMAGENET_DEVIATION[:, None, None])


def as_tokens(graph: Graph, planes: Value) -> Value:
    """From `(1, channels, rows, columns)` to `(1, rows × columns, channels)`."""
    return graph.op("Transpose", graph.op("Reshape", planes, np.array([0, 0, -1])), perm=[0, 2, 1])


def affine(tensors: Tensors, name: str) -> tuple[Floats, Floats]:
    return tensors[f"{name}.weight"], tensors[f"{name}.bias"]


def linear(graph: Graph, x: Value, weight: Floats, bias: Floats) -> Value:
    """`weight` is `(outputs, inputs)`."""
    return graph.op("Add", graph.op("MatMul", x, weight.T), bias)


def byte_linear(graph: Graph, x: Value, weight: Floats, bias: Floats) -> Value:
    """`linear` in 8-bit arithmetic, with one scale for each output's weights and one for all of `x`."""
    levels, scales = quantise(weight)
    return graph.op("DynamicQuantizeMatMul", x, levels.T, scales, "", bias, domain=RUNTIME)


def quantise(weight: Floats) -> tuple[NDArray[np.int8], Floats]:
    """Symmetric quantisation, with a scale for each output channel: the first axis."""
    peaks = np.abs(weight).max(tuple(range(1, weight.ndim)), keepdims=True)
    scales = np.maximum(peaks, 1e-12) / WEIGHT_LEVELS
    return np.rint(weight / scales).astype(np.int8), scales.ravel()


def attend(graph: Graph, queries: Value, keys: Value, values: Value, heads: int) -> Value:
    return graph.op("MultiHeadAttention", queries, keys, values, num_heads=heads, domain=RUNTIME)
