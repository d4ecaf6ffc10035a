import csv
import io
import json
import re

import numpy as np
import pytest
from PIL import Image

from foveate.app.schemas import Box, Detection, DetectResult, ImageSize
from foveate.app.services import tables
from foveate.app.settings import Settings
from foveate.core.imaging import drawing
from tests import pictures
from tests.service import SCENE, Api, refused


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with Api(Settings(data_dir=tmp_path_factory.mktemp("data"))) as api:
        yield api


def detect(api, **query):
    return api.post("/v1/detect", content=SCENE, params=query).raise_for_status().json()


def test_the_default_model_answers_with_sorted_boxes_and_counts(api):
    result = detect(api)
    found = result["detections"]
    assert (result["model"], result["version"], result["truncated"]) == ("demo", 1, False)
    assert tuple(result["image"].values()) == Image.open(io.BytesIO(SCENE)).size
    assert len(found) >= 4
    assert found == sorted(found, key=lambda each: -each["confidence"])
    assert result["counts"] == {d["label"]: [e["label"] for e in found].count(d["label"]) for d in found}


@pytest.mark.parametrize(
    "kind", ["application/x-www-form-urlencoded", "application/json", "multipart/form-data"]
)
def test_a_raw_body_is_an_image_whatever_its_content_type(api, kind):
    assert api.post("/v1/detect", content=SCENE, headers={"Content-Type": kind}).json() == detect(api)


def test_options_in_the_form_count_as_those_in_the_query(api):
    labels = sorted(detect(api)["counts"])[:2]
    options = {"labels": labels, "min_confidence": "0.1", "model": "demo@1"}
    result = api.post("/v1/detect", files={"image": SCENE}, data=options).json()
    assert result == detect(api, **options)
    assert sorted(result["counts"]) == labels
    refused(api.post("/v1/detect", files={"image": SCENE}, data={"model": "absent"}), 404, "'absent'")


def test_a_cut_list_says_so_and_still_counts_everything(api):
    whole, cut = detect(api), detect(api, max_detections=2)
    assert (cut["detections"], cut["counts"], cut["truncated"]) == (
        whole["detections"][:2],
        whole["counts"],
        True,
    )


def test_two_halves_of_an_image_share_its_objects_between_them(api):
    whole = detect(api)
    width, height = whole["image"].values()
    left = detect(api, region=f"0,0,{width / 2},{height}")["detections"]
    right = detect(api, region=f"{width / 2},0,9999,9999")["detections"]
    assert left
    assert right
    assert sorted(left + right, key=json.dumps) == sorted(whole["detections"], key=json.dumps)


def test_csv_and_jpeg_show_the_same_detections(api):
    rows = list(csv.DictReader(io.StringIO(api.post("/v1/detect?format=csv", content=SCENE).text)))
    found = detect(api)["detections"]
    assert [(r["label"], int(r["x_max"])) for r in rows] == [(d["label"], d["box"]["x_max"]) for d in found]
    drawn, plain = (
        np.asarray(Image.open(io.BytesIO(data)), float)
        for data in (api.post("/v1/detect?format=jpeg", content=SCENE).content, SCENE)
    )
    x0, _, x1, y1 = found[0]["box"].values()
    assert np.abs(drawn - plain)[y1 - 1, x0:x1].mean() > 4 * np.median(np.abs(drawn - plain)) + 5


def test_a_label_that_is_a_formula_is_inert_in_csv():
    found = Detection(label="=1+1", confidence=0.5, box=Box.of([1, 2, 3, 4]))
    size = ImageSize(width=9, height=9)
    result = DetectResult(model="m", version=1, image=size, detections=[found], counts={}, truncated=False)
    assert tables.to_csv(tables.csv_rows(result)) == "'=1+1,0.5,1,2,3,4\r\n"


