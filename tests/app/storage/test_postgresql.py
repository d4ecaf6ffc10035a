"""What the storage expects of PostgreSQL and pgvector alone."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import sqlalchemy as sa

from benchmarks.service.vectors import fill, like_embeddings
from foveate.app.services.installation import Installation
from foveate.app.settings import Settings
from foveate.app.storage import pgvector_index, tables
from foveate.app.storage.database import Database
from foveate.app.storage.files import Folder
from foveate.core.errors import InvalidInput, Unavailable
from foveate.core.pretrained import dinov2
from foveate.core.retrieval.encoders import open_encoder

HALFVEC_DIMENSIONS = 4000  # the most that pgvector indexes


@pytest.fixture
def it(tmp_path, cluster):
    with Installation(Settings(data_dir=tmp_path, **cluster)) as installation:
        yield installation


def test_a_url_without_a_database_is_refused_because_no_worker_could_use_it(tmp_path):
    with pytest.raises(InvalidInput, match="FOVEATE_DATABASE_URL"):
        Database("postgresql://foveate@127.0.0.1:1", tmp_path, Folder(tmp_path, 0))


def test_every_descriptor_fits_into_an_index():
    assert max(open_encoder("htm").dimensions, 2 * dinov2.WIDTH) <= HALFVEC_DIMENSIONS


@pytest.mark.slow
def test_an_old_pgvector_is_refused_at_the_start(it, cluster, tmp_path):
    with it.store.writing() as connection:
        connection.exec_driver_sql("UPDATE pg_extension SET extversion = '0.7.4' WHERE extname = 'vector'")
    with pytest.raises(Unavailable, match=r"pgvector 0\.7\.4, and search needs 0\.8"):
        Database(cluster["database_url"], tmp_path, Folder(tmp_path, 0))


@pytest.mark.slow
def test_both_ends_give_up_on_a_vanished_machine_and_the_url_has_the_last_word(cluster, tmp_path):
    database = Database(cluster["database_url"] + "?connect_timeout=9", tmp_path, Folder(tmp_path, 0))
    for _ in range(2):  # the second time, after the pool's rollback
        with database.reading() as connection:
            assert connection.exec_driver_sql("SHOW tcp_user_timeout").scalar() == "30000"
            client = connection.connection.driver_connection.info.get_parameters()
    assert (client["tcp_user_timeout"], client["connect_timeout"]) == ("30000", "9")
    database.close()


@pytest.mark.slow
def test_a_large_collection_is_searched_through_its_graph(it):
    vectors = like_embeddings(6 * pgvector_index.EXACT_UP_TO, 64, np.random.default_rng(0))
    collection = fill(it, "c", {str(i): parts for i, parts in enumerate(vectors.reshape(-1, 4, 64))})
    scans = sa.text(f"SELECT pg_stat_get_xact_numscans('vectors_{collection.id}'::regclass)")
    with it.store.writing() as connection:
        connection.exec_driver_sql("ANALYZE")
        for vector in vectors[:15]:  # the driver prepares a statement at its sixth use, and plans may change
            before = connection.scalar(scans)
            assert it.index.scorer(connection, collection)(vector)(connection, 10, [])[0].score > 0.999
            assert connection.scalar(scans) > before


@pytest.mark.slow
def test_deleting_a_collection_during_a_backup_holds_up_no_search(it):
    vector = np.eye(1, 8, dtype=np.float32)
    kept, _ = (fill(it, name, {"a": vector}) for name in ("kept", "deleted"))
    waiting = sa.text("SELECT count(*) FROM pg_locks WHERE NOT granted")
    with ThreadPoolExecutor(1) as pool, it.store.database.snapshot() as backup:
        backup.execute(tables.vectors.select()).all()
        deleting = pool.submit(it.collections.delete, "deleted")
        while not backup.scalar(waiting):
            assert not deleting.done()
        with it.store.reading() as connection:
            connection.exec_driver_sql("SET LOCAL lock_timeout = '2s'")
            assert len(it.index.scorer(connection, kept)(vector[0])(connection, 1, [])) == 1
    deleting.result()
    with it.store.reading() as connection:
        hnsw = "SELECT indexname FROM pg_indexes WHERE indexdef ~ 'hnsw'"
        assert connection.exec_driver_sql(hnsw).scalars().all() == [f"vectors_{kept.id}"]
