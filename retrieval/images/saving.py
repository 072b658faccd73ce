"""Write pictures and reports: whole or not at all, and never over an input or a user's picture."""

from __future__ import annotations

import io
import os
from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from retrieval.errors import ArgumentError, ImageError, RetrievalError
from retrieval.images.formats import decoder_errors
from retrieval.images.opening import looks_like_picture
from retrieval.images.source import Source

if TYPE_CHECKING:
    import numpy as np

PREVIEW_QUALITY = 85
SOFTWARE_TAG, SOFTWARE = 0x0131, "retrieval"  # an output's only metadata: it tells that one may be replaced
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


def encode_jpeg(rgb: np.ndarray, longest_side: int) -> bytes:
    """A JPEG of uint8 (h, w, 3) pixels, shrunk to fit `longest_side`, with no metadata."""
    from PIL import Image

    image = Image.fromarray(rgb)
    image.thumbnail((longest_side, longest_side))
    encoded = io.BytesIO()
    image.save(encoded, "JPEG", quality=PREVIEW_QUALITY)
    return encoded.getvalue()


def save_image(path: str | os.PathLike[str], rgb: np.ndarray, inputs: Iterable[object]) -> None:
    """Write uint8 pixels in the format that the name's extension asks for, unless `path` is one of `inputs`."""
    from PIL import Image

    extension = os.path.splitext(path)[1].lower()
    if extension not in _WRITERS:
        raise ArgumentError(f"cannot tell a format from {os.fspath(path)!r}; end it in one of {', '.join(_WRITERS)}")
    format_name, options = _WRITERS[extension]
    encoded, exif = io.BytesIO(), Image.Exif()
    exif[SOFTWARE_TAG] = SOFTWARE
    try:
        Image.fromarray(rgb).save(encoded, format_name, exif=exif, **options)
    except (OSError, ValueError) as error:
        raise RetrievalError(f"cannot save the picture as {format_name} ({error}); try .png or .tif") from error
    write_output(path, encoded.getvalue(), inputs)


def check_output(path: str | os.PathLike[str], inputs: Iterable[object]) -> None:
    """Refuse an output that cannot be a file, is a user's picture, or is an input under any spelling or link."""
    name = os.fspath(path)
    if not os.path.exists(name):
        if not os.path.isdir(os.path.dirname(os.path.realpath(name))):
            raise ArgumentError(f"the folder of {name!r} does not exist; create it first")
        return
    if not os.path.isfile(name):
        raise ArgumentError(f"{name!r} is not a regular file; name a file to write")
    output = os.stat(name)
    if any(_is_stored_in(picture, output) for picture in inputs):
        raise ArgumentError(f"{name!r} is one of the inputs; choose another name for the output")
    if looks_like_picture(name) and not _is_earlier_output(name):  # as when the shell expands `--out *.jpg`
        raise ArgumentError(f"{name!r} is a picture that may be your only copy; choose another name, or delete it")


def _is_earlier_output(path: str) -> bool:
    from PIL import Image

    try:
        with decoder_errors(), Image.open(path, formats=[name for name, _ in _WRITERS.values()]) as image:
            return image.getexif().get(SOFTWARE_TAG) == SOFTWARE
    except ImageError:
        return False


def _is_stored_in(picture: object, file: os.stat_result) -> bool:
    origin: Any = picture.path if isinstance(picture, Source) else picture
    if not isinstance(origin, str | os.PathLike):  # an open file or a Pillow image may know where it came from
        origin = getattr(origin, "name", None) or getattr(origin, "filename", None)
    try:
        return os.path.samestat(file, os.stat(origin))
    except (OSError, ValueError, TypeError):
        return False


def write_output(path: str | os.PathLike[str], data: bytes, inputs: Iterable[object]) -> None:
    """Replace `path` in one step, so that a failure leaves what was there, unless it is one of `inputs`."""
    check_output(path, inputs)
    partial = os.path.join(os.path.dirname(path), f".{os.urandom(8).hex()}.partial")
    try:
        with open(partial, "xb") as file:
            file.write(data)
        os.replace(partial, path)
    except OSError as error:
        raise RetrievalError(f"cannot write {os.fspath(path)!r}: {error.strerror}") from error
    finally:
        with suppress(OSError):
            os.remove(partial)
