import io
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import foveate
from foveate.app.services import tables
from foveate.core import boxes
from tests import pictures
from tests.shipped import SCENE, SMALL_NETWORK

RGB = np.asarray(Image.open(SCENE))


@pytest.fixture(scope="module")
def demo():
    return foveate.load("demo")


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("FOVEATE_DATA_DIR", raising=False)


def test_every_kind_of_image_gives_the_same_result(demo):
    opaque = np.dstack([RGB, np.full(RGB.shape[:2], 255, np.uint8)])
    backwards = np.ascontiguousarray(RGB[..., ::-1])[..., ::-1]
    data = SCENE.read_bytes()
    from_file, from_pixels = demo.detect(SCENE), demo.detect(RGB)
    assert list(demo.detect_many([str(SCENE), data, io.BytesIO(data)])) == [from_file] * 3
    assert list(demo.detect_many([Image.open(SCENE), RGB / 255, opaque, backwards])) == [from_pixels] * 4
    # A JPEG is reduced as it is decoded, which gives slightly other pixels.
    assert from_file.counts == from_pixels.counts
    assert boxes.iou(from_file.xyxy, from_pixels.xyxy).max(1).min() > 0.9


def test_a_pillow_image_is_turned_upright(demo):
    turned = Image.open(SCENE).transpose(Image.Transpose.ROTATE_90)
    turned.getexif()[274] = 6
    assert demo.detect(turned) == demo.detect(RGB)


@pytest.mark.parametrize(
    ("image", "options", "message"),
    [
        ("absent.jpg", {}, "Cannot read 'absent.jpg'"),
        (None, {}, "not a NoneType"),
        (RGB.transpose(2, 0, 1), {}, "shape"),
        (RGB.astype(float), {}, "from 0 to 1. These are from 0.0 to 255.0"),
        (RGB, {"min_confidence": 80}, "min_confidence"),
        (RGB, {"labels": "fruit"}, "labels"),
        (RGB, {"labels": ["yeti"]}, "no label 'yeti'"),
    ],
)
def test_bad_input_is_named(demo, image, options, message):
    with pytest.raises(foveate.InvalidInput, match=message):
        demo.detect(image, **options)


def test_a_result_is_a_picture_in_a_notebook(demo):
    result = demo.detect(SCENE)
    assert Image.open(io.BytesIO(result._repr_jpeg_())).size == (512, 512)
    left, top, _, bottom = result.detections[0].box.xyxy
    changed = (np.asarray(result.draw()) != RGB).any(2)
    assert changed[top + 5 : bottom - 5, left : left + 2].any(1).all()
    assert changed.mean() < 0.15


@pytest.mark.parametrize("min_confidence", [None, 1])
def test_a_result_converts_to_supervision(demo, min_confidence):
    result = demo.detect(SCENE if min_confidence is None else RGB * 0, min_confidence=min_confidence)
    converted = result.to_supervision()
    rows = [(data["class_name"], pytest.approx(c), *xyxy) for xyxy, _, c, _, _, data in converted]
    assert rows == tables.csv_rows(result)
    assert [demo.labels[i] for i in converted.class_id] == [each.label for each in result.detections]


def test_a_model_learns_from_arrays_and_comes_back_from_its_file(tmp_path):
    rng, stages = np.random.default_rng(0), []
    taught = {label: [pictures.cutout(label, rng) for _ in range(3)] for label in ("disc", "square")}
    model = foveate.train(taught, network=SMALL_NETWORK, progress=lambda share, _: stages.append(share))
    model.save("shapes.safetensors")
    again = foveate.load("shapes.safetensors")
    assert (again.name, again.evaluation) == ("shapes", model.evaluation)
    assert again.classify(pictures.cutout("square", rng)).labels[0].label == "square"
    assert stages == sorted(stages)
    assert [path.name for path in tmp_path.iterdir()] == ["shapes.safetensors"]


def test_photos_in_memory_can_be_scored(demo):
    objects = [(each.label, each.box.xyxy) for each in demo.detect(SCENE).detections]
    scores = demo.evaluate([(RGB, [*objects, ("yeti", (0, 500, 9, 509))])])
    assert (scores.precision, scores.recall) == (1, len(objects) / (len(objects) + 1))


def test_an_unknown_name_leaves_no_data_folder(tmp_path):
    with pytest.raises(foveate.NotFound, match="no model named 'absent'"):
        foveate.load("absent")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("size", [(512, 512), (1203, 901)])
def test_a_picture_gets_the_same_answer_as_pixels_and_in_any_file(size):
    model = foveate.load("demo")
    jpeg = pictures.saved(Image.open(SCENE).resize(size), "JPEG")
    pixels = np.asarray(Image.open(io.BytesIO(jpeg)))
    exact = model.detect(pixels, min_confidence=0)
    assert exact == model.detect(pictures.png(pixels), min_confidence=0)
    assert model.classify(pixels) == model.classify(pictures.png(pixels))
    assert exact == model.detect(jpeg, min_confidence=0)


def test_importing_it_leaves_pillows_settings_alone():
    settings = "Image.MAX_IMAGE_PIXELS, PngImagePlugin.MAX_TEXT_CHUNK"
    program = f"""
import sys
from PIL import Image, PngImagePlugin
before = {settings}
import foveate
foveate.load().detect(sys.argv[1])
assert before == ({settings})
"""
    subprocess.run([sys.executable, "-c", program, SCENE], check=True)
