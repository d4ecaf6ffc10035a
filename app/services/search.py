"""Looking at a collection's images: one by its id, a page of them, or those nearest to a query."""

from typing import Any, NamedTuple

import sqlalchemy as sa

from foveate.app.schemas import Box, ImageInfo, ImagePage, ImageQuery, Match, SearchQuery, SearchResult
from foveate.app.services import pictures, tags
from foveate.app.services.collections import find_collection
from foveate.app.services.indexing import clean_id, no_such_image
from foveate.app.services.pictures import Decoder, Link, relative_link
from foveate.app.storage.files import Missing
from foveate.app.storage.store import Store
from foveate.app.storage.tables import Row, images
from foveate.app.storage.vectors import Ranking, Scorer, VectorIndex, tagged
from foveate.core import boxes
from foveate.core.arrays import Floats
from foveate.core.errors import InvalidInput
from foveate.core.retrieval.encoders import open_encoder

_BY_NUMBERS = images.select().where(images.c.number.in_(sa.bindparam("numbers", expanding=True)))


class Probe(NamedTuple):
    """All that a search reads before it computes."""

    collection: Row
    image: bytes
    scorer: Scorer


class Search:
    def __init__(self, store: Store, index: VectorIndex, decoder: Decoder) -> None:
        self._store, self._index, self._decoder = store, index, decoder

    def image(self, name: str, id: str, link: Link = relative_link) -> ImageInfo:
        with self._store.reading() as connection:
            return ImageInfo(**_fields(_stored(connection, find_collection(connection, name), id), link))

    def page(self, name: str, query: ImageQuery, link: Link = relative_link) -> ImagePage:
        """In the order of their ids."""
        with self._store.reading() as connection:
            collection = find_collection(connection, name)
            wanted = [images.c.collection == collection.id]
            if required := tags.of_query(collection.id, query):
                wanted.append(images.c.number.in_(tagged(required)))
            total = connection.execute(sa.select(sa.func.count()).where(*wanted)).scalar_one()
            shown = (
                images.select().where(*wanted).order_by(images.c.id).limit(query.limit).offset(query.offset)
            )
            return ImagePage(
                images=[ImageInfo(**_fields(row, link)) for row in connection.execute(shown)], total=total
            )

    def search(
        self, name: str, image: bytes | None, query: SearchQuery, link: Link = relative_link
    ) -> SearchResult:
        """The three steps below, of which a server does only `score` on a core."""
        probe = self.fetch(name, image, query)
        return self.results(probe.collection, self.score(probe, query), query, link)

    def fetch(self, name: str, image: bytes | None, query: SearchQuery) -> Probe:
        if (image is None) == (query.id is None):
            raise InvalidInput(
                "Search by one of the two: send an image, or name a stored one with `id`. "
                "To filter without either, list the collection's images."
            )
        with self._store.reading() as connection:
            collection = find_collection(connection, name)
            scorer = self._index.scorer(connection, collection)
        # A stored image's vectors cannot stand in for it: none describes the whole of it as an object.
        return Probe(
            collection, self._original(collection, query.id or "") if image is None else image, scorer
        )

    def score(self, probe: Probe, query: SearchQuery) -> Ranking:
        """This only computes."""
        encoder = open_encoder(probe.collection.encoder)
        region = None if query.region is None else boxes.as_boxes(query.region)
        with self._decoder.open(probe.image, encoder.decode_scale if region is None else None) as picture:
            [vector] = encoder.query(picture, region)
        return probe.scorer(vector)

    def results(
        self, collection: Row, ranking: Ranking, query: SearchQuery, link: Link = relative_link
    ) -> SearchResult:
        required = tags.of_query(collection.id, query)
        with self._store.reading() as connection:
            while True:
                best = ranking(connection, query.offset + query.limit, required)
                shown = [
                    n for n in best[query.offset :] if query.min_score is None or n.score >= query.min_score
                ]
                numbers = [neighbour.image for neighbour in shown]
                rows = {row.number: row for row in connection.execute(_BY_NUMBERS, {"numbers": numbers})}
                if len(rows) == len(shown):  # or else one was just deleted, which must not shorten the page
                    break
        return SearchResult(
            results=[
                Match(
                    score=round(min(score, 1), 6),
                    box=Box.of(rows[number].windows[part]) if part else None,
                    **_fields(rows[number], link),
                )
                for number, part, score in shown
            ]
        )

    def nearest(self, collection: Row, vector: Floats, query: SearchQuery) -> SearchResult:
        """A search by a vector."""
        with self._store.reading() as connection:
            scorer = self._index.scorer(connection, collection)
        return self.results(collection, scorer(vector), query)

    def _original(self, collection: Row, id: str) -> bytes:
        tried = None
        while True:
            with self._store.reading() as connection:
                key = _stored(connection, collection, id).file
            try:
                return self._store.files.get(key)
            except Missing:
                if key == tried:  # or else the image was replaced just now
                    raise
                tried = key


def _stored(connection: sa.Connection, collection: Row, id: str) -> Row:
    query = images.select().filter_by(collection=collection.id, id=clean_id(id))
    if (row := connection.execute(query).first()) is None:
        raise no_such_image(collection.name)
    return row


def _fields(row: Row, link: Link) -> dict[str, Any]:
    return {
        "id": row.id,
        "image": {"width": row.width, "height": row.height},
        "metadata": row.metadata,
        "detections": row.detections,
        "thumbnail_url": link(row.thumbnail, None),
        "image_url": link(row.file, pictures.VIEW_SIDE),
        "original_url": link(row.file, None),
    }
