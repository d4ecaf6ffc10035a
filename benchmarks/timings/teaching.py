"""Training and retraining over HTTP, from the upload to the served version, on small and large sets."""

import io
import time
import zipfile
from itertools import islice, product
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.experiments import data
from benchmarks.service.processes import Server
from benchmarks.shipped import pictures
from benchmarks.timings.report import Report
from foveate.app.settings import MB
from foveate.core import images

SETS = {"small": (2, 10), "usual": (10, 1800), "large": (100, 5000)}
"""Labels, and examples in all."""


def training(folder: Path, report: Report, size: str, preset: str) -> None:
    labels, count = SETS[size]
    files = _cutouts(labels + 1, count // labels)
    with Server(folder / f"{size}-{preset}") as server:
        server.wait_for_line("worker ready")
        title = f"`{preset}` on {count} cut-outs of {labels} labels"
        report.time(f"training {title}", _train(server, preset, dict(islice(files.items(), count))))
        report.plain("the worker's peak memory", _peak(server.worker().pid) / MB, "MB")
        report.time(
            "training again with one more label",
            _train(server, preset, dict(islice(files.items(), count, None))),
        )


def _train(server: Server, preset: str, files: dict[str, bytes]) -> float:
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as writer:
        for name, content in files.items():
            writer.writestr(name, content)
    start = time.perf_counter()
    job = server.finish(
        server.http.post("/v1/models/timed/train", params={"preset": preset}, content=archive.getvalue())
    )
    if job["state"] != "succeeded":
        raise SystemExit(job["error"])
    return time.perf_counter() - start


def _cutouts(labels: int, each: int) -> dict[str, bytes]:
    """The paper's ten views of emoji. Their labels are arbitrary, since only time is measured."""
    codes, files = iter(pictures.pretraining_codes()), {}
    for label, first in product(range(labels), range(0, each, data.VIEWS)):
        views = data.ten_views(images.decode(pictures.emoji()[next(codes)]))
        for n, view in enumerate(views[: each - first], first):
            files[f"{label}/{n}.png"] = pictures.png(Image.fromarray(np.asarray(view)))
    return files


def _peak(pid: int) -> int:
    status = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return int(status["VmHWM"].split()[0]) * 1024
