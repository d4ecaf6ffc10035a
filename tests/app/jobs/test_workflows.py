"""What jobs expect of DBOS, in real workers."""

import sqlite3
import sys
from contextlib import closing

import psycopg
import pytest

from benchmarks.service.processes import Server, Worker, wait_for
from foveate.app.storage.database import Database
from foveate.app.storage.files import Folder
from foveate.app.storage.tables import new_id
from foveate.core.errors import Unavailable
from tests.service import QUICK_TRAINING, backend, cluster, dataset, refused

__all__ = ["backend", "cluster"]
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


def test_jobs_go_on_under_a_new_version_of_the_workflows(tmp_path, backend):
    with Server(tmp_path, worker=False, **backend) as server:
        with Worker(tmp_path, QUICK_TRAINING, **backend):
            running = begin_training(server, 2000)
            behind = server.http.post("/v1/models/tools/train")
        upgraded = Worker(tmp_path, QUICK_TRAINING, **backend)
        program = "import foveate.app.jobs.workflows as w, foveate.app.cli as c; w.VERSION += 1; c.main()"
        upgraded.command = [sys.executable, "-P", "-c", program, "worker"]
        with upgraded:
            assert [server.finish(each, 60)["result"]["version"] for each in (running, behind)] == [1, 2]
            assert "taking over" not in upgraded.log


@pytest.fixture
def restricted(cluster):
    """A role that may create tables and nothing else, and an administrator's connection."""
    role = f"r{new_id()}"
    with psycopg.connect(cluster["database_url"], autocommit=True) as admin:
        admin.execute(f"CREATE ROLE {role} LOGIN; GRANT CREATE ON SCHEMA public TO {role}")
        admin.execute("CREATE EXTENSION vector")
        yield cluster | {"database_url": cluster["database_url"].replace("//foveate@", f"//{role}@")}, admin


def refuse(admin, command):
    admin.execute(f"""
        CREATE FUNCTION refuse() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'not you'; END $$;
        CREATE EVENT TRIGGER refusal ON ddl_command_start WHEN TAG IN ('{command}') EXECUTE FUNCTION refuse()
    """)


def test_the_right_to_create_tables_is_enough(tmp_path, restricted):
    settings, admin = restricted
    refuse(admin, "CREATE EXTENSION")  # as Azure does, even with IF NOT EXISTS
    with Server(tmp_path, QUICK_TRAINING, **settings) as server:
        job = server.finish(server.http.post("/v1/models/tools/train", content=dataset()), 60)
    assert job["state"] == "succeeded"


def test_without_pgvector_an_administrator_is_asked_for(tmp_path, restricted):
    settings, admin = restricted
    admin.execute("DROP EXTENSION vector")
    with pytest.raises(Unavailable, match="administrator run CREATE EXTENSION vector"):
        Database(settings["database_url"], tmp_path, Folder(tmp_path, 0))


def test_a_server_whose_worker_cannot_start_is_not_ready(tmp_path, cluster):
    with psycopg.connect(cluster["database_url"], autocommit=True) as admin:
        refuse(admin, "CREATE SCHEMA")
        with Server(tmp_path, **cluster) as server:
            server.wait_for_line("(?s)queue of jobs cannot be set up: not you.*the worker ended")
            refused(server.http.get("/ready"), 503, "worker cannot start")
            assert "foveate_workers 0.0" in server.http.get("/metrics").text
            admin.execute("DROP EVENT TRIGGER refusal")
            server.wait_for_line("worker ready")
            assert server.http.get("/ready").is_success
