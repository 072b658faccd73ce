"""Whether a file's compressed pixels end where the picture does. Decoders pass over both faults in silence."""

import hashlib
import io
import zlib
from typing import Literal

from PIL.JpegImagePlugin import JpegImageFile

from retrieval.duplicates.inventory import Encoding
from retrieval.images.formats import png
from retrieval.images.formats.jpeg import END_OF_IMAGE

SLACK = 16  # bytes: libjpeg reads up to 8 ahead
_FILLER = b"\xff\x00" * 12
_START_OF_SCAN, _SCAN_HEADER_BYTES = b"\xff\xda", 16  # at most
_ARBITRARY = bytes(101 * number % 255 for number in range(1, 99))  # coded data without a marker
# It follows each restart marker too, since a scan may be cut just before one.
_MORE_SCAN = _ARBITRARY + b"".join(bytes([0xFF, marker]) + _ARBITRARY for marker in range(0xD0, 0xD8))
_INFLATED_AT_ONCE = 1 << 20

Fault = Literal["damaged", "attachment"]


def has_fault(data: bytes, encoding: Encoding, fault: Fault) -> bool:
    """It takes about half as long as decoding, and twice as long for a JPEG with several scans."""
    if not encoding.scan_end:
        return data.startswith(b"\x89PNG") and _png_fault(data) == fault
    data = data[: encoding.scan_end]
    if encoding.scans > 1:
        return _is_last_scan_cut(data) if fault == "damaged" else _has_bytes_after_last_scan(data)
    found = _single_scan_fault(data)
    if found and data.endswith(b"\0"):  # padding, or what an interrupted copy has put in the place of the picture
        found = _single_scan_fault(data.rstrip(b"\0"))
    return found == fault


def _is_last_scan_cut(data: bytes) -> bool:
    """A whole scan is done before any further bytes, so they change no pixel."""
    return _decoded(data) != _decoded(data, _MORE_SCAN)


def _has_bytes_after_last_scan(data: bytes) -> bool:
    """The end of a scan is needed, so other bytes in its place change some pixel."""
    end = len(data.rstrip(b"\0")) - SLACK
    is_in_scan = end > data.rindex(_START_OF_SCAN) + _SCAN_HEADER_BYTES
    return is_in_scan and _decoded(data) == _decoded(data[:end], _MORE_SCAN)


def _decoded(data: bytes, more: bytes = b"") -> bytes:
    """A digest of the pixels. A last byte of 0xFF would make a marker of the next."""
    image = JpegImageFile(io.BytesIO(data.rstrip(b"\xff") + more + END_OF_IMAGE))
    image.draft("YCbCr", None)  # converting to RGB could clip a difference away
    return hashlib.sha256(image.tobytes()).digest()


def _single_scan_fault(data: bytes) -> Fault | None:
    """Without an end marker, libjpeg asks for more data until it has every block."""
    image = JpegImageFile(file := io.BytesIO(data))
    end = max(len(data) - SLACK, file.tell())
    blocks = [data[:end], data[end:] + _FILLER]

    def read_block(size: int) -> bytes:
        if not blocks:
            raise EOFError
        return blocks.pop(0)

    image.draft("L", (1, 1))
    vars(image)["load_read"] = read_block
    try:
        image.load()
    except EOFError:
        return "damaged"
    return "attachment" if blocks else None


def _png_fault(data: bytes) -> Fault | None:
    stream = zlib.decompressobj()
    for name, chunk in png.read_chunks(memoryview(data)):
        if zlib.crc32(chunk[4:-4]) != int.from_bytes(chunk[-4:]):
            return "damaged"
        packed = bytes(chunk[8:-4]) if name == b"IDAT" else b""
        try:
            while packed and not stream.eof:
                stream.decompress(packed, _INFLATED_AT_ONCE)
                packed = stream.unconsumed_tail
        except zlib.error:
            return "damaged"
        if (packed + stream.unused_data).strip(b"\0"):
            return "attachment"
    return None if stream.eof else "damaged"
