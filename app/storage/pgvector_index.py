"""Search on PostgreSQL: an HNSW index for each collection, or an exact scan where quick or needed."""

from collections.abc import Sequence
from functools import partial

import sqlalchemy as sa
from pgvector.sqlalchemy import HALFVEC, VECTOR

from foveate.app.storage.tables import Row, images, vectors
from foveate.app.storage.vectors import Neighbour, Scorer, tagged
from foveate.core.arrays import Floats

EXACT_UP_TO = 2000  # images; scanning this many costs about as much as a filtered walk of the graph
LINKS, BUILD_BREADTH = 16, 100
MIN_BREADTH, MAX_BREADTH = 200, 1000  # the upper one is pgvector's
ROWS_PER_IMAGE = 8  # several of an image's vectors may be near, and they count as one result


class PgvectorIndex:
    def create(self, connection: sa.Connection, collection: Row) -> None:
        # Collections differ in their dimensions, so each has a partial index of its own.
        connection.exec_driver_sql(
            f"CREATE INDEX vectors_{collection.id} ON vectors "
            f"USING hnsw ((embedding::halfvec({collection.dimensions})) halfvec_ip_ops) "
            f"WITH (m = {LINKS}, ef_construction = {BUILD_BREADTH}) WHERE collection = '{collection.id}'"
        )

    def drop(self, connection: sa.Connection, collection: Row) -> None:
        # A plain drop waits for every reader of the table, a backup too, and all searches queue behind it.
        with connection.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as apart:
            apart.exec_driver_sql(f"DROP INDEX CONCURRENTLY IF EXISTS vectors_{collection.id}")

    def scorer(self, connection: sa.Connection, collection: Row) -> Scorer:
        return lambda query: partial(_nearest, collection, query)  # the database does all the computing


def _nearest(
    collection: Row, query: Floats, connection: sa.Connection, count: int, required: Sequence[str]
) -> list[Neighbour]:
    among = _candidates(collection, required)
    few = sa.select(sa.func.count()).select_from(among.limit(EXACT_UP_TO + 1).subquery())
    if count * ROWS_PER_IMAGE <= EXACT_UP_TO < connection.execute(few).scalar_one():
        found = _ranked(
            connection, _approximate(connection, collection, query, count, required), query, count
        )
        if len(found) == count:
            return found
    return exact(connection, collection, query, count, required)


def exact(
    connection: sa.Connection, collection: Row, query: Floats, count: int, required: Sequence[str]
) -> list[Neighbour]:
    return _ranked(connection, _candidates(collection, required), query, count)


def _candidates(collection: Row, required: Sequence[str]) -> sa.Select[int]:
    return (
        tagged(required)
        if required
        else sa.select(images.c.number).where(images.c.collection == collection.id)
    )


def _approximate(
    connection: sa.Connection, collection: Row, query: Floats, count: int, required: Sequence[str]
) -> sa.Select[int]:
    """The images of the vectors that the graph finds nearest."""
    rows = max(MIN_BREADTH, count * ROWS_PER_IMAGE)
    # Without the iterative scan, rows that fail the filter would shorten the page.
    connection.execute(
        sa.select(
            sa.func.set_config("hnsw.ef_search", str(min(rows, MAX_BREADTH)), True),
            sa.func.set_config("hnsw.iterative_scan", "relaxed_order", True),
            sa.func.set_config("hnsw.scan_mem_multiplier", "8", True),
        )
    )
    half = HALFVEC(collection.dimensions)
    # The planner takes a partial index only if it sees the collection's id in the statement itself.
    near = sa.select(vectors.c.image).where(
        vectors.c.collection == sa.literal(collection.id, literal_execute=True)
    )
    if required:
        near = near.where(vectors.c.image.in_(tagged(required)))
    return near.order_by(sa.cast(vectors.c.embedding, half).max_inner_product(query)).limit(rows)


def _ranked(connection: sa.Connection, among: sa.Select[int], query: Floats, count: int) -> list[Neighbour]:
    distance = sa.type_coerce(vectors.c.embedding, VECTOR()).max_inner_product(query).label("distance")
    rank = sa.func.row_number().over(partition_by=vectors.c.image, order_by=(distance, vectors.c.part))
    each = sa.select(vectors.c.image, vectors.c.part, distance, rank.label("rank"))
    parts = each.where(vectors.c.image.in_(among)).subquery()
    best = sa.select(parts).where(parts.c.rank == 1).order_by(parts.c.distance, parts.c.image).limit(count)
    return [Neighbour(row.image, row.part, -row.distance) for row in connection.execute(best)]
