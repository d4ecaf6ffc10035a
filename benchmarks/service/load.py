"""Detection under overload, and beside a training.

python -m benchmarks.service.load [--seconds 300]
"""

import argparse
import http.client
import io
import itertools
import statistics
import tempfile
import time
import zipfile
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np

from benchmarks.service.processes import Server, wait_for
from foveate.app.settings import MB, Settings
from foveate.core import cores

EXAMPLES = Path(__file__).parents[2] / "examples"
SCENE = (EXAMPLES / "scene.jpg").read_bytes()
OVERLOAD = 4

Answer = tuple[int, float]
"""A status, and the seconds that it took."""


def call(
    server: Server, until: Callable[[], bool], path: str = "/v1/detect", period: float = 0
) -> list[Answer]:
    """One request after another on one connection, at most one in each `period`."""
    answers = []
    method, body = ("POST", SCENE) if path.startswith("/v1") else ("GET", None)
    with closing(http.client.HTTPConnection("127.0.0.1", server.port)) as connection:
        begun = time.perf_counter() + np.random.default_rng().uniform(0, period)
        for count in itertools.count():
            if (early := begun + count * period - time.perf_counter()) > 0:
                time.sleep(early)
            if until():
                break
            start = time.perf_counter()
            connection.request(method, path, body)
            with connection.getresponse() as reply:
                reply.read()
            answers.append((reply.status, time.perf_counter() - start))
    return answers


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


def overload(server: Server, seconds: float) -> None:
    """Requests arrive at four times the peak rate, from four times as many callers as can be admitted."""
    trial = min(seconds, 20)
    peak = len(crowd(server, 2 * cores.available(), trial)) / trial
    callers = OVERLOAD * (cores.available() + Settings.model_fields["max_waiting"].default)
    memory = []
    with ThreadPoolExecutor() as background:
        load = background.submit(crowd, server, callers, seconds, callers / (OVERLOAD * peak))
        probes = background.submit(call, server, load.done, "/health", 0.1)
        while not load.done():
            time.sleep(seconds / 5)
            memory.append(round(server.memory() / MB))
    statuses = Counter(status for status, _ in load.result())
    health = [1000 * took for _, took in probes.result()]
    offered, served = statuses.total() / seconds / peak, statuses[200] / seconds / peak
    print(f"peak: {peak:.0f} requests/s; offered for {seconds:g} s: {offered:.1f} times that")
    print(f"statuses: {dict(statuses)}; throughput: {served:.0%} of the peak")
    print(
        "/health: median {:.0f} ms, 99% {:.0f} ms, worst {:.0f} ms".format(
            *np.percentile(health, [50, 99, 100])
        )
    )
    print(f"memory after each fifth: {memory[:5]} MB")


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
        overload(server, options.seconds)
        beside_training(server)


if __name__ == "__main__":
    main()
