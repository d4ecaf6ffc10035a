"""Real processes that are killed, run out of disk, or are sent what no memory could hold."""

import io
import itertools
import random
import resource
import shlex
import shutil
import subprocess
import threading
import time
import zipfile
from contextlib import suppress
from datetime import datetime

import httpx
import numpy as np
import psutil
import pytest
from PIL import Image

from benchmarks.service.processes import Server, wait_for
from foveate.app.services.installation import Installation
from foveate.app.settings import Settings
from tests import pictures
from tests.service import QUICK_TRAINING, SCENE, album, assert_tidy, dataset, photo, refused
from tests.stand_in.quick_training import DEADLY_SEED

pytestmark = pytest.mark.slow

KILLS = 21
EXAMPLES_EACH, IMAGES_EACH = 120, 80


class Writer(threading.Thread):
    """Adds and deletes images, and detects, until it is stopped or the server is gone."""

    numbers = itertools.count()

    def __init__(self, server):
        super().__init__()
        self.url, self.stop = server.url, threading.Event()
        self.kept, self.deleted, self.statuses = set(), set(), set()

    def run(self):
        with (
            suppress(httpx.TransportError),
            httpx.Client(base_url=self.url, timeout=60, trust_env=False) as http,
        ):
            while not self.stop.wait(0.02):
                number = next(self.numbers)
                path = f"/v1/collections/singles/images/{number}"
                self.statuses.add(http.put(path, content=photo(number)).status_code)
                if number % 3:
                    self.kept.add(str(number))
                else:
                    self.statuses.add(http.delete(path).status_code)
                    self.deleted.add(str(number))
                self.statuses.add(http.post("/v1/detect?model=tools", content=photo(0)).status_code)


def test_nothing_is_lost_or_done_twice_whenever_a_process_is_killed(tmp_path):
    rng, writers, interrupted = random.Random(0), [], 0

    def submit(kind, round):
        if kind == "train":
            return http.post("/v1/models/tools/train?seed=500", content=dataset(seed=round + 1))
        if kind == "import":
            return http.post("/v1/models/many/examples/import", content=album(EXAMPLES_EACH, round * 1000))
        return http.post("/v1/collections/zips/import", content=album(IMAGES_EACH, round * 1000))

    with Server(tmp_path, QUICK_TRAINING) as server:
        http, seconds = server.http, {}
        for name in ("singles", "zips"):
            http.put(f"/v1/collections/{name}", json={"descriptor": "htm"}).raise_for_status()
        for kind in ("train", "import", "index"):  # once undisturbed, to learn how long each takes here
            job = server.finish(submit(kind, KILLS))
            start, end = (datetime.fromisoformat(job[key]) for key in ("started_at", "finished_at"))
            seconds[kind] = (end - start).total_seconds()

        cases = itertools.cycle(itertools.product(("worker", "both", "server"), seconds))
        for round, (victim, kind) in zip(range(KILLS), cases, strict=False):
            writers.append(writer := Writer(server))
            writer.start()
            accepted = submit(kind, round)
            id = accepted.json()["id"]
            wait_for(lambda id=id: server.job(id)["state"] != "queued", pause=0.01)
            time.sleep(rng.uniform(0, seconds[kind]))
            interrupted += server.job(id)["state"] == "running"
            {"worker": server.worker().kill, "server": server.process.kill, "both": server.kill}[victim]()
            writer.stop.set()
            writer.join()
            if victim != "worker":
                server.process.wait()
                server.start()
            job = server.finish(accepted)
            assert (job["state"], job["result"]["imported"]["replaced"]) == ("succeeded", 0), (victim, job)

        rounds = KILLS // 3 + 1
        assert interrupted >= KILLS // 2
        assert set().union(*(writer.statuses for writer in writers)) == {200, 201, 204}
        assert [v["version"] for v in http.get("/v1/models/tools").json()["versions"]] == [
            *range(1, rounds + 1)
        ]
        assert http.get("/v1/models/many").json()["examples"] == rounds * EXAMPLES_EACH
        assert http.get("/v1/collections/zips").json()["images"] == rounds * IMAGES_EACH
        results = http.post("/v1/collections/singles/search?limit=1000", content=photo(0)).json()["results"]
        found = {each["id"] for each in results}
        assert all(writer.kept <= found and not writer.deleted & found for writer in writers)
        assert sum(len(writer.kept) for writer in writers) > KILLS
        server.stop()
    with Installation(Settings(data_dir=server.data_dir)) as installation:
        assert_tidy(installation, crashed=True)


