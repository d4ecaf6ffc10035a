"""Every kind of request, with each preset, through each interface, on small and large images."""

import shutil
from collections import deque
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

import foveate
from benchmarks.service.load import EXAMPLES
from benchmarks.service.processes import Server
from benchmarks.timings import clock, inputs
from benchmarks.timings.report import Report
from foveate.core import model_file
from foveate.core.imaging import images

SHIPPED = {"fast": "demo", "paper": "demo-paper", "common": "common"}
BATCH, MAX_BATCH_SECONDS = 16, 3
MAX_SECONDS = 2  # what takes longer is timed in Python alone


def measure(folder: Path, report: Report, presets: list[str], own: list[Path]) -> None:
    """`own` are further images."""
    with Server(folder / "requests", worker=False) as server, foveate.Client(server.url) as client:
        for preset in presets:
            source = source_of(preset, folder, client)
            for path in inputs.written(folder) + own:
                report.times(f"`{preset}`, {path.name}", _times(source, path, client, folder))


def in_the_page(folder: Path, report: Report) -> None:
    """From choosing a file to seeing its boxes, in Chromium."""
    with Server(folder / "page", worker=False) as server, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(f"{server.url}/#/try/demo")
        times = {path.name: clock.repeated(partial(_tried, page, path)) for path in inputs.written(folder)}
    report.times("`fast`, in the page", times)


def source_of(preset: str, folder: Path, client: foveate.Client) -> str:
    """A shipped model's name, or the file of one that is trained here. The server knows it by its stem."""
    if preset in SHIPPED:
        return SHIPPED[preset]
    path = folder / (preset + model_file.SUFFIX)
    foveate.train(EXAMPLES / "dataset", preset=preset).save(path)
    client.upload_model(preset, path)
    return str(path)


def _times(source: str, path: Path, client: foveate.Client, folder: Path) -> dict[str, float]:
    model, name = foveate.load(source), Path(source).stem
    detector = model._served.model.detector
    times = {
        "decoding alone": clock.repeated(
            partial(images.decode, path.read_bytes(), decode_scale=detector.decode_scale)
        ),
        "detect, Python": clock.repeated(partial(model.detect, path)),
    }
    if times["detect, Python"] < MAX_SECONDS:
        times["detect, HTTP"] = clock.repeated(partial(client.detect, path, name))
        for kind in "classify", "attention":
            times[f"{kind}, Python"] = clock.repeated(partial(getattr(model, kind), path))
            times[f"{kind}, HTTP"] = clock.repeated(partial(getattr(client, kind), path, name))
    if times["detect, Python"] * BATCH < MAX_BATCH_SECONDS:
        many = [Path(shutil.copy(path, folder / f"{n} of {path.name}")) for n in range(BATCH)]
        batches: dict[str, clock.Call] = {
            "batch, Python": partial(_drain, partial(model.detect_many, many)),
            "batch, HTTP": partial(_drain, partial(client.detect_many, many, name)),
            # These two load the model each time.
            "detect, command": partial(clock.command, "detect", *many, "--model", source),
            "classify, command": partial(clock.command, "classify", *many, "--model", source),
        }
        times |= {way: clock.repeated(call) / BATCH for way, call in batches.items()}
    return times


def _drain(results: Callable[[], Iterable[object]]) -> None:
    deque(results(), 0)


def _tried(page: Page, path: Path) -> None:
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Choose an image").click()
    with page.expect_response(lambda reply: "/v1/detect" in reply.url):
        chooser.value.set_files(path)
    page.wait_for_function("() => !document.querySelector('.pane[aria-busy]')")
