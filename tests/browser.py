"""Real Chromium, and the gestures and measurements that the page's tests share."""

import base64
import shutil
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image
from playwright.sync_api import expect, sync_playwright

from tests import pictures

EXAMPLES = Path(__file__).parent.parent / "examples"
MARKUP = "<img src=x>"
PATIENCE = 60_000  # milliseconds; a busy machine must not fail a test
JOB_PATIENCE = 900_000
PHONE = {"width": 360, "height": 740}

TRANSFER = """files => {
    const transfer = new DataTransfer();
    for (const [name, text] of files) {
        transfer.items.add(new File([Uint8Array.from(atob(text), (c) => c.charCodeAt(0))], name));
    }
    return transfer;
}"""


@contextmanager
def chromium():
    program = shutil.which("chromium")
    assert program, "The page's tests need `chromium` on PATH."
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic"])


@contextmanager
def tab(browser, url, **options):
    """A page that may not crash, break its security policy, or ask for a missing file or another host."""
    options = {"viewport": {"width": 1280, "height": 800}, "reduced_motion": "reduce"} | options
    context = browser.new_context(base_url=url, permissions=["clipboard-read", "clipboard-write"], **options)
    context.set_default_timeout(PATIENCE)
    page, faults = context.new_page(), []

    def check_request(request):
        if not request.url.startswith((url, "data:", "blob:")):
            faults.append(f"an outside request: {request.url}")

    def check_response(response):
        failed = response.status >= 500 and "retry-after" not in response.headers
        if failed or (response.status == 404 and "/v1/" not in response.url):
            faults.append(f"{response.status} for {response.url}")

    page.on("request", check_request)
    page.on("response", check_response)
    page.on("pageerror", lambda error: faults.append(error.stack))
    page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
    try:
        yield page
    finally:
        context.close()
    assert not faults, faults


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def pick(page, button, files):
    with page.expect_file_chooser() as chooser:
        press(page, button)
    chooser.value.set_files([{"name": n, "mimeType": "", "buffer": data} for n, data in files.items()])


def _transfer(page, files):
    return page.evaluate_handle(TRANSFER, [[n, base64.b64encode(data).decode()] for n, data in files.items()])


def drop(target, files):
    target.dispatch_event("drop", {"dataTransfer": _transfer(target.page, files)})


def drop_folder(target, folder):
    """Through the browser's own drag and drop, since a script cannot make a folder."""
    origin, extent = _bounds(target)
    x, y = (origin + extent / 2).tolist()
    data = {"items": [], "files": [str(folder)], "dragOperationsMask": 1}
    devtools = target.page.context.new_cdp_session(target.page)
    for kind in ("dragEnter", "dragOver", "drop"):
        devtools.send("Input.dispatchDragEvent", {"type": kind, "x": x, "y": y, "data": data})


def paste(page, files):
    send = "clipboardData => document.dispatchEvent(new ClipboardEvent('paste', { clipboardData }))"
    page.evaluate(send, _transfer(page, files))


def _bounds(locator):
    box = locator.bounding_box()
    return np.array([box["x"], box["y"]]), np.array([box["width"], box["height"]])


def _on_screen(stage, size, xyxy):
    """Two pixels of an image of this size, wherever the stage shows it."""
    stage.scroll_into_view_if_needed()
    origin, extent = _bounds(stage)
    return origin + np.reshape(xyxy, (2, 2)) * extent / size


def swipe(stage, size, xyxy):
    path = [[{"x": x, "y": y}] for x, y in np.linspace(*_on_screen(stage, size, xyxy), 4).tolist()]
    devtools = stage.page.context.new_cdp_session(stage.page)
    for kind, points in zip(["Start", "Move", "Move", "Move", "End"], [*path, []], strict=True):
        devtools.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})


def drag(stage, size, xyxy):
    start, end = _on_screen(stage, size, xyxy).tolist()
    mouse = stage.page.mouse
    mouse.move(*start)
    mouse.down()
    mouse.move(*end, steps=3)
    mouse.up()


def shown_boxes(stage, size):
    """Where the frames are on the screen, in pixels of an image of this size."""
    origin, extent = _bounds(stage.locator("img"))
    frames = [_bounds(frame) for frame in stage.locator(".frame").all()]
    return np.array([(np.array([at, at + sides]) - origin).ravel() for at, sides in frames]) * np.tile(
        size / extent, 2
    )


def corners(items):
    return np.array([[item["box"][key] for key in ("x_min", "y_min", "x_max", "y_max")] for item in items])


def stored_sideways(rgb, format="JPEG"):
    """A file as a phone held upright writes it: turned pixels, and an EXIF tag that turns them back."""
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    return pictures.saved(Image.fromarray(np.rot90(rgb)), format, exif=exif)


def overflows(page):
    return page.evaluate("document.documentElement.scrollWidth > document.documentElement.clientWidth")
