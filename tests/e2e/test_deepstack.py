"""DeepStack's two Python clients against a real server."""

import subprocess
import sys

import pytest

from benchmarks.service.processes import Server
from tests.service import EXAMPLES

pytestmark = pytest.mark.slow

CLIENTS = ["deepstack-python==0.9", "deepstack-sdk==0.2.1", "validators"]
CASES = [(None, EXAMPLES / "photo.jpg"), ("demo", EXAMPLES / "scene.jpg")]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clients")
    # Apart, and without dependencies: deepstack-sdk asks for an OpenCV that would overwrite ours.
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", folder, *CLIENTS]
    subprocess.run(install, check=True)
    with (
        pytest.MonkeyPatch.context() as patch,
        Server(folder / "server", worker=False, api_key="key", download_wait_seconds=100) as server,
    ):
        patch.syspath_prepend(folder)
        patch.setenv("no_proxy", "127.0.0.1")
        yield server


def expected(server, model, image):
    """Without a model, the plain route answers as `common` does."""
    query = {"model": model or "common", "min_confidence": 0.6}
    found = server.http.post("/v1/detect", content=image.read_bytes(), params=query).json()["detections"]
    assert found
    return [{"label": d["label"], "confidence": d["confidence"], **d["box"]} for d in found]


@pytest.mark.parametrize(("model", "image"), CASES)
def test_deepstack_python(server, model, image):
    from deepstack.core import DeepstackException, DeepstackObject

    options = {"ip": "127.0.0.1", "port": server.port, "custom_model": model, "min_confidence": 0.6}
    wanted = expected(server, model, image)
    assert DeepstackObject(api_key="key", **options).detect(image.read_bytes()) == wanted
    with pytest.raises(DeepstackException):
        DeepstackObject(api_key="wrong", **options).detect(image.read_bytes())


@pytest.mark.parametrize(("model", "image"), CASES)
def test_deepstack_sdk(server, model, image):
    from deepstack_sdk import Detection, ServerConfig

    wanted = expected(server, model, image)
    detection = Detection(ServerConfig(server.url, api_key="key"), name=model)
    found = detection.detectObject(str(image), min_confidence=0.6)
    assert [{key: getattr(each, key) for key in wanted[0]} for each in found] == wanted
