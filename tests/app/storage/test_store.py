import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from benchmarks.service.processes import wait_for
from benchmarks.service.vectors import fill
from foveate.app.schemas import Annotation, CollectionOptions, ExampleQuery
from foveate.app.services.installation import Installation
from foveate.app.settings import Settings
from foveate.app.storage import migrations, store, tables
from foveate.app.storage.files import Missing
from foveate.core.errors import Conflict, Unavailable
from tests.service import assert_tidy, photo, stored_keys
from tests.stand_in import quick_training


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(skipped=0, time=lambda: time.time() + clock.skipped)
    monkeypatch.setattr(store, "time", clock)
    return clock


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
    held = files.hold("a/1", tmp_path / "held")
    files.delete(["a/1", "a/never"])
    assert held.read_bytes() == b"small"
    scratch = tmp_path / "scratch"
    for read in (files.get, lambda key: files.path(key, scratch), lambda key: files.hold(key, scratch)):
        with pytest.raises(Missing):
            read("a/1")


def test_a_transaction_that_fails_leaves_no_file(open_installation):
    it = open_installation()
    with pytest.raises(ZeroDivisionError), it.store.adding("a", [lambda: b"x"] * 3):
        _ = 1 / 0
    assert not stored_keys(it)


def test_the_sweep_takes_abandoned_files_in_time_and_never_one_that_it_does_not_know(
    open_installation, clock
):
    it = open_installation()
    with it.store.announced(["a/abandoned"]):
        for key in ("a/abandoned", "a/foreign"):
            it.store.files.put(key, b"x")
    it.store.sweep()
    assert stored_keys(it) == {"a/abandoned", "a/foreign"}
    clock.skipped += store.WRITE_SECONDS + 1
    it.store.sweep()
    assert stored_keys(it) == {"a/foreign"}


def test_a_writer_that_was_suspended_past_the_sweep_writes_its_files_again(
    open_installation, clock, monkeypatch
):
    monkeypatch.setattr(store, "TRANSFERS", 1)
    writer, worker = open_installation(), open_installation()

    def suspended_once():
        if not clock.skipped:
            clock.skipped = store.WRITE_SECONDS + 1
            worker.store.sweep()
        return b"2"

    with writer.store.adding("a", [lambda: b"1", suspended_once, lambda: b"3"]) as (_, keys):
        pass
    assert [writer.store.files.get(key) for key in keys] == [b"1", b"2", b"3"]
    assert stored_keys(writer) == set(keys)


def test_a_file_that_the_sweep_is_about_to_delete_cannot_be_claimed(open_installation, clock, monkeypatch):
    writer, worker = open_installation(), open_installation()
    with writer.store.announced(["a/late"]):
        writer.store.files.put("a/late", b"x")

    def claim(keys):
        with writer.store.writing() as connection:
            writer.store.claim(connection, keys)

    monkeypatch.setattr(worker.store.files, "delete", claim)
    clock.skipped = store.WRITE_SECONDS + 1
    with pytest.raises(store.Lapsed):
        worker.store.sweep()


def test_a_slow_writer_keeps_its_files(open_installation, clock, monkeypatch):
    monkeypatch.setattr(store, "RENEW_SECONDS", 0.01)
    it = open_installation()

    def is_renewed():
        with it.store.reading() as connection:
            return connection.scalar(sa.select(tables.loose_files.c.due)) > clock.time()

    with it.store.announced(["a/slow"]):
        it.store.files.put("a/slow", b"x")
        clock.skipped = store.WRITE_SECONDS + 1
        wait_for(is_renewed, 30)
        it.store.sweep()
    assert stored_keys(it) == {"a/slow"}


def test_writers_that_race_for_one_name_all_succeed(open_installation):
    both, model = [open_installation(), open_installation()], quick_training.demo()

    def write(i):
        it = both[i % 2]
        it.collections.put("photos", CollectionOptions(descriptor="htm"))
        target = it.indexing.target("photos")
        it.indexing.save(target, [it.indexing.prepare(target, "same", lambda: photo(i))])
        it.examples.add("tools", it.examples.annotated(photo(0), "", Annotation(label="same")))
        return it.models.publish("tools", model).version

    with ThreadPoolExecutor(6) as writers:
        assert sorted(writers.map(write, range(6))) == [1, 2, 3, 4, 5, 6]
    assert (
        both[0].collections.get("photos").images == both[0].examples.page("tools", ExampleQuery()).total == 1
    )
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
