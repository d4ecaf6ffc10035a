"""Indexing a usual collection and one ten times as large, and searching each with small and large images."""

from functools import partial
from pathlib import Path

import foveate
from benchmarks.service import imports
from benchmarks.service.load import SCENE
from benchmarks.service.processes import Server
from benchmarks.timings import clock, inputs
from benchmarks.timings.report import Report
from foveate.app.settings import MB
from tools import pictures

SIZES = {"htm": (300, 3000), "deep": (30, 300)}


def measure(folder: Path, report: Report) -> None:
    with Server(folder / "searching") as server, foveate.Client(server.url) as client:
        server.wait_for_line("worker ready")
        for descriptor, counts in SIZES.items():
            for count in counts:
                name = f"{descriptor}-{count}"
                pictures.write(folder / name, dict(imports.distinct({"scenes/a.jpg": SCENE}, count)))
                client.put_collection(name, descriptor=descriptor)
                index = partial(clock.command, "index", name, folder / name, "--url", server.url)
                report.time(
                    f"indexing each of {count} scenes with `{descriptor}`",
                    clock.median_seconds([index]) / count,
                )
                report.plain("the worker's peak memory so far", server.peak_memory(of_worker=True) / MB, "MB")
                paths = inputs.written(folder)
                times = {path.name: clock.repeated(partial(client.search, name, path)) for path in paths}
                search = partial(clock.command, "search", name, paths[1], "--url", server.url)
                report.times("searching them", times | {f"{paths[1].name}, command": clock.repeated(search)})
