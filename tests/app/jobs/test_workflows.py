"""What jobs expect of DBOS, in real workers."""

import sqlite3
from contextlib import closing

import psycopg
import pytest

from benchmarks.service.processes import Server, Worker, wait_for
from tests.service import QUICK_TRAINING, cluster, dataset

__all__ = ["cluster"]
pytestmark = pytest.mark.slow


def begin_training(server, milliseconds):
    accepted = server.http.post(f"/v1/models/tools/train?seed={milliseconds}", content=dataset())
    wait_for(lambda: server.job(accepted.json()["id"])["stage"] == "learning")
    return accepted


def test_an_orderly_stop_is_not_one_of_a_jobs_attempts(tmp_path):
    folder = tmp_path / "50% of it? #1"  # DBOS is given the database's path as a URL
    with Server(folder, worker=False) as server:
        accepted = server.http.post("/v1/models/tools/train?seed=2000", content=dataset())
        worker = Worker(folder, QUICK_TRAINING, max_job_attempts=2)
        for _ in range(2):
            with worker:
                worker.wait_for_line('"task":"train"')
                assert worker.stop() == 0
        with worker:
            assert server.finish(accepted, 60)["state"] == "succeeded"
        assert worker.log.count('"task":"train"') == 3


def test_a_job_outlasts_a_restart_of_the_database(tmp_path, cluster):
    address, _, name = cluster["database_url"].rpartition("/")
    with (
        Server(tmp_path, QUICK_TRAINING, **cluster) as server,
        psycopg.connect(f"{address}/postgres", autocommit=True) as admin,
    ):
        accepted = begin_training(server, 1500)
        admin.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        admin.execute("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = %s", [name])
        server.wait_for_line("being automatically retried")
        admin.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
        job = server.finish(accepted, 60)
        assert (job["state"], job["result"]["version"]) == ("succeeded", 1)


def test_a_job_goes_on_after_dbos_could_not_write(tmp_path):
    refusals = {"step": "INSERT ON operation_outputs", "end": "UPDATE ON workflow_status"}
    with (
        Server(tmp_path, QUICK_TRAINING, worker_timeout_seconds=1) as server,
        closing(sqlite3.connect(server.data_dir / "foveate.sqlite", timeout=30)) as database,
    ):
        server.wait_for_line("worker ready")
        for name, event in refusals.items():
            only = "WHEN NEW.status = 'ERROR'" * (name == "end")
            database.execute(
                f"CREATE TRIGGER \"{name}\" BEFORE {event} {only} BEGIN SELECT RAISE(ABORT, 'no room'); END"
            )
        accepted = server.http.post("/v1/models/tools/train", content=dataset())
        server.wait_for_line("Exception encountered in background workflow")
        for name in refusals:
            database.execute(f'DROP TRIGGER "{name}"')
        assert server.finish(accepted, 30)["state"] == "succeeded"
