"""The page's Try view, in Chromium."""

import io
import json
import subprocess

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from benchmarks.service.processes import Server
from foveate.core.pretrained.weights import DETR
from tests import hub, pictures
from tests.browser import (
    EXAMPLES,
    MARKUP,
    PHONE,
    corners,
    drag,
    drop,
    overflows,
    paste,
    pick,
    press,
    shown_boxes,
    stored_sideways,
    tab,
)

pytestmark = pytest.mark.slow

SCENE = (EXAMPLES / "scene.jpg").read_bytes()


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("try"), worker=False, default_model="demo") as server:
        yield server


def settled(page, name="scene.jpg"):
    """The stage, once it shows this file's answer."""
    expect(page.get_by_role("img", name=name, exact=True).first).to_be_visible()
    expect(page.locator(".pane[aria-busy]")).to_have_count(0)
    return page.locator(".stage").first


def detections(server, image, model="demo", **options):
    reply = server.http.post("/v1/detect", content=image, params={"model": model, **options})
    found = reply.json()["detections"]
    assert found
    return found


def test_it_opens_on_a_sample_with_the_boxes_that_the_api_gives(page, server):
    page.goto("/")
    stage = settled(page)
    found = detections(server, SCENE)
    assert shown_boxes(stage, (512, 512)) == pytest.approx(corners(found), abs=0.5)
    expect(page.locator(".found .label")).to_have_text([each["label"] for each in found])
    expect(page.locator(".figures")).to_contain_text("on the server")


def test_each_model_comes_with_a_line_on_its_purpose_and_with_its_own_samples(page):
    page.goto("/")
    settled(page)
    expect(page.locator(".settings")).to_contain_text("knows only emoji")
    page.get_by_label("Model", exact=True).select_option("demo-paper")
    settled(page, "paper.jpg")
    expect(page.locator(".settings")).to_contain_text("The 2018 paper's system")
    press(page, "Sample 3")
    settled(page, "paper-3.jpg")


def test_by_default_photos_go_to_common_whose_download_shows(browser, tmp_path):
    with (
        hub.serving(DETR, DETR.fetch().read_bytes()) as slow,
        Server(tmp_path, {"HF_ENDPOINT": slow.url}, worker=False, weights_dir=tmp_path / "weights") as server,
        tab(browser, server.url) as page,
    ):
        slow.pause, slow.limit = 0, 50_000_000
        page.goto("/")
        expect(page.get_by_role("img", name="photo.jpg")).to_be_visible()
        expect(page.locator("#toasts")).to_contain_text("50 of 167 MB")
        slow.release()
        expect(page.locator(".found .label")).to_have_text(["person", "cell phone"])
        expect(page.locator("#toasts")).to_be_empty()

        pick(page, "Choose an image", {"mine.jpg": (EXAMPLES / "photo-3.jpg").read_bytes()})
        expect(page.locator(".found .label").first).to_have_text("cup")
        page.get_by_label("Model", exact=True).select_option("demo")
        expect(page.locator(".findings")).not_to_contain_text("cup")
        settled(page, "mine.jpg")


def test_the_slider_hides_less_confident_boxes(page, server):
    page.goto("/#/try/demo-paper")  # its shares of six votes differ from window to window
    frames = settled(page, "paper.jpg").locator(".frame")
    every = detections(server, (EXAMPLES / "paper.jpg").read_bytes(), "demo-paper")
    expect(frames).to_have_count(len(every))
    page.get_by_role("slider").fill("0.9")
    sure = [each for each in every if each["confidence"] >= 0.9]
    assert len(sure) < len(every)
    expect(frames).to_have_count(len(sure))


@pytest.mark.parametrize("format", ["JPEG", "WEBP", "TIFF"])
def test_a_sideways_file_is_shown_upright_under_its_boxes(page, server, format):
    upright = np.pad(np.array(Image.open(io.BytesIO(SCENE))), ((0, 128), (0, 0), (0, 0)), mode="edge")
    file = stored_sideways(upright, format)
    page.goto("/")
    pick(page, "Choose an image", {"phone": file})
    stage = settled(page, "phone")
    assert shown_boxes(stage, (512, 640)) == pytest.approx(corners(detections(server, file)), abs=0.5)

    def coarse(image):
        return np.array(image.convert("L").resize((16, 20), Image.Resampling.BOX), float)

    on_screen = coarse(Image.open(io.BytesIO(stage.screenshot())))
    assert np.corrcoef(on_screen.ravel(), coarse(Image.fromarray(upright)).ravel())[0, 1] > 0.8


