import pytest

import foveate
from benchmarks.shipped import classes, models
from foveate.core import boxes
from tests.shipped import EXAMPLES, ROOT, true_objects


@pytest.mark.parametrize("name", ["scene", "scene-2", "scene-3"])
def test_demo_finds_exactly_the_objects_of_each_scene(name):
    scene = EXAMPLES / f"{name}.jpg"
    labels, xyxy = true_objects(scene)
    result = foveate.load("demo").detect(scene)
    overlaps = boxes.iou(boxes.as_boxes(xyxy), result.xyxy)
    assert len(result.detections) == len(labels)
    assert [result.detections[i].label for i in overlaps.argmax(1)] == labels
    assert overlaps.max(1).min() > 0.5


@pytest.mark.parametrize(("name", "preset"), models.PRESETS.items())
def test_each_model_has_ten_classes_and_a_card(name, preset):
    model = foveate.load(name)
    assert (model.preset, model.labels) == (preset, tuple(classes.DEMO))
    assert f"| {model.evaluation.ap50:.2f} |" in (ROOT / "models" / f"{name}.md").read_text()


def test_the_models_are_small():
    assert sum((ROOT / "models" / f"{name}.safetensors").stat().st_size for name in models.PRESETS) < 15e6


def test_the_example_dataset_leaves_out_the_objects_of_the_scenes():
    taught = {path.stem for path in EXAMPLES.glob("dataset/*/*.png")}
    assert taught == {code for codes in classes.TUTORIAL.values() for code in codes.split()} - classes.UNSEEN
