"""What a picture's file holds besides its first picture at 8 bits, and how that picture is encoded."""

import hashlib
import io
import re
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal

from PIL import ImageCms

from retrieval.duplicates import tags
from retrieval.verification.differences import Difference

SRGB_PRIMARIES = (0.436, 0.222, 0.014, 0.385, 0.717, 0.097)  # X, Y and Z of red and of green, adapted to D50
PRIMARY_TOLERANCE = 0.01  # Display P3's red is 0.08 away
# The comments that FFmpeg and PHP write into every JPEG
_ENCODER_NAME = re.compile(
    rb"Lavc[\d.]+|CREATOR: gd-jpeg v1\.0 \(using IJG JPEG v\d+\), (default )?quality( = \d+)?\n?"
)


@dataclass
class Encoding:
    codec: Literal["lossless", "jpeg", "lossy"] = "lossless"
    tables: list[list[int]] | None = None  # a JPEG's quantisation
    subsampling: int = 0  # of a JPEG's chroma, as Pillow numbers it
    coded_bytes: int = 0  # what the pixels take with a lossy codec other than JPEG
    quantisers: tuple[int, ...] = ()  # of a lossy WebP's segments
    scans: int = 0  # of a JPEG
    scan_end: int | None = None  # the position at which the last one ends, if they are Huffman coded
    orientation: int = 1  # a JPEG's blocks lie on the stored picture, not on the upright one


@dataclass
class Inventory:
    """Another file holds all of this one only if it has each of these items, and the same pixels."""

    digest: bytes
    items: set[tuple[Difference, Hashable]] = field(default_factory=set)
    encoding: Encoding = field(default_factory=Encoding)
    profile: bytes = b""
    damaged: bool = False

    def beyond(self, other: "Inventory") -> set[Difference]:
        return {difference for difference, _ in self.items - other.items}

    def add_unique(self, difference: Difference) -> None:
        """Note something that is not compared, so that only the same bytes hold it."""
        self.items.add((difference, self.digest))

    def add_bytes(self, difference: Difference, data: bytes) -> None:
        """Note bytes that are not understood, unless they are padding."""
        if data.strip(b"\0") and data.strip(b"\xff"):
            self.items.add((difference, hashlib.sha256(data).digest()))

    def add_values(self, parse: Callable[[bytes], Iterable[Hashable]], block: bytes) -> None:
        """Note a block of metadata value by value, or as a whole if it cannot be read."""
        try:
            self.items.update(("metadata", value) for value in parse(block))
        except tags.PARSE_ERRORS:
            self.add_bytes("metadata", block)

    def add_exif(self, block: bytes) -> None:
        self.add_values(tags.exif_values, block.removeprefix(b"Exif\0\0"))

    def add_comment(self, text: bytes) -> None:
        if not _ENCODER_NAME.fullmatch(text := text.rstrip(b"\0 ")):
            self.add_bytes("metadata", text)

    def add_profile(self, profile: bytes) -> None:
        """Pixels are compared in sRGB, which cannot show all that a wider profile can."""
        self.profile = profile
        if profile and not _fits_srgb(profile):
            self.add_bytes("tone", profile)


@lru_cache(8)
def _fits_srgb(data: bytes) -> bool:
    try:
        profile = ImageCms.ImageCmsProfile(io.BytesIO(data)).profile
    except (OSError, ImageCms.PyCMSError):
        return False
    if not (profile.red_colorant and profile.green_colorant):
        return profile.xcolor_space == "GRAY"
    primaries = (*profile.red_colorant[0], *profile.green_colorant[0])
    return all(abs(ours - srgb) < PRIMARY_TOLERANCE for ours, srgb in zip(primaries, SRGB_PRIMARIES, strict=True))
