import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from PIL import Image

from benchmarks.service.processes import wait_for
from foveate.app.api import links
from foveate.app.services import detection
from foveate.core import parallel
from tests import pictures
from tests.service import SCENE, album, assert_tidy, dataset, photo, refused

WRITE, READ = {"Authorization": "Bearer write-key"}, {"Authorization": "Bearer read-key"}


@pytest.fixture
def locked(open_api):
    return open_api(api_key="write-key", read_key="read-key")


def routes(api):
    for path, operations in api.json("/openapi.json")["paths"].items():
        for method in operations:
            yield method.upper(), re.sub(r"\{\w+\}", "1", path)


def test_without_a_key_only_known_hosts_and_origins_are_served(open_api):
    api = open_api(allowed_hosts="foveate, Other:80", allowed_origins="https://shop.test/")

    def status(**headers):
        return api.get("/v1/models", headers=headers).status_code

    assert {
        status(Host=host) for host in ("127.0.0.1:1", "[::1]:1", "LOCALHOST", "foveate:8000", "other")
    } == {200}
    assert {status(Host=host) for host in ("rebound.test", "localhost.rebound.test", "192.0.2.1", "")} == {
        403
    }
    assert {status(Origin=origin) for origin in ("http://localhost", "https://shop.test")} == {200}
    assert {
        status(Origin=o) for o in ("null", "http://localhost:3000", "http://shop.test", "https://x.test")
    } == {403}


def test_an_allowed_page_can_send_a_key_and_read_a_refusal(open_api):
    api, origin = open_api(api_key="k", allowed_origins="https://shop.test"), {"Origin": "https://shop.test"}
    asked = {"Access-Control-Request-Method": "PUT", "Access-Control-Request-Headers": "authorization"}
    assert api.options("/v1/collections/c", headers=origin | asked).status_code == 200
    reply = api.get("/v1/models", headers=origin)
    assert (reply.status_code, reply.headers["Access-Control-Allow-Origin"]) == (401, "https://shop.test")


def test_every_route_but_the_probes_needs_the_key(locked):
    for headers in ({}, {"Authorization": "Bearer write-ke"}, {"Authorization": "Basic write-key"}):
        open_routes = {r for r in routes(locked) if locked.request(*r, headers=headers).status_code != 401}
        assert open_routes == {("GET", "/health"), ("GET", "/ready")}
    assert locked.get("/docs").status_code == locked.get("/v1/jobs", headers=WRITE).status_code == 200


def test_the_read_key_detects_and_searches_and_nothing_else(locked):
    allowed = {r for r in routes(locked) if locked.request(*r, headers=READ).status_code != 403}
    assert {path for method, path in allowed if method != "GET"} == {
        "/v1/detect", "/v1/detect/batch", "/v1/classify", "/v1/attention", "/v1/collections/1/search",
        "/v1/find", "/v1/vision/detection", "/v1/vision/custom/1", "/v1/vision/custom/list", "/v1/preview",
    }  # fmt: skip
    assert not [path for _, path in allowed if re.search("examples|file|jobs", path)]
    refused(locked.put("/v1/collections/c/images/search", content=SCENE, headers=READ), 403)


def test_deepstack_takes_the_key_from_its_form(locked):
    for path in ("detection", "custom/list"):
        replies = [
            locked.post(f"/v1/vision/{path}", files={"image": photo(0)}, data={"api_key": key})
            for key in ("read-key", "wrong")
        ]
        assert [(r.status_code, r.json()["success"]) for r in replies] == [(200, True), (401, False)]


def test_a_link_opens_its_own_picture_without_a_key_until_it_expires(locked, monkeypatch):
    locked.put("/v1/collections/c", json={"descriptor": "htm"}, headers=WRITE)
    image = locked.put("/v1/collections/c/images/a", content=photo(0), headers=WRITE).json()
    path, query = image["thumbnail_url"].split("?")
    assert locked.get(image["thumbnail_url"]).status_code == locked.get(image["image_url"]).status_code == 200
    other = image["original_url"].split("?")[0]
    for url in (
        path,
        f"{other}?{query}",
        f"/v1/models?{query}",
        f"{path}?{query.replace('expires=', 'expires=9')}",
    ):
        refused(locked.get(url), 401)
    later = time.time() + 2 * 3600 + 1
    monkeypatch.setattr(links, "time", type("Clock", (), {"time": lambda: later}))
    refused(locked.get(image["thumbnail_url"]), 401)


def test_each_limit_is_refused_by_name(open_api):
    api = open_api(
        max_image_bytes="1MiB", max_image_pixels=10_000, max_batch_images=2, max_batch_bytes="2MiB",
        max_zip_bytes="1MiB", max_inflated_bytes=5000, max_zip_entries=3, max_model_bytes=10,
    )  # fmt: skip
    large = bytes(2**20 + 1)
    refused(api.post("/v1/detect", content=large), 413, "MAX_IMAGE_BYTES")
    refused(api.post("/v1/detect", content=iter([large[:-1], b"."])), 413, "MAX_IMAGE_BYTES")
    refused(api.post("/v1/detect", files={"image": large}), 413, "MAX_IMAGE_BYTES")
    refused(api.post("/v1/detect", content=pictures.png(Image.new("1", (101, 100)))), 413, "pixels")
    refused(api.post("/v1/detect/batch", files=[("image", photo(0))] * 3), 413, "limit of 2")
    refused(api.post("/v1/detect/batch", files=[("image", large * 2)] * 2), 413, "MAX_BATCH_BYTES")
    refused(api.post("/v1/models/m/train", content=large), 413, "MAX_ZIP_BYTES")
    refused(api.post("/v1/models/m/train", content=album(4)), 413, "3 entries")
    refused(
        api.post("/v1/models/m/train", content=pictures.zipped({"a/b.png": bytes(5001)})), 413, "inflates"
    )
    refused(api.put("/v1/models/m/file", content=bytes(11)), 413, "MAX_MODEL_BYTES")
    refused(api.put("/v1/collections/c", content=large), 413, "MAX_JSON_BYTES")
    assert api.post("/v1/detect", content=photo(0)).status_code == 200


