"""JPEG XL. Its decoder tells the size only after decoding everything, so the header is read here first."""

import functools
import importlib.machinery
import importlib.util
import io
import struct
from types import ModuleType
from typing import IO

import numpy as np
from PIL import Image

from retrieval.errors import ImageError
from retrieval.images.colour import array_to_image
from retrieval.images.formats import Opened, needs_extra, open_jpeg
from retrieval.images.limits import check_pixels
from retrieval.images.orientation import UPRIGHT, turn_upright

CODESTREAM = b"\xff\x0a"
ASPECT_RATIOS = ((1, 1), (12, 10), (4, 3), (3, 2), (16, 9), (5, 4), (2, 1))
SIZE_HEADER_BYTES = 11  # the signature and at most 68 bits
BYTES_PER_PIXEL = 24  # libjxl works in planes of floats


def open_jxl(file: IO[bytes]) -> Opened:
    with needs_extra("JPEG XL"):
        decoder = _binding().Decoder(num_threads=0)
    size = _stored_size(_codestream_start(file))
    check_pixels(*size)

    def read() -> Image.Image:
        file.seek(0)
        is_jpeg, info, data = decoder(file.read())[:3]
        if is_jpeg:  # a recompressed JPEG comes back as that JPEG
            jpeg = open_jpeg(io.BytesIO(data))
            return turn_upright(jpeg.image, jpeg.orientation)
        dtype = {"I;16": np.uint16, "F": np.float32, "F;16": np.float32}.get(info.mode, np.uint8)
        return array_to_image(np.frombuffer(data, dtype).reshape(info.height, info.width, -1))

    return Opened(size, read, BYTES_PER_PIXEL, orientation=UPRIGHT)  # libjxl turns the pixels itself


@functools.cache
def _binding() -> ModuleType:
    """The compiled part of pillow-jxl-plugin. Importing the package would add a format to the host's Pillow."""
    package = importlib.util.find_spec("pillow_jxl")
    folders = package.submodule_search_locations if package else None
    spec = importlib.machinery.PathFinder.find_spec("pillow_jxl.pillow_jxl", folders or [])
    if spec is None or spec.loader is None:
        raise ModuleNotFoundError("pillow_jxl")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _codestream_start(file: IO[bytes]) -> bytes:
    start = file.read(SIZE_HEADER_BYTES)
    if start.startswith(CODESTREAM):
        return start
    file.seek(0)
    start = b""
    while len(start) < SIZE_HEADER_BYTES:
        position = file.tell()
        length, kind = struct.unpack(">I4s", file.read(8))
        if length == 1:
            (length,) = struct.unpack(">Q", file.read(8))
        if kind in (b"jxlc", b"jxlp"):
            file.seek(4 if kind == b"jxlp" else 0, io.SEEK_CUR)  # a partial codestream starts with its number
            left = position + length - file.tell() if length else SIZE_HEADER_BYTES
            start += file.read(max(0, min(left, SIZE_HEADER_BYTES)))
        if length < 8:  # the last box
            break
        file.seek(position + length)
    if not start.startswith(CODESTREAM):
        raise ImageError("the JPEG XL file holds no picture")
    return start


def _stored_size(codestream: bytes) -> tuple[int, int]:
    """Width and height from the SizeHeader, whose fields are packed from the lowest bit up."""
    bits = int.from_bytes(codestream[len(CODESTREAM) :], "little")

    def take(count: int) -> int:
        nonlocal bits
        bits, value = divmod(bits, 1 << count)
        return value

    in_eighths = take(1)

    def side() -> int:
        return 8 * (take(5) + 1) if in_eighths else take((9, 13, 18, 30)[take(2)]) + 1

    height = side()
    if ratio := take(3):
        across, down = ASPECT_RATIOS[ratio - 1]
        return height * across // down, height
    return side(), height
