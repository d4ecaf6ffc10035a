"""A stand-in for the model hub on loopback, which a test can close, slow down or stop in mid-file."""

import hashlib
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
import safetensors.numpy
from huggingface_hub import constants

from foveate.core.pretrained import detr, weights

PIECE = 2**17
DATA = safetensors.numpy.save({"w": np.arange(250_000, dtype=np.float32)})
TINY = weights.Weights("maker/tiny", "a" * 40, hashlib.sha256(DATA).hexdigest(), len(DATA))


class Hub(ThreadingHTTPServer):
    """Serves one file at its pinned revision: `pause` seconds for each piece, and none past `limit` bytes."""

    def __init__(self, published, data):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.published, self.data = published, data
        self.open, self.pause, self.limit = True, 0.005, len(data)
        self.requests = self.downloads = 0
        self.url = f"http://127.0.0.1:{self.server_port}"

    def release(self):
        self.limit = len(self.data)


class _Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        hub, file = self.server, self.server.published
        known = hub.open and self.path == f"/{file.repository}/resolve/{file.revision}/model.safetensors"
        hub.requests += 1
        self.send_response(200 if known else 403)
        self.send_header("X-Repo-Commit", file.revision)
        self.send_header("ETag", f'"{file.sha256}"')
        self.send_header("Content-Length", str(file.size * known))
        self.end_headers()
        return known

    def do_GET(self):
        hub = self.server
        if self.do_HEAD():
            hub.downloads += 1
            for start in range(0, len(hub.data), PIECE):
                time.sleep(hub.pause)
                while start >= hub.limit:
                    time.sleep(0.01)
                with suppress(ConnectionError):
                    self.wfile.write(hub.data[start : start + PIECE])

    def log_message(self, *_):
        pass


@contextmanager
def serving(published=TINY, data=DATA):
    with Hub(published, data) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.release()
            server.shutdown()


def move_hub(monkeypatch, url):
    monkeypatch.setattr(constants, "ENDPOINT", url)
    monkeypatch.setattr(
        constants, "HUGGINGFACE_CO_URL_TEMPLATE", url + "/{repo_id}/resolve/{revision}/{filename}"
    )


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """This process downloads from the stand-in, into `tmp_path`."""
    with serving() as server:
        move_hub(monkeypatch, server.url)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setenv("FOVEATE_WEIGHTS_DIR", str(tmp_path))
        weights.use_folder(tmp_path)
        yield server
        weights.use_folder(None)


def one_person(image):
    """What a stand-in for DETR says of any image."""
    whole, sure = np.array([[0, 0, *image.shape[1::-1]]], np.float32), np.ones(1, np.float32)
    return detr.Queries(whole, sure, np.eye(1, len(detr.CLASSES), dtype=np.float32), np.ones((1, 2, 2)))


@pytest.fixture
def tiny_common(hub, monkeypatch):
    """`common` needs the stand-in's file instead of DETR's, and then sees one person in every image."""
    monkeypatch.setattr(weights, "PUBLISHED", {weights.DETR_NAME: TINY})
    monkeypatch.setattr(detr, "network", lambda *_: TINY.verified() and one_person)
    return hub
