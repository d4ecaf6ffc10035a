"""Two servers and two workers on real PostgreSQL and S3, each with a data folder of its own."""

import json
import os
import shutil
import subprocess
import time
from contextlib import ExitStack

import httpx
import pytest
import yaml

from benchmarks.service.processes import Process, Server, Worker, wait_for
from foveate.app.jobs.tasks import PART
from foveate.app.services.installation import Installation
from foveate.app.settings import Settings
from tests.service import (
    EXAMPLES,
    QUICK_TRAINING,
    SCENE,
    album,
    assert_tidy,
    cluster,
    dataset,
    open_api,
    photo,
)

__all__ = ["cluster", "open_api"]
pytestmark = pytest.mark.slow


def test_the_machines_share_models_jobs_and_collections_and_outlive_a_worker(tmp_path, cluster):
    settings = cluster | {"worker_timeout_seconds": 6, "api_key": "key"}
    with ExitStack() as running:
        workers = [
            running.enter_context(Worker(tmp_path / f"worker{i}", QUICK_TRAINING, **settings)) for i in (1, 2)
        ]
        one, two = (
            running.enter_context(Server(tmp_path / f"server{i}", worker=False, **settings)) for i in (1, 2)
        )
        for worker in workers:
            worker.ready()

        def version():
            return two.http.post("/v1/detect?model=tools", content=SCENE).json()["version"]

        assert two.finish(one.http.post("/v1/models/tools/train", content=dataset()))["state"] == "succeeded"
        assert version() == 1
        one.finish(one.http.post("/v1/models/tools/train"))
        time.sleep(1.1)
        assert version() == 2

        one.http.put("/v1/collections/c", json={"descriptor": "htm"})
        count = 3 * PART
        accepted = one.http.post("/v1/collections/c/import", content=album(count))
        wait_for(lambda: all("index_part" in worker.log for worker in workers))
        [leader] = (worker for worker in workers if "count_parts" in worker.log)
        leader.kill()
        assert two.job(accepted.json()["id"])["state"] == "running"
        imported = two.finish(accepted)["result"]["imported"]
        assert (
            imported["images"],
            imported["replaced"],
            two.http.get("/v1/collections/c").json()["images"],
        ) == (count, 0, count)
        best = two.http.post("/v1/collections/c/search", content=photo(500)).json()["results"][0]
        assert best["id"] == "album/0500.png"
        assert httpx.get(best["original_url"].replace(two.url, one.url), trust_env=False).content == photo(
            500
        )

        [survivor] = set(workers) - {leader}
        accepted = two.http.post("/v1/models/tools/train?seed=3000")
        wait_for(lambda: one.job(accepted.json()["id"])["stage"] == "learning")
        survivor.kill()
        leader.start()
        assert one.finish(accepted)["result"]["version"] == 3
        assert "taking over" in leader.log

    with Installation(Settings(data_dir=tmp_path, **cluster)) as installation:
        assert_tidy(installation, crashed=True)


def test_one_command_moves_a_data_folder_in_and_another_backs_it_up(tmp_path, cluster, open_api):
    embedded = open_api()
    embedded.train()
    for command in (["restore", str(tmp_path / "data")], ["backup", str(tmp_path / "backup")]):
        with Process(tmp_path / "machine", command, **cluster) as run:
            assert run.process.wait(120) == 0, run.log
    for copy in (open_api(data_dir=tmp_path / "other", **cluster), open_api(data_dir=tmp_path / "backup")):
        assert copy.json("/v1/models/tools") == embedded.json("/v1/models/tools")
        assert copy.post("/v1/detect?model=tools", content=SCENE).is_success


def test_no_two_services_build_one_tag():
    services = yaml.safe_load((EXAMPLES.parent / "docker-compose.cluster.yml").read_text())["services"]
    tags = [each.get("image", name) for name, each in services.items() if "build" in each]
    assert len(set(tags)) == len(tags)


def test_the_compose_file_is_valid_and_names_real_settings():
    program = shutil.which("docker-compose") or pytest.skip("docker-compose is not installed")
    secrets = dict.fromkeys(("FOVEATE_API_KEY", "DATABASE_PASSWORD", "STORAGE_SECRET"), "secret")
    command = [
        program,
        "--file",
        EXAMPLES.parent / "docker-compose.cluster.yml",
        "config",
        "--format",
        "json",
    ]
    services = json.loads(subprocess.check_output(command, env=os.environ | secrets))["services"]
    for name in ("server", "worker"):
        given = {key[8:].lower() for key in services[name]["environment"] if key.startswith("FOVEATE_")}
        assert {"api_key", "database_url", "storage_url"} <= given <= Settings.model_fields.keys()
    assert {port["host_ip"] for each in services.values() for port in each.get("ports", [])} == {"127.0.0.1"}
