"""A closer look at the few files that contend for first place."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import NamedTuple

import cv2
import numpy as np

from retrieval.errors import ImageError
from retrieval.fingerprint import Fingerprint
from retrieval.images import decode, load

PREVIEW_AREA = 150_000
WHOLE_UP_TO = 1_000_000  # pixels; of a larger picture the middle tells as much about its sharpness
KEPT = 4  # a keeper is compared with one rival after another


class Plane(NamedTuple):
    values: np.ndarray  # (h, w) or (h, w, 3) uint8
    placement: np.ndarray  # (3, 3): from the picture's pixels to these


def plane(values: np.ndarray, left: float, top: float, width: float, height: float) -> Plane:
    """Values that cover this box of a picture."""
    x, y = values.shape[1] / width, values.shape[0] / height
    return Plane(values, np.array([[x, 0, (0.5 - left) * x - 0.5], [0, y, (0.5 - top) * y - 0.5], [0, 0, 1]]))


def miniature(picture: Fingerprint) -> Plane:
    """Luma and two chroma channels."""
    chroma = cv2.resize(picture.chroma, picture.luma.shape[::-1])
    return plane(np.dstack([picture.luma, chroma]), 0, 0, picture.width, picture.height)


class Viewer:
    """Reads images by digest. It gives None for one that has no file with those bytes."""

    def __init__(self, path_of: Callable[[bytes], str | None]) -> None:
        self._read = lru_cache(KEPT)(partial(_decode, path_of))

    def preview(self, digest: bytes) -> Plane | None:
        """All of it, reduced, as luma and two chroma channels."""
        return self._read(digest, None)

    def middle(self, digest: bytes, width: int, height: int) -> Plane | None:
        """At full resolution, in grey."""
        margin = 0.25 * (width * height > WHOLE_UP_TO)
        left, top = int(margin * width), int(margin * height)
        return self._read(digest, (left, top, width - 2 * left, height - 2 * top))


def _decode(path_of: Callable[[bytes], str | None], digest: bytes, region: tuple[int, ...] | None) -> Plane | None:
    try:
        if (path := path_of(digest)) is None or (source := load(path)).digest != digest:
            return None
        pixels = decode(source, None if region else PREVIEW_AREA, region)
    except ImageError:
        return None
    return plane(cv2.cvtColor(pixels.rgb, cv2.COLOR_RGB2GRAY if region else cv2.COLOR_RGB2YCrCb), *pixels.box)
