"""What a real worker does beside its jobs."""

import os
import re
from pathlib import Path

import pytest

from benchmarks.service.processes import Server, Worker, wait_for
from foveate.app.storage.tables import models, new_id
from tests.service import backend, cluster, open_api, stored_keys

__all__ = ["backend", "cluster", "open_api"]
pytestmark = pytest.mark.slow


def test_it_clears_what_foveate_left_and_nothing_else(tmp_path):
    def write(name):
        (path := tmp_path / "data" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text("mine")
        return path

    places = ["cache/coco", f"cache/{new_id()}", "cache/spool-a", "cache/foveate/coco", "files/pictures/a"]
    foreign = [write(f"{place}/spool") for place in places] + [write("cache/worker.id")]
    left = [write(f"cache/foveate/{prefix}{new_id()}/spool") for prefix in ("", "spool-")]
    with Server(tmp_path):
        wait_for(lambda: not any(path.parent.exists() for path in left), 60)
    assert {path.read_text() for path in foreign} == {"mine"}


def test_it_is_counted_only_while_it_lives(tmp_path, backend):
    def count():
        return float(re.search(r"^foveate_workers (.+)", server.http.get("/metrics").text, re.MULTILINE)[1])

    settings = backend | {"worker_timeout_seconds": 2}
    with Server(tmp_path, worker=False, **settings) as server:
        with Worker(tmp_path, **settings):
            wait_for(lambda: count() == 1, 60)
        wait_for(lambda: count() == 0, 30)
        assert server.http.get("/ready").is_success  # it has no worker of its own to answer for


def test_it_finishes_a_deletion_that_was_cut_short(tmp_path, open_api):
    api = open_api()
    api.train()
    it = api.installation
    with it.store.writing() as connection:
        it.deletion.mark(connection, models, it.models.find(connection, "tools"), "")
    with Worker(tmp_path):
        wait_for(lambda: not stored_keys(it), 60)


def test_no_thread_reads_standard_input_which_would_hang_scipy_on_windows(tmp_path):
    with Server(tmp_path) as server:
        server.wait_for_line("worker ready")
        assert Path(f"/proc/{server.worker().pid}/fd/0").readlink() == Path(os.devnull)
