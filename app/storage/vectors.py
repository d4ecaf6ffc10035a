"""Finding the images whose vectors are nearest to a query, among those that carry some tags."""

import hashlib
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import sqlalchemy as sa

from foveate.app.storage.tables import Row, tags
from foveate.core.arrays import Floats


class Neighbour(NamedTuple):
    """An image's number, and the best of its vectors."""

    image: int
    part: int
    score: float


class Ranking(Protocol):
    def __call__(self, connection: sa.Connection, count: int, required: Sequence[str]) -> list[Neighbour]:
        """A query's best `count` images that have every `required` tag. Fewer only if there are no more."""


Scorer = Callable[[Floats], Ranking]
"""Does the part of a search that only computes. It waits for no lock, and reads nothing."""


class VectorIndex(Protocol):
    """`collection` is a row of the table of collections."""

    def create(self, connection: sa.Connection, collection: Row) -> None: ...

    def drop(self, connection: sa.Connection, collection: Row) -> None: ...

    def scorer(self, connection: sa.Connection, collection: Row) -> Scorer:
        """Get ready to search a collection, which may mean loading its vectors."""


def tag(collection_id: str, kind: str, text: str) -> str:
    """A fact about an image that a search can require. It is a hash, so any text fits in an index."""
    return hashlib.blake2b(f"{collection_id} {kind} {text}".encode(), digest_size=12).hexdigest()


def tagged(required: Sequence[str]) -> sa.Select[int]:
    """The numbers of the images that have all of at least one tag."""
    first, *others = required
    found = sa.select(tags.c.image).where(tags.c.tag == first)
    for other in others:
        also = tags.alias()
        found = found.join(also, sa.and_(also.c.image == tags.c.image, also.c.tag == other))
    return found
