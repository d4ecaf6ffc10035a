"""The page's Search view, in Chromium."""

import numpy as np
import pytest
from playwright.sync_api import expect

from benchmarks.service.processes import Server
from tests import pictures
from tests.browser import (
    JOB_PATIENCE,
    MARKUP,
    PHONE,
    drag,
    drop,
    drop_folder,
    overflows,
    pick,
    press,
    stored_sideways,
    tab,
)

pytestmark = pytest.mark.slow

SIZE = (320, 480)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("search"), worker_niceness=0) as server:
        yield server


def scene(seed, *labels):
    return pictures.scene(np.random.default_rng(seed), labels, SIZE)


def collection(server, name, files):
    server.http.put(f"/v1/collections/{name}", json={"descriptor": "htm"}).raise_for_status()
    job = server.finish(server.http.post(f"/v1/collections/{name}/import", content=pictures.zipped(files)))
    assert job["state"] == "succeeded"


def shown_ids(page):
    return page.locator(".results .caption small")


def test_a_collection_is_made_filled_filtered_and_emptied(page, server):
    page.goto("/#/search")
    press(page, "New collection")
    page.get_by_label("Name").fill("mixed")
    page.get_by_label("Descriptor").select_option("htm")
    page.get_by_label("Model").select_option("common")
    press(page, "Create")
    press(page, "Add the samples")
    expect(shown_ids(page)).to_have_count(3)

    odd = f"{MARKUP} 100%?#.jpg"
    drop(page.locator(".results"), {odd: pictures.jpeg(scene(0, "star").rgb), "notes.txt": b"hello"})
    expect(page.locator(".skipped")).to_contain_text("notes.txt")
    pick(page, "Add images", {"more.zip": pictures.zipped({"a/b.jpg": pictures.jpeg(scene(1, "disc").rgb)})})
    expect(page.get_by_text("Imported 1 image.")).to_be_visible(timeout=JOB_PATIENCE)
    expect(shown_ids(page)).to_have_text([odd, "a/b.jpg", "photo-2.jpg", "photo-3.jpg", "photo.jpg"])

    label = server.http.get("/v1/collections/mixed/images/photo.jpg").json()["detections"][0]["label"]
    holding = server.http.get("/v1/collections/mixed/images", params={"label": label}).json()["images"]
    assert len(holding) < 5
    page.get_by_label("Only images with").select_option(label)
    expect(shown_ids(page)).to_have_text([image["id"] for image in holding])
    page.get_by_label("Only images with").select_option("")

    for id in (odd, "a/b.jpg"):
        press(page, f"Remove {id}")
        press(page, "Remove")
        expect(page.get_by_text(id, exact=True)).to_have_count(0)
    assert server.http.get("/v1/collections/mixed").json()["images"] == 3


def test_a_dropped_folder_keeps_its_paths_and_a_deleted_collection_leaves_the_page(page, server, tmp_path):
    (tmp_path / "trip/day 1").mkdir(parents=True)
    for name in ("trip/a.jpg", "trip/day 1/a.jpg", "trip/.DS_Store"):
        (tmp_path / name).write_bytes(pictures.jpeg(scene(0, "star").rgb))
    server.http.put("/v1/collections/0-first", json={"descriptor": "htm"}).raise_for_status()
    page.goto("/#/search")
    drop_folder(page.get_by_text("This collection is empty"), tmp_path / "trip")
    expect(shown_ids(page)).to_have_text(["trip/a.jpg", "trip/day 1/a.jpg"])
    press(page, "Delete")
    press(page.get_by_role("dialog"), "Delete")
    expect(page.get_by_text("0-first")).to_have_count(0)
    assert server.http.get("/v1/collections/0-first").status_code == 404


def test_a_stored_image_is_replaced_only_when_the_user_agrees(page, server):
    collection(server, "names", {"image.jpg": pictures.jpeg(scene(0, "star").rgb)})
    page.goto("/#/search/names")
    for answer, added, width in (("Cancel", "0 images", SIZE[0]), ("Replace", "1 image", 100)):
        pick(page, "Add images", {"image.jpg": pictures.jpeg(np.zeros((100, 100, 3), np.uint8))})
        press(page.get_by_role("dialog"), answer)
        expect(page.get_by_text(f"Added {added}.")).to_be_visible()
        assert server.http.get("/v1/collections/names/images/image.jpg").json()["image"]["width"] == width


def test_searching_by_an_image_a_dragged_region_and_a_result(page, server):
    labels = ["star", "disc", "square"] * 2
    collection(
        server, "shapes", {f"{n}{i}.jpg": pictures.jpeg(scene(i, n).rgb) for i, n in enumerate(labels)}
    )
    query = scene(10, "star", "square")
    file = stored_sideways(query.rgb)

    def ranking(content=None, **params):
        reply = server.http.post("/v1/collections/shapes/search", content=content, params=params)
        return [match["id"] for match in reply.json()["results"]]

    page.goto("/#/search/shapes")
    drop(page.locator(".query"), {"query.jpg": file})
    expect(page.locator(".results .number")).to_have_count(6)
    expect(shown_ids(page)).to_have_text(ranking(file))

    for label, box in zip(query.labels, query.xyxy, strict=True):
        with page.expect_response(lambda reply: "region=" in reply.url) as searched:
            drag(page.locator(".query .stage"), SIZE, box)
        region = searched.value.url.split("region=")[1].split("&")[0].split("%2C")
        assert np.array(region, float) == pytest.approx(box, abs=2)
        expect(shown_ids(page)).to_have_text(ranking(file, region=",".join(region)))
        expect(shown_ids(page).first).to_contain_text(label)

    press(page, "Clear")
    expect(page.locator(".results .number")).to_have_count(0)
    press(page, "Search by disc1.jpg")
    expect(page.locator(".results .number")).to_have_count(6)
    expect(shown_ids(page)).to_have_text(ranking(id="disc1.jpg"))

    page.get_by_text("More filters").click()
    page.get_by_label("Metadata").fill("no:such")
    page.keyboard.press("Enter")
    expect(page.get_by_text("No image matches")).to_be_visible()


def test_a_long_grid_comes_in_pages_and_fits_a_phone(browser, server):
    names = [f"{'long-name-' * 8}{i:02}.png" for i in range(50)]
    collection(
        server, "many", {n: pictures.png(np.full((32, 32, 3), i, np.uint8)) for i, n in enumerate(names)}
    )
    with tab(browser, server.url, viewport=PHONE) as page:
        page.goto("/#/search/many")
        expect(shown_ids(page)).to_have_text(names[:48])
        press(page, "Show more")
        expect(shown_ids(page)).to_have_text(names)
        expect(page.get_by_role("button", name="Show more")).to_have_count(0)
        assert not overflows(page)
