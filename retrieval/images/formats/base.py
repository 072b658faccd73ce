"""What the readers of all formats have in common."""

from __future__ import annotations

import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from retrieval.common.wording import install_advice
from retrieval.errors import ImageError, MissingExtraError, RetrievalError, TooLargeError
from retrieval.images.orientation import UPRIGHT, Orientation, orientation_of

if TYPE_CHECKING:
    import numpy as np
    from PIL import Image

EXIF_DIRECTORY, DATE_TIME_ORIGINAL, SUB_SECOND_ORIGINAL = 0x8769, 0x9003, 0x9291
_IGNORE_PILLOW = ("ignore", None, Warning, re.compile(r"PIL\."), 0)


class Raster(NamedTuple):
    """A decoder's output, and what the file says about it."""

    samples: Image.Image | np.ndarray  # an array, (h, w) or (h, w, 1 to 4), where Pillow would lose bits
    orientation: Orientation = UPRIGHT
    taken: str | None = None
    profile: bytes | None = None  # ICC
    damaged: bool = False


@dataclass(frozen=True)
class OpenedPicture:
    """A picture whose size is known to be within the limit, and whose pixels are not yet decoded."""

    size: tuple[int, int]
    read: Callable[[], Raster]
    bytes_per_pixel: int  # about the most that decoding and converting hold at one time
    pages: int = 1
    draft: Callable[[tuple[int, int]], object] | None = None  # true if `read` will give a preview of at least this size
    read_reduced: Callable[[int], Raster | None] | None = None  # with its sides divided by 2, 4 or 8, if that is quick


def raster_of(image: Image.Image, damaged: bool = False) -> Raster:
    """A loaded image with its metadata."""
    return Raster(image, orientation_of(image), _time_taken(image), image.info.get("icc_profile"), damaged)


def array_raster(samples: np.ndarray, info: dict[Any, Any], damaged: bool = False) -> Raster:
    """An array with metadata under Pillow's keys, such as `exif` and `icc_profile`."""
    from PIL import Image

    parser = Image.Image()
    parser.info = info
    return raster_of(parser, damaged)._replace(samples=samples)


def _time_taken(image: Image.Image) -> str | None:
    try:
        tags = image.getexif().get_ifd(EXIF_DIRECTORY)
        return join_time(tags.get(DATE_TIME_ORIGINAL, ""), tags.get(SUB_SECOND_ORIGINAL, ""))
    except Exception:  # damaged metadata is no reason to refuse a picture
        return None


def join_time(seconds: str, fraction: str) -> str | None:
    seconds, fraction = seconds.strip("\0 "), fraction.strip("\0 ")
    return f"{seconds}.{fraction}" if seconds and fraction else seconds or None


@contextmanager
def decoder_errors(what: str = "picture") -> Iterator[None]:
    """Turn whatever a decoder raises into an ImageError, and keep its remarks on odd metadata off the terminal."""
    from PIL import UnidentifiedImageError
    from PIL.Image import DecompressionBombError

    # `catch_warnings` swaps the whole list of filters, which threads would restore in the wrong order.
    filters: Any = warnings.filters
    filters.insert(0, _IGNORE_PILLOW)
    try:
        yield
    except RetrievalError:
        raise
    except UnidentifiedImageError as error:
        raise ImageError("not a picture in a known format") from error
    except DecompressionBombError as error:
        raise TooLargeError("the picture is past the limit on pixels; save a smaller copy") from error
    except MemoryError as error:
        raise TooLargeError(f"not enough memory to decode the {what}; save a smaller copy") from error
    except Exception as error:  # on damaged input, decoders raise nearly every built-in type
        reason = " ".join(str(getattr(error, "strerror", None) or error).split()) or type(error).__name__
        raise ImageError(f"the {what} is damaged or of an unsupported kind: {reason}") from error
    finally:
        with suppress(ValueError):
            filters.remove(_IGNORE_PILLOW)


@contextmanager
def needs_extra(format_name: str, extra: str = "formats") -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise MissingExtraError(f"{format_name} needs an extra: {install_advice(extra)}") from error


def cut_short(format_name: str | None) -> ImageError:
    return ImageError(f"the {format_name} is truncated: the file ends before the picture begins")
