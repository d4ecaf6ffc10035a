import os
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import httpx
import numpy as np
import pytest
from PIL import Image

import foveate
from benchmarks.service.processes import Server
from foveate.core import model_file
from tests import pictures
from tests.shipped import EXAMPLES, SCENE, SMALL_NETWORK

KEY = "a-key-for-the-client-tests"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(
        tmp_path_factory.mktemp("server"),
        api_key=KEY,
        read_key=KEY + "-read",
        max_batch_images=8,
        worker_niceness=0,
    ) as server:
        yield server


@pytest.fixture
def client(server):
    with foveate.Client(server.url, KEY) as client:
        yield client


def answering(*replies, **options):
    """A client whose server gives these replies in turn, and the bodies that it was sent."""
    waiting, bodies = list(replies), []

    def answer(request):
        bodies.append(request.read())
        if isinstance(reply := waiting.pop(0), Exception):
            raise reply
        return reply

    return foveate.Client(transport=httpx.MockTransport(answer), **options), bodies


def job(state, **fields):
    times = {"created_at": 0, "started_at": None, "finished_at": None}
    about = {
        "id": "1",
        "kind": "train",
        "target": "a",
        "progress": 0,
        "stage": "",
        "error": None,
        "result": None,
    }
    return httpx.Response(200, json=about | times | {"state": state} | fields)


def test_results_equal_those_in_process(server):
    demo, options = (
        foveate.load("demo"),
        {"labels": ["fruit", "hand"], "region": (0, 0, 400, 500), "max_detections": 1},
    )
    cutout = np.asarray(Image.open(next(EXAMPLES.glob("dataset/cat/*"))))
    with foveate.Client(server.url + "/", KEY + "-read") as client:
        assert client.detect(SCENE, **options) == demo.detect(SCENE, **options)
        assert client.detect(SCENE).draw() == demo.detect(SCENE).draw()
        assert client.classify(cutout).labels[0].label == demo.classify(cutout).labels[0].label
        assert client.attention(SCENE) == demo.attention(SCENE)
        assert client.draw_attention(SCENE).size == demo.draw_attention(SCENE).size
        assert list(client.detect_many([SCENE] * 9)) == [demo.detect(SCENE)] * 9


@pytest.mark.parametrize("more", [0, 9], ids=["one request", "past the limit of a batch"])
def test_a_bad_image_in_a_batch_fails_alone(client, more):
    absent, bad, *good = client.detect_batch(["absent.jpg", b"text", *[SCENE] * (1 + more)])
    assert (type(absent), type(bad)) == (foveate.InvalidInput, foveate.UnsupportedFormat)
    assert good == [client.detect(SCENE)] * (1 + more)


def test_errors_keep_their_kind_and_message(server, client):
    for kind, call in [
        (foveate.NotFound, lambda: client.detect(SCENE, "absent")),
        (foveate.UnsupportedFormat, lambda: client.detect(b"text")),
        (foveate.Conflict, lambda: client.delete_model("demo")),
        (foveate.Forbidden, foveate.Client(server.url).models),
        (foveate.InvalidInput, lambda: client.detect(SCENE, min_confidense=0.5)),
    ]:
        with pytest.raises(kind, match=r"\w+ \w+ \w+"):
            call()
    with pytest.raises(foveate.JobFailed, match="No labelled image") as failure:
        client.import_examples("nothing", pictures.zipped({"notes.txt": "x"}))
    assert failure.value.job.id in [each.id for each in client.jobs()]


def test_a_model_from_examples_to_deletion(client, tmp_path):
    dataset = pictures.zipped(pictures.cutout_files(["disc", "square"], 3))
    assert client.import_examples("shapes", dataset).imported.images == 6
    example = client.add_example("shapes", SCENE, [("disc", np.array([1, 2, 30, 40]))])
    assert (example.name, example.boxes[0].box.xyxy) == ("scene.jpg", (1, 2, 30, 40))
    assert client.correct_example("shapes", example.id, []).boxes == []
    client.delete_example("shapes", example.id)
    assert client.examples("shapes", label="disc", limit=1).total == 3

    assert client.train("shapes", network=SMALL_NETWORK).version == 1
    assert client.upload_model("shapes", client.download_model("demo")).version == 2
    client.export_examples("shapes", tmp_path / "all.zip")
    assert client.evaluate("shapes@1", tmp_path / "all.zip").evaluation.recall == 1
    assert client.serve_version("shapes", 1).labels == client.labels("shapes") == ["disc", "square"]
    client.delete_model("shapes")
    assert "shapes" not in [model.name for model in client.models()]


