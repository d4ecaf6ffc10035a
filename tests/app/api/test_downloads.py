"""Requests for a model whose weights have yet to be downloaded, from a slow, refusing or hanging hub."""

import logging
import threading

import httpx
import pytest

import foveate
from benchmarks.service.processes import wait_for
from foveate.core.pretrained import hub as downloads
from foveate.core.pretrained import weights
from tests.hub import PIECE, TINY
from tests.service import SCENE, dataset, refused

pytestmark = pytest.mark.usefixtures("tiny_common")

DETECT = "/v1/detect?model=common"
IMPATIENT = {"Prefer": "wait=0"}


def client_of(api, **options):
    def forward(request):
        reply = api.request(
            request.method, str(request.url), content=request.read(), headers=dict(request.headers)
        )
        return httpx.Response(reply.status_code, headers=dict(reply.headers), content=reply.content)

    return foveate.Client("http://localhost", transport=httpx.MockTransport(forward), **options)


def test_the_first_request_is_answered_if_the_weights_arrive_in_time(open_api, hub):
    assert open_api().post(DETECT, content=SCENE).json()["counts"] == {"person": 1}
    assert hub.downloads == 1


def test_after_the_wait_it_says_how_far_the_download_is_and_that_goes_on(open_api, hub):
    api, hub.limit = open_api(download_wait_seconds=0.1), 2 * PIECE

    def stuck_half_way():
        reply = api.post(DETECT, content=SCENE)
        refused(reply, 503, "being downloaded")
        assert reply.headers["Retry-After"] == "1"
        return reply.json()["download"] == {"weights": "maker/tiny", "received": 2 * PIECE, "size": TINY.size}

    wait_for(stuck_half_way, 30)
    hub.release()
    wait_for(lambda: not weights.is_downloading("maker/tiny"), 30)
    assert api.post(DETECT, content=SCENE).json()["counts"] == {"person": 1}
    assert hub.downloads == 1


def test_requests_that_wait_hold_no_core(open_api, hub):
    api, hub.limit = open_api(download_wait_seconds=600), 0
    replies = []
    waiting = [
        threading.Thread(target=lambda: replies.append(api.post(DETECT, content=SCENE)))
        for _ in range(api.app.state.context.pool.threads + 1)
    ]
    for thread in waiting:
        thread.start()
    wait_for(lambda: hub.downloads, 30)
    assert api.post("/v1/detect?model=demo", content=SCENE).status_code == 200
    assert not replies
    hub.release()
    for thread in waiting:
        thread.join()
    assert {reply.status_code for reply in replies} == {200}


@pytest.mark.parametrize(
    ("method", "path"),
    [
        ("POST", "/v1/detect/batch?model=common"),
        ("POST", "/v1/classify?model=common"),
        ("POST", "/v1/attention?model=common"),
        ("POST", "/v1/vision/detection"),
        ("PUT", "/v1/collections/photos/images/first"),
    ],
)
def test_every_route_that_runs_the_model_waits_alike(open_api, hub, method, path):
    api, hub.limit = open_api(), 0
    api.put("/v1/collections/photos", json={"descriptor": "htm", "model": "common"}).raise_for_status()
    early = api.request(method, path, files={"image": SCENE}, headers=IMPATIENT)
    assert (early.status_code, early.json()["download"]["received"]) == (503, 0)
    assert api.json("/v1/collections/photos")["images"] == 0
    hub.release()
    assert api.request(method, path, files={"image": SCENE}).is_success


def test_a_refusing_hub_is_an_error_at_once_and_is_not_asked_for_every_frame(open_api, hub):
    api, hub.open = open_api(download_wait_seconds=600), False
    reply = api.post(DETECT, content=SCENE)
    refused(reply, 503, "could not be downloaded")
    assert "foveate download" in reply.json()["detail"]
    assert "Retry-After" not in reply.headers
    asked = hub.requests
    refused(api.post(DETECT, content=SCENE), 503, "could not be downloaded")
    assert hub.requests == asked


def test_a_hub_that_comes_back_is_used(open_api, hub, monkeypatch):
    api, hub.open = open_api(), False
    refused(api.post(DETECT, content=SCENE), 503, "could not be downloaded")
    hub.open = True
    monkeypatch.setattr(weights, "FAILURE_SECONDS", 0)
    assert api.post(DETECT, content=SCENE).status_code == 200


def test_a_hanging_hub_ends_in_an_error_that_says_so(open_api, hub, monkeypatch):
    monkeypatch.setattr(downloads, "STALL_SECONDS", 0.2)
    api, hub.limit = open_api(download_wait_seconds=0.1), PIECE
    wait_for(lambda: "has sent nothing" in api.post(DETECT, content=SCENE).json()["detail"], 30)


def test_a_server_whose_default_needs_weights_starts_without_them(open_api, hub):
    hub.limit = 0
    api = open_api(default_model="common")
    wait_for(lambda: hub.downloads, 30)
    hub.release()
    assert api.post("/v1/detect", content=SCENE).json()["model"] == "common"


def test_the_client_outwaits_its_patience_while_the_download_advances(open_api, hub):
    shown, hub.limit = [], PIECE

    def progress(fraction, stage):
        shown.append((fraction, stage))
        hub.limit += 3 * PIECE

    client = client_of(open_api(download_wait_seconds=0), patience=1.9, progress=progress)
    assert client.detect(SCENE, "common").counts == {"person": 1}
    fractions, stages = zip(*shown, strict=True)
    assert len(set(fractions)) >= 2
    assert list(fractions) == sorted(fractions)
    assert set(stages) == {"downloading maker/tiny (1 MB)"}


def test_the_client_gives_up_on_a_download_that_stands_still_and_has_logged_it(open_api, hub, caplog):
    hub.limit = 0
    with caplog.at_level(logging.WARNING), pytest.raises(foveate.Unavailable, match="0 of 1 MB so far"):
        client_of(open_api(download_wait_seconds=0), patience=1.1).detect(SCENE, "common")
    assert "downloading maker/tiny (1 MB): 0%" in caplog.text


def test_a_job_shows_the_download_as_its_stage(open_api, hub):
    api, hub.limit = open_api(), 0
    job = api.post("/v1/models/common/evaluate", content=dataset()).headers["Location"]
    worker = threading.Thread(target=api.work)
    worker.start()
    wait_for(lambda: api.json(job)["stage"] == "downloading maker/tiny (1 MB)", 30)
    hub.release()
    worker.join()
    assert api.json(job)["state"] == "succeeded"