def test_a_job_that_keeps_killing_its_worker_fails_and_the_next_one_runs(tmp_path):
    with Server(tmp_path, QUICK_TRAINING, max_job_attempts=2) as server:
        deadly = server.http.post(f"/v1/models/tools/train?seed={DEADLY_SEED}", content=dataset())
        harmless = server.http.post("/v1/models/tools/train")
        job = server.finish(deadly)
        assert (job["state"], "worker died" in job["error"]) == ("failed", True)
        assert server.finish(harmless)["result"]["version"] == 1
        assert server.log.count("the worker ended with status -9") == 2


def test_a_disk_that_really_fills_gives_clear_errors_and_deleting_frees_it(tmp_path):
    server = Server(tmp_path, QUICK_TRAINING, min_free_bytes="4MiB")
    server.data_dir.mkdir()
    # A small disk that only the server and its worker see, and that goes with them.
    private = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    mount = f"mount -t tmpfs -o size=24m tmpfs {shlex.quote(str(server.data_dir))}"
    if not shutil.which("unshare") or subprocess.run([*private, mount], capture_output=True).returncode:
        pytest.skip("this system allows no private mounts")
    server.command = [*private, f'{mount} && exec "$@"', "sh", *server.command]
    noise = pictures.png(np.random.default_rng(0).integers(0, 256, (600, 600, 3), np.uint8))

    with server:
        http = server.http
        assert server.finish(http.post("/v1/models/tools/train", content=dataset()))["state"] == "succeeded"
        http.put("/v1/collections/c", json={"descriptor": "htm"})
        refused(http.post("/v1/collections/c/import", content=iter([bytes(2**20)] * 30)), 507, "disk is full")
        replies = [http.put(f"/v1/collections/c/images/{i}", content=noise) for i in range(24)]
        refused(replies[-1], 507, "disk is full")
        assert http.get("/v1/collections/c").json()["images"] == sum(r.is_success for r in replies) > 5
        assert http.post("/v1/detect?model=tools", content=SCENE).is_success
        assert http.delete("/v1/collections/c").is_success
        assert server.finish(http.post("/v1/models/tools/train"))["result"]["version"] == 2


def test_input_past_the_default_limits_is_refused_quickly_in_little_memory(tmp_path):
    def zip_of(count, declared_size):
        file = io.BytesIO()
        with zipfile.ZipFile(file, "w") as archive:
            for i in range(count):
                archive.writestr(f"a/{i}.png", b"")
                archive.filelist[-1].file_size = declared_size
        return file.getvalue()

    megabyte = bytes(2**20)
    requests = [
        ("/v1/detect", {"content": iter([megabyte] * 65)}),
        ("/v1/detect", {"content": pictures.png(Image.new("1", (11_000, 11_000)))}),
        ("/v1/detect/batch", {"files": [("image", SCENE)] * 65}),
        ("/v1/detect/batch", {"files": [("image", megabyte * 60)] * 5}),
        ("/v1/models/m/train", {"content": zip_of(200_001, 0)}),
        ("/v1/models/m/train", {"content": zip_of(9, 2**31 - 1)}),
    ]
    with Server(tmp_path, worker=False) as server:
        process = psutil.Process(server.process.pid)
        server.http.post("/v1/detect", content=SCENE).raise_for_status()
        process.rlimit(resource.RLIMIT_DATA, (process.memory_info().data + 400 * 2**20,) * 2)
        process.rlimit(resource.RLIMIT_CPU, (round(sum(process.cpu_times()[:2])) + 10,) * 2)
        for path, body in requests:
            refused(server.http.post(path, **body), 413)
        assert server.http.post("/v1/detect", content=SCENE).is_success
