"""Make docs/img/page.jpg: a real search in a real browser, over photos from scikit-image's wheel.

It needs the `test` extra, and chromium on PATH. The photos on show are by Rachel Michetti (coffee, CC0),
Stefan van der Walt (cat, CC0), NASA (astronaut, public domain) and SpaceX (rocket, public domain).
"""

import shutil
import tempfile
from pathlib import Path

from PIL import Image, ImageOps
from playwright.sync_api import expect, sync_playwright
from skimage import data

from retrieval import Index
from scripts.benchmarks.serving import serving

OUTPUT = Path(__file__).parents[2] / "docs" / "img" / "page.jpg"
RENAME_FOLDERS = (
    "folders => folders.forEach(folder => folder.textContent = '~/Pictures')"  # in place of the scratch one
)


def lay_out(scratch: Path) -> tuple[Path, Path]:
    """A folder with one photo in three guises among others, and a turned crop of that photo to search with."""
    (photos := scratch / "photos").mkdir()
    originals = {name: Image.fromarray(getattr(data, name)()) for name in ("coffee", "cat", "astronaut", "rocket")}
    collage = Image.new("RGB", (1230, 830), "white")
    for place, (name, photo) in enumerate(originals.items()):
        photo.save(photos / f"{name}.jpg", quality=92)
        collage.paste(
            ImageOps.fit(photo, (600, 400), centering=(0.5, 0)), (620 - place % 2 * 610, 10 + place // 2 * 410)
        )
    collage.save(photos / "collage.jpg")
    coffee = originals["coffee"]
    ImageOps.mirror(coffee).convert("L").resize((420, 280)).save(photos / "newsletter.png")
    coffee.rotate(14, Image.Resampling.BICUBIC).crop((130, 50, 480, 340)).save(scratch / "screenshot.png")
    return photos, scratch / "screenshot.png"


def photograph(address: str, query: Path) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1200, "height": 500}, device_scale_factor=1.5)
        page.goto(address)
        page.set_input_files("#file", query)
        expect(page.locator("#results img")).to_have_count(3, timeout=300_000)
        page.get_by_text(str(query.parent.resolve())).evaluate_all(RENAME_FOLDERS)
        page.screenshot(path=OUTPUT, quality=85)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        photos, query = lay_out(Path(scratch))
        with Index(Path(scratch, "index")) as index:
            index.sync(photos)
        with serving(index.path) as (address, _):
            photograph(address, query)


if __name__ == "__main__":
    main()
