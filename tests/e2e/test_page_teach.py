"""The page's Teach view, in Chromium."""

import json
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect

from benchmarks.service.processes import Server, wait_for
from foveate.app.services.registry import find_pretrained
from foveate.core import model_file
from foveate.core.evaluation import Confusion, Scores
from tests import pictures
from tests.browser import (
    JOB_PATIENCE,
    MARKUP,
    PHONE,
    corners,
    drag,
    drop,
    overflows,
    pick,
    press,
    shown_boxes,
    stored_sideways,
    swipe,
    tab,
)

pytestmark = pytest.mark.slow

SIZE = (400, 600)
PHOTO = pictures.scene(np.random.default_rng(1), ("disc", "star"), SIZE)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("teach"), worker_niceness=0) as server:
        yield server


def examples(server, model):
    return server.http.get(f"/v1/models/{model}/examples").json()["examples"]


def open_photo(page, model, file=None):
    page.goto(f"/#/teach/{model}")
    pick(page, "Choose files", {"photo.jpg": file or pictures.jpeg(PHOTO.rgb)})
    stage = page.locator("dialog .stage")
    expect(stage).to_be_visible()
    return stage


def save(page, button="Save"):
    press(page, button)
    expect(page.locator("dialog")).to_have_count(0)


def keys(page, *names):
    for name in names:
        page.keyboard.press(name)


def train(page):
    press(page, "Train")
    expect(page.get_by_role("progressbar", name="Training")).to_be_visible()


def test_boxes_are_drawn_moved_and_resized_on_a_sideways_photo(page, server):
    stage = open_photo(page, "mouse", stored_sideways(PHOTO.rgb))
    drag(stage, SIZE, (150, 200, 50, 100))
    page.keyboard.type(MARKUP)
    drag(stage, SIZE, (300, 500, 450, 610))  # past the edges
    drag(stage, SIZE, (100, 150, 120, 190))  # from inside the first
    drag(stage, SIZE, (170, 240, 200, 300))  # from its corner
    save(page)

    [example] = examples(server, "mouse")
    assert [box["label"] for box in example["boxes"]] == [MARKUP, MARKUP]
    expected = np.array([(70, 140, 200, 300), (300, 500, 400, 600)])
    assert corners(example["boxes"]) == pytest.approx(expected, abs=2)
    expect(page.locator(".examples .label")).to_have_text(MARKUP)
    press(page, "Edit photo.jpg")
    expect(stage.locator(".tag")).to_have_text([MARKUP, MARKUP])
    assert shown_boxes(stage, SIZE) == pytest.approx(corners(example["boxes"]), abs=0.5)


def test_a_photo_is_labelled_with_the_keyboard_alone(page, server):
    open_photo(page, "keys")
    keys(page, "n")  # the middle 30%: 140, 210 to 260, 390; a step is 6 pixels
    page.keyboard.type("nut")
    keys(page, "Enter", "ArrowLeft", "ArrowLeft", "Shift+ArrowDown", "Alt+ArrowUp")
    keys(page, "n", "Enter")
    page.keyboard.type("bolt")
    keys(page, "Enter", "n", "1", "ArrowRight", "Delete", "Control+z", "n", "Delete", "Control+Enter")
    expect(page.locator("dialog")).to_have_count(0)

    [example] = examples(server, "keys")
    assert [box["label"] for box in example["boxes"]] == ["nut", "bolt", "nut"]
    assert corners(example["boxes"]).tolist() == [
        [128, 209, 248, 395],
        [140, 210, 260, 390],
        [146, 210, 266, 390],
    ]


def test_a_finger_draws_a_box_on_a_phone(browser, server):
    with tab(browser, server.url, viewport=PHONE, has_touch=True, is_mobile=True) as page:
        stage = open_photo(page, "touch")
        swipe(stage, SIZE, (80, 400, 300, 120))
        page.keyboard.type("disc")
        save(page)
    assert corners(examples(server, "touch")[0]["boxes"])[0] == pytest.approx([80, 120, 300, 400], abs=3)


def test_unsaved_boxes_survive_a_refusal_and_a_stray_escape(page, server):
    stage = open_photo(page, "careful")
    keys(page, "n", "Space", "Control+Enter")  # a blank label
    expect(page.locator("dialog").get_by_role("alert")).to_contain_text("label")
    keys(page, "Escape")
    press(page, "Cancel")
    expect(stage.locator(".frame")).to_have_count(1)
    keys(page, "Escape")
    press(page, "Discard")
    expect(page.get_by_text("1 photo is waiting for labels.")).to_be_visible()
    assert server.http.get("/v1/models/careful").status_code == 404


