"""How long a quick request takes while the server is full of slow ones."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import httpx

import foveate
from benchmarks.service.load import EXAMPLES, SCENE
from benchmarks.service.processes import Server
from benchmarks.timings import clock, detection
from benchmarks.timings.report import Report

SLOW_CALLERS, BATCH = 6, 16
QUICK_CALLS = 15
PAUSE_SECONDS = 0.05


def measure(folder: Path, report: Report) -> None:
    photo = (EXAMPLES / "photo.jpg").read_bytes()
    with Server(folder / "mixed", worker=False, download_wait_seconds=100) as server:
        post = server.http.post
        quick = partial(post, "/v1/detect", content=SCENE)
        for model in "common", Path(detection.source_of("deep", folder, foveate.Client(server.url))).stem:
            slow = partial(post, f"/v1/detect?model={model}", content=photo)
            batch = partial(post, f"/v1/detect/batch?model={model}", files=[("image", photo)] * BATCH)
            times = {
                "slow, alone": clock.repeated(slow),
                "quick, alone": clock.repeated(quick),
                f"beside {SLOW_CALLERS} slow": _beside(quick, slow, SLOW_CALLERS),
                "beside a batch": _beside(quick, batch, 1),
            }
            report.times(f"`demo` on a scene, and `{model}` on a photo", times)


def _beside(quick: clock.Call, slow: Callable[[], httpx.Response], callers: int) -> float:
    done = threading.Event()

    def keep_calling() -> None:
        while not done.is_set():
            slow().raise_for_status()

    def paused() -> clock.Call:
        time.sleep(PAUSE_SECONDS)
        return quick

    with ThreadPoolExecutor(callers) as pool:
        calling = [pool.submit(keep_calling) for _ in range(callers)]
        try:
            seconds = clock.median_seconds(paused() for _ in range(QUICK_CALLS))
        finally:
            done.set()
        for each in calling:
            each.result()
    return seconds
