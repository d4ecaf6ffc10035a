"""The page in front of a server that wants a key, or that is gone."""

import pytest
from playwright.sync_api import expect

from benchmarks.service.processes import Server
from tests.browser import EXAMPLES, press

pytestmark = pytest.mark.slow

KEY, READ_KEY = "open-sesame", "look-only"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(
        tmp_path_factory.mktemp("access"), worker=False, api_key=KEY, read_key=READ_KEY, default_model="demo"
    ) as server:
        server.http.put("/v1/collections/photos", json={"descriptor": "htm"}).raise_for_status()
        scene = (EXAMPLES / "scene.jpg").read_bytes()
        server.http.put("/v1/collections/photos/images/a.jpg", content=scene).raise_for_status()
        yield server


def enter(page, key):
    page.get_by_role("dialog").get_by_label("Key", exact=True).fill(key)
    page.keyboard.press("Enter")


def test_it_asks_until_the_key_is_right_and_never_shows_it(page):
    page.goto("/")
    enter(page, "wrong ключ")
    expect(page.get_by_role("dialog")).to_contain_text("did not accept that key")
    enter(page, KEY)
    press(page, "Copy as curl")
    expect(page.locator("pre")).to_contain_text("Bearer $FOVEATE_API_KEY")
    assert KEY not in page.content()
    page.reload()
    expect(page.locator(".stage")).to_be_visible()
    assert page.evaluate("localStorage.length") == 0


def test_a_remembered_key_serves_another_tab(page):
    page.goto("/")
    page.get_by_role("switch", name="Remember it in this browser").check()
    enter(page, KEY)
    expect(page.locator(".stage")).to_be_visible()
    other = page.context.new_page()
    other.goto("/")
    expect(other.locator(".stage")).to_be_visible()


def test_declining_to_give_a_key_leaves_a_way_back(page):
    page.goto("/#/search")  # two requests at once, and one prompt
    press(page, "Cancel")
    expect(page.get_by_role("alert")).to_contain_text("needs a key")
    press(page, "Try again")
    enter(page, KEY)
    expect(page.get_by_role("heading", name="photos")).to_be_visible()


def test_the_read_key_searches_with_thumbnails_and_is_told_that_it_cannot_write(page):
    page.goto("/#/search")
    with page.expect_response("**/v1/pictures/*") as thumbnail:
        enter(page, READ_KEY)
    assert thumbnail.value.ok
    press(page, "Search by a.jpg")
    expect(page.locator(".results .number")).to_have_text("1.00")
    press(page, "Delete")
    press(page.get_by_role("dialog"), "Delete")
    expect(page.get_by_role("alert")).to_contain_text("read key")


def test_a_server_that_cannot_be_reached_is_named_as_the_cause(page):
    page.goto("/")
    enter(page, KEY)
    expect(page.locator(".stage")).to_be_visible()
    page.context.set_offline(True)
    page.get_by_role("link", name="Search").click()
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    page.context.set_offline(False)
    press(page, "Try again")
    expect(page.get_by_role("heading", name="photos")).to_be_visible()
