"""Start-up, memory, a whole request and throughput."""

import http.client
import sys
import time
from contextlib import closing
from functools import partial
from pathlib import Path

from benchmarks.service import load
from benchmarks.service.processes import Server
from benchmarks.timings import clock, peer
from benchmarks.timings.report import Report
from foveate.app.settings import MB
from foveate.core import parallel

SECONDS, REQUESTS, ROUNDS = 4, 200, 3


def measure(folder: Path, report: Report) -> None:
    scene = load.EXAMPLES / "scene.jpg"
    starts = {"foveate --help": ["--help"], "foveate detect": ["detect", str(scene)]}
    times = {
        name: clock.median_seconds([partial(clock.process, *words)] * ROUNDS)
        for name, words in starts.items()
    }
    start = time.perf_counter()
    with Server(folder / "headline") as server:
        times["serve, until ready"] = time.perf_counter() - start
        server.wait_for_line("worker ready")
        report.times("starting", times)
        for _ in range(ROUNDS):  # the peer's own time changes from one second to the next
            report.time("a whole request, 512², 8 objects", _request_seconds(server))
        ours = _throughput(server)
        report.plain("throughput", ours, "requests/s")
        report.plain("the server's memory", server.memory() / MB, "MB")
        report.plain("the idle worker's memory", server.worker().memory_info().rss / MB, "MB")
    if report.peer:
        rival = Server(folder / "peer", {"PYTHONPATH": str(Path(__file__).parents[2])}, worker=False)
        rival.command[: rival.command.index("serve")] = [
            sys.executable,
            "-m",
            peer.__name__,
            str(report.peer),
        ]
        with rival:
            report.plain(
                "throughput over the peer's behind the same HTTP layer", ours / _throughput(rival), "×"
            )


def _request_seconds(server: Server) -> float:
    def request() -> None:
        connection.request("POST", "/v1/detect", load.SCENE)
        with connection.getresponse() as reply:
            if b'"detections"' not in reply.read():
                raise SystemExit(f"the server answered {reply.status}")

    with closing(http.client.HTTPConnection("127.0.0.1", server.port)) as connection:
        return clock.median_seconds([request] * REQUESTS)


def _throughput(server: Server) -> float:
    load.crowd(server, parallel.core_count(), 1)
    answers = load.crowd(server, 2 * parallel.core_count(), SECONDS)
    return sum(status == 200 for status, _ in answers) / SECONDS
