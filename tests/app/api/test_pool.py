"""Which work gets a core, and when. Pieces of work end when the test says so, so nothing here is timed."""

import asyncio
import socket
import threading
import time
from contextlib import ExitStack

import numpy as np
import pytest
import uvicorn

from benchmarks.service.processes import wait_for
from foveate.app.api import pool as pools
from foveate.app.main import create_app
from foveate.app.services import detection
from foveate.app.services.pictures import Decoder
from foveate.app.settings import Settings
from foveate.core import parallel
from tests import pictures
from tests.service import SCENE

PATIENCE = 30


class Held:
    """Work that goes on, through checkpoints, until it is released or given up."""

    def __init__(self):
        self.started, self.ended, self.release = [], [], threading.Event()

    def __call__(self, *_, **__):
        self.started.append(1)
        try:
            while not self.release.wait(0.005):
                parallel.checkpoint()
        finally:
            self.ended.append(1)


async def until(condition):
    await asyncio.to_thread(wait_for, condition, PATIENCE, 0.005)


def in_pool(scenario):
    held = Held()
    with pools.Pool(32) as pool:
        try:
            asyncio.run(asyncio.wait_for(scenario(pool, held), PATIENCE))
        finally:
            held.release.set()


def test_quick_work_passes_slow_work_which_still_runs_one_piece_to_a_core():
    async def scenario(pool, held):
        slow = [asyncio.create_task(pool.run(held, "slow")) for _ in range(3 * pool.threads)]
        await until(lambda: len(held.started) == pool.threads)
        for n in range(5):
            assert await pool.run(lambda n=n: n, "quick") == n
        assert (len(held.started), held.ended) == (pool.threads, [])
        held.release.set()
        await asyncio.gather(*slow)
        assert (len(held.ended), pool.admitted) == (len(slow), 0)

    in_pool(scenario)


def test_quick_work_passes_a_slow_batch():
    async def scenario(pool, held):
        batch = asyncio.create_task(pool.map(held, range(4 * pool.threads), lambda _: "slow"))
        await until(lambda: held.started)
        assert await pool.run(lambda: held.ended.copy(), "quick") == []
        held.release.set()
        assert len(await batch) == 4 * pool.threads

    in_pool(scenario)


def test_a_stream_of_quick_work_does_not_starve_slow_work():
    async def scenario(pool, held):
        def busy():
            end = time.thread_time() + 2 * pools.OVERTAKING_RATIO * pools.MIN_SECONDS
            while time.thread_time() < end:
                pass

        async def stream():
            while not held.started:
                await pool.run(lambda: time.sleep(0.002), "quick")

        await pool.run(busy, "slow")
        held.release.set()
        await asyncio.gather(*(stream() for _ in range(4 * pool.threads)), pool.run(held, "slow"))
        assert held.ended

    in_pool(scenario)


def test_an_image_that_waits_for_memory_holds_no_thread():
    large = pictures.saved(np.zeros((3000, 3000), "uint8"), "JPEG")
    decoder = Decoder(Settings(max_held_pixels=16_000_000))

    def size_of(data):
        with decoder.open(data, lambda *_: 0.1) as picture:
            return picture.size

    async def scenario(pool, _):
        with decoder.open(large):
            count = pools.THREADS_PER_CORE * pool.threads + 1
            waiting = [asyncio.create_task(pool.run(lambda: size_of(large), n)) for n in range(count)]
            assert await pool.run(lambda: size_of(SCENE), "small") == (512, 512)
            assert not any(task.done() for task in waiting)
        assert set(await asyncio.gather(*waiting)) == {(3000, 3000)}

    in_pool(scenario)


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A real server in this process, in which detection is held."""
    monkeypatch.setattr(detection, "detect", held := Held())
    app = create_app(Settings(data_dir=tmp_path))
    server = uvicorn.Server(uvicorn.Config(app, log_config=None))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        (thread := threading.Thread(target=server.run, args=([listener],))).start()
        yield listener.getsockname(), app.state.context.pool, held
        held.release.set()
        server.should_exit = True
        thread.join()


@pytest.mark.parametrize(("route", "images", "callers"), [("detect", 1, 6), ("detect/batch", 6, 1)])
def test_work_stops_when_its_client_hangs_up(served, caplog, route, images, callers):
    address, pool, held = served
    part = b'--b\r\nContent-Disposition: form-data; name="image"; filename="a"\r\n\r\n' + SCENE + b"\r\n"
    body = part * images * (1 if images == 1 else pool.threads) + b"--b--\r\n"
    head = f"POST /v1/{route} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n"
    with ExitStack() as connections:
        for _ in range(callers):
            connection = connections.enter_context(socket.create_connection(address))
            connection.sendall(f"{head}Content-Type: multipart/form-data; boundary=b\r\n\r\n".encode() + body)
        wait_for(lambda: held.started and pool.admitted >= callers, PATIENCE)
    wait_for(lambda: not pool.admitted, PATIENCE)
    assert not held.release.is_set()
    assert len(held.ended) == len(held.started) <= max(callers, pool.threads)
    assert "Traceback" not in caplog.text
