"""DeepStack's two Python clients against a real server."""

import subprocess
import sys

import pytest

from benchmarks.service.processes import Server
from tests.service import EXAMPLES, SCENE

pytestmark = pytest.mark.slow

CLIENTS = ["deepstack-python==0.9", "deepstack-sdk==0.2.1", "validators"]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clients")
    # Apart, and without dependencies: deepstack-sdk asks for an OpenCV that would overwrite ours.
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", folder, *CLIENTS]
    subprocess.run(install, check=True)
    with (
        pytest.MonkeyPatch.context() as patch,
        Server(folder / "server", worker=False, api_key="key") as server,
    ):
        patch.syspath_prepend(folder)
        patch.setenv("no_proxy", "127.0.0.1")
        yield server


def expected(server, min_confidence):
    found = server.http.post("/v1/detect", content=SCENE, params={"min_confidence": min_confidence}).json()
    assert found["detections"]
    return [{"label": d["label"], "confidence": d["confidence"], **d["box"]} for d in found["detections"]]


@pytest.mark.parametrize("model", [None, "demo"])
def test_deepstack_python(server, model):
    from deepstack.core import DeepstackException, DeepstackObject

    options = {"ip": "127.0.0.1", "port": server.port, "custom_model": model, "min_confidence": 0.6}
    assert DeepstackObject(api_key="key", **options).detect(SCENE) == expected(server, 0.6)
    with pytest.raises(DeepstackException):
        DeepstackObject(api_key="wrong", **options).detect(SCENE)


@pytest.mark.parametrize("model", [None, "demo"])
def test_deepstack_sdk(server, model):
    from deepstack_sdk import Detection, ServerConfig

    detection = Detection(ServerConfig(server.url, api_key="key"), name=model)
    found = detection.detectObject(str(EXAMPLES / "scene.jpg"), min_confidence=0.6)
    wanted = expected(server, 0.6)
    assert [{key: getattr(each, key) for key in wanted[0]} for each in found] == wanted
