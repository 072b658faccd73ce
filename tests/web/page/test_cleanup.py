"""Cleaning up on the page."""

import os
from pathlib import Path

import numpy as np
import pytest
from PIL import ImageDraw
from playwright.sync_api import expect

from retrieval.images import decode, load
from tests.picture_files import encoded
from tests.scenes import fill, jpeg, scene, write
from tests.web.page.browsing import PHONE, SIDEWAYS, fits, swipe


@pytest.fixture
def retouched(index, photos):
    """Two photos, each with a cropped copy that has a white patch at (200, 150) of the photo."""
    for seed in (1, 2):
        copy = scene(seed)
        ImageDraw.Draw(copy).rectangle((185, 135, 215, 165), "white")
        write(photos / f"{seed}.png", encoded(scene(seed), "PNG"))
        write(photos / f"{seed} retouched.png", encoded(copy.crop((30, 20, 400, 300)), "PNG"))
    index.sync(photos)


def press(page, name):
    page.get_by_role("button", name=name).last.click()


def files_in(folder):
    return sorted(path.name for path in folder.iterdir() if path.is_file())


def test_spare_files_are_chosen_moved_to_the_trash_and_brought_back(visit, index, photos):
    for name in ("elsewhere/a.jpg", "trip/backup/b.jpg", "trip/c.jpg"):
        write(photos / name, jpeg(1))
    index.sync(photos)
    page = visit("#duplicates", allow_clean=True)
    expect(page.locator("#groups .badge")).to_have_text(["Keep", "Spare", "Spare"])
    page.click("#choose-under")
    page.locator("#choice-tree").get_by_role("link", name="trip").click()
    page.click("#choose-keep")
    press(page, "Folders in trip")
    page.locator("#choice-tree").get_by_role("link", name="backup").click()
    expect(page.locator("#groups .name")).to_have_text(["b.jpg", "c.jpg"])
    expect(page.locator("#savings")).to_have_text(f"1 group, {len(jpeg(1)) / 1000:.3g} KB to spare")

    press(page, "Move spare files")
    expect(page.locator("#question .path")).to_have_text([str(photos / "trip/c.jpg")])
    press(page, "Cancel")
    assert files_in(photos / "trip") == ["c.jpg"]
    press(page, "Move spare files")
    press(page, "Move to the trash")
    expect(page.locator("#duplicates")).to_contain_text("Nothing is spare")
    assert files_in(photos / "trip") == []
    page.reload()
    expect(page.locator("#trash")).to_contain_text(str(photos / ".retrieval-trash"))
    press(page, "Undo")
    expect(page.locator("#groups .name")).to_have_text(["b.jpg", "c.jpg"])
    expect(page.locator("#trash")).to_have_text("")
    assert (photos / "trip/c.jpg").read_bytes() == jpeg(1)


def test_the_page_says_how_to_allow_moving(visit, index, library):
    page = visit("#duplicates", writable=True)
    expect(page.get_by_text("start the server with --allow-clean")).to_be_visible()
    press(page, "Move spare files")
    expect(page.locator("#question code")).to_have_text(f"retrieve serve --index {index.path} --allow-clean")


def test_the_kept_file_is_marked_and_only_a_proved_one_is_spare(visit, library):
    page = visit("#duplicates?mode=views")
    expect(page.locator("#groups .badge")).to_have_text(["Keep", "Spare", "Edited copy"])
    expect(page.locator("#savings")).to_have_text(f"1 group, {len(jpeg(0)) / 1000:.3g} KB to spare")
    press(page, "0.jpg")
    expect(page.locator("#panes .visible .label")).to_have_text("Keep 0.jpg")


