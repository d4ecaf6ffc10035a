"""Fixtures for the service. What takes `backend` runs on SQLite and a folder, and on PostgreSQL and S3."""

import atexit
import functools
import sys
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
import sqlalchemy as sa
from fastapi.testclient import TestClient

from benchmarks.service import backends
from foveate.app.jobs.tasks import STEPS, Tasks
from foveate.app.main import create_app
from foveate.app.services.backup import FILES
from foveate.app.services.installation import Installation
from foveate.app.settings import Settings
from foveate.app.storage.tables import loose_files
from tests import pictures
from tests.stand_in import quick_training

EXAMPLES = Path(__file__).parents[1] / "examples"
SCENE = (EXAMPLES / "scene.jpg").read_bytes()
QUICK_TRAINING = {"PYTHONPATH": str(Path(quick_training.__file__).parent), "FOVEATE_WORKER_NICENESS": "0"}
"""For the environment of a real process, whose worker must also keep pace beside other tests."""


def photo(seed, size=(96, 64)):
    """A small image that no other seed gives."""
    blocks = np.random.default_rng(seed).integers(0, 256, (4, 4, 3), np.uint8)
    return pictures.png(blocks.repeat(size[1] // 4, 0).repeat(size[0] // 4, 1))


def dataset(count=2, seed=0):
    return pictures.zipped(pictures.cutout_files(count=count, seed=seed, side=32))


def album(count, first=0):
    return pictures.zipped({f"album/{i:04}.png": photo(i) for i in range(first, first + count)})


def stored_keys(installation):
    """The files that really are in the store."""
    files = installation.store.files
    if installation.settings.storage_url:
        return {each["path"] for batch in files._store.list() for each in batch}
    return {
        f"{path.parts[-3]}/{path.name}" for path in (installation.settings.data_dir / "files").glob("*/*/*")
    }


def assert_tidy(installation, *, crashed=False):
    """Every row has its file, and every file its row or, after a crash, its place on the list to delete."""
    with installation.store.reading() as connection:
        needed, loose = set(connection.scalars(FILES)), set(connection.scalars(sa.select(loose_files.c.file)))
    assert not needed & loose
    assert stored_keys(installation) - (loose if crashed else set()) == needed


class Api(TestClient):
    """The application in this process. Its jobs run when the test says so, in a worker's steps."""

    def __init__(self, settings):
        super().__init__(create_app(settings), base_url="http://localhost")
        self.installation = self.app.state.context.installation
        self.tasks = Tasks(self.installation)

    def work(self):
        while waiting := self.installation.jobs.next_in_line():
            job = waiting[0]
            if job.kind == "index":
                for part in range(self.tasks.attempt("count_parts", job.id) or 0):
                    self.tasks.attempt("index_part", job.id, part)
            for task in STEPS.get(job.kind, ["finish_index"]):
                self.tasks.attempt(task, job.id)

    def finish(self, accepted):
        assert accepted.status_code == 202, accepted.text
        self.work()
        return self.json(accepted.headers["Location"])

    def json(self, path, **query):
        reply = self.get(path, params=query)
        assert reply.status_code == 200, reply.text
        return reply.json()

    def train(self, name="tools", **query):
        job = self.finish(self.post(f"/v1/models/{name}/train", content=dataset(), params=query))
        assert job["state"] == "succeeded", job["error"]
        return job


def refused(reply, status, words=""):
    assert (reply.status_code, reply.headers["content-type"]) == (status, "application/problem+json"), (
        reply.text
    )
    assert reply.json()["status"] == status
    assert words in reply.json()["detail"]
    assert len(reply.text) < 1000


_servers = ExitStack()


@functools.cache
def _cluster_servers():
    """Started once, whichever folders of tests ask."""
    atexit.register(_servers.close)
    return _servers.enter_context(backends.postgres()), _servers.enter_context(backends.seaweed())


@pytest.fixture
def cluster(monkeypatch):
    """Settings for an empty database and an empty part of a bucket."""
    postgres, seaweed = _cluster_servers()
    for name, value in seaweed.environment.items():
        monkeypatch.setenv(name, value)
    return {"database_url": postgres.new_database(), "storage_url": seaweed.new_prefix()}


@pytest.fixture(params=["embedded", pytest.param("cluster", marks=pytest.mark.slow)])
def backend(request):
    return request.getfixturevalue("cluster") if request.param == "cluster" else {}


@pytest.fixture
def open_api(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "foveate.core.training", quick_training)
    with ExitStack() as opened:
        yield lambda **settings: opened.enter_context(
            Api(Settings(**{"data_dir": tmp_path / "data"} | settings))
        )


@pytest.fixture
def api(open_api, backend):
    return open_api(**backend)


@pytest.fixture
def open_installation(tmp_path, backend):
    """Each call opens the same installation again, as another process would."""
    with ExitStack() as opened:
        yield lambda: opened.enter_context(Installation(Settings(data_dir=tmp_path / "data", **backend)))
