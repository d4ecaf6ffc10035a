"""The array types that the core passes around, and the one that a model file stores."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import GetPydanticSchema
from pydantic_core import core_schema

Pixels = NDArray[np.uint8]
"""An RGB image `(height, width, 3)`, a stack of them, or a single plane."""

Floats = NDArray[np.float32]
Indices = NDArray[np.int64]


def _put(array: NDArray[Any], info: core_schema.SerializationInfo) -> str:
    tensors: dict[str, NDArray[Any]] = info.context  # type: ignore[assignment]
    name = str(len(tensors))
    tensors[name] = np.ascontiguousarray(array)  # safetensors scrambles any other layout
    return name


def _stored(dtype: type[np.generic]) -> GetPydanticSchema:
    """Write an array as its name in a table of tensors, which is the context of the conversion."""

    def take(name: object, info: core_schema.ValidationInfo) -> NDArray[Any]:
        tensors: dict[str, NDArray[Any]] = info.context or {}
        # Popping lets a file use each tensor once, so its size bounds the model's.
        array = tensors.pop(name, None) if isinstance(name, str) else None
        if array is None or array.dtype != dtype or not array.ndim or not np.isfinite(array).all():
            raise ValueError(f"expected a tensor of finite {dtype.__name__} values")
        return array

    serialization = core_schema.plain_serializer_function_ser_schema(_put, info_arg=True)
    schema = core_schema.with_info_plain_validator_function(take, serialization=serialization)
    return GetPydanticSchema(lambda *_: schema)


StoredFloats = Annotated[Floats, _stored(np.float32)]
StoredHalves = Annotated[NDArray[np.float16], _stored(np.float16)]
StoredBytes = Annotated[NDArray[np.uint8], _stored(np.uint8)]
StoredSignedBytes = Annotated[NDArray[np.int8], _stored(np.int8)]
StoredIndices = Annotated[Indices, _stored(np.int64)]


def require_shape(name: str, array: NDArray[Any], *shape: int | None) -> None:
    """Refuse a learned array of the wrong shape; `None` stands for any length but zero."""
    if (
        array.ndim != len(shape)
        or not array.size
        or any(wanted not in (None, actual) for wanted, actual in zip(shape, array.shape, strict=True))
    ):
        raise ValueError(f"{name} has shape {array.shape}, not {shape}")