def test_a_collection_keeps_any_id(client):
    client.put_collection("things", descriptor="htm")
    assert client.index("things", EXAMPLES / "dataset" / "moon").imported.images == 9
    for id in ["..", "a/../b c?#%2F.jpg"]:
        client.put_image("things", id, SCENE, {"shelf": 3})
        assert client.image("things", id).id == id
        assert [match.id for match in client.search("things", SCENE, where=["shelf:3"])] == [id]
        client.delete_image("things", id)
    assert {image.id.partition("/")[0] for image in client.images("things").images} == {"moon"}
    client.delete_collection("things")
    assert client.collections() == []


def test_a_busy_server_is_sent_the_same_body_after_the_time_it_names(monkeypatch):
    slept = []
    monkeypatch.setattr(time, "sleep", slept.append)
    busy = httpx.Response(
        503, headers={"Retry-After": "7"}, json={"title": "", "status": 503, "detail": "Busy."}
    )
    client, bodies = answering(busy, job("succeeded"))
    client.train("a", b"the zip")
    assert (bodies, [int(seconds) for seconds in slept]) == ([b"the zip"] * 2, [7])
    with pytest.raises(foveate.Unavailable, match="Busy"):
        answering(busy, patience=5)[0].models()


def test_waiting_outlasts_a_restart_but_a_write_is_not_sent_twice():
    client, _ = answering(
        job("running"), httpx.ConnectError("refused"), job("succeeded", result={"version": 2})
    )
    assert client.train("a").version == 2
    with pytest.raises(foveate.Unavailable, match="No answer"):
        answering(httpx.ReadError("reset"), job("succeeded"))[0].train("a")


def test_ctrl_c_cancels_the_job():
    def interrupt(*_):
        raise KeyboardInterrupt

    client, bodies = answering(job("running"), job("cancelled"))
    with pytest.raises(KeyboardInterrupt):
        client.train("a", progress=interrupt)
    assert len(bodies) == 2


@pytest.mark.parametrize("status", [200, 502])
def test_another_kind_of_server_is_named_as_such(status):
    with pytest.raises(foveate.FoveateError, match="Foveate"):
        answering(httpx.Response(status, text="<html>"))[0].models()


def test_a_name_that_is_used_again_has_its_new_labels(client, tmp_path):
    client.upload_model("again", client.download_model("demo"))
    assert "heart" in client.detect(SCENE, "again").to_supervision().data["class_name"]
    client.delete_model("again")
    demo = model_file.load(client.download_model("demo"))
    renamed = replace(demo.detector, labels=tuple(f"{n} new" for n in range(10)))
    client.upload_model("again", model_file.dump(replace(demo, detector=renamed)))
    found = client.detect(SCENE, "again").to_supervision()
    assert [f"{n} new" for n in found.class_id] == found.data["class_name"].tolist()


def test_a_socks_proxy_is_used_and_an_unknown_kind_is_named(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        monkeypatch.setenv("ALL_PROXY", f"socks5://127.0.0.1:{proxy.getsockname()[1]}")
        with ThreadPoolExecutor() as caller:
            asking = caller.submit(foveate.Client(timeout=5).models)
            with proxy.accept()[0] as connection:
                assert connection.recv(1) == b"\x05"
            assert isinstance(asking.exception(), foveate.Unavailable)
    monkeypatch.setenv("ALL_PROXY", "gopher://user:secret@127.0.0.1:1")
    with pytest.raises(foveate.InvalidInput, match="ALL_PROXY") as refusal:
        foveate.Client()
    assert "secret" not in str(refusal.value)