def test_a_bad_image_fails_alone_in_a_batch(api):
    parts = [("image", (name, data)) for name, data in [("a", SCENE), ("b", SCENE[:999]), ("c", SCENE)]]
    a, b, c = api.post("/v1/detect/batch", files=parts).json()["results"]
    assert a["result"] == c["result"] == detect(api)
    assert (b["file"], b["result"], b["error"]["status"]) == ("b", None, 400)


def test_classify_names_a_crop_of_a_detected_object(api):
    best = detect(api)["detections"][0]
    crop = Image.open(io.BytesIO(SCENE)).crop(tuple(best["box"].values()))
    labels = api.post("/v1/classify", content=pictures.png(crop)).json()["labels"]
    assert labels[0]["label"] == best["label"]
    assert sorted(each["label"] for each in labels) == sorted(api.json("/v1/models/demo")["labels"])


def test_attention_has_a_window_on_each_detection_also_when_it_decodes_less(api):
    large = pictures.jpeg(Image.open(io.BytesIO(SCENE)).resize((1024, 1024)))
    windows = [w["box"] for w in api.post("/v1/attention", content=large).json()["windows"]]
    for found in api.post("/v1/detect", content=large).json()["detections"][:3]:
        x0, y0, x1, y1 = found["box"].values()
        x, y = (x0 + x1) / 2, (y0 + y1) / 2
        assert any(w["x_min"] < x < w["x_max"] and w["y_min"] < y < w["y_max"] for w in windows)
    assert Image.open(io.BytesIO(api.post("/v1/attention?format=png", content=SCENE).content)).format == "PNG"


