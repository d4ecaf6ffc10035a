from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from benchmarks.service.vectors import fill
from foveate.app.services import deletion
from foveate.app.storage import tables
from tests.service import album, assert_tidy, dataset, refused, stored_keys


class Killed(Exception):
    pass


@pytest.mark.parametrize("kind", ["models", "collections"])
def test_a_deletion_shows_at_once_goes_in_steps_and_is_finished_after_a_crash(api, monkeypatch, kind):
    def create():
        if kind == "models":
            return api.finish(api.post(f"{path}/examples/import", content=dataset()))
        api.put(path, json={"descriptor": "htm"})
        return api.finish(api.post(f"{path}/import", content=album(6)))

    def killed_after_a_step(keys):
        plain(keys)
        raise Killed

    it, path = api.installation, f"/v1/{kind}/large"
    create()
    before, plain = stored_keys(it), it.store.files.delete
    monkeypatch.setattr(deletion, "ROWS_PER_STEP", 2)
    with monkeypatch.context() as patch:
        patch.setattr(it.store.files, "delete", killed_after_a_step)
        with pytest.raises(Killed):
            getattr(it, kind).delete("large")
    assert len(stored_keys(it)) == len(before) * 2 / 3
    refused(api.get(path), 404)
    assert [each for each in api.json(f"/v1/{kind}")[kind] if not each.get("pretrained")] == []

    assert create()["result"]["imported"]["replaced"] == 0
    it.deletion.resume()
    assert (len(stored_keys(it)), stored_keys(it) & before) == (len(before), set())
    assert_tidy(it)


def test_a_worker_may_join_a_purge_that_is_under_way(open_installation, monkeypatch):
    monkeypatch.setattr(deletion, "ROWS_PER_STEP", 3)
    both = [open_installation(), open_installation()]
    row = fill(it := both[0], "c", {str(i): np.ones((2, 8), np.float32) for i in range(30)})
    with it.store.writing() as connection:
        it.deletion.mark(connection, tables.collections, row, "")
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda each: each.deletion.purge_collection(row), both))
    with it.store.reading() as connection:
        for table in (tables.collections, tables.vectors, tables.loose_files):
            assert connection.execute(table.select()).all() == []
