"""JPEG, which can be reduced while it is decoded."""

from __future__ import annotations

import struct
from typing import IO, TYPE_CHECKING, Any, NamedTuple, cast

from retrieval.images.formats.base import Raster, cut_short, raster_of
from retrieval.images.formats.pillow import count_pages
from retrieval.images.limits import check_pixels
from retrieval.images.orientation import Orientation, orientation_of

if TYPE_CHECKING:
    from PIL.JpegImagePlugin import JpegImageFile

END_OF_IMAGE = b"\xff\xd9"
_FRAME_MARKERS = {bytes([marker]) for marker in range(0xC0, 0xD0)} - {b"\xc4", b"\xc8", b"\xcc"}
_SIZE = struct.Struct(">HH")  # height and width, from the second byte of a frame's header


class Jpeg(NamedTuple):
    """Like `OpenedPicture`, but the orientation is known before decoding, so that a region can choose the reduction."""

    image: JpegImageFile
    orientation: Orientation
    pages: int

    def read(self) -> Raster:
        """Of a file cut short, what is there: at an end marker libjpeg fills in the rest."""
        image, file, is_cut = self.image, self.image.fp, False
        assert file is not None

        def read_block(size: int) -> bytes:
            nonlocal is_cut
            if data := file.read(size):
                return data
            if is_cut:
                raise cut_short("JPEG")
            is_cut = True
            return END_OF_IMAGE

        vars(image)["load_read"] = read_block
        image.load()
        return raster_of(image, is_cut)._replace(orientation=self.orientation)


class _SizeHidden:
    """A file whose frame reads as one pixel while Pillow opens it. Its own limit is global, and below a phone's."""

    def __init__(self, file: IO[bytes]) -> None:
        self.size: tuple[int, int] = (0, 0)
        self.is_opening, self._file, self._recent = True, file, (b"", b"")

    def read(self, count: int = -1) -> bytes:
        (marker, length), data = self._recent, self._file.read(count)
        self._recent = length, data
        if self.is_opening and marker in _FRAME_MARKERS and len(length) == 2 and len(data) > _SIZE.size:
            self.size = _SIZE.unpack_from(data, 1)[::-1]
            return data[:1] + _SIZE.pack(1, 1) + data[1 + _SIZE.size :]
        return data

    def __getattr__(self, name: str) -> Any:
        return getattr(self._file, name)


def open_jpeg(file: IO[bytes]) -> Jpeg:
    from PIL.JpegImagePlugin import jpeg_factory

    image = jpeg_factory(cast(IO[bytes], hidden := _SizeHidden(file)))
    hidden.is_opening, image._size = False, hidden.size
    image.tile = [tile._replace(extents=tile.extents and (0, 0, *hidden.size)) for tile in image.tile]
    check_pixels(*image.size, "JPEG")
    if not file.read(1):
        raise cut_short("JPEG")
    return Jpeg(image, orientation_of(image), count_pages(image))
