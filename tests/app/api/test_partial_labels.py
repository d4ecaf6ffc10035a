"""Photos with some of their boxes or none, and labels that change in all examples at once."""

import json
from dataclasses import replace

import pytest

from tests import pictures
from tests.app.api.test_examples import BOX, EXAMPLES, imported
from tests.service import assert_tidy, photo, refused
from tests.stand_in.quick_training import demo

LABELS = "/v1/models/tools/labels"
ROWS = "filename,class,xmin,ymin,xmax,ymax\na.png,nut,4,8,40,60\na.png,bolt,50,8,90,60\n"


def summary(api, path=EXAMPLES):
    listed = api.json(path)["examples"]
    return {each["name"]: ([box["label"] for box in each["boxes"]], each["partial"]) for each in listed}


@pytest.mark.parametrize("folder", ["_unlabelled", "_unlabeled", "more/_Unlabelled"])
def test_partial_and_unlabelled_photos_survive_export_and_import(api, folder):
    files = {
        "a.png": photo(0),
        "labels.csv": ROWS,
        f"{folder}/b.png": photo(1),
        "_background/c.png": photo(2),
    }
    api.finish(api.post(f"{EXAMPLES}/import?partial=true", content=pictures.zipped(files)))
    expected = {
        "a.png": (["nut", "bolt"], True),
        f"{folder}/b.png": ([], True),
        "_background/c.png": ([], False),
    }
    imported(api, api.get(f"{EXAMPLES}/export").content, "/v1/models/twin/examples")
    assert summary(api) == summary(api, "/v1/models/twin/examples") == expected
    assert api.json(EXAMPLES)["unlabelled"] == 1


def test_with_partial_a_yolo_image_without_a_label_file_is_not_background(api):
    files = {"a.png": photo(0), "a.txt": "0 0.5 0.5 0.2 0.2", "b.png": photo(1)}
    api.finish(
        api.post(f"{EXAMPLES}/import", files={"dataset": pictures.zipped(files)}, data={"partial": "1"})
    )
    assert summary(api)["b.png"] == ([], True)


def test_a_photo_that_comes_again_as_unlabelled_keeps_its_labels(api):
    imported(api, {"a.png": photo(0), "labels.csv": ROWS})
    imported(api, {"_unlabelled/a.png": photo(0)})
    assert len(api.post(EXAMPLES, content=photo(0)).json()["boxes"]) == 2
    assert summary(api) == {"a.png": (["nut", "bolt"], False)}


def test_a_correction_leaves_partial_as_it_was_but_completes_an_unlabelled_photo(api):
    boxes = [{"label": "nut", "box": BOX}]
    waiting = api.post(EXAMPLES, content=photo(0)).json()
    marked = api.post(EXAMPLES, content=photo(1), params={"boxes": json.dumps(boxes), "partial": True}).json()

    def corrected(example, **more):
        return api.put(f"{EXAMPLES}/{example['id']}", json={"boxes": boxes, **more}).json()["partial"]

    assert (waiting["partial"], corrected(waiting)) == (True, False)
    assert (corrected(marked), corrected(marked, partial=False)) == (True, False)


def test_partial_without_photos_is_refused_and_not_ignored(api):
    imported(api, {"a.png": photo(0), "labels.csv": ROWS})
    refused(api.post("/v1/models/tools/train?partial=true"), 400, "kept with each example")


def test_unlabelled_photos_come_in_the_order_that_the_serving_version_asks_for(api):
    imported(api, {"a.png": photo(0), "labels.csv": ROWS})
    ids = [api.post(EXAMPLES, content=photo(n)).json()["id"] for n in range(1, 5)]
    api.installation.models.publish("tools", replace(demo(), to_label=(ids[1], "gone", ids[0], ids[2])))
    listed = api.json(EXAMPLES, unlabelled=True)
    assert [each["id"] for each in listed["examples"]] == [ids[1], ids[0], ids[2], ids[3]]
    assert [each["name"] for each in api.json(EXAMPLES, unlabelled=False)["examples"]] == ["a.png"]


@pytest.mark.parametrize(
    ("changes", "boxes", "counts", "deleted"),
    [
        ({"nut": "washer"}, ["washer", "bolt"], {"bolt": 1, "washer": 2}, 0),
        ({"nut": "bolt"}, ["bolt", "bolt"], {"bolt": 3}, 0),
        ({"nut": "bolt", "bolt": "nut"}, ["bolt", "nut"], {"bolt": 2, "nut": 1}, 0),
        ({"nut": None}, ["bolt"], {"bolt": 1}, 1),
    ],
)
def test_labels_are_renamed_merged_swapped_and_removed(api, changes, boxes, counts, deleted):
    imported(api, {"a.png": photo(0), "labels.csv": ROWS})
    api.post(EXAMPLES, content=photo(1), params={"label": "nut"})
    reply = api.patch(LABELS, json=changes).json()
    assert reply == {"changed": 2 - deleted, "deleted": deleted, "labels": counts}
    assert summary(api)["a.png"] == (boxes, False)
    assert api.json(EXAMPLES)["examples"][-1]["boxes"][-1]["box"]["x_min"] == 50
    assert_tidy(api.installation)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"nut": None, "blot": "a"}, "no label 'blot'"),
        ({"nut": ""}, "one line"),
        ({"nut": "_background"}, "null"),
    ],
)
def test_a_wrong_change_changes_nothing(api, changes, words):
    imported(api, {"a.png": photo(0), "labels.csv": ROWS})
    refused(api.patch(LABELS, json=changes), 400, words)
    assert api.json(EXAMPLES)["labels"] == {"bolt": 1, "nut": 1}
