"""Encode pixels as picture files."""

from __future__ import annotations

import io
import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from retrieval.common.arguments import checked
from retrieval.errors import ArgumentError, RetrievalError
from retrieval.images.outputs import write_output

if TYPE_CHECKING:
    import numpy as np

PREVIEW_QUALITY = 85
_PHOTO = {"quality": 95}
_WRITERS: dict[str, tuple[str, dict[str, Any]]] = {
    ".jpg": ("JPEG", _PHOTO),
    ".jpeg": ("JPEG", _PHOTO),
    ".png": ("PNG", {}),
    ".webp": ("WEBP", _PHOTO),
    ".avif": ("AVIF", _PHOTO),
    ".tif": ("TIFF", {}),
    ".tiff": ("TIFF", {}),
    ".bmp": ("BMP", {}),
    ".ppm": ("PPM", {}),
}
EXTENSIONS_WITH_ALPHA = (".png", ".webp", ".avif", ".tif", ".tiff")


@checked
def encode_jpeg(rgb: np.ndarray, longest_side: int) -> bytes:
    """A JPEG of uint8 (h, w, 3) pixels, shrunk to fit `longest_side`, with no metadata."""
    from PIL import Image

    image = Image.fromarray(rgb)
    image.thumbnail((longest_side, longest_side))
    encoded = io.BytesIO()
    image.save(encoded, "JPEG", quality=PREVIEW_QUALITY)
    return encoded.getvalue()


def output_format(path: str | os.PathLike[str]) -> tuple[str, dict[str, Any]]:
    """Pillow's name for the format that an extension asks for, and its options."""
    if (extension := os.path.splitext(path)[1].lower()) not in _WRITERS:
        raise ArgumentError(f"cannot tell a format from {os.fspath(path)!r}; end it in one of {', '.join(_WRITERS)}")
    return _WRITERS[extension]


@checked
def save_image(path: str | os.PathLike[str], rgb: np.ndarray, inputs: Iterable[object] = ()) -> None:
    """Write uint8 pixels in the format that the name's extension asks for, under the rule of `check_output`."""
    from PIL import Image

    format_name, options = output_format(path)
    encoded = io.BytesIO()
    try:
        Image.fromarray(rgb).save(encoded, format_name, **options)
    except (OSError, ValueError) as error:
        raise RetrievalError(f"cannot save the picture as {format_name} ({error}); try .png or .tif") from error
    write_output(path, encoded.getvalue(), inputs)
