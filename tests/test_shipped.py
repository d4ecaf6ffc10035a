import numpy as np
import pytest
import skimage.data

import foveate
from foveate.core import boxes
from tests.shipped import EXAMPLES, ROOT, true_objects
from tools import classes


@pytest.mark.parametrize("name", ["scene", "scene-2", "scene-3"])
def test_demo_finds_exactly_the_objects_of_each_scene(name):
    scene = EXAMPLES / f"{name}.jpg"
    labels, xyxy = true_objects(scene)
    result = foveate.load("demo").detect(scene)
    overlaps = boxes.iou(boxes.as_boxes(xyxy), result.xyxy)
    assert len(result.detections) == len(labels)
    assert [result.detections[i].label for i in overlaps.argmax(1)] == labels
    assert overlaps.max(1).min() > 0.5


def test_demo_has_ten_classes_and_its_scores_on_its_card():
    model = foveate.load("demo")
    assert (model.preset, model.labels) == ("fast", tuple(classes.DEMO))
    assert f"| {model.evaluation.ap50:.2f} |" in (ROOT / "models" / "demo.md").read_text()


def test_demo_paper_names_most_objects_of_its_scenes():
    model, right = foveate.load("demo-paper"), []
    for scene in EXAMPLES.glob("paper*.jpg"):
        (labels, xyxy), result = true_objects(scene), model.detect(scene)
        nearest = boxes.iou(boxes.as_boxes(xyxy), result.xyxy).argmax(1)
        right += [result.detections[i].label == label for i, label in zip(nearest, labels, strict=True)]
    assert len(right) == 16
    assert sum(right) >= 10


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "surest"),
    [
        ("photo", {"person", "cell phone"}),
        ("photo-2", {"potted plant", "dining table"}),
        ("photo-3", {"cup", "spoon", "dining table"}),
    ],
)
def test_common_finds_the_things_in_each_photo(name, surest):
    labels = [each.label for each in foveate.load("common").detect(EXAMPLES / f"{name}.jpg").detections]
    assert set(list(dict.fromkeys(labels))[: len(surest)]) == surest


@pytest.mark.slow
def test_common_names_a_whole_photo_and_finds_nothing_in_a_blank_one():
    model = foveate.load("common")
    assert model.classify(skimage.data.chelsea()).labels[0].label == "cat"
    assert not model.detect(np.full((300, 400, 3), 128, np.uint8)).detections


def test_the_page_has_the_same_samples():
    samples = list((ROOT / "app/web/samples").iterdir())
    assert len(samples) == 9
    assert all(path.read_bytes() == (EXAMPLES / path.name).read_bytes() for path in samples)


def test_the_models_are_small():
    assert sum(path.stat().st_size for path in ROOT.glob("models/*.safetensors")) < 15e6


def test_the_example_dataset_leaves_out_the_objects_of_the_scenes():
    taught = {path.stem for path in EXAMPLES.glob("dataset/*/*.png")}
    assert taught == {code for codes in classes.TUTORIAL.values() for code in codes.split()} - classes.UNSEEN
