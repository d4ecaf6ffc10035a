"""Detection under overload, and beside a training.

python -m benchmarks.service.load [--seconds 300]
"""

import argparse
import io
import itertools
import re
import socket
import statistics
import tempfile
import time
import zipfile
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import numpy as np

from benchmarks.service.processes import Server, wait_for
from foveate.app.settings import MB, Settings
from foveate.core import parallel

EXAMPLES = Path(__file__).parents[2] / "examples"
SCENE = (EXAMPLES / "scene.jpg").read_bytes()
OVERLOAD = 4
MAX_WAITING = Settings.model_fields["max_waiting"].default
PATIENT_SECONDS = 1.05
HEAD = re.compile(rb"HTTP/1.1 (?P<status>\d+).*?content-length: (?P<length>\d+).*?\r\n\r\n", re.DOTALL)

Answer = tuple[int, float]
"""A status, and the seconds that it took."""


def call(
    server: Server, until: Callable[[], bool], path: str = "/v1/detect", period: float = 0
) -> list[Answer]:
    """One request after another on one connection, at most one in each `period`.

    It is a bare socket, because the callers share the server's cores, and an HTTP client would cost more than
    a refusal does.
    """
    answers = []
    method, body = ("POST", SCENE) if path.startswith("/v1") else ("GET", b"")
    request = (
        f"{method} {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body
    )
    with socket.create_connection(("127.0.0.1", server.port)) as connection:
        begun = time.perf_counter() + np.random.default_rng().uniform(0, period)
        for count in itertools.count():
            if (early := begun + count * period - time.perf_counter()) > 0:
                time.sleep(early)
            if until():
                break
            start = time.perf_counter()
            connection.sendall(request)
            answers.append((_status(connection), time.perf_counter() - start))
    return answers


def _status(connection: socket.socket) -> int:
    """Reads one whole reply."""
    reply = b""
    while part := connection.recv(1 << 16):
        reply += part
        if (head := HEAD.match(reply)) and len(reply) >= head.end() + int(head["length"]):
            return int(head["status"])
    raise ConnectionError("the server hung up")


def after(seconds: float) -> Callable[[], bool]:
    end = time.monotonic() + seconds
    return lambda: time.monotonic() > end


def crowd(server: Server, callers: int, seconds: float, period: float = 0) -> list[Answer]:
    until = after(seconds)
    with ThreadPoolExecutor(callers) as pool:
        return [
            answer
            for each in pool.map(lambda _: call(server, until, period=period), range(callers))
            for answer in each
        ]


def median_ms(answers: list[Answer]) -> float:
    return statistics.median(seconds for _, seconds in answers) * 1000


def overload(server: Server, seconds: float, *, paced: bool) -> None:
    """Four times the peak rate if `paced`, or else four times the callers that fit, who never wait.

    The peak is measured before and after, because the machine's own speed drifts.
    """
    before, callers = _peak(server, seconds), OVERLOAD * (parallel.core_count() + MAX_WAITING)
    period = 0.0
    if paced:  # so many callers that each can wait as long as it is told to
        callers, period = round(OVERLOAD * before * PATIENT_SECONDS), PATIENT_SECONDS
    memory = []
    with ThreadPoolExecutor() as background:
        start, cpu = time.perf_counter(), time.process_time()
        load = background.submit(crowd, server, callers, seconds, period)
        probes = background.submit(call, server, load.done, "/health", 0.1)
        while not wait([load], seconds / 5).done:
            memory.append(round(server.memory() / MB))
        took, cpu = time.perf_counter() - start, time.process_time() - cpu
    peak, statuses = (before + _peak(server, seconds)) / 2, Counter(status for status, _ in load.result())
    health = np.percentile([1000 * each for _, each in probes.result()], [50, 99, 100])
    offered = statuses.total() / seconds / peak
    print(f"{callers} callers for {seconds:g} s, at {offered:.1f} times the peak of {peak:.0f} requests/s")
    print(f"  statuses: {dict(statuses)}; throughput: {statuses[200] / took / peak:.0%} of the peak")
    print(f"  the callers themselves took {cpu / took / parallel.core_count():.0%} of the machine")
    print("  /health: median {:.0f} ms, 99% {:.0f} ms, worst {:.0f} ms".format(*health))
    print(f"  memory after each fifth: {memory[:5]} MB", flush=True)


def _peak(server: Server, seconds: float) -> float:
    trial = min(seconds / 2, 15)
    return len(crowd(server, 2 * parallel.core_count(), trial)) / trial


def beside_training(server: Server) -> None:
    """A camera's pace of 20 frames a second, alone and while the example dataset is trained."""
    alone = call(server, after(5), period=0.05)
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as files:
        for path in (EXAMPLES / "dataset").rglob("*.*"):
            files.write(path, path.relative_to(EXAMPLES))
    accepted = server.http.post("/v1/models/busy/train?preset=fast", content=archive.getvalue())
    wait_for(lambda: server.job(accepted.json()["id"])["state"] != "queued")
    with ThreadPoolExecutor() as background:
        job = background.submit(server.finish, accepted)
        beside = call(server, job.done, period=0.05)
    print(
        f"median request: {median_ms(alone):.1f} ms alone, {median_ms(beside):.1f} ms beside a training "
        f"that {job.result()['state']}; ratio {median_ms(beside) / median_ms(alone):.2f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=300, help="of overload")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder)) as server:
        server.wait_for_line("worker ready")
        overload(server, options.seconds, paced=False)
        overload(server, options.seconds, paced=True)
        beside_training(server)


if __name__ == "__main__":
    main()
