import io
import json

import numpy as np
import pytest
from PIL import Image

from tests import pictures
from tests.service import assert_tidy, dataset, photo, refused

EXAMPLES = "/v1/models/tools/examples"
BOX = {"x_min": 4.5, "y_min": 8, "x_max": 40, "y_max": 60}


def imported(api, files, path=EXAMPLES):
    archive = pictures.zipped(files) if isinstance(files, dict) else files
    job = api.finish(api.post(f"{path}/import", content=archive))
    assert job["state"] == "succeeded", job["error"]
    return job["result"]["imported"]


def test_an_example_is_added_corrected_and_deleted(api):
    boxes = [{"label": "止血钳", "box": BOX, "confidence": 0.9}]
    added = api.post(EXAMPLES, files={"image": ("a.png", photo(0))}, data={"boxes": json.dumps(boxes)}).json()
    path = f"{EXAMPLES}/{added['id']}"
    assert (added["name"], added["kind"], added["boxes"]) == (
        "a.png",
        "photo",
        [{"label": "止血钳", "box": BOX}],
    )
    assert api.json(path) == added
    assert api.get(added["original_url"]).content == photo(0)

    assert api.put(path, json={"boxes": []}).json()["boxes"] == []
    assert api.put(path, content='{"label": "<b>"}').json()["label"] == "<b>"
    refused(api.put(path, json={"boxes": [{"label": "a", "box": BOX | {"x_max": 1}}]}), 400, "Box 1")
    refused(api.put(path, json={}), 422, "either")
    refused(api.put(path, content=photo(0)), 422)
    refused(api.post(EXAMPLES, content=photo(1), params={"label": "a", "boxes": "[]"}), 422, "either")
    assert api.json(EXAMPLES)["labels"] == {"<b>": 1}

    assert api.delete(path).status_code == 204
    refused(api.get(path), 404)
    refused(api.get(added["thumbnail_url"]), 404)
    assert_tidy(api.installation)


def test_the_list_is_paged_filtered_and_newest_first(api):
    imported(api, dataset(count=3))
    last = api.post(EXAMPLES, content=photo(0), params={"label": "star"}).json()
    pages = [api.json(EXAMPLES, label="star", limit=3, offset=offset) for offset in (0, 3)]
    assert [(len(page["examples"]), page["total"]) for page in pages] == [(3, 4), (1, 4)]
    assert pages[0]["examples"][0] == last
    assert pages[0]["labels"] == {"disc": 3, "square": 3, "star": 4}


def test_previews_are_upright_and_keep_transparency(open_api):
    api = open_api()
    exif = Image.Exif()
    exif[0x0112] = 6
    turned = pictures.saved(np.zeros((300, 600, 3), np.uint8), "JPEG", exif=exif)
    cutout = pictures.png(pictures.cutout("star", np.random.default_rng(0)))
    added = [api.post(EXAMPLES, content=data, params={"label": "a"}).json() for data in (turned, cutout)]
    shown = [Image.open(io.BytesIO(api.get(each["thumbnail_url"]).content)) for each in added]
    assert [(image.size, image.mode) for image in shown] == [((128, 256), "RGB"), ((128, 128), "RGBA")]
    reply = api.post("/v1/preview?side=64", content=turned)
    assert (reply.headers["Image-Width"], reply.headers["Image-Height"]) == ("300", "600")
    assert (Image.open(io.BytesIO(reply.content)).size, reply.headers["Content-Type"]) == (
        (32, 64),
        "image/jpeg",
    )


def test_an_image_seen_before_gets_new_labels_but_never_loses_them_to_a_missing_file(api):
    files = {"images/a.png": photo(0), "images/b.png": photo(1), "data.yaml": "names: [nut, bolt]"}
    first = imported(
        api, files | {"labels/a.txt": "0 .5 .5 .2 .2", "labels/b.txt": "0 .5 .5 .2 .2", "c.png": "?"}
    )
    again = imported(api, files | {"labels/a.txt": "1 .5 .5 .2 .2"})
    assert (first["images"], first["replaced"], [each["file"] for each in first["skipped"]]) == (
        2,
        0,
        ["c.png"],
    )
    assert again["replaced"] == 2
    assert api.json(EXAMPLES)["labels"] == {"bolt": 1, "nut": 1}
    assert_tidy(api.installation)


def test_an_export_imports_again_without_loss(api):
    def described(path):
        keys = ("id", "name", "kind", "label", "boxes", "split")
        return sorted(json.dumps([each[key] for key in keys]) for each in api.json(path)["examples"])

    imported(api, dataset())
    imported(api, {f"test/{name}": data for name, data in pictures.photo_files(2).items()})
    api.post(EXAMPLES, content=photo(0), params={"boxes": "[]"})
    imported(api, api.get(f"{EXAMPLES}/export").content, "/v1/models/twin/examples")
    assert described("/v1/models/twin/examples") == described(EXAMPLES)
    assert len(described(EXAMPLES)) == 9
    assert sum(each.endswith('"test"]') for each in described(EXAMPLES)) == 2