@pytest.mark.parametrize(
    ("query", "body", "status", "words"),
    [
        ("", b"", 400, "empty"),
        ("", b"private words", 415, "JPEG"),
        ("", SCENE[:5000], 400, ""),
        ("model=absent", SCENE, 404, "'absent'"),
        ("model=demo@2", SCENE, 404, "version"),
        ("model=../x", SCENE, 422, "model"),
        ("min_confidence=nan", SCENE, 422, "min_confidence"),
        ("confidence=0.9", SCENE, 422, "no such option"),
        ("labels=unicorn", SCENE, 400, "unicorn"),
        ("region=5,5,1,1", SCENE, 422, "x0,y0,x1,y1"),
        ("region=9000,9000,9001,9001", SCENE, 400, "outside"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_requests_are_refused_with_their_cause(api, query, body, status, words):
    reply = api.post(f"/v1/detect?{query}", content=body)
    refused(reply, status, words)
    assert "private" not in reply.text


def test_forms_that_hold_no_one_image_say_what_to_send(api):
    refused(api.post("/v1/detect", files={"file": SCENE}), 400, "-F image=@")
    refused(api.post("/v1/detect", files={"image": (None, "scene.jpg")}), 400, "-F image=@")
    refused(api.post("/v1/detect", files=[("image", SCENE)] * 2), 400, "takes one")
    refused(api.post("/v1/detect/batch", content=SCENE), 400, "multipart")
    broken = {"Content-Type": "multipart/form-data; boundary=b"}
    refused(api.post("/v1/detect", content=SCENE, headers=broken), 400)


def test_deepstack_gets_the_same_boxes_in_its_own_shape(api):
    expected = [
        {"label": d["label"], "confidence": d["confidence"], **d["box"]}
        for d in detect(api, min_confidence=0.4)["detections"]
    ]
    for path in ("detection?model=demo&", "custom/demo?"):
        reply = api.post(
            f"/v1/vision/{path}max_detections=3&odd=1", files={"image": SCENE}, data={"odd": "1"}
        )
        assert reply.json() == {"success": True, "predictions": expected[:3]}
    assert "demo" in api.post("/v1/vision/custom/list").json()["models"]
    for form in ({"files": {"image": b"text"}}, {"files": {"image": SCENE}, "data": {"min_confidence": "x"}}):
        reply = api.post("/v1/vision/detection", **form)
        assert (reply.status_code, reply.json()["success"], bool(reply.json()["error"])) == (400, False, True)


def test_each_route_has_its_default_model_unless_the_server_sets_one(open_api, tiny_common):
    def answers(api):
        plain = api.post("/v1/vision/detection", files={"image": SCENE}).json()["predictions"]
        batch = api.post("/v1/detect/batch", files={"image": SCENE}).json()["results"][0]["result"]
        named = {detect(api)["model"], batch["model"], api.json("/v1/models")["default"]}
        return named, len(plain) > 1

    assert answers(open_api()) == ({"demo"}, False)  # the stand-in for `common` sees one person
    assert answers(open_api(default_model="demo-paper")) == ({"demo-paper"}, True)
    refused(open_api(default_model="gone").post("/v1/detect", content=SCENE), 404, "'gone'")


def test_an_object_is_listed_once_with_its_other_likely_labels(api):
    found = detect(api, model="demo-paper", min_confidence=0)
    corners = [tuple(each["box"].values()) for each in found["detections"]]
    assert len(set(corners)) == len(corners) == sum(found["counts"].values())
    assert any(each["alternatives"] for each in found["detections"])
    for each in found["detections"]:
        labels, confidences = zip(
            *((g["label"], g["confidence"]) for g in [each, *each["alternatives"]]), strict=True
        )
        assert len(set(labels)) == len(labels) <= 4
        assert list(confidences) == sorted(confidences, reverse=True)
        assert sum(confidences) < 1.001


def test_a_lower_min_confidence_adds_no_second_label_to_an_object(api):
    corners = [tuple(each["box"].values()) for each in detect(api, min_confidence=0)["detections"]]
    assert len(set(corners)) == len(corners)


def test_a_detections_own_confidence_keeps_it(api):
    for each in detect(api, min_confidence=0)["detections"]:
        assert each in detect(api, min_confidence=each["confidence"])["detections"]


def test_the_docs_need_no_other_host(api):
    page = api.get("/docs").text
    assert "//" not in page
    assert api.get("/docs/swagger-ui-bundle.js").status_code == 200
    operation = api.json("/openapi.json")["paths"]["/v1/detect"]["post"]
    assert "multipart/form-data" in operation["requestBody"]["content"]
    assert all(parameter["description"] for parameter in operation["parameters"])


def test_requests_are_counted_by_route_and_carry_an_id(api):
    assert api.get("/v1/models/absent", headers={"X-Request-ID": "abc-1"}).headers["X-Request-ID"] == "abc-1"
    assert " " not in api.get("/health", headers={"X-Request-ID": "two words"}).headers["X-Request-ID"]
    assert 'requests_total{method="GET",route="/v1/models/{name}",status="404"} 1' in api.get("/metrics").text
    refused(api.get("/v1/detect"), 405)
    refused(api.post("/v1/nothing"), 404, "/docs")


def test_the_drawn_image_has_the_boxes_of_the_json(api, monkeypatch):
    drawn = []
    monkeypatch.setattr(drawing, "draw_detections", lambda picture, found: drawn.append(found) or picture.rgb)
    reply = api.post("/v1/detect?format=jpeg&min_confidence=0", content=SCENE)
    assert Image.open(io.BytesIO(reply.content)).size == (512, 512)
    listed = [each["confidence"] for each in detect(api, min_confidence=0)["detections"]]
    assert drawn[0].confidence.tolist() == pytest.approx(listed, abs=1e-6)


def test_every_route_refuses_an_option_that_it_does_not_have(api):
    for path, operations in api.json("/openapi.json")["paths"].items():
        if path.startswith("/v1/") and "/vision/" not in path:
            address = re.sub(r"\{\w+\}", "1" * 32, path.replace("{version}", "1"))
            for method in operations:
                refused(api.request(method, f"{address}?lmit=1"), 422, "lmit: there is no such option")
