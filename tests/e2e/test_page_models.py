"""The page with more models than one reply lists."""

import pytest

from benchmarks.service.processes import Server
from foveate.app.services.installation import Installation
from foveate.app.settings import Settings

pytestmark = pytest.mark.slow

NAMES = [f"m{i:03}" for i in range(120)]


@pytest.fixture
def server(tmp_path):
    with Installation(Settings(data_dir=tmp_path / "data")) as it, it.store.writing() as connection:
        for name in NAMES:
            it.models.lock(connection, name, create=True)
    with Server(tmp_path, worker=False) as server:
        yield server


def test_it_sees_every_model(page, server):
    page.goto(server.url)
    listed = page.evaluate("async () => (await import('./scripts/api.js')).models.list()")
    assert [model["name"] for model in listed if not model["pretrained"]] == NAMES
