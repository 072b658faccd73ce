"""Decode no more of a picture than the caller needs, and say exactly which part the result covers."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from retrieval.errors import ArgumentError
from retrieval.images.formats import Jpeg, Opened, decoder_errors
from retrieval.images.limits import budget
from retrieval.images.opening import open_picture
from retrieval.images.orientation import UPRIGHT, Box, Orientation, orientation_of, turn_upright
from retrieval.images.source import Source

if TYPE_CHECKING:
    import numpy as np
    from PIL import Image

JPEG_SCALES = (8, 4, 2, 1)  # what libjpeg can divide by while it decodes
EXIF_DIRECTORY, DATE_TIME_ORIGINAL, SUB_SECOND_ORIGINAL = 0x8769, 0x9003, 0x9291
OUTPUT_BYTES_PER_PIXEL = 14  # the turned image, its bytes and the array


@dataclass(frozen=True, eq=False)
class Pixels:
    """Decoded pixels and their place in the full-size upright picture.

    Pixel (x, y) of `rgb` has its centre at `box.left + (x + 0.5) * box.width / rgb.shape[1] - 0.5`, and likewise in y.
    Where a side is no multiple of the reduction, `box` overhangs the picture by less than one pixel of `rgb`.
    """

    rgb: np.ndarray  # uint8 (h, w, 3), contiguous
    width: int
    height: int
    box: Box
    pages: int
    taken: str | None  # EXIF's DateTimeOriginal and SubSecTimeOriginal, as written


@dataclass(frozen=True)
class _Request:
    area: float | None
    region: Sequence[float] | None

    def window(self, stored_size: tuple[int, int], orientation: Orientation) -> Box:
        """The wanted part, in stored full-size pixels."""
        if self.region is None:
            return Box(0, 0, *stored_size)
        return orientation.to_stored(clip_region(self.region, *orientation.upright_size(stored_size)), stored_size)

    def reduction(self, width: float, height: float) -> int:
        """The largest whole divisor of both sides that leaves the wanted area."""
        if self.area is None:
            return 1
        return max(1, int(min(math.sqrt(width * height / self.area), width, height)))

    def output_bytes(self, pixels: int) -> int:
        return OUTPUT_BYTES_PER_PIXEL * (pixels if self.area is None else int(min(pixels, 4 * self.area)))


def decode(source: Source, area: float | None = None, region: Sequence[float] | None = None) -> Pixels:
    """The first page's upright RGB pixels, with transparency on mid-grey.

    `region` (x, y, w, h in full-size upright pixels) crops first. With `area`, what is left is reduced by a whole
    factor, but to no fewer pixels than that.
    """
    if area is not None and not area > 0:
        raise ArgumentError("area must be a positive number of pixels")
    request = _Request(area, region)
    with decoder_errors():
        if source.content is not None and not isinstance(source.content, bytes):
            return _cut(source.content, source.content.size, (1, 1), UPRIGHT, request, 1)
        with source.open() as file:
            opened = open_picture(file, source.path)
            return _decode_jpeg(opened, request) if isinstance(opened, Jpeg) else _decode_whole(opened, request)


def _decode_jpeg(jpeg: Jpeg, request: _Request) -> Pixels:
    image, orientation, pages = jpeg
    size = width, height = image.size
    window = request.window(size, orientation)
    reduction = request.reduction(window.width, window.height)
    scale = next(scale for scale in JPEG_SCALES if scale <= reduction)
    if scale > 1 and (drafted := image.draft(None, (width // scale, height // scale))):
        scale = round(width / drafted[1][2])
    pixels = image.width * image.height
    # A progressive file keeps all its 16-bit coefficients, however small the output.
    coefficients = 2 * len(image.getbands()) * width * height if image.info.get("progressive") else 0
    with budget.reserve(4 * pixels + coefficients + request.output_bytes(pixels)):
        image.load()
        return _cut(image, size, (scale, scale), orientation, request, pages)


def _decode_whole(opened: Opened, request: _Request) -> Pixels:
    width, height = opened.size
    pixels, is_preview = width * height, False
    if opened.draft and request.area and request.region is None:
        share = math.sqrt(request.area / pixels)
        is_preview = bool(opened.draft((math.ceil(share * width), math.ceil(share * height))))
    with budget.reserve(opened.bytes_per_pixel * pixels + request.output_bytes(pixels)):
        image = opened.read()
        try:
            size = opened.size if is_preview else image.size
            scale = size[0] / image.width, size[1] / image.height
            return _cut(image, size, scale, opened.orientation or orientation_of(image), request, opened.pages)
        finally:
            image.close()  # before the reservation ends


def _cut(
    image: Image.Image,
    size: tuple[int, int],
    scale: tuple[float, float],
    orientation: Orientation,
    request: _Request,
    pages: int,
) -> Pixels:
    """Crop, reduce and turn `image`, whose pixels each cover `scale` (across, down) of a picture of `size`."""
    import numpy as np
    from PIL.Image import Resampling

    from retrieval.images.colour import flatten, to_eight_bits

    window = request.window(size, orientation)
    across, down = map(float, scale)
    left, top = math.floor(window.left / across), math.floor(window.top / down)
    right = min(image.width, math.ceil((window.left + window.width) / across))
    bottom = min(image.height, math.ceil((window.top + window.height) / down))
    factor = request.reduction(right - left, bottom - top)

    taken = _time_taken(image)
    image = to_eight_bits(image)
    if factor > 1:
        image = image.reduce(factor, (left, top, right, bottom))
    elif (right - left, bottom - top) != image.size:  # `crop`, which `reduce(1)` calls, is under Pillow's pixel limit
        image = image.resize((right - left, bottom - top), Resampling.NEAREST, (left, top, right, bottom))
    covered = Box(left * across, top * down, image.width * factor * across, image.height * factor * down)
    image = turn_upright(flatten(image), orientation)
    rgb = np.array(image if image.mode == "RGB" else image.convert("RGB"))
    return Pixels(rgb, *orientation.upright_size(size), orientation.to_upright(covered, size), pages, taken)


def _time_taken(image: Image.Image) -> str | None:
    try:
        tags = image.getexif().get_ifd(EXIF_DIRECTORY)
        parts = [tags.get(tag, "").strip("\0 ") for tag in (DATE_TIME_ORIGINAL, SUB_SECOND_ORIGINAL)]
    except Exception:  # damaged metadata is no reason to refuse a picture
        return None
    return ".".join(filter(None, parts)) if parts[0] else None


def clip_region(region: Sequence[float], width: int, height: int) -> Box:
    try:
        x, y, w, h = (float(value) for value in region)
    except (TypeError, ValueError):
        raise ArgumentError("a region is four numbers: x, y, width, height") from None
    if not (math.isfinite(x + y + w + h) and w >= 1 and h >= 1):
        raise ArgumentError("a region's numbers must be finite, and its width and height at least 1")
    left, top, right, bottom = max(x, 0), max(y, 0), min(x + w, width), min(y + h, height)
    if right <= left or bottom <= top:
        raise ArgumentError(f"the region lies outside the picture, which is {width} x {height} pixels")
    return Box(left, top, right - left, bottom - top)
