"""Real PostgreSQL with pgvector, and SeaweedFS for S3, on loopback. `.ci/services` installs them."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx
import psycopg
from obstore.exceptions import BaseError
from obstore.store import S3Store

from benchmarks.service.processes import wait_for

ROOT = Path(__file__).parents[2]
PROGRAMS = ROOT / ".cache" / "services" / "bin"
BUCKET = "foveate"


def free_ports(count: int) -> list[int]:
    with ExitStack() as held:
        return [
            held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)
        ]


@dataclass(frozen=True)
class Postgres:
    port: int

    def url(self, database: str = "postgres") -> str:
        return f"postgresql://foveate@127.0.0.1:{self.port}/{database}"

    def new_database(self) -> str:
        name = f"d{uuid.uuid4().hex}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def answers(self) -> bool:
        with suppress(psycopg.OperationalError), psycopg.connect(self.url()):
            return True
        return False


@dataclass(frozen=True)
class Seaweed:
    environment: dict[str, str]
    """The `AWS_*` variables that lead to it."""

    def new_prefix(self) -> str:
        return f"s3://{BUCKET}/{uuid.uuid4().hex}"

    def store(self, url: str) -> S3Store:
        config: Any = {name.lower(): value for name, value in self.environment.items()}
        return S3Store.from_url(url, config=config, client_options={"allow_http": True})

    def answers(self) -> bool:
        """Its health check is the compose file's, and the first write makes the bucket."""
        with suppress(BaseError, OSError, httpx.HTTPError):
            httpx.get(f"{self.environment['AWS_ENDPOINT_URL']}/healthz", trust_env=False).raise_for_status()
            return bool(self.store(f"s3://{BUCKET}").put("probe", b"probe"))
        return False


@contextmanager
def postgres() -> Iterator[Postgres]:
    _install()
    user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)
        setup: list[Path | str] = [
            PROGRAMS / "initdb",
            "--no-sync",
            "--auth=trust",
            "--username=foveate",
            "--encoding=UTF8",
            folder,
        ]
        subprocess.run(setup, check=True, stdout=subprocess.DEVNULL, user=user, cwd=folder)
        server = Postgres(*free_ports(1))
        options = [f"--port={server.port}", "--listen_addresses=127.0.0.1", "--unix_socket_directories="]
        options += ["--shared_buffers=512MB", "--maintenance_work_mem=512MB"]
        with _running([PROGRAMS / "postgres", "-D", folder, *options], signal.SIGQUIT, user=user, cwd=folder):
            wait_for(server.answers, pause=0.2)
            yield server


@contextmanager
def seaweed() -> Iterator[Seaweed]:
    _install()
    names = [f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    environment = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{ports['s3.port']}",
        "AWS_ACCESS_KEY_ID": "foveate",
        "AWS_SECRET_ACCESS_KEY": uuid.uuid4().hex,
        "AWS_REGION": "us-east-1",
    }
    with tempfile.TemporaryDirectory() as folder:
        command = [
            PROGRAMS / "weed",
            "server",
            "-s3",
            f"-dir={folder}",
            "-ip=127.0.0.1",
            "-ip.bind=127.0.0.1",
        ]
        options = [
            "-master.telemetry=false",
            "-master.volumeSizeLimitMB=1024",
            "-volume.max=32",
            "-s3.port.iceberg=0",
        ]
        options += [f"-{name}.localSocket={folder}/{name}" for name in ("s3", "filer")]
        options += [f"-{name}={port}" for name, port in ports.items()]
        with _running([*command, *options], signal.SIGKILL, env=environment, cwd=folder):
            server = Seaweed(environment)
            wait_for(server.answers, pause=0.3)
            yield server


def _install() -> None:
    subprocess.run([ROOT / ".ci" / "services"], check=True)


@contextmanager
def _running(command: list[Any], stop: signal.Signals, **options: Any) -> Iterator[None]:
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options
    ) as process:
        try:
            yield
        finally:
            process.send_signal(stop)
