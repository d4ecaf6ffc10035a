"""The feature cache: what a recipe computed about single examples, kept for its next run."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from numpy.typing import NDArray

EVERY_EXAMPLE = "*"  # the owner of an entry that belongs to no one example


class Key(NamedTuple):
    """`owner` is an example's id, and `variant` a fingerprint of the entry's other inputs."""

    owner: str
    variant: str

    @classmethod
    def of(cls, owner: str, *inputs: object) -> Key:
        return cls(owner, fingerprint(*inputs))


class FeatureCache:
    """Tables whose entries are named tuples of arrays. Any number of threads may use it.

    `stored` is what `in_use` gave after an earlier training.
    """

    def __init__(self, stored: Mapping[str, NDArray[Any]] | None = None) -> None:
        self._tables: dict[str, dict[Key, Any]] = {}
        self._stored: dict[str, dict[Key, dict[str, NDArray[Any]]]] = defaultdict(lambda: defaultdict(dict))
        for path, array in (stored or {}).items():
            table, owner, variant, field = path.split("/")
            self._stored[table][Key(owner, variant)][field] = array

    def table[Entry: tuple[NDArray[Any], ...]](self, kind: type[Entry], *inputs: object) -> dict[Key, Entry]:
        """The entries that were computed from exactly these inputs. The caller adds those that it lacks."""
        if (name := fingerprint(kind.__name__, *inputs)) not in self._tables:
            self._tables.setdefault(name, {key: kind(**row) for key, row in self._stored[name].items()})
        return self._tables[name]

    def in_use(self, ids: Collection[str]) -> dict[str, NDArray[Any]]:
        """The arrays worth storing: those of the examples `ids`, in the tables that were asked for."""
        owners = {*ids, EVERY_EXAMPLE}
        return {
            "/".join([name, *key, field]): array
            for name, table in self._tables.items()
            for key, entry in table.items()
            if key.owner in owners
            for field, array in entry._asdict().items()
        }


def fingerprint(*inputs: object) -> str:
    """A short hash of bytes, and of values whose `repr` shows all of them."""
    digest = hashlib.sha256()
    for each in inputs:
        data = each if isinstance(each, bytes) else repr(each).encode()
        digest.update(len(data).to_bytes(8))
        digest.update(data)
    return digest.hexdigest()[:16]
