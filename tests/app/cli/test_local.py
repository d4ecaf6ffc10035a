"""Commands that work on the data folder themselves, beside a server."""

from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from foveate.app.cli.local import Local
from foveate.app.services import guard, indexing
from foveate.core.errors import Conflict
from foveate.core.progress import silent
from tests.service import album, api, assert_tidy, backend, cluster, dataset, open_api, refused, stored_keys

__all__ = ["api", "backend", "cluster", "open_api"]

TOOLS = "/v1/models/tools"


@pytest.fixture
def local(api, backend, monkeypatch):
    for name, value in (backend | {"data_dir": api.installation.settings.data_dir}).items():
        monkeypatch.setenv(f"FOVEATE_{name.upper()}", str(value))
    return Local()


@pytest.fixture
def examples(tmp_path):
    (path := tmp_path / "examples.zip").write_bytes(dataset())
    return path


def once(stage, interfere):
    """Progress that interferes when it first sees a stage."""
    waiting = [interfere]
    return lambda _, now: now == stage and waiting and waiting.pop()()


def test_an_example_deleted_under_a_training_stays_readable(api, local, examples):
    def delete():
        api.delete(f"{TOOLS}/examples/{api.json(f'{TOOLS}/examples')['examples'][0]['id']}")

    assert local.train("tools", examples, progress=once("learning", delete), seed=20).reason == "6 examples"
    assert api.json(TOOLS)["examples"] == 5
    assert_tidy(api.installation)


@pytest.mark.parametrize("stage", ["storing", "learning"])
def test_a_model_deleted_under_a_training_stays_deleted(api, local, examples, monkeypatch, stage):
    monkeypatch.setattr(guard, "WATCH_SECONDS", 600)  # so that only the last transaction can notice
    api.finish(api.post(f"{TOOLS}/examples/import", content=dataset(seed=1)))
    with pytest.raises(Conflict, match="'tools' was deleted"):
        local.train("tools", examples, progress=once(stage, lambda: api.delete(TOOLS)), seed=20)
    refused(api.get(TOOLS), 404)
    assert not stored_keys(api.installation)


def test_a_training_stops_once_its_model_is_replaced(api, local, examples):
    def replace():
        api.delete(TOOLS)
        api.finish(api.post(f"{TOOLS}/examples/import", content=dataset(seed=1)))

    with pytest.raises(Conflict, match="deleted"):
        local.train("tools", examples, progress=once("learning", replace), seed=2**31)
    assert api.json(TOOLS)["versions"] == []


def test_two_trainings_of_a_model_take_turns(api, local, examples):
    waits, second = Event(), []

    def start_another():
        second.append(
            pool.submit(local.train, "tools", None, progress=once("waiting for another training", waits.set))
        )
        assert waits.wait(30)

    with ThreadPoolExecutor(1) as pool:
        first = local.train("tools", examples, progress=once("learning", start_another), seed=20)
    assert (first.version, second[0].result().version) == (1, 2)


def test_indexing_never_goes_on_into_a_new_collection_of_the_same_name(api, local, tmp_path, monkeypatch):
    def replaced_first(self, name):
        api.delete("/v1/collections/c")
        api.put("/v1/collections/c", json={"descriptor": "htm"})
        return plain(self, name)

    plain = indexing.Indexing.target
    monkeypatch.setattr(indexing.Indexing, "target", replaced_first)
    api.put("/v1/collections/c", json={"descriptor": "htm"})
    (tmp_path / "album.zip").write_bytes(album(2))
    with pytest.raises(Conflict, match="'c' was deleted"):
        local.index("c", tmp_path / "album.zip", progress=silent)
    assert api.json("/v1/collections/c")["images"] == 0