def test_a_correction_keeps_the_outlines_of_the_boxes_that_it_leaves_alone(open_api, tmp_path):
    api = open_api()
    shapes = [
        {"label": "nut", "shape_type": "polygon", "points": [[x + 0.1, 5], [x + 30, 9], [x + 10, 40]]}
        for x in (2, 50)
    ]
    imported(api, {"a.png": photo(0), "a.json": json.dumps({"imagePath": "a.png", "shapes": shapes})})
    [example] = api.json(EXAMPLES)["examples"]
    kept, moved = example["boxes"]
    api.put(f"{EXAMPLES}/{example['id']}", json={"boxes": [moved | {"box": BOX}, kept | {"label": "bolt"}]})
    [stored] = api.installation.examples.load("tools", tmp_path)
    assert [len(outline) for outline in stored.outlines] == [0, 1]


def test_lost_files_are_named_and_importing_again_repairs_them(api):
    files = {f"nut/{i}.png": photo(i) for i in range(3)}
    imported(api, files)
    listed = {each["name"]: each for each in api.json(EXAMPLES)["examples"]}
    lost, damaged = (listed[f"nut/{i}.png"]["original_url"].partition("/v1/")[2] for i in range(2))
    api.installation.store.files.delete([lost])
    api.installation.store.files.put(damaged, b"")
    named = f"'nut/0.png' ({listed['nut/0.png']['id']})"
    assert named in api.finish(api.post("/v1/models/tools/train"))["error"]
    refused(api.get(f"{EXAMPLES}/export"), 409, named)
    refused(api.put(f"{EXAMPLES}/{listed['nut/0.png']['id']}", json={"boxes": []}), 409, named)

    assert imported(api, files)["replaced"] == 3
    assert {e["name"]: api.get(e["original_url"]).content for e in api.json(EXAMPLES)["examples"]} == files
    assert_tidy(api.installation)


@pytest.fixture
def deleted_during_saving(api, monkeypatch):
    """`nut/0.png` is an example, and is deleted after the next saving has seen that it is there."""
    imported(api, {"nut/0.png": photo(0)})
    [example], store = api.json(EXAMPLES)["examples"], api.installation.store

    def adding(kind, *arguments):
        if kind == "pictures":
            api.delete(f"{EXAMPLES}/{example['id']}").raise_for_status()
            monkeypatch.setattr(store, "adding", plain)
        return plain(kind, *arguments)

    plain = store.adding
    monkeypatch.setattr(store, "adding", adding)


@pytest.mark.usefixtures("deleted_during_saving")
def test_an_example_deleted_during_an_import_is_not_counted(api):
    result = imported(api, {"nut/0.png": photo(0), "nut/1.png": photo(1)})
    assert (result["images"], result["boxes"], result["replaced"]) == (1, 1, 0)
    assert [each["file"] for each in result["skipped"]] == ["nut/0.png"]
    assert api.json(EXAMPLES)["total"] == 1


@pytest.mark.usefixtures("deleted_during_saving")
def test_an_example_deleted_while_it_is_added_again_is_added(api):
    added = api.post(EXAMPLES, content=photo(0), params={"label": "bolt"}).json()
    assert api.get(added["original_url"]).content == photo(0)


def test_an_example_deleted_while_they_are_loaded_is_left_out(api, tmp_path, monkeypatch):
    imported(api, {"nut/0.png": photo(0)})
    [example], files = api.json(EXAMPLES)["examples"], api.installation.store.files

    def hold(*arguments):
        api.installation.examples.delete("tools", example["id"])
        return plain(*arguments)

    plain = files.hold
    monkeypatch.setattr(files, "hold", hold)
    assert api.installation.examples.load("tools", tmp_path / "scratch") == []


@pytest.mark.parametrize("file_name", [None, "boxes.json"])
def test_more_boxes_than_the_limit_holds_are_refused_by_its_name(open_api, file_name):
    form = {
        "image": photo(0),
        "boxes": (file_name, json.dumps([{"label": "thing" * 5, "box": BOX}] * 12_000)),
    }
    refused(open_api().post(EXAMPLES, files=form), 413, "FOVEATE_MAX_JSON_BYTES")
    assert len(open_api(max_json_bytes="2MiB").post(EXAMPLES, files=form).json()["boxes"]) == 12_000


def test_a_form_that_cannot_be_read_is_explained(open_api):
    api, kind = open_api(), {"Content-Type": "multipart/form-data; boundary=b"}
    refused(api.post(EXAMPLES, files={"image": photo(0)}, data={"label": ["a"] * 65}), 413, "64 fields")
    refused(api.post(EXAMPLES, content=b"--b\r\n\r\nx\r\n--b--", headers=kind), 400, "malformed")
