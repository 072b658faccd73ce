"""Compress pixels as a file was compressed, or as nearly as can be told."""

import io
from bisect import bisect
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import cv2
import numpy as np
from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile

from retrieval.duplicates.coefficients import in_steps
from retrieval.duplicates.inventory import Encoding

BLOCK = 16  # pixels: JPEG compresses a patch that starts on this grid as it does the whole picture
OFF_GRID = 4  # pixels. On the grid of a picture that was a JPEG, some qualities would lose next to nothing
STAND_IN_QUALITIES = (30, 40, 55, 70, 80, 87, 92)
EARLIER_QUALITIES = range(50, 97)
SAMPLE_PIXELS = 200_000  # on which a JPEG's size is measured
JPEG_HEADER_BYTES = 620

Compressor = Callable[[np.ndarray], np.ndarray]


def compressor(pixels: np.ndarray, encoding: Encoding) -> Compressor:
    """For a file with these pixels. WebP, AVIF and HEIC lose no more than a JPEG of as many bytes, which stands in."""
    if encoding.codec == "lossless":
        return np.asarray
    if encoding.tables:
        return partial(through_jpeg, qtables=encoding.tables, subsampling=encoding.subsampling)
    rows = np.arange(len(pixels))
    sample = pixels[rows // BLOCK % (pixels[..., 0].size // SAMPLE_PIXELS + 1) == 0]
    budget = JPEG_HEADER_BYTES + encoding.coded_bytes * len(sample) / len(pixels)
    affordable = bisect(
        STAND_IN_QUALITIES, budget, 1, key=lambda quality: _jpeg(_shifted(sample), quality=quality).tell()
    )
    return lambda part: through_jpeg(_shifted(part), quality=STAND_IN_QUALITIES[affordable - 1])[OFF_GRID:, OFF_GRID:]


def through_jpeg(pixels: np.ndarray, **options: Any) -> np.ndarray:
    """The opacity passes unchanged."""
    colour = np.asarray(Image.open(_jpeg(pixels, **options)))
    return colour if pixels.shape[2] == 3 else np.dstack([colour, pixels[..., 3]])


def earlier_quality(sources: list[np.ndarray], copy: np.ndarray, encoding: Encoding) -> int | None:
    """The quality of a JPEG between one of these patches of luma and the copy's, if one explains it far better."""
    last = encoding.tables[0] if encoding.tables else [1] * 64
    tables = (_earlier_tables() / np.maximum(last, 1))[:, None].astype(np.float32)
    ours = np.array([in_steps(source, last) for source in sources], np.float32)[:, None]
    theirs = np.rint(in_steps(copy, last)).astype(np.float32)
    errors = np.square(np.rint(np.rint(ours / tables) * tables) - theirs).sum((2, 3)).min(0)
    direct = np.square(np.rint(ours) - theirs).sum((1, 2, 3)).min()
    return EARLIER_QUALITIES[int(errors.argmin())] if errors.min() < direct / 2 else None


@cache
def _earlier_tables() -> np.ndarray:
    files = (_jpeg(np.zeros((1, 1, 3), np.uint8), quality=quality).getvalue() for quality in EARLIER_QUALITIES)
    return np.array([JpegImageFile(io.BytesIO(file)).quantization[0] for file in files])


def _jpeg(pixels: np.ndarray, **options: Any) -> io.BytesIO:
    Image.fromarray(pixels[..., :3]).save(file := io.BytesIO(), "JPEG", **options)
    return file


def _shifted(pixels: np.ndarray) -> np.ndarray:
    return cv2.copyMakeBorder(pixels, OFF_GRID, 0, OFF_GRID, 0, cv2.BORDER_REFLECT)
