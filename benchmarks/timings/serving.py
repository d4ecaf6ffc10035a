"""Start-up, memory, a whole request, throughput, and every kind of request on small and large images."""

import contextlib
import io
import shutil
import sys
import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

import foveate
from benchmarks.service import load
from benchmarks.service.processes import Server
from benchmarks.timings import peer
from benchmarks.timings.report import Report
from foveate.app import cli
from foveate.app.settings import MB
from foveate.core import cores

SECONDS = 4
INPUTS = {
    "160² JPEG": ((160, 160), "JPEG"),
    "512² JPEG": ((512, 512), "JPEG"),
    "512² PNG": ((512, 512), "PNG"),
    "1080p JPEG": ((1920, 1080), "JPEG"),
    "1080p AVIF": ((1920, 1080), "AVIF"),
    "12 MP JPEG": ((4000, 3000), "JPEG"),
}
BATCH = 16


def headline(folder: Path, report: Report) -> None:
    start = time.perf_counter()
    with Server(folder / "headline") as server:
        report.plain("ready after", time.perf_counter() - start, "s")
        server.wait_for_line("worker ready")
        report.time(
            "a whole request, 512², 8 objects", load.median_ms(load.call(server, load.after(SECONDS))) / 1000
        )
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


def requests(folder: Path, report: Report, models: list[str], own: list[Path]) -> None:
    """`models` are shipped models or model files, and `own` are further images, such as a HEIC."""
    paths = [_written(folder / name, *recipe) for name, recipe in INPUTS.items()] + own
    with Server(folder / "requests", worker=False) as server, foveate.Client(server.url) as client:
        for source in models:
            model, name = foveate.load(source), Path(source).stem
            if Path(source).is_file():
                client.upload_model(name, source)
            for path in paths:
                ways: dict[str, Callable[[], object]] = {
                    "detect, Python": partial(model.detect, path),
                    "detect, HTTP": partial(client.detect, path, name),
                    "classify, HTTP": partial(client.classify, path, name),
                    "attention, HTTP": partial(client.attention, path, name),
                }
                once = {way: _repeated(call) for way, call in ways.items()}
                if once["detect, Python"] * BATCH < SECONDS:
                    many = [Path(shutil.copy(path, folder / f"{n} of {path.name}")) for n in range(BATCH)]
                    once["batch, HTTP"] = _repeated(partial(_drain, client.detect_many, many, name)) / BATCH
                    once["command line"] = _repeated(partial(_command, many, source)) / BATCH
                report.times(f"{name}, {path.name}", once)


def _throughput(server: Server) -> float:
    load.crowd(server, cores.available(), 1)
    return len(load.crowd(server, 2 * cores.available(), SECONDS)) / SECONDS


def _repeated(call: Callable[[], object]) -> float:
    """After a first call, the median of as many as fit in a quarter of a second."""
    count = int(np.clip(0.25 / peer.median_seconds([call]), 1, 25))
    return peer.median_seconds([call] * count)


def _drain(detect_many: Callable[..., Iterable[object]], paths: list[Path], model: str) -> None:
    list(detect_many(paths, model))


def _command(paths: list[Path], model: str) -> None:
    """With the loading of the model, and without Python's start."""
    with contextlib.redirect_stdout(io.StringIO()):
        cli.app(["detect", *map(str, paths), "--model", model], standalone_mode=False)


def _written(path: Path, size: tuple[int, int], kind: str) -> Path:
    """The sample scene's eight objects, on a ground with a camera's noise."""
    scene = Image.open(io.BytesIO(load.SCENE))
    ground = np.asarray(scene.crop((0, 0, 8, 8)).resize(size, Image.Resampling.BICUBIC), np.int16)
    image = Image.fromarray(
        (ground + np.random.default_rng(0).integers(-6, 7, ground.shape)).clip(0, 255).astype(np.uint8)
    )
    image.paste(scene.resize((min(size),) * 2))
    image.save(path, kind, quality=90)
    return path
