import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from benchmarks.service.vectors import fill
from foveate.app.schemas import Annotation, CollectionOptions, Page
from foveate.app.services.installation import Installation
from foveate.app.settings import Settings
from foveate.app.storage import migrations, store, tables
from foveate.app.storage.files import Missing
from foveate.core.errors import Conflict, Unavailable
from tests.service import assert_tidy, photo, stored_keys
from tests.stand_in import quick_training


def test_the_migrations_make_the_tables_that_the_code_expects(open_installation):
    with open_installation().store.reading() as connection:
        options = {"version_table": migrations.VERSION_TABLE}
        assert compare_metadata(MigrationContext.configure(connection, opts=options), tables.catalogue) == []


def test_a_schema_from_a_later_release_is_refused_by_name(open_installation):
    with open_installation().store.writing() as connection:
        connection.execute(sa.text(f"UPDATE {migrations.VERSION_TABLE} SET version_num = '9999'"))
    with pytest.raises(Conflict, match=f"schema 9999.*up to {migrations.HEAD}"):
        open_installation()


def test_files_come_back_as_bytes_or_as_a_path(open_installation, tmp_path):
    files = open_installation().store.files
    (tmp_path / "large").write_bytes(b"large" * 2**21)
    files.put("a/1", b"small")
    files.put("a/2", tmp_path / "large")
    assert files.get("a/1") == b"small"
    assert files.path("a/2", tmp_path / "scratch").read_bytes() == b"large" * 2**21
    files.delete(["a/1", "a/never"])
    for read in (files.get, lambda key: files.path(key, tmp_path / "scratch")):
        with pytest.raises(Missing):
            read("a/1")


def test_a_transaction_that_fails_leaves_no_file(open_installation):
    it = open_installation()
    with pytest.raises(ZeroDivisionError), it.store.adding("a", [lambda: b"x"] * 3):
        _ = 1 / 0
    assert not stored_keys(it)


def test_the_sweep_takes_abandoned_files_in_time_and_never_one_that_it_does_not_know(
    open_installation, monkeypatch
):
    it = open_installation()
    it.store.announce(["a/abandoned"])
    for key in ("a/abandoned", "a/foreign"):
        it.store.files.put(key, b"x")
    it.store.sweep()
    assert stored_keys(it) == {"a/abandoned", "a/foreign"}
    later = time.time() + store.WRITE_SECONDS + 1
    monkeypatch.setattr(store, "time", type("Clock", (), {"time": lambda: later}))
    it.store.sweep()
    assert stored_keys(it) == {"a/foreign"}


def test_writers_that_race_for_one_name_all_succeed(open_installation):
    both, model = [open_installation(), open_installation()], quick_training.demo()

    def write(i):
        it = both[i % 2]
        it.collections.put("photos", CollectionOptions(descriptor="htm"))
        it.indexing.put("photos", "same", photo(i))
        it.examples.add("tools", photo(0), Annotation(label="same"))
        return it.models.publish("tools", model).version

    with ThreadPoolExecutor(6) as writers:
        assert sorted(writers.map(write, range(6))) == [1, 2, 3, 4, 5, 6]
    assert both[0].collections.get("photos").images == both[0].examples.page("tools", Page()).total == 1
    assert_tidy(both[0])


def test_deleting_a_collection_shrinks_the_database(tmp_path):
    def size():
        return sum(path.stat().st_size for path in tmp_path.glob("foveate.sqlite*"))

    with Installation(Settings(data_dir=tmp_path)) as it:
        empty = size()
        fill(it, "c", {str(i): np.ones((4, 512), np.float32) for i in range(400)})
        assert size() > empty + 3_000_000
        it.collections.delete("c")
        assert size() < empty + 100_000


def test_a_file_that_is_no_database_is_explained(tmp_path):
    (tmp_path / "foveate.sqlite").write_text("something else " * 99)
    with pytest.raises(Unavailable, match="not a database"):
        Installation(Settings(data_dir=tmp_path))
