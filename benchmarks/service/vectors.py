"""Search among many vectors: the embedded index beside faiss's flat one, and pgvector's recall.

python -m benchmarks.service.vectors [--vectors 100000] [--postgres]
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.service import backends
from foveate.app.schemas import SearchQuery
from foveate.app.services import tags
from foveate.app.services.installation import Installation
from foveate.app.settings import Settings
from foveate.app.storage import tables
from foveate.app.storage.database import chunks
from foveate.app.storage.tables import Row
from foveate.core.arrays import Floats

QUERIES = 50
FRACTIONS = (1, 2, 10, 30, 100, 1000)  # a filter keeps one image in so many


def fill(
    installation: Installation,
    name: str,
    images: Mapping[str, Floats],
    metadata: Callable[[str], dict[str, Any]] = lambda _: {},
) -> Row:
    """Put images that have vectors and no files into a collection. Window `i` of each begins at `x = i`."""
    with installation.store.writing() as connection:
        collection = connection.execute(tables.collections.select().filter_by(name=name)).first()
        if is_new := collection is None:
            dimensions = next(iter(images.values())).shape[1]
            made = tables.collections.insert().values(
                id=tables.new_id(),
                name=name,
                descriptor="none",
                encoder="none",
                dimensions=dimensions,
                created_at=0,
            )
            collection = connection.execute(made.returning(tables.collections)).one()
        assert collection is not None
        same = {"collection": collection.id, "width": 99, "height": 99, "detections": [], "detected_by": ""}
        for ids in chunks(list(images)):
            connection.execute(
                tables.images.delete().filter_by(collection=collection.id).where(tables.images.c.id.in_(ids))
            )
            rows = [
                same | {"id": id, "file": f"none/{id}", "thumbnail": f"none/t{id}", "metadata": metadata(id)}
                | {"windows": [[i, 0, 99, 99] for i in range(len(images[id]))]}
                for id in ids
            ]  # fmt: skip
            added = connection.execute(
                tables.images.insert().returning(tables.images.c.id, tables.images.c.number), rows
            ).all()
            parts = [
                {"image": number, "part": i, "collection": collection.id, "embedding": vector}
                for id, number in added
                for i, vector in enumerate(images[id])
            ]
            connection.execute(tables.vectors.insert(), parts)
            if facts := [
                {"tag": t, "image": n}
                for id, n in added
                for t in tags.of_image(collection.id, [], metadata(id))
            ]:
                connection.execute(tables.tags.insert(), facts)
        if is_new:
            installation.index.create(connection, collection)
    return collection


def like_embeddings(count: int, dimensions: int, rng: np.random.Generator) -> Floats:
    """Unit vectors in 500 overlapping clusters, whose variance falls off as that of image features does."""
    spread = np.arange(1, dimensions + 1, dtype=np.float32) ** -0.5
    centres = rng.standard_normal((500, dimensions), np.float32)
    vectors = (
        centres[rng.integers(500, size=count)] + rng.standard_normal((count, dimensions), np.float32)
    ) * spread
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True), np.float32)


def milliseconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return (time.perf_counter() - start) * 1000


def beside_faiss(installation: Installation, collection: Row, vectors: Floats, queries: Floats) -> None:
    import faiss

    flat = faiss.IndexFlatIP(vectors.shape[-1])
    flat.add(vectors.reshape(-1, vectors.shape[-1]))
    search = partial(installation.search.nearest, collection, query=SearchQuery())
    print(f"first search, which loads the matrix: {milliseconds(partial(search, queries[0])):.0f} ms")
    pairs = []
    for query in queries:
        with threadpool_limits(1, "blas"):  # as in the server
            ours = milliseconds(partial(search, query))
        pairs.append((ours, milliseconds(partial(flat.search, query[None], 20))))
    ours, theirs = map(statistics.median, zip(*pairs, strict=True))
    print(
        f"search, with its 20 results' rows: {ours:.1f} ms; faiss: {theirs:.1f} ms; ratio {ours / theirs:.2f}"
    )
    fill(installation, collection.name, {"-1": -vectors[0]})
    print(f"the search after adding one image: {milliseconds(partial(search, queries[0])):.1f} ms")
    installation.indexing.delete(collection.name, "-1")


def recall(installation: Installation, collection: Row, vectors: Floats, queries: Floats) -> None:
    scores = (vectors @ queries.T).max(1).T
    for share in FRACTIONS:
        options = SearchQuery(limit=10, where=[f"of{share}:0"] if share > 1 else [])
        hits, times = [], []
        for query, exact in zip(queries, scores, strict=True):
            start = time.perf_counter()
            results = installation.search.nearest(collection, query, options).results
            times.append((time.perf_counter() - start) * 1000)
            best = np.argsort(-exact[::share])[:10] * share
            hits.append(len({int(each.id) for each in results} & set(best)) / len(best))
        print(f"1 image in {share}: recall at 10 {np.mean(hits):.3f}, {statistics.median(times):.1f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--vectors", type=int, default=100_000)
    parser.add_argument("--dimensions", type=int, default=384)
    parser.add_argument("--per-image", type=int, default=1, help="vectors for each image")
    parser.add_argument("--postgres", action="store_true", help="measure pgvector instead")
    options = parser.parse_args()
    drawn = like_embeddings(options.vectors + QUERIES, options.dimensions, np.random.default_rng(0))
    queries, vectors = drawn[:QUERIES], drawn[QUERIES:].reshape(-1, options.per_image, options.dimensions)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        url = stack.enter_context(backends.postgres()).new_database() if options.postgres else None
        installation = stack.enter_context(
            Installation(Settings.load(data_dir=folder, database_url=url, storage_url=None))
        )
        images = {str(i): each for i, each in enumerate(vectors)}
        collection = fill(
            installation, "many", images, lambda id: {f"of{n}": int(id) % n for n in FRACTIONS[1:]}
        )
        if options.postgres:
            with installation.store.writing() as connection:
                connection.exec_driver_sql("ANALYZE")  # as autovacuum would within a minute
        else:
            beside_faiss(installation, collection, vectors, queries)
        recall(installation, collection, vectors, queries)


if __name__ == "__main__":
    main()
