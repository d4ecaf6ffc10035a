"""Arrays that a recipe computed about single examples, kept under a fingerprint of all their other inputs."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Any

from numpy.typing import NDArray

Features = dict[str, NDArray[Any]]
"""The first word of each key is the id of an example, or `EVERY_EXAMPLE`."""

EVERY_EXAMPLE = "*"
"""Starts the key of an array that belongs to no one example."""


class FeatureCache:
    """Any number of threads may use it. `stored` is what `in_use` gave after an earlier training."""

    def __init__(self, stored: Mapping[str, NDArray[Any]] | None = None) -> None:
        self._scopes: dict[str, Features] = defaultdict(dict)
        self._opened: set[str] = set()
        for path, array in (stored or {}).items():
            scope, _, key = path.partition("/")
            self._scopes[scope][key] = array

    def scope(self, *inputs: object) -> Features:
        """The arrays that were computed from exactly these inputs. The caller adds those that it lacks."""
        self._opened.add(scope := fingerprint(*inputs))
        return self._scopes.setdefault(scope, {})

    def in_use(self, ids: Collection[str]) -> dict[str, NDArray[Any]]:
        """The arrays worth storing: those of the examples `ids`, in the scopes that were asked for."""
        owners = {*ids, EVERY_EXAMPLE}
        return {
            f"{scope}/{key}": array
            for scope in sorted(self._opened)
            for key, array in self._scopes[scope].items()
            if key.partition(" ")[0] in owners
        }


def fingerprint(*inputs: object) -> str:
    """A short hash of bytes, and of values whose `repr` shows all of them."""
    digest = hashlib.sha256()
    for each in inputs:
        data = each if isinstance(each, bytes) else repr(each).encode()
        digest.update(len(data).to_bytes(8))
        digest.update(data)
    return digest.hexdigest()[:16]
