"""Real servers and workers, for measurements and tests.

with Server(folder, api_key="secret") as server:  # keywords are settings
    server.http.post("/v1/detect", content=image)
"""

import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import httpx
import psutil

Json = dict[str, Any]


def wait_for[T](condition: Callable[[], T | None], seconds: float = 120, pause: float = 0.05) -> T:
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"still waiting after {seconds} s")
        time.sleep(pause)
    return value


class Process:
    """A `foveate` command in a process group of its own, with its data and its log under `folder`."""

    def __init__(
        self, folder: Path, arguments: Sequence[str], environment: Mapping[str, str] = {}, **settings: object
    ) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.data_dir, self._log = folder, folder / "data", folder / "log"
        self.command = [sys.executable, "-P", "-m", "foveate", *arguments]
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("FOVEATE_")}
        own = {f"FOVEATE_{name.upper()}": str(value) for name, value in settings.items()}
        self._environment = {**inherited, "FOVEATE_DATA_DIR": str(self.data_dir), **environment, **own}

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    @property
    def log(self) -> str:
        return self._log.read_text()

    def start(self) -> None:
        with self._log.open("a") as log:
            self._log_start = log.tell()
            self.process = subprocess.Popen(
                self.command, env=self._environment, cwd=self.folder, stderr=log, start_new_session=True
            )

    def wait_for_line(self, pattern: str) -> re.Match[str]:
        """A line that has been logged since the last start."""

        def logged() -> re.Match[str] | None:
            ended = self.process.poll() is not None
            found = re.search(pattern, self._log.read_bytes()[self._log_start :].decode(errors="replace"))
            if ended and not found:
                raise RuntimeError(f"it ended with status {self.process.returncode}: {self.log[-2000:]}")
            return found

        try:
            return wait_for(logged, pause=0.02)
        except BaseException:
            self.kill()
            raise

    def stop(self) -> int:
        """Ask it to end, and return its exit status."""
        self.process.terminate()
        return self.process.wait(60)

    def kill(self) -> None:
        """End it and its children at once, as a power cut would."""
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def memory(self) -> int:
        """Resident bytes, without its children's."""
        return psutil.Process(self.process.pid).memory_info().rss


class Worker(Process):
    def __init__(self, folder: Path, environment: Mapping[str, str] = {}, **settings: object) -> None:
        super().__init__(folder, ["worker"], environment, **settings)

    def ready(self) -> Self:
        self.wait_for_line("worker ready")
        return self


class Server(Process):
    """It listens on a free loopback port, a new one at each start. `http` sends its API key."""

    def __init__(
        self, folder: Path, environment: Mapping[str, str] = {}, *, worker: bool = True, **settings: object
    ) -> None:
        super().__init__(
            folder, ["serve", "--port", "0", "--worker" if worker else "--no-worker"], environment, **settings
        )
        key = {"Authorization": f"Bearer {settings['api_key']}"} if "api_key" in settings else {}
        self.http = httpx.Client(headers=key, timeout=120, trust_env=False)

    def __exit__(self, *_: object) -> None:
        self.kill()
        self.http.close()

    def start(self) -> None:
        """Returns once it answers. Its worker may still be starting."""
        super().start()
        found = self.wait_for_line(r"serving on (http://127\.0\.0\.1:(\d+))")
        self.url, self.port = found[1], int(found[2])
        self.http.base_url = httpx.URL(self.url)
        self.http.get("/ready").raise_for_status()

    def worker(self) -> psutil.Process:
        return wait_for(psutil.Process(self.process.pid).children)[0]

    def peak_memory(self, *, of_worker: bool = False) -> int:
        """Linux's own record, which misses no spike between two samples."""
        status = Path(f"/proc/{self.worker().pid if of_worker else self.process.pid}/status").read_text()
        return int(re.findall(r"VmHWM:\s*(\d+) kB", status)[0]) * 1024

    def job(self, id: str) -> Json:
        return dict(self.http.get(f"/v1/jobs/{id}").raise_for_status().json())

    def finish(self, accepted: httpx.Response, seconds: float = 900) -> Json:
        """Wait for the job in a reply to end, whichever way."""
        id = accepted.raise_for_status().json()["id"]
        return wait_for(lambda: job if (job := self.job(id))["finished_at"] else None, seconds, pause=0.1)
