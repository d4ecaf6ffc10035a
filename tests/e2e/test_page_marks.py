"""Teaching from a few marks in the page, and changing a label everywhere, in Chromium."""

import numpy as np
import pytest
from playwright.sync_api import expect

from benchmarks.service.processes import Server
from foveate.core import boxes
from tests import pictures
from tests.browser import JOB_PATIENCE, MARKUP, corners, drag, pick, press
from tests.e2e.test_page_teach import examples, open_photo, save, train

pytestmark = pytest.mark.slow

SIZE = (400, 400)
FIELD = pictures.scene(np.random.default_rng(1), ["disc"] * 14 + ["star"] * 3, SIZE, 56)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("marks"), worker_niceness=0) as server:
        yield server


def mark(page, stage):
    for n, box in enumerate(FIELD.xyxy[:4]):
        drag(stage, SIZE, box)
        if not n:
            page.keyboard.type("disc")


def test_find_the_rest_adds_the_look_alikes_as_one_step(page, server):
    stage = open_photo(page, "rest", pictures.jpeg(FIELD.rgb))
    press(page, "Find the rest")
    expect(page.locator("dialog")).to_contain_text("First box")
    mark(page, stage)
    for button, frames in ("Find the rest", 14), ("Undo", 4), ("Find the rest", 14):
        press(page, button)
        expect(stage.locator(".frame")).to_have_count(frames, timeout=JOB_PATIENCE)
    save(page)
    [stored] = examples(server, "rest")
    assert (boxes.iou(FIELD.xyxy[:14], boxes.as_boxes(corners(stored["boxes"]))).max(1) > 0.6).all()


def test_a_training_on_a_few_marks_shows_what_it_taught_itself(page, server):
    page.goto("/#/teach/marks")
    page.get_by_label("I box only a few").check()
    pick(page, "Choose files", {"field.jpg": pictures.jpeg(FIELD.rgb)})
    mark(page, page.locator("dialog .stage"))
    save(page)
    expect(page.locator(".examples")).to_contain_text("4 boxes, partial")
    train(page)
    expect(page.locator(".scores")).to_contain_text("What it taught itself", timeout=JOB_PATIENCE)
    expect(page.locator(".scores .tile rect")).to_have_count(10)


def test_a_label_is_renamed_and_removed_and_unlabelled_photos_have_a_filter(page, server):
    path = "/v1/models/labels/examples"
    for n, label in enumerate([{"label": "nut"}, {"label": "bolt"}, {}]):
        server.http.post(path, content=pictures.png(FIELD.rgb[n:]), params=label).raise_for_status()
    page.goto("/#/teach/labels")
    page.locator(".examples .pill", has_text="Unlabelled").click()
    expect(page.locator(".examples .tile")).to_have_text(["unlabelled"])
    page.locator(".examples .pill", has_text="nut").click()
    press(page, "Rename the label")
    page.get_by_label("New name").fill(MARKUP)
    save(page, "Rename")
    page.locator(".examples .pill", has_text="bolt").click()
    press(page, "Remove the label")
    save(page, "Remove")
    assert server.http.get(path).json()["labels"] == {MARKUP: 1}
