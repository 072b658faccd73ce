"""Any picture in, upright 8-bit pixels out. NumPy and Pillow are imported only when pixels are needed."""

from retrieval.errors import MissingExtraError
from retrieval.images.decoding import Pixels, decode
from retrieval.images.extensions import EXTENSIONS, RAW_EXTENSIONS
from retrieval.images.saving import check_output, encode_jpeg, save_image, write_output
from retrieval.images.signatures import looks_like_picture
from retrieval.images.source import Picture, Source, load

__all__ = [
    "EXTENSIONS",
    "RAW_EXTENSIONS",
    "MissingExtraError",
    "Picture",
    "Pixels",
    "Source",
    "check_output",
    "decode",
    "encode_jpeg",
    "load",
    "looks_like_picture",
    "save_image",
    "write_output",
]