@pytest.fixture
def gate(monkeypatch):
    """Holds every detection on its core until it is set, and lists those that got there."""
    gate, plain = threading.Event(), detection.detect
    gate.entered = []
    monkeypatch.setattr(parallel, "core_count", lambda: 2)
    monkeypatch.setattr(
        detection, "detect", lambda *given: (gate.entered.append(1), gate.wait(60), plain(*given))[2]
    )
    yield gate
    gate.set()


@pytest.mark.parametrize("bound", [{"max_waiting": 1}, {"max_held_bytes": 3 * len(SCENE)}])
def test_a_full_server_asks_to_retry_and_stays_alive(gate, open_api, bound):
    api = open_api(**bound)
    with ThreadPoolExecutor() as callers:
        admitted = [callers.submit(api.post, "/v1/detect", content=SCENE) for _ in range(3)]
        wait_for(lambda: api.app.state.context.pool.admitted == 3)
        reply, health = api.post("/v1/detect", content=SCENE), api.get("/health")
        gate.set()
    refused(reply, 503, "busy")
    assert (reply.headers["Retry-After"], health.status_code) == ("1", 200)
    assert [each.result().status_code for each in admitted] == [200] * 3
    assert api.post("/v1/detect", content=SCENE).status_code == 200


def test_an_overload_is_counted_for_each_request_and_logged_once(gate, open_api, caplog):
    api = open_api(max_waiting=0, allowed_origins=["http://shop.test"])
    with ThreadPoolExecutor() as callers:
        for _ in range(2):
            callers.submit(api.post, "/v1/detect", content=SCENE)
        wait_for(lambda: len(gate.entered) == 2)
        replies = [
            api.post("/v1/classify", content=SCENE, headers={"Origin": "http://shop.test"}) for _ in range(3)
        ]
        deepstack = api.post("/v1/vision/detection", files={"image": SCENE})
        gate.set()
    assert {reply.headers["access-control-allow-origin"] for reply in replies} == {"http://shop.test"}
    assert len({reply.headers["x-request-id"] for reply in replies}) == 3
    assert (deepstack.status_code, deepstack.json()["success"]) == (503, False)
    assert 'foveate_requests_total{method="POST",route="shed",status="503"} 4.0' in api.get("/metrics").text
    wait_for(
        lambda: sum(line.fields["count"] for line in caplog.records if "lack of room" in line.msg) == 4, 10
    )


def test_images_whose_pixels_would_not_fit_together_take_turns(gate, open_api):
    api = open_api(max_held_pixels=96 * 64 + 1)
    with ThreadPoolExecutor() as callers:
        replies = [callers.submit(api.post, "/v1/detect", content=photo(0)) for _ in range(2)]
        wait_for(lambda: api.app.state.context.pool.admitted == 2 and gate.entered)
        time.sleep(0.2)
        together = len(gate.entered)
        gate.set()
    assert (together, [each.result().status_code for each in replies]) == (1, [200, 200])


def test_on_a_nearly_full_disk_writes_are_refused_and_all_else_works(open_api):
    roomy = open_api()
    roomy.train()
    queued = roomy.post("/v1/models/tools/train")
    api = open_api(min_free_bytes="900PB")
    refused(api.post("/v1/models/tools/train", content=dataset()), 507, "disk is full")
    refused(api.post("/v1/models/tools/examples?label=a", content=photo(0)), 507, "disk is full")
    assert "disk is full" in api.finish(queued)["error"]
    assert api.post("/v1/detect?model=tools", content=SCENE).json()["version"] == 1
    assert_tidy(api.installation)
    assert api.delete("/v1/models/tools").status_code == 204


def test_a_fault_names_its_request_and_nothing_else(open_api, monkeypatch):
    monkeypatch.setattr(detection, "classify", lambda *_: {}["a secret"])
    reply = open_api().post("/v1/classify", content=photo(0))
    refused(reply, 500, reply.headers["X-Request-ID"])
    assert "secret" not in reply.text


def test_behind_a_path_prefix_every_address_in_a_reply_has_it(open_api):
    api = open_api(public_url="https://shop.example/vision/")
    job = api.post("/v1/models/tools/train", content=dataset())
    assert job.headers["Location"] == f"/vision/v1/jobs/{job.json()['id']}"
    moved = api.get("/v1/jobs/?state=queued", follow_redirects=False)
    assert (moved.status_code, moved.headers["Location"]) == (307, "/vision/v1/jobs?state=queued")
    assert api.json("/openapi.json")["servers"] == [{"url": "https://shop.example/vision"}]
    assert open_api().json("/openapi.json")["servers"] == [{"url": "."}]
