"""Training and retraining, from the zip to the model, on small and large sets."""

import zipfile
from functools import partial
from itertools import cycle, islice, product
from pathlib import Path

import numpy as np
from PIL import Image

import foveate
from benchmarks.experiments import data
from benchmarks.service.processes import Server
from benchmarks.timings import clock
from benchmarks.timings.report import Report
from foveate.app.settings import MB
from foveate.core.imaging import images
from tools import pictures

SETS = {"small": (2, 10), "usual": (10, 1800), "wide": (100, 5000), "tenfold": (10, 18_000)}
"""Labels, and examples in all."""

EVERY_WAY = "small", "usual"


def measure(folder: Path, report: Report, size: str, preset: str) -> None:
    labels, count = SETS[size]
    files = _cutouts(labels + 1, count // labels).items()
    first = _zipped(folder / "first.zip", dict(islice(files, count)))
    more = _zipped(folder / "more.zip", dict(islice(files, count, None)))
    with Server(folder / f"{size}-{preset}") as server, foveate.Client(server.url) as client:
        server.wait_for_line("worker ready")
        ways: dict[str, clock.Call] = {
            "HTTP": partial(client.train, "timed", first, preset=preset),
            "one more label": partial(client.train, "timed", more, preset=preset),
        }
        if size in EVERY_WAY:
            ways["Python"] = partial(foveate.train, first, preset=preset)
            ways["command"] = partial(
                clock.process, "train", "again", first, "--preset", preset, "--url", server.url
            )
        times = {way: clock.median_seconds([call]) for way, call in ways.items()}
        report.times(f"training `{preset}` on {count} cut-outs of {labels} labels", times)
        report.plain("the worker's peak memory", server.peak_memory(of_worker=True) / MB, "MB")


def _zipped(path: Path, files: dict[str, bytes]) -> Path:
    with zipfile.ZipFile(path, "w") as writer:
        for name, content in files.items():
            writer.writestr(name, content)
    return path


def _cutouts(labels: int, each: int) -> dict[str, bytes]:
    """The paper's ten views of emoji, the second time round in other colours. The labels are arbitrary."""
    codes, files = pictures.pretraining_codes(), {}
    drawn = cycle(product((0, 1), codes))
    for label, first in product(range(labels), range(0, each, data.VIEWS)):
        turn, code = next(drawn)
        views = data.ten_views(images.decode(pictures.emoji()[code]))
        for n, view in enumerate(views[: each - first], first):
            rgba = np.asarray(view)[..., [2, 0, 1, 3] if turn else slice(None)]
            files[f"{label}/{n}.png"] = pictures.png(Image.fromarray(rgba))
    return files
