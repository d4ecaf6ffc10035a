"""A bucket that misbehaves. `test_store.py` has one that works."""

import threading
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from foveate.app.storage import bucket
from foveate.app.storage.bucket import Bucket
from foveate.app.storage.files import Missing, Unreachable
from foveate.core.errors import InvalidInput, Unavailable


class Store(BaseHTTPRequestHandler):
    """A key is the status to answer with. After a 200, the body stops short."""

    def do_GET(self):
        self.send_response(status := int(self.path[-3:]))
        self.send_header("Content-Length", str(1000 * (status == 200)))
        self.end_headers()
        if status == 200:
            self.wfile.write(b"a beginning")
            self.server.stalls.append(self.server.over.wait(5))

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def store(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Store) as server:
        server.over, server.stalls = threading.Event(), []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.delenv("AWS_ENDPOINT_URL_S3", raising=False)
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", "id")
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "secret")
        monkeypatch.setattr(bucket, "RETRIES", 0)
        yield server
        server.over.set()
        server.shutdown()


@pytest.mark.parametrize(
    ("status", "kind"), [(401, Unavailable), (403, Unavailable), (404, Missing), (503, Unreachable)]
)
def test_only_a_failure_that_may_pass_is_one_to_try_again(status, kind):
    with pytest.raises(kind) as raised:
        Bucket("s3://bucket").get(f"a/{status}")
    assert raised.type is kind


def test_a_stalled_download_is_given_up_and_leaves_no_file(store, tmp_path, monkeypatch):
    monkeypatch.setattr(bucket, "STALL_TIME", timedelta(seconds=0.3))
    with pytest.raises(Unreachable):
        Bucket("s3://bucket").path("a/200", tmp_path)
    assert not store.stalls  # it is still holding the connection open
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("url", ["bucket", "s3://", "s3://a b", "s3://bucket//prefix"])
def test_a_mistyped_url_is_named(url):
    with pytest.raises(InvalidInput, match="FOVEATE_STORAGE_URL"):
        Bucket(url)


@pytest.mark.parametrize(
    ("name", "value"),
    [("AWS_ENDPOINT_URL", "127.0.0.1:8333"), ("AWS_ENDPOINT_URL", ""), ("AWS_ACCESS_KEY_ID", "id\n")],
)
def test_a_mistyped_variable_is_named_at_the_start(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(InvalidInput, match=name):
        Bucket("s3://bucket/a/prefix/")