def test_a_queue_takes_whole_images_and_backgrounds_and_lists_what_is_no_image(page, server):
    rng = np.random.default_rng(0)
    files = {f"{i}.png": pictures.png(pictures.cutout("star", rng)) for i in range(3)}
    page.goto("/#/teach/queue")
    drop(
        page.locator(".dropzone"),
        files | {"notes.txt": b"hello", "wall.jpg": pictures.jpeg(pictures.ground(rng))},
    )
    whole = page.get_by_role("switch", name="One label for the whole image")
    whole.check()
    page.get_by_role("combobox", name="Label").fill("star")
    for button, following in (("Save", "1.png"), ("Save", "2.png"), ("Skip", "wall.jpg")):
        press(page, button)
        expect(page.get_by_role("dialog", name=following)).to_be_visible()
    whole.uncheck()
    save(page, "Save as background")

    expect(page.get_by_role("alert")).to_contain_text("notes.txt")
    stored = [(each["name"], each["kind"], each["label"]) for each in examples(server, "queue")]
    assert stored == [("wall.jpg", "photo", None), ("1.png", "cutout", "star"), ("0.png", "cutout", "star")]

    press(page, "Edit 0.png")
    press(page.get_by_role("dialog"), "Delete")
    press(page.get_by_role("dialog", name="Delete this example?"), "Delete")
    expect(page.locator(".examples .tile")).to_have_count(2)


def test_in_a_crowd_only_the_chosen_box_shows_its_label(page, server):
    boxes = [
        {"label": f"{x} {y}", "box": {"x_min": x, "y_min": y, "x_max": x + 30, "y_max": y + 30}}
        for x in range(0, 400, 40)
        for y in range(0, 600, 60)
    ]
    form = {"files": {"image": ("crowd.jpg", pictures.jpeg(PHOTO.rgb))}, "data": {"boxes": json.dumps(boxes)}}
    server.http.post("/v1/models/crowd/examples", **form).raise_for_status()
    page.goto("/#/teach/crowd")
    press(page, "Edit crowd.jpg")
    page.get_by_role("group", name="360 480 at").click()
    expect(page.locator(".tag:visible")).to_have_text("360 480")
    expect(page.locator(".marks .selected")).to_be_in_viewport()


def test_a_broken_zip_says_why(page):
    page.goto("/#/teach/broken")
    pick(page, "Choose files", {"cut-off.zip": pictures.zipped(pictures.cutout_files(count=1))[:-40]})
    expect(page.get_by_role("alert")).to_contain_text("zip")


def test_a_job_that_ended_out_of_sight_reports_its_result_despite_a_late_cancel(page, server):
    page.route("**/v1/jobs/*", lambda route: route.abort())
    page.goto("/#/teach/late")
    pick(page, "Choose files", {"few.zip": pictures.zipped(pictures.cutout_files(count=1))})
    expect(page.get_by_text("waiting for the server")).to_be_visible()
    wait_for(lambda: server.http.get("/v1/jobs?target=late&state=succeeded").json()["jobs"])
    with page.expect_response("**/cancel"):
        press(page, "Cancel")
    page.unroute_all()
    expect(page.get_by_text("Imported 3 images")).to_be_visible()


