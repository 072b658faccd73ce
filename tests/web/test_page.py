"""The page in a real browser."""

import os
import re
import shutil
import sys

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from retrieval.images import decode, load
from tests.picture_files import encoded
from tests.scenes import edited, fill, jpeg, scene, write

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="no chromium on PATH")
expect.set_options(timeout=120_000)  # the first search may have to compile


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def visit(browser, serve):
    """Open a new server's page. Any script error, breach of the content policy or foreign request fails the test."""
    faults, context = [], browser.new_context()

    def open_page(path="", **options):
        home, page = str(serve(**options).base_url).rstrip("/"), context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
        page.on("request", lambda request: home in request.url or faults.append(request.url))
        page.goto(f"{home}/{path}")
        return page

    yield open_page
    context.close()
    assert not faults


def pick(page, data, name="query.png"):
    page.set_input_files("#file", {"name": name, "mimeType": "application/octet-stream", "buffer": data})


def result_names(page):
    return page.locator("#results .name")


def test_a_result_is_outlined_compared_and_searched_from(visit, library):
    page = visit()
    pick(page, encoded(edited(0).transpose(Image.Transpose.FLIP_LEFT_RIGHT), "TIFF"))
    expect(page.locator("#verdict")).to_have_text("3 matches")
    expect(page.locator("#results .frame:has(img):has(polygon)")).to_have_count(3)

    page.get_by_role("button", name="0.jpg").press("Enter")
    expect(page.locator("#points-label")).to_have_text(re.compile(r"\d+ matching points"))
    expect(page.locator("#fade")).to_be_enabled()
    page.uncheck("#show-points")
    views = []
    for fade in ("0", "100"):
        page.fill("#fade", fade)
        views.append(decode(load(page.locator("#stage .frame").last.screenshot())).rgb.astype(int))
    assert 0 < np.abs(views[0] - views[1]).mean() < 4  # aligned: the query covers the result with nearly its own pixels

    page.click("#again")
    expect(page.locator("#query-name")).to_have_text("0.jpg")
    expect(result_names(page)).to_have_text(["twin.jpg", "edit.tif"])
    page.go_back()
    expect(page.locator("#verdict")).to_have_text("3 matches")


def test_a_detail_is_chosen_by_pointer_or_by_keyboard(visit, library):
    page = visit()
    pick(page, encoded(np.hstack([scene(1), scene(2)]), "PNG"))
    expect(result_names(page)).to_have_count(2)
    box = page.locator("#query").bounding_box()
    page.mouse.move(box["x"] + box["width"] * 0.55, box["y"] + 8)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] + 30, box["y"] + box["height"])
    page.mouse.up()
    expect(result_names(page)).to_have_text(["2.jpg"])
    page.click("#whole")
    expect(result_names(page)).to_have_count(2)
    for key in ["ArrowLeft"] * 6 + ["Shift+ArrowLeft", "Enter"]:
        page.press("#query", key)
    expect(result_names(page)).to_have_text(["1.jpg"])


@pytest.mark.parametrize("event", ["DragEvent('drop', {dataTransfer: d", "ClipboardEvent('paste', {clipboardData: d"])
def test_a_picture_is_dropped_or_pasted(visit, library, event):
    page = visit("#library")
    script = "const d = new DataTransfer(); d.items.add(new File([new Uint8Array(data)], 'a.jpg'));"
    page.evaluate(f"data => {{ {script} dispatchEvent(new {event}}})) }}", list(jpeg(2)))
    expect(result_names(page)).to_have_text(["2.jpg"])


def test_empty_and_failed_searches_say_why(visit, library):
    page = visit()
    os.remove(library["1.jpg"])
    for data, words in [
        (jpeg(1), "The file is gone"),
        (jpeg(7), "Nothing in the library shows this"),
        (encoded(Image.new("L", (90, 90)), "PNG"), "too little detail"),
        (b"just words", "Not a picture"),
    ]:
        pick(page, data)
        expect(page.locator("#results")).to_contain_text(words)
    page.route("**/api/query*", lambda route: route.abort(), times=1)
    pick(page, jpeg(2))
    page.get_by_role("button", name="Try again").click()
    expect(result_names(page)).to_have_text(["2.jpg"])


def test_the_library_is_paged_and_fits_a_phone(visit, index, photos):
    page = visit("#library")
    page.set_viewport_size({"width": 360, "height": 700})
    expect(page.locator("#images")).to_contain_text("The index is empty")
    fill(photos, range(125))
    index.sync(photos)
    page.reload()
    expect(page.locator("#images .name")).to_have_count(120)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.get_by_role("link", name="Next page").click()
    expect(page.locator("#images img")).to_have_count(5)


def test_names_stay_text(visit, index, photos):
    name = "<img src=x onerror=alert(1)>&amp;#?%+'\""
    index.add(jpeg(1), name, {"note": "<b>bold</b>"}, thumbnail=True)
    if sys.platform == "linux":
        index.add(write(photos / os.fsdecode(b"caf\xe9.jpg"), jpeg(2)))
    page = visit("#library")
    expect(page.locator("#images .frame img")).to_have_count(len(index))
    page.get_by_role("link", name=name).click()
    expect(page.locator("#query-name")).to_have_text(name)
    pick(page, jpeg(1))
    page.get_by_role("button", name=name).click()
    expect(page.locator("#compare-path")).to_contain_text("<b>bold</b>")


def test_duplicates_show_what_to_keep(visit, library):
    page = visit("#duplicates")
    expect(page.locator("#groups .badge")).to_have_text(["Keep", "Identical file", "Edited copy"])
    page.select_option("#mode", "identical")
    expect(page.locator("#groups .card img")).to_have_count(2)


def test_the_token_is_asked_for_or_taken_from_the_link(visit, library):
    page = visit("#library", token="secret")
    for token in ("wrong", "secret"):
        page.fill("#token", token)
        page.press("#token", "Enter")
    expect(page.locator("#images img")).to_have_count(5)
    page = visit("#token=secret", token="secret")
    expect(page.locator("#total")).to_have_text("5 images")
    assert "secret" not in page.url


def test_the_openapi_page_tries_a_route(visit, library):
    page = visit("docs")
    entry = page.locator("details", has=page.locator("[data-path='api/query']"))
    entry.locator("summary").click()
    entry.locator("[name=image]").set_input_files(library["2.jpg"])
    entry.get_by_role("button", name="Send").click()
    expect(entry.locator("output")).to_contain_text('"kind": "identical"')


def test_a_thumbnail_is_asked_for_again_when_the_server_is_busy(visit, library):
    page = visit()
    busy = {"status": 503, "headers": {"Retry-After": "1"}, "json": {"error": "busy"}}
    page.route("**/api/thumbnail*", lambda route: route.fulfill(**busy), times=2)
    page.get_by_role("link", name="Browse the library").click()
    expect(page.locator("#images img")).to_have_count(len(library))
