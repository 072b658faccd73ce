"""One picture, saved in each format, orientation, depth and kind of transparency, is found with the right outline."""

import numpy as np
import pytest
from PIL import Image

from retrieval import Index
from tests.picture_files import dng, encoded, heic, jxl, oriented
from tests.scenes import scene

IMAGE = scene(5, (643, 481))
RGB, GREY = np.asarray(IMAGE), np.asarray(IMAGE.convert("L"))
CORNERS = [[99.5, 49.5], [499.5, 49.5], [499.5, 349.5], [99.5, 349.5]]
FORMS = {
    **{name: lambda name=name: encoded(RGB, name) for name in ("WEBP", "AVIF", "GIF", "BMP", "PPM", "JPEG2000")},
    **{f"orientation {n}": lambda n=n: oriented(RGB, "JPEG", n) for n in range(1, 9)},
    "heic": lambda: heic(RGB),
    "jxl": lambda: jxl(RGB, effort=1),
    "raw": lambda: dng(RGB, 6),
    "cmyk": lambda: encoded(IMAGE.convert("CMYK"), "JPEG"),
    "16 bits": lambda: encoded(GREY.astype(np.uint16) * 257, "PNG"),
    "12 bits": lambda: encoded(GREY.astype(np.uint16) * 16, "TIFF"),
    "float": lambda: encoded(GREY.astype(np.float32) / 255, "TIFF"),
    "alpha": lambda: encoded(np.dstack([RGB, np.full_like(GREY, 200)]), "PNG"),
    "white ink": lambda: encoded(np.dstack([np.full_like(GREY, 255), GREY]), "PNG"),
    "black ink": lambda: encoded(np.dstack([np.zeros_like(GREY), 255 - GREY]), "PNG"),
    "palette": lambda: encoded(IMAGE.convert("P", palette=Image.Palette.ADAPTIVE), "PNG", transparency=0),
}


@pytest.fixture(scope="module")
def hits(tmp_path_factory):
    with Index(tmp_path_factory.mktemp("index")) as index:
        index.add_many([make() for make in FORMS.values()], list(FORMS))
        return {hit.id: hit for hit in index.query(RGB[50:350, 100:500], top=len(FORMS))}


@pytest.mark.parametrize("name", FORMS)
def test_a_crop_is_outlined_in_each_form(hits, name):
    hit = hits[name]
    assert (hit.width, hit.height, hit.mirrored) == (643, 481, False)
    distances = np.linalg.norm(np.array(CORNERS)[:, None] - hit.outline, axis=2)
    assert distances.min(1).max() < 1
