"""A data folder of each released schema opens whole, and answers as it did when it was written.

These files never change. `schema-1` is of release 0.1.0, whose server was killed with one training running
and one queued. Its pictures are the repository's examples and scikit-image's samples.
"""

import json
import shutil
import sqlite3
import zipfile
from contextlib import closing
from io import BytesIO
from pathlib import Path

import numpy as np
import pytest

from benchmarks.service.processes import Server, wait_for
from foveate.app.services.backup import copy_installation
from foveate.app.settings import Settings
from tests import pictures
from tests.service import assert_tidy, backend, cluster, open_api

__all__ = ["backend", "cluster", "open_api"]

STORED = Path(__file__).parent / "schema-1"
THEN = json.loads((STORED / "answers.json").read_text("utf-8"))
SCENE = (Path(__file__).parent / "format-1" / "scene.jpg").read_bytes()


@pytest.fixture
def data_dir(tmp_path):
    return shutil.copytree(STORED / "data", tmp_path / "data")


def known_part(now, then):
    """A reply without the fields that later releases have added."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: known_part(now[key], value) for key, value in then.items()}
    if isinstance(now, list) and isinstance(then, list):
        return [known_part(*pair) for pair in zip(now, then, strict=True)]
    return now


def assert_whole(api):
    for path, then in THEN["get"].items():
        assert known_part(api.get(path).json(), then) == then, path
        for each in then.get("examples" if path.endswith("/examples") else "images", []):
            assert all(api.get(each[f"{kind}_url"]).is_success for kind in ("thumbnail", "image", "original"))
    assert_tidy(api.installation)


def test_every_record_and_picture_is_there(data_dir, open_api):
    api = open_api(data_dir=data_dir)
    assert_whole(api)
    with zipfile.ZipFile(BytesIO(api.get("/v1/models/untrained/examples/export").content)) as export:
        [cup] = json.loads(export.read("annotations.json"))["annotations"]
    assert cup["segmentation"] == [[55, 5, 131, 5, 120, 97, 65, 97]]


def test_it_is_restored_whole(data_dir, open_api, backend, tmp_path):
    target = {"data_dir": tmp_path / "restored", **backend}
    copy_installation(Settings(data_dir=data_dir), Settings(**target))
    assert_whole(open_api(**target))


def test_each_version_detects_as_it_did(data_dir, open_api):
    api = open_api(data_dir=data_dir)
    for model, then in THEN["detect"].items():
        found = api.post("/v1/detect", content=SCENE, params={"model": model}).json()["detections"]
        assert [each["label"] for each in found] == [each["label"] for each in then]
        for now, old in zip(found, then, strict=True):
            assert now["box"] == pytest.approx(old["box"], abs=1)


# DINOv2's 8-bit arithmetic magnifies rounding, which differs between processors. One grey level in one
# pixel moves a vector by a cosine of 0.007.
@pytest.mark.parametrize(
    ("name", "tolerance"), [("htm", 0.005), pytest.param("deep", 0.03, marks=pytest.mark.slow)]
)
def test_new_queries_match_the_stored_vectors_as_they_did(data_dir, open_api, name, tolerance):
    api = open_api(data_dir=data_dir)
    for query, then in THEN["search"][name].items():
        found = api.post(f"/v1/collections/{name}/search?{query}", content=SCENE).json()["results"]
        scores = {each["id"]: each["score"] for each in found}
        assert scores == pytest.approx({id: score for id, score, _ in then}, abs=tolerance)
        assert [found[0]["id"], found[0]["box"]] == [then[0][0], then[0][2]]


@pytest.mark.slow
def test_its_unfinished_jobs_go_on_and_its_examples_train_again(data_dir):
    with Server(data_dir.parent) as server:
        jobs = server.http.get("/v1/jobs?target=unfinished").json()["jobs"]
        wait_for(lambda: server.job(jobs[0]["id"])["finished_at"])
        assert [server.job(job["id"])["result"]["version"] for job in jobs] == [2, 1]
        job = server.finish(server.http.post("/v1/models/things/train?preset=paper"))
        assert (job["error"], job["result"]["version"]) == (None, 3)


def test_deleting_a_model_frees_its_cache_too(data_dir, open_api):
    assert list(data_dir.rglob("*.folds"))
    open_api(data_dir=data_dir).delete("/v1/models/things").raise_for_status()
    assert not list(data_dir.rglob("*.folds"))


def test_boxes_on_a_photo_that_only_its_xmp_turned_stay_on_their_object(data_dir, open_api):
    with closing(sqlite3.connect(data_dir / "foveate.sqlite")) as database, database:
        key, record = database.execute(
            "SELECT file, record FROM examples WHERE record LIKE '%[[[55%'"
        ).fetchone()
        (width, height), [[x0, y0, x1, y1]] = json.loads(record)["size"], json.loads(record)["xyxy"]
    [path] = data_dir.rglob(f"*{key[-20:]}")
    sideways = np.zeros((width, height, 3), np.uint8)
    path.write_bytes(pictures.saved(sideways, "JPEG", xmp=b'<x tiff:Orientation="6"/>'))
    api = open_api(data_dir=data_dir)
    with zipfile.ZipFile(BytesIO(api.get("/v1/models/untrained/examples/export").content)) as export:
        coco = json.loads(export.read("annotations.json"))
    [cup] = coco["annotations"]
    [image] = [each for each in coco["images"] if each["id"] == cup["image_id"]]
    assert (image["width"], image["height"]) == (height, width)
    assert cup["bbox"] == [y0, width - x1, y1 - y0, x1 - x0]
    assert cup["segmentation"][0][:4] == [5, width - 55, 5, width - 131]
