"""Tell a format from a file's first bytes."""

import re

from retrieval.errors import ImageError
from retrieval.images.source import open_regular

HEAD_BYTES = 64
_SIGNATURES = {  # tried in order; where Pillow has the reader, the name is its plugin's
    "Jpeg": rb"\xff\xd8\xff",
    "Png": rb"\x89PNG",
    "WebP": rb"RIFF....WEBP",
    "Avif": rb"....ftyp(....)*?avi[fs]",
    "Heif": rb"....ftyp(hei[cxms]|hev[cxms]|mif1|msf1)",
    "Raw": rb"II\*\0....CR|IIR[OS]\x08\0|MMOR\0|IIU\0|FUJIFILMCCD|....ftypcrx |II....HEAPCCDR|\0MRM|FOVb|.{8}IIII.waR",
    "Tiff": rb"II[*+]\0|MM\0[*+]",
    "Gif": rb"GIF8[79]a",
    "Bmp": rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0",
    "Ppm": rb"P[1-6f]\s+(#|\d+\s+[\d#])",
    "Jpeg2K": rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51",
    "Jxl": rb"\xff\x0a|\0\0\0\x0cJXL ",
}


def identify(head: bytes) -> str | None:
    """The format of a file that starts with these HEAD_BYTES bytes."""
    return next((name for name, signature in _SIGNATURES.items() if re.match(signature, head, re.DOTALL)), None)


def looks_like_picture(path: str) -> bool:
    """Whether this is a regular, readable file that starts as a picture does."""
    try:
        with open_regular(path) as (file, _):
            return identify(file.read(HEAD_BYTES)) is not None
    except (OSError, ImageError):
        return False