def test_an_image_can_be_dropped_pasted_or_taken_from_the_samples(page):
    page.goto("/")
    settled(page)
    drop(page.get_by_role("heading", level=1), {f"{MARKUP}.jpg": SCENE})
    settled(page, f"{MARKUP}.jpg")
    paste(page, {"pasted.png": pictures.png(np.full((90, 160, 3), 128, np.uint8))})
    settled(page, "pasted.png")
    expect(page.locator(".findings")).to_contain_text("0 objectsin 160 × 90")
    press(page, "Sample 2")
    settled(page, "scene-2.jpg")


def test_a_file_that_is_no_image_gets_the_servers_reason(page, server):
    page.goto("/")
    pick(page, "Choose an image", {"notes.jpg": b"not an image"})
    reason = server.http.post("/v1/detect", content=b"not an image").json()["detail"]
    expect(page.get_by_role("alert")).to_contain_text(reason)
    expect(page.locator(".frame")).to_have_count(0)


def test_two_models_and_their_attention_stand_side_by_side(page, server):
    page.goto("/")
    page.get_by_role("switch", name="Compare two models").check()
    second = page.locator(".pane").last
    second.get_by_label("Model").select_option("demo-paper")
    settled(page)
    expected = corners(detections(server, SCENE, "demo-paper"))
    assert shown_boxes(second.locator(".stage"), (512, 512)) == pytest.approx(expected, abs=0.5)

    page.get_by_role("switch", name="Show attention").check()
    maps = page.get_by_role("img", name="How attention saw the image")
    expect(maps).to_have_count(2)
    assert maps.first.get_attribute("src") != maps.last.get_attribute("src")


def test_the_copied_command_gives_the_same_answer_whatever_the_file_is_called(page, server, tmp_path):
    name = "it's $HOME; `id`, a.jpg"
    (tmp_path / name).write_bytes(SCENE)
    page.goto("/")
    pick(page, "Choose an image", {name: SCENE})
    settled(page, name)
    page.get_by_role("slider").fill("0.3")
    press(page, "Copy as curl")
    expect(page.get_by_text("Copied.")).to_be_visible()
    command = page.evaluate("navigator.clipboard.readText()")
    reply = subprocess.run(["sh", "-c", command], cwd=tmp_path, capture_output=True, check=True)
    assert json.loads(reply.stdout)["detections"] == detections(server, SCENE, min_confidence=0.3)


def test_a_corrected_result_becomes_an_example(page, server):
    page.goto("/")
    settled(page)
    found = detections(server, SCENE)
    page.get_by_role("button", name="Wrong").first.click()
    page.keyboard.press("Delete")
    page.keyboard.down("Shift")
    drag(page.locator("dialog .stage"), (512, 512), (10, 20, 60, 90))
    page.keyboard.up("Shift")
    page.keyboard.type(MARKUP)
    press(page, "Save")
    page.get_by_label("Name").fill("corrected")
    press(page, "Save the example")
    expect(page.get_by_role("link", name="Train corrected")).to_be_visible()

    [example] = server.http.get("/v1/models/corrected/examples").json()["examples"]
    assert [box["label"] for box in example["boxes"]] == [*(each["label"] for each in found[1:]), MARKUP]
    assert corners(example["boxes"]) == pytest.approx(
        np.vstack([corners(found[1:]), (10, 20, 60, 90)]), abs=1
    )


def test_it_fits_a_phone_and_follows_or_overrides_the_systems_theme(browser, server):
    def brightness():
        return np.array(Image.open(io.BytesIO(page.screenshot())).convert("L"))[2, 2]

    with tab(browser, server.url, viewport=PHONE, color_scheme="dark") as page:
        page.goto("/")
        page.get_by_role("switch", name="Compare two models").check()
        settled(page)
        assert not overflows(page)
        assert brightness() < 50
        press(page, "Switch between light and dark")
        page.reload()
        settled(page)
        assert brightness() > 200
