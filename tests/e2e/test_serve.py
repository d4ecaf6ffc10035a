"""The real `foveate serve`: its socket, its signals and its worker."""

import json
import socket
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pytest

from benchmarks.service.processes import Server, wait_for
from tests import pictures
from tests.service import QUICK_TRAINING, SCENE, dataset

KEY = "a-key-that-is-never-logged"


def begin_upload(server, length, key=KEY, path="/v1/detect"):
    connection = socket.create_connection(("127.0.0.1", server.port), timeout=30)
    head = (
        f"POST {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {key}\r\nContent-Length: {length}"
    )
    connection.sendall(f"{head}\r\n\r\n".encode())
    return connection


def status_of(connection):
    with connection:
        return int(connection.recv(4096).split()[1])


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_server_guards_its_socket_runs_a_job_and_drains_on_sigterm(tmp_path):
    with Server(tmp_path, QUICK_TRAINING, api_key=KEY, stall_seconds=2) as server:
        stalled = begin_upload(server, 1000)
        assert status_of(begin_upload(server, 1000, key="wrong")) == 401  # none of the body was sent
        assert status_of(begin_upload(server, 2**40)) == 413
        assert status_of(begin_upload(server, 2**40, path="/v1/models/tools/train")) == 413
        assert status_of(stalled) == 408
        job = server.finish(server.http.post("/v1/models/tools/train", content=dataset()))
        assert (job["state"], job["result"]["reason"]) == ("succeeded", "6 examples")

        worker, under_way = server.worker(), begin_upload(server, len(SCENE))
        wait_for(lambda: server.http.get("/health").is_success)
        server.process.terminate()
        wait_for(
            lambda: (
                psutil.CONN_LISTEN
                not in [c.status for c in psutil.Process(server.process.pid).net_connections()]
            )
        )
        under_way.sendall(SCENE)
        assert status_of(under_way) == 200
        assert server.process.wait(60) == 0
        assert is_gone(worker)

    lines = [json.loads(line) for line in server.log.splitlines()]
    assert {line["level"] for line in lines} == {"info"}
    assert all(line["request_id"] for line in lines if line["message"] == "request")
    assert KEY not in server.log


@pytest.mark.slow
def test_a_real_training_serves_what_it_learned(tmp_path):
    scene = pictures.scene(np.random.default_rng(1))
    with Server(tmp_path) as server:
        archive = pictures.zipped(pictures.cutout_files())
        job = server.finish(
            server.http.post("/v1/models/shapes/train?preset=fast", files={"dataset": archive})
        )
        assert job["state"] == "succeeded", job["error"]
        result = server.http.post("/v1/detect?model=shapes", content=pictures.jpeg(scene.rgb)).json()
    assert result["counts"] == dict.fromkeys(scene.labels, 1)


@pytest.mark.slow
def test_cancelling_frees_the_worker_and_old_jobs_are_pruned(tmp_path):
    with Server(tmp_path, QUICK_TRAINING, keep_jobs_days=3 / 86_400) as server:
        endless = server.http.post("/v1/models/a/train?seed=600000", content=dataset()).json()["id"]
        wait_for(lambda: server.job(endless)["stage"] == "learning")
        assert server.http.post(f"/v1/jobs/{endless}/cancel").json()["state"] == "cancelled"
        job = server.finish(server.http.post("/v1/models/b/train?seed=3500", content=dataset()), seconds=60)
        assert job["state"] == "succeeded"
        wait_for(lambda: server.http.get(f"/v1/jobs/{endless}").status_code == 404)


@pytest.mark.slow
def test_the_worker_ends_with_a_killed_server(tmp_path):
    with Server(tmp_path) as server:
        server.wait_for_line("worker ready")
        worker = server.worker()
        server.process.kill()
        wait_for(lambda: is_gone(worker), seconds=30)


@pytest.mark.slow
def test_a_forms_file_waits_on_the_datas_disk(tmp_path):
    start = b'--b\r\nContent-Disposition: form-data; name="dataset"; filename="a.zip"\r\n\r\n' + bytes(2**22)

    def unnamed_files():
        with suppress(OSError):  # one was closed meanwhile
            targets = [str(link.readlink()) for link in Path(f"/proc/{server.process.pid}/fd").iterdir()]
            return [target for target in targets if target.endswith("(deleted)")]

    def form():
        yield start
        wait_for(lambda: any(each.startswith(str(server.data_dir)) for each in unnamed_files() or ()), 10)
        yield b"\r\n--b--\r\n"

    with Server(tmp_path, worker=False) as server:
        kind = {"Content-Type": "multipart/form-data; boundary=b"}
        assert server.http.post("/v1/models/m/train", content=form(), headers=kind).is_client_error