def test_two_copies_are_flipped_in_place_marked_and_zoomed_together(visit, retouched):
    page = visit("#duplicates?mode=copies")
    press(page, "1 retouched.png")
    mark = page.locator("#panes .visible polygon")
    expect(mark).to_have_count(1)

    def changes():
        """Where a flip changes the middle of the screen, and the box of the mark."""
        expect(page.locator("#panes img")).to_have_count(2)
        stage, views = page.locator("#panes").bounding_box(), []
        clip = {
            "x": stage["x"] + stage["width"] / 2 - 150,
            "y": stage["y"] + 80,
            "width": 300,
            "height": stage["height"] - 90,
        }
        for _ in range(2):
            views.append(decode(load(page.screenshot(clip=clip))).rgb.astype(int))
            page.keyboard.press("Space")
        rows, columns = np.nonzero(np.abs(views[0] - views[1]).max(2) > 80)
        return columns + clip["x"], rows + clip["y"], mark.bounding_box()

    widths = []
    for step in (lambda: None, lambda: page.keyboard.press("+")):
        step()
        x, y, box = changes()
        inside = (abs(x - box["x"] - box["width"] / 2) < box["width"]) & (
            abs(y - box["y"] - box["height"] / 2) < box["height"]
        )
        assert len(x) > 500 and inside.mean() > 0.95
        widths.append(box["width"])
    assert widths[1] == pytest.approx(2 * widths[0], rel=0.1)
    page.wait_for_url("**zoom=*")
    page.reload()
    expect(page.locator("#panes img")).to_have_count(2)  # each picture's arrival replaces the mark
    assert mark.bounding_box()["width"] == pytest.approx(widths[1], abs=1)
    page.go_back()
    expect(page.locator("#review")).to_be_hidden()


def test_groups_are_picked_from_and_dismissed_by_keyboard(visit, index, retouched, photos):
    page = visit("#duplicates?mode=copies", allow_clean=True)
    page.get_by_role("button", name="Compare").first.press("Enter")
    expect(page.locator("#review-title")).to_have_text("Group 1 of 2")
    picked = page.locator("#review-path").inner_text()
    page.keyboard.press("k")
    expect(page.locator("#panes .badge")).to_have_text(["To the trash", "Keep: your pick"])
    page.keyboard.press("ArrowDown")
    expect(page.locator("#review-title")).to_have_text("Group 2 of 2")
    page.keyboard.press("d")
    expect(page.get_by_role("button", name="Dismiss the group")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator("#review")).to_be_hidden()
    expect(page.locator("#groups .group")).to_have_count(1)
    assert len(index.duplicates("copies")) == 1

    with page.expect_download() as download:
        press(page, "Save as CSV")
    _, *rows = Path(download.value.path()).read_text("utf-8-sig").splitlines()
    assert [(picked in row, row.endswith("true")) for row in rows] == [(False, False), (True, True)]
    press(page, "Trash what was not picked")
    press(page, "Move to the trash")
    expect(page.locator("#duplicates")).to_contain_text("No duplicates")
    assert set(files_in(photos)) == {
        "1 retouched.png",
        "2 retouched.png",
        "2.png" if "1 retouched" in picked else "1.png",
    }


def test_back_closes_a_group_and_keeps_its_picks(visit, retouched):
    page = visit("#duplicates?mode=copies")
    press(page, "1 retouched.png")
    page.keyboard.press("k")
    page.go_back()
    expect(page.locator("#review")).to_be_hidden()
    expect(page.locator(".card", has_text="1 retouched.png").locator(".badge")).to_have_text("Keep: your pick")


def test_paging_after_files_were_deleted_shows_every_remaining_group_once(visit, index, photos):
    for folder in "ab":
        fill(photos / folder, range(30))
    index.sync(photos)
    page = visit("#duplicates")
    kept = page.locator("#groups .card:first-child .name")
    expect(kept).to_have_count(20)
    first = kept.all_inner_texts()
    later = sorted(set(files_in(photos / "a")) - set(first))
    for name in first[:5] + later[:2]:
        os.remove(photos / "b" / name)
    press(page, "Next page")
    expect(kept).to_have_count(8)
    assert sorted(kept.all_inner_texts()) == later[2:]
    page.go_back()
    expect(kept).to_have_count(20)
    assert kept.all_inner_texts()[:15] == first[5:]

    page.get_by_role("button", name="Compare").last.click()
    for key, title in (("ArrowDown", "Group 21 of 23"), ("ArrowUp", "Group 20 of 23")):
        page.keyboard.press(key)
        expect(page.locator("#review-title")).to_have_text(title)


@pytest.mark.parametrize("screen", [PHONE, SIDEWAYS])
def test_a_phone_fits_a_group_flips_by_a_tap_and_swipes_on(visit, retouched, screen):
    page = visit("#duplicates?mode=copies", screen)
    page.get_by_role("button", name="Compare").first.tap()
    expect(page.locator("#panes .visible .label")).to_contain_text("retouched")
    assert fits(page, "#panes", "#close-review", "#pick")
    page.tap("#panes")
    expect(page.locator("#panes .visible .badge")).to_have_text("Keep")
    swipe(page, "#panes", -1)
    expect(page.locator("#review-title")).to_have_text("Group 2 of 2")
