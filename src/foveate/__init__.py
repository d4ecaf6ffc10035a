"""Foveate learns objects from a few pictures, then finds, names and searches for them.

Names are imported when first used, so that `foveate --help` does not wait for NumPy and ONNX Runtime.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from foveate.core.errors import (
    Conflict,
    FoveateError,
    InvalidInput,
    NotFound,
    TooLarge,
    Unavailable,
    UnsupportedFormat,
)

__all__ = [
    "Client", "Conflict", "Forbidden", "FoveateError", "InvalidInput", "JobFailed", "Model", "NotFound",
    "Result", "TooLarge", "Unavailable", "UnsupportedFormat", "find", "load", "train",
]  # fmt: skip

_HOMES = {
    "Client": "client",
    "JobFailed": "client",
    "Forbidden": "connection",
    "Model": "library",
    "find": "library",
    "load": "library",
    "train": "library",
    "Result": "results",
}

if TYPE_CHECKING:
    from foveate.app.client import Client, JobFailed
    from foveate.app.connection import Forbidden
    from foveate.app.library import Model, find, load, train
    from foveate.app.results import Result
else:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'foveate' has no attribute {name!r}")
        return getattr(import_module(f"foveate.app.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
