import numpy as np
import pytest
import sqlalchemy as sa

from benchmarks.service.vectors import fill
from foveate.app.schemas import SearchQuery
from foveate.app.services.installation import Installation
from foveate.app.settings import Settings
from foveate.app.storage import matrix_index, pgvector_index

DIMENSIONS = 16


def unit_vectors(rng, *shape):
    vectors = rng.normal(size=(*shape, DIMENSIONS)).astype(np.float32)
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


@pytest.mark.parametrize("seed", range(2))
def test_searches_equal_brute_force_through_adds_and_deletes(open_installation, monkeypatch, seed):
    monkeypatch.setattr(matrix_index, "ROWS_AT_ONCE", 7)
    writer, reader, rng = open_installation(), open_installation(), np.random.default_rng(seed)
    stored = {}
    for _ in range(8):
        added = {str(id): unit_vectors(rng, rng.integers(1, 4)) for id in rng.choice(60, 12, replace=False)}
        collection = fill(writer, "c", added, lambda id: {"third": int(id) % 3})
        stored |= added
        for id in rng.choice(sorted(stored), 5, replace=False):
            writer.indexing.delete("c", id)
            del stored[id]
        query = unit_vectors(rng)
        ranking = sorted(stored, key=lambda id: -(stored[id] @ query).max())
        for where, expected in (([], ranking), (["third:1"], [id for id in ranking if int(id) % 3 == 1])):
            results = reader.search.nearest(
                collection, query, SearchQuery(limit=6, offset=2, where=where)
            ).results
            assert [each.id for each in results] == expected[2:8]
            for each in results:
                scores = stored[each.id] @ query
                assert each.score == pytest.approx(scores.max(), abs=1e-5)
                assert (each.box.x_min if each.box else 0) == scores.argmax()  # `fill` numbers its boxes


def test_equal_images_are_paged_without_gaps_or_repeats(open_installation):
    it, vector = open_installation(), np.eye(1, DIMENSIONS, dtype=np.float32)
    collection = fill(it, "c", {str(i): vector for i in range(30)})
    pages = [
        it.search.nearest(collection, vector[0], SearchQuery(limit=7, offset=i)) for i in range(0, 30, 7)
    ]
    assert [each.id for page in pages for each in page.results] == [str(i) for i in range(30)]


def test_collections_of_different_dimensions_live_side_by_side(open_installation):
    it = open_installation()
    made = [fill(it, f"c{size}", {f"{size}": np.eye(1, size, dtype=np.float32)}) for size in (8, 24)]
    for collection in made:
        query = np.ones(collection.dimensions, np.float32)
        [only] = it.search.nearest(collection, query, SearchQuery()).results
        assert only.id == str(collection.dimensions)


def test_a_large_collection_keeps_its_recall_under_any_filter(open_installation, monkeypatch):
    monkeypatch.setattr(pgvector_index, "EXACT_UP_TO", 100)
    it, rng = open_installation(), np.random.default_rng(0)
    vectors = unit_vectors(rng, 1500, 2)
    images = {str(i): each for i, each in enumerate(vectors)}
    collection = fill(it, "c", images, lambda id: {"tenth": int(id) % 10, "rare": int(id) % 100})
    for where, step in (([], 1), (["tenth:0"], 10), (["rare:0"], 100)):
        hits = 0
        for query in unit_vectors(rng, 10):
            best = np.argsort(-(vectors[::step] @ query).max(1))[:10] * step
            results = it.search.nearest(collection, query, SearchQuery(limit=10, where=where)).results
            assert len(results) == 10
            hits += len({int(each.id) for each in results} & set(best))
        assert hits >= 95


def test_the_matrices_are_bounded_by_bytes_and_a_large_one_outlasts_small_ones(tmp_path):
    def loads(collection):
        """Whether a search reads its vectors from the first one on."""
        with it.store.reading() as connection:
            afters = []
            sa.event.listen(
                connection, "before_execute", lambda _, __, ___, given, ____: afters.append(given)
            )
            it.index.scorer(connection, collection)
        return afters[0]["after"] == 0

    def made(name, kilobytes):
        return fill(it, name, {str(i): np.ones((1, 256), np.float32) for i in range(kilobytes)})

    with Installation(Settings(data_dir=tmp_path, max_vector_bytes="400KiB")) as it:
        large, small = made("large", 500), [made(f"small{i}", 8) for i in range(12)]
        assert all(map(loads, [large, *small]))
        it.collections.delete(small.pop().name)
        assert not any(map(loads, [large, *small]))
        assert loads(made("medium", 200))
        assert not any(map(loads, small))
        assert loads(large)


def test_an_image_replaced_during_a_search_is_still_found(open_installation):
    it, vector = open_installation(), np.eye(1, DIMENSIONS, dtype=np.float32)
    collection = fill(it, "c", {"a": vector})
    with it.store.reading() as connection:
        ranking = it.index.scorer(connection, collection)(vector[0])
    fill(it, "c", {"a": vector})
    assert [each.id for each in it.search.results(collection, ranking, SearchQuery()).results] == ["a"]
