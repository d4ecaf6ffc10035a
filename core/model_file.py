"""A model as one file: safetensors, with a JSON manifest as its tensor `manifest`. It holds only data."""

import json
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import safetensors.numpy
from pydantic import TypeAdapter, ValidationError
from pydantic_core import from_json
from safetensors import SafetensorError

from foveate.core.errors import InvalidInput, as_sentence
from foveate.core.examples import clean_label
from foveate.core.model import Model

FORMAT_VERSION = 2  # 2 only adds kinds of part and fields with defaults, so one reader serves both
SUFFIX = ".safetensors"


_adapter: Callable[[type], TypeAdapter[Any]] = cache(TypeAdapter)


def dump(value: object) -> bytes:
    """A model, or any other dataclass of learned values, as the bytes of a file."""
    tensors: dict[str, Any] = {}
    fields = _adapter(type(value)).dump_python(value, mode="json", context=tensors)
    manifest = json.dumps({"format": FORMAT_VERSION, "value": fields}, ensure_ascii=False)
    # Pydantic may write a union's member twice, and only the second copy is named.
    tensors = {name: tensor for name, tensor in tensors.items() if f'"{name}"' in manifest}
    tensors["manifest"] = np.frombuffer(manifest.encode(errors="replace"), np.uint8)
    return safetensors.numpy.save(tensors)


def parse[T](data: bytes, kind: type[T]) -> T:
    """The value in a file, with every field and shape checked."""
    try:
        tensors = safetensors.numpy.load(data)
        # Python's own parser lets half a surrogate pair through, and no reply could then be encoded.
        manifest = from_json(tensors.pop("manifest").tobytes())
        version, fields = int(manifest["format"]), manifest["value"]
    except (SafetensorError, KeyError, TypeError, ValueError, OverflowError) as error:
        raise InvalidInput("This is not a Foveate model file, or it is cut off. Export it again.") from error
    if version > FORMAT_VERSION:
        raise InvalidInput(
            f"The model file has format {version}, and this release reads up to {FORMAT_VERSION}. "
            "Upgrade Foveate."
        )
    try:
        value: T = _adapter(kind).validate_python(fields, context=tensors)
    except ValidationError as error:
        raise InvalidInput(f"The model file is damaged at {as_sentence(error.errors()[0])}") from error
    return value


def load(data: bytes) -> Model:
    model = parse(data, Model)
    labels = model.detector.labels
    if len({clean_label(label) for label in labels}) < len(labels):
        raise InvalidInput("The model file is damaged: two of its labels are the same.")
    return model
