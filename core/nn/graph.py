"""Builds an ONNX graph from learned arrays, and runs it.

Graphs are made at load time and never stored, so a model file holds data and no program.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import DTypeLike, NDArray
from onnx import NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

from foveate.core import parallel

OPSETS = {"": 21, "com.microsoft": 1}
IR_VERSION = 10
# A session keeps its working memory, which saves faulting it in again, except after an input of more bytes.
LARGE_INPUT = 1_600_000
SMALL_INPUT = 8000  # bytes that take less time to compute on than another thread takes to wake
MAX_SPREAD = 4  # threads; a small graph's operators end before more have started

Value = str
"""The name of a tensor in a graph. Images in a graph are `(batch, channels, height, width)`."""


class Session:
    """A compiled graph. Any number of threads may call it at once."""

    def __init__(self, model: bytes, threads: int, spread: bool) -> None:
        self._model = model if spread else b""
        self._session = _open(model, threads)
        self._inputs = [tensor.name for tensor in self._session.get_inputs()]
        self._shrinking = onnxruntime.RunOptions()
        self._shrinking.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")

    def __call__(self, *inputs: NDArray[Any]) -> list[NDArray[Any]]:
        parallel.checkpoint()
        size = inputs[0].nbytes
        session = self._spread if self._model and size > SMALL_INPUT and parallel.alone() else self._session
        options = self._shrinking if size > LARGE_INPUT else None
        return list(session.run(None, dict(zip(self._inputs, inputs, strict=True)), options))

    @cached_property
    def _spread(self) -> Any:
        return _open(self._model, min(parallel.core_count(), MAX_SPREAD))


def _open(model: bytes, threads: int) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    # Threads that spin after one graph has ended take the cores from the next.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])


class Graph:
    """Collects operators. An array given as an operator's input becomes a constant."""

    def __init__(self) -> None:
        self._inputs: list[ValueInfoProto] = []
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []

    def input(self, shape: Sequence[int | None], dtype: DTypeLike = np.float32) -> Value:
        name = f"input{len(self._inputs)}"
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self._inputs.append(helper.make_tensor_value_info(name, kind, list(shape)))
        return name

    def op(self, operator: str, *inputs: Value | NDArray[Any], **attributes: Any) -> Value:
        """Add an operator with one output. Pass `domain="com.microsoft"` for ONNX Runtime's own."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        output = f"{operator}{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def channels(self, maps: Value, start: int, stop: int) -> Value:
        return self.op("Slice", maps, np.array([start]), np.array([stop]), np.array([1]))

    def enlarged(self, maps: Value, factor: int) -> Value:
        """Each cell repeated. Only with these attributes does it run in the convolutions' own layout."""
        scales = np.array([1, 1, factor, factor], np.float32)
        return self.op(
            "Resize", maps, "", scales, coordinate_transformation_mode="asymmetric", nearest_mode="floor"
        )

    def compile(self, *outputs: Value, threads: int | None = 1, spread: bool = False) -> Session:
        """A session that takes the inputs in the order of their making. `threads=None` uses every core.

        That suits large graphs. A small one may `spread`: it then uses several cores only while the process
        has nothing else to do, which gives a lone request the least latency and many the most throughput.
        """
        results = [helper.make_empty_tensor_value_info(name) for name in outputs]
        model = helper.make_model(
            helper.make_graph(self._nodes, "foveate", self._inputs, results, self._constants),
            opset_imports=[helper.make_opsetid(*opset) for opset in OPSETS.items()],
            ir_version=IR_VERSION,
        )
        return Session(model.SerializeToString(), threads or parallel.core_count(), spread)

    def _constant(self, array: NDArray[Any]) -> Value:
        name = f"constant{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.asarray(array), name))
        return name


def scalar(value: float) -> NDArray[np.float32]:
    return np.array(value, np.float32)
