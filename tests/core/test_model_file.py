import json
from dataclasses import replace
from importlib.resources import files

import numpy as np
import pytest
import safetensors.numpy

from foveate.core import model_file
from foveate.core.errors import InvalidInput
from foveate.core.fast.pyramid import Pyramid
from foveate.core.imaging.images import Picture
from tests import pictures

DEMO = (files("foveate.models") / "demo.safetensors").read_bytes()


def altered(change):
    tensors = safetensors.numpy.load(DEMO)
    manifest = json.loads(tensors.pop("manifest").tobytes())
    change(manifest, manifest["value"]["detector"], tensors)
    tensors["manifest"] = np.frombuffer(json.dumps(manifest).encode(), np.uint8)
    return safetensors.numpy.save(tensors)


def test_a_model_comes_back_whole():
    model = model_file.load(DEMO)
    again = model_file.load(model_file.dump(model))
    picture = Picture.of(pictures.scene(np.random.default_rng(0)).rgb)
    before, after = (each.detector.detect(picture, 0) for each in (model, again))
    assert len(before)
    np.testing.assert_array_equal(np.c_[before.xyxy, before.confidence], np.c_[after.xyxy, after.confidence])
    assert again.evaluation == model.evaluation


@pytest.mark.parametrize(
    "data", [b"", b"not a model", DEMO[:5000], safetensors.numpy.save({"a": np.zeros(1)})], ids=len
)
def test_other_files_are_refused(data):
    with pytest.raises(InvalidInput, match="not a Foveate model file"):
        model_file.load(data)


def test_a_newer_format_is_refused_by_name():
    with pytest.raises(InvalidInput, match=r"format 99.*Upgrade"):
        model_file.load(altered(lambda manifest, *_: manifest.update(format=99)))


@pytest.mark.parametrize(
    "change",
    [
        lambda _, detector, __: detector["labels"].pop(),
        lambda _, detector, __: detector["attention"].update(kind="unknown"),
        lambda _, detector, __: detector["attention"]["pyramid"].update(scale=1000),
        lambda _, detector, __: detector["memory"]["networks"].pop(),
        lambda _, detector, __: detector["memory"].update(net=detector["attention"]["net"]),
        lambda _, detector, tensors: tensors.pop(detector["classifier"]["anchors"]),
        lambda _, detector, tensors: tensors[detector["classifier"]["mean"]].fill(np.nan),
        lambda _, detector, tensors: tensors.update(
            {detector["classifier"]["weights"]: np.zeros(3, np.float32)}
        ),
    ],
)
def test_a_file_whose_parts_do_not_fit_is_refused(change):
    with pytest.raises(InvalidInput, match="damaged"):
        model_file.load(altered(change))


def test_a_file_holds_no_tensor_twice():
    model = model_file.load((files("foveate.models") / "demo.safetensors").read_bytes())
    whole_side = replace(model.detector.attention, pyramid=Pyramid(side=256))  # an int, in a field of floats
    again = replace(model, detector=replace(model.detector, attention=whole_side))
    assert len(model_file.dump(again)) == pytest.approx(len(model_file.dump(model)), abs=1000)
