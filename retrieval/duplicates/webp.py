"""Whether a lossy WebP is exactly what libwebp makes of given pixels.

Its choices of prediction and its filter hide mild denoising and blur from any bound on the error. But libwebp is
deterministic, and a file's quantisers tell the quality that it was saved at.
"""

import io
import math

import numpy as np
from PIL import Image

COARSEST = 127  # quantiser
USUAL_METHOD, OTHER_METHODS = 4, (6, 5, 3, 2)  # libwebp's levels of effort. These choose the same quantisers
FRAME_START, HEADER_BYTES = 10, 32  # where a VP8 frame's coded header starts, and the most that is read of it
CONTAINER_BYTES = 20  # before the frame, in a file that holds nothing else

Quantisers = tuple[int, ...]  # of a frame's segments


def read_quantisers(frame: bytes) -> Quantisers:
    """From the header of a VP8 key frame."""
    bits, segments, is_absolute = _Bits(frame[FRAME_START : FRAME_START + HEADER_BYTES]), [0], False
    bits.read(2)  # colour space and clamping
    if bits.read(1):
        has_map, has_values = bits.read(1), bits.read(1)
        if has_values:
            is_absolute, segments = bool(bits.read(1)), bits.read_optional(4, 7)
            bits.read_optional(4, 6)  # the segments' filters
        if has_map:
            bits.read_optional(3, 8, is_signed=False)
    bits.read(10)  # the filter's type, level and sharpness
    if bits.read(1) and bits.read(1):
        bits.read_optional(8, 6)  # its adjustments
    bits.read(2)  # partitions
    base = 0 if is_absolute else bits.read(7)
    return tuple(min(max(base + segment, 0), COARSEST) for segment in segments)


def is_webp_of(source: np.ndarray, copy: np.ndarray, quantisers: Quantisers) -> bool:
    """Each try encodes the whole picture, since the segments depend on all of it. One or two find the quality."""
    image, wanted = Image.fromarray(source), _coarseness(quantisers)
    least, most, guess = 0, 100, _quality(wanted)
    while least <= most:
        quality = min(max(guess, least), most)
        file = _encode(image, quality, USUAL_METHOD)
        if (found := read_quantisers(file[CONTAINER_BYTES:])) == quantisers:
            return _shows(file, copy) or any(_shows(_encode(image, quality, other), copy) for other in OTHER_METHODS)
        is_too_coarse = (_coarseness(found), sum(found)) > (wanted, sum(quantisers))
        least, most = (quality + 1, most) if is_too_coarse else (least, quality - 1)
        guess = _quality(_quality_coarseness(quality) * wanted / _coarseness(found))
    return False


def _coarseness(quantisers: Quantisers) -> float:
    """libwebp raises a quality's factor to a power for each segment, so this is proportional to the quality's own."""
    ends = min(quantisers), max(quantisers)  # equal segments are merged, which would shift a mean
    return -sum(math.log(1 - (quantiser + 0.5) / (COARSEST + 1)) for quantiser in ends) / 2


def _quality_coarseness(quality: int) -> float:
    """The negative logarithm of libwebp's factor for a quality."""
    return -math.log(max(quality / 150, quality / 50 - 1, 1e-3)) / 3


def _quality(coarseness: float) -> int:
    return min(range(101), key=lambda quality: abs(_quality_coarseness(quality) - coarseness))


def _encode(image: Image.Image, quality: int, method: int) -> bytes:
    image.save(file := io.BytesIO(), "WEBP", quality=quality, method=method)
    return file.getvalue()


def _shows(file: bytes, pixels: np.ndarray) -> bool:
    return np.array_equal(np.asarray(Image.open(io.BytesIO(file))), pixels)


class _Bits:
    """VP8's arithmetic decoder, for bits that are as likely 0 as 1."""

    def __init__(self, data: bytes) -> None:
        self._value, self._range = int.from_bytes(data.ljust(HEADER_BYTES, b"\0")), 255
        self._shift = 8 * (HEADER_BYTES - 1)

    def read(self, count: int) -> int:
        number = 0
        for _ in range(count):
            split = (self._range + 1) // 2
            if bit := self._value >= split << self._shift:
                self._value -= split << self._shift
            self._range = self._range - split if bit else split
            while self._range < 128:
                self._range, self._value = 2 * self._range, 2 * self._value
            number = 2 * number + bit
        return number

    def read_optional(self, count: int, size: int, is_signed: bool = True) -> list[int]:
        """Numbers that each follow a flag, and are 0 without it."""
        return [
            self.read(size) * (-1 if is_signed and self.read(1) else 1) if self.read(1) else 0 for _ in range(count)
        ]