def test_from_a_zip_to_a_served_model_that_proposes_boxes(page, server):
    files = pictures.photo_files(6, ("disc", "star"), size=(320, 320))
    coco = json.loads(files["labels.json"])
    coco["categories"][0]["name"] = MARKUP
    # A label on bare ground in every photo, which no model can find: so there are mistakes to show.
    coco["annotations"] += [
        {"id": 100 + i, "image_id": i, "category_id": 1, "bbox": [150, 150, 20, 20]} for i in range(6)
    ]
    files |= {"labels.json": json.dumps(coco), "unlabelled.jpg": pictures.jpeg(PHOTO.rgb)}

    page.goto("/#/teach")
    press(page, "New model")
    page.get_by_label("Name").fill("shapes")
    press(page, "Create")
    expect(page.get_by_role("heading", name="shapes")).to_be_visible()
    expect(page.get_by_role("button", name="Train")).to_be_disabled()
    pick(page, "Choose files", {"shapes.zip": pictures.zipped(files)})
    expect(page.locator(".activity")).to_contain_text("Imported 6 images with 18 boxes.")
    expect(page.locator(".skipped")).to_contain_text("unlabelled.jpg")

    page.get_by_text("Advanced").click()
    page.get_by_label("Preset").select_option("fast")
    train(page)
    press(page, "Cancel")
    expect(page.get_by_text("Training was cancelled.")).to_be_visible()
    assert server.http.get("/v1/models/shapes").json()["version"] is None

    train(page)
    page.reload()  # the job goes on, and the page finds it again
    expect(page.get_by_text("Version 1 was trained")).to_be_visible(timeout=JOB_PATIENCE)
    evaluation = server.http.get("/v1/models/shapes").json()["evaluation"]
    expect(page.locator(".scores > table").get_by_role("rowheader")).to_have_text(list(evaluation["labels"]))
    expect(page.locator(".scores .figures")).to_contain_text(
        f"{int(100 * evaluation['recall'] + 0.5)}%Recall"
    )
    low, high = (int(100 * bound + 0.5) for bound in evaluation["recall_interval"])
    expect(page.locator(".scores .figures")).to_contain_text(f"likely {low}–{high}%")
    page.locator(".scores .tile button").first.click()
    expect(page.get_by_role("dialog", name=evaluation["mistakes"][0]["name"])).to_be_visible()
    keys(page, "Escape")

    photo = pictures.jpeg(pictures.scene(np.random.default_rng(9), ("disc", "star"), (320, 320)).rgb)
    found = server.http.post("/v1/detect?model=shapes", content=photo).json()["detections"]
    assert MARKUP in [each["label"] for each in found]
    assert shown_boxes(open_photo(page, "shapes", photo), (320, 320)) == pytest.approx(
        corners(found), abs=0.5
    )
    save(page)

    press(page, "Export")
    page.get_by_label("Format").select_option("Pascal VOC")
    with page.expect_download() as download:
        press(page, "Download")
    assert (
        sum(name.startswith("JPEGImages/") for name in zipfile.ZipFile(download.value.path()).namelist()) == 7
    )

    page.get_by_role("link", name="Try it").click()
    pick(page, "Choose an image", {"new.jpg": photo})
    expect(page.get_by_role("img", name="new.jpg")).to_be_visible()
    expect(page.locator(".found")).to_contain_text(MARKUP)


def with_confusion(server, name, labels, cells):
    """Uploads `demo` with these cells, largest first, in its scores."""
    model = find_pretrained(None)["demo"].served.model
    scores = replace(
        model.evaluation,
        labels=dict.fromkeys(labels, Scores(0.9, 0.9, 0.9, 40, 40)),
        confusion=tuple(Confusion(*cell) for cell in cells),
    )
    file = model_file.dump(replace(model, evaluation=scores))
    server.http.put(f"/v1/models/{name}/file", content=file).raise_for_status()


def test_the_confusion_matrix_has_a_row_for_each_true_label(page, server):
    cells = [
        ("null", "null", 40),
        (MARKUP, MARKUP, 33),
        (MARKUP, "null", 5),
        (MARKUP, None, 2),
        (None, MARKUP, 1),
    ]
    with_confusion(server, "confused", [MARKUP, "null"], cells)
    page.goto("/#/teach/confused")
    matrix = page.get_by_role("region", name="Confusion matrix")
    expect(matrix.get_by_role("rowheader")).to_have_text([MARKUP, "null", "nothing"])
    expect(matrix.locator("tbody td")).to_have_text(["33", "5", "2", "", "40", "", "1", "", ""])


def test_of_many_labels_the_matrix_shows_the_most_confused_within_a_phone(browser, server):
    labels = [f"part {n:02}" for n in range(30)]
    with_confusion(server, "many", labels, [(labels[n], None, n) for n in range(29, 0, -1)])
    with tab(browser, server.url, viewport=PHONE) as page:
        page.goto("/#/teach/many")
        expect(page.locator(".confusion").get_by_role("rowheader")).to_have_text([*labels[10:], "nothing"])
        assert not overflows(page)


def test_the_serving_version_is_chosen_and_the_model_deleted_on_a_phone(browser, server):
    file = server.http.get("/v1/models/demo/file").content
    for _ in range(2):
        server.http.put("/v1/models/copy/file", content=file).raise_for_status()
    with tab(browser, server.url, viewport=PHONE) as page:
        page.goto("/#/teach/copy")
        expect(page.get_by_role("heading", name="Scores of version 2")).to_be_visible()
        assert not overflows(page)
        press(page, "Serve version 1")
        expect(page.get_by_role("heading", name="Scores of version 1")).to_be_visible()
        assert server.http.get("/v1/models/copy").json()["version"] == 1

        press(page, "Delete")
        press(page.get_by_role("dialog"), "Delete")
        expect(page.get_by_role("link", name="copy")).to_have_count(0)
        assert server.http.get("/v1/models/copy").status_code == 404
