"""Counts that can be defended: zeros, the threshold, regions, sizes and warnings."""

import csv
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from foveate.core.postprocess.novelty import Novelty
from tests import pictures
from tests.service import refused
from tests.stand_in.quick_training import demo

SCENE = (Path(__file__).parents[3] / "examples/scene.jpg").read_bytes()
BLANK = pictures.png(np.zeros((64, 64, 3), np.uint8))


@pytest.fixture
def api(open_api):
    return open_api()


def detect(api, image=SCENE, **options):
    return api.post("/v1/detect", content=image, params=options)


def corners(reply):
    return np.array([list(each["box"].values()) for each in reply.json()["detections"]]).reshape(-1, 4)


def test_labels_that_were_not_found_count_zero_on_request(api):
    labels = demo().detector.labels
    assert detect(api, BLANK).json()["counts"] == {}
    assert detect(api, BLANK, zeros=True).json()["counts"] == dict.fromkeys(labels, 0)
    assert detect(api, BLANK, zeros=True, labels=labels[0]).json()["counts"] == {labels[0]: 0}
    assert detect(api, zeros=True).json()["counts"].items() >= detect(api).json()["counts"].items()


def test_a_result_and_its_csv_carry_the_version_and_the_threshold(api):
    assert detect(api).json()["threshold"] == demo().detector.threshold
    [row] = csv.DictReader(detect(api, BLANK, zeros=True, format="csv", min_confidence=0.6).text.splitlines())
    assert (row["label"], row["model"], row["version"], row["threshold"]) == ("", "demo", "1", "0.6")
    assert detect(api, BLANK, format="csv").text.splitlines() == ["label,confidence,x_min,y_min,x_max,y_max"]


@pytest.mark.parametrize(
    ("region", "holds"),
    [
        ("256,256,170", lambda x, y: np.hypot(x - 256, y - 256) <= 170),
        ("0,0,512,0,0,512", lambda x, y: x + y <= 512),
        ("0,0,512,0,512,512,256,512,256,256,0,256", lambda x, y: (x >= 256) | (y <= 256)),
    ],
)
def test_a_region_may_be_a_circle_or_a_polygon(api, region, holds):
    every = corners(detect(api))
    wanted = every[holds(*((every[:, :2] + every[:, 2:]) / 2).T)]
    assert 0 < len(wanted) < len(every)
    assert corners(detect(api, region=region)).tolist() == wanted.tolist()


def test_sizes_are_filtered_by_the_longer_side_with_both_ends_included(api):
    every = corners(detect(api))
    sizes = (every[:, 2:] - every[:, :2]).max(1)
    low, high = np.unique(sizes)[[1, -2]]
    wanted = every[(sizes >= low) & (sizes <= high)]
    assert corners(detect(api, min_size=low, max_size=high)).tolist() == wanted.tolist()


@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        ({"region": "1,2,0"}, 422, "circle"),
        ({"region": "1,2,3,4,5"}, 422, "corners"),
        ({"region": "0,0,9,0,0,nan"}, 422, "corners"),
        ({"region": "900,900,50"}, 400, "outside"),
        ({"min_size": 9, "max_size": 8}, 422, "above"),
    ],
)
def test_a_filter_that_can_match_nothing_is_refused(api, options, status, words):
    refused(detect(api, **options), status, words)


def test_a_result_says_when_its_image_is_unlike_all_examples(api):
    taught = pictures.photo_examples(4, size=(160, 160), side=48)
    api.installation.models.publish("tools", replace(demo(), novelty=Novelty.of(taught)))
    assert detect(api, taught[0].read(), model="tools").json()["warnings"] == []
    assert "unlike" in detect(api, BLANK, model="tools").json()["warnings"][0]
