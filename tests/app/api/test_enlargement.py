"""A model of tiny objects enlarges every image, so it takes smaller ones than the server does."""

from dataclasses import replace

import numpy as np
import pytest

from foveate.app.settings import Settings
from foveate.core import model_file
from foveate.core.fast.pyramid import Pyramid
from tests import pictures
from tests.service import SCENE, Api, refused
from tests.stand_in.quick_training import demo

LARGE = pictures.jpeg(np.zeros((4000, 5000, 3), np.uint8))


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    detector = replace(demo().detector, attention=replace(demo().detector.attention, pyramid=Pyramid(4)))
    with Api(Settings(data_dir=tmp_path_factory.mktemp("data"))) as api:
        api.put(
            "/v1/models/dots/file", content=model_file.dump(replace(demo(), detector=detector))
        ).raise_for_status()
        yield api


@pytest.mark.parametrize("route", ["detect?", "detect?format=jpeg&", "attention?"])
def test_an_image_past_the_limit_is_refused(api, route):
    refused(api.post(f"/v1/{route}model=dots", content=LARGE), 413, "up to 16 megapixels")


def test_it_can_still_be_classified(api):
    assert api.post("/v1/classify?model=dots", content=LARGE).is_success


def test_in_a_batch_only_that_image_fails(api):
    reply = api.post("/v1/detect/batch?model=dots", files=[("image", LARGE), ("image", SCENE)])
    large, small = reply.json()["results"]
    assert large["error"]["status"] == 413
    assert small["result"]["model"] == "dots"
