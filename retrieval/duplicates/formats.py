"""Account for every byte of a picture's file: as pixels, as their encoding, or as an item of its inventory."""

import io
import re
import struct
import zlib
from collections.abc import Callable
from contextlib import suppress

from PIL.JpegImagePlugin import JpegImageFile, get_sampling

from retrieval.duplicates import tags
from retrieval.duplicates.inventory import Encoding, Inventory
from retrieval.duplicates.webp import read_quantisers
from retrieval.images.formats import png
from retrieval.images.formats.boxes import exif_of, item_bodies, item_kinds, item_references, read_boxes, read_meta
from retrieval.images.orientation import ORIENTATION_TAG

_XMP_SEGMENT, _PHOTOSHOP_SEGMENT, _ICC_SEGMENT = b"http://ns.adobe.com/xap/1.0/\0", b"Photoshop 3.0\0", b"ICC_PROFILE\0"
_JPEG_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd7\xff]")  # the others have no length, and occur inside a scan
_JPEG_FRAMES = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_JPEG_CODING = {0xC4, 0xCC, 0xDB, 0xDC, 0xDD}
_JPEG_HEADERS = {(0xE0, b"JFIF\0"): 14, (0xEE, b"Adobe"): 12}  # with the length of what they say of the coding
_HUFFMAN, _PROGRESSIVE = (0xC0, 0xC1, 0xC2), 0xC2
_PNG_CODING = {b"IDAT", b"PLTE", b"tRNS", b"pHYs", b"sBIT", b"sRGB", b"bKGD", b"tIME", b"hIST", b"iDOT"}
_PNG_SRGB = {b"gAMA": (45455,), b"cHRM": (31270, 32900, 64000, 33000, 30000, 60000, 15000, 6000)}
_HEIF_PICTURES = {b"hvc1", b"av01", b"grid"}
_HEIF_ALPHA = (b"urn:mpeg:mpegB:cicp:systems:auxiliary:alpha", b"urn:mpeg:hevc:2015:auxid:1")


def take_inventory(data: bytes, digest: bytes) -> Inventory:
    """A file of another format, or one that breaks the rules of its own, is held only by the same bytes."""
    inventory = Inventory(digest)
    read = next((read for signature, read in _READERS if re.match(signature, data, re.DOTALL)), None)
    try:
        if read:
            if (end := read(data, inventory)) > len(data):
                raise ValueError("the file is cut short")
            inventory.add_bytes("attachment", data[end:])
            return inventory
    except (*tags.PARSE_ERRORS, zlib.error, OSError, SyntaxError):
        inventory.damaged = True
    inventory.add_unique("attachment")
    return inventory


def _jpeg(data: bytes, inventory: Inventory) -> int:
    """Like the other readers, it gives the position at which the picture ends."""
    image, profile, at, is_scan = JpegImageFile(io.BytesIO(data)), [], 2, False
    tables = [[min(step, 255) for step in table] for table in image.quantization.values()]
    encoding = inventory.encoding = Encoding("jpeg", tables, max(get_sampling(image), 0))
    frame, scans = 0, []
    while (found := _JPEG_MARKER.search(data, at)) and (marker := found[0][1]) != 0xD9:
        if not is_scan:
            inventory.add_bytes("attachment", data[at : found.start()])
        is_scan = marker == 0xDA
        at = found.end() + int.from_bytes(data[found.end() : found.end() + 2])
        body = data[found.end() + 2 : at]
        if is_scan:
            scans.append(body)
        elif marker in _JPEG_FRAMES:
            frame = marker
            if body[0] > 8 or body[5] > 3:  # 12 bits, or CMYK
                inventory.add_unique("depth")
        elif body.startswith(b"Exif\0\0"):
            inventory.add_exif(body)
            with suppress(*tags.PARSE_ERRORS):
                encoding.orientation = tags.read_directory(body[6:]).tags[0, ORIENTATION_TAG][0]
        elif body.startswith(_XMP_SEGMENT):
            inventory.add_values(tags.xmp_values, body.removeprefix(_XMP_SEGMENT))
        elif body.startswith(_PHOTOSHOP_SEGMENT):
            inventory.add_values(tags.photoshop_values, body.removeprefix(_PHOTOSHOP_SEGMENT))
        elif body.startswith(_ICC_SEGMENT):
            profile.append(body[len(_ICC_SEGMENT) + 2 :])
        elif marker == 0xFE:
            inventory.add_comment(body)
        elif marker not in _JPEG_CODING:
            inventory.add_bytes("attachment", body[_JPEG_HEADERS.get((marker, body[:5]), 0) :])
    inventory.add_profile(b"".join(profile))
    inventory.damaged = found is None
    if found and frame == _PROGRESSIVE:
        is_blanked = data.endswith(bytes(32), 0, found.start())
        inventory.damaged = is_blanked or _finished(scans) < 64 * len(image.getbands())
    if found and is_scan and frame in _HUFFMAN:
        encoding.scans, encoding.scan_end = len(scans), found.start()
    return found.end() if found else len(data)


def _finished(scans: list[bytes]) -> int:
    """How many coefficients, of all components, a progressive JPEG's scans bring to their last bit."""
    return sum(scan[0] * (scan[-2] - scan[-3] + 1) for scan in scans if not scan[-1] & 15)


def _png(data: bytes, inventory: Inventory) -> int:
    at, name = png.SIGNATURE_BYTES, b""
    for name, chunk in png.read_chunks(memoryview(data)):
        body, at = bytes(chunk[8:-4]), at + 12 + int.from_bytes(chunk[:4])
        if name == b"IHDR":
            if body[8] > 8:
                inventory.add_unique("depth")
        elif name in png.TEXT_CHUNKS:
            _png_text(name, body, inventory)
        elif name == b"eXIf":
            inventory.add_exif(body)
        elif name == b"iCCP":
            inventory.add_profile(png.keyed_value(name, body, strict=True))
        elif name in _PNG_SRGB:
            numbers = struct.unpack(f">{len(body) // 4}I", body)
            if any(abs(ours - srgb) > 50 for ours, srgb in zip(numbers, _PNG_SRGB[name], strict=True)):
                inventory.add_bytes("tone", name + body)
        elif name in (b"acTL", b"fcTL", b"fdAT"):
            inventory.add_unique("pages")
        elif name not in _PNG_CODING and name + body != b"IEND":
            inventory.add_bytes("attachment", name + body)
    if name != b"IEND":
        raise ValueError("the file is cut short")
    return at


def _png_text(name: bytes, body: bytes, inventory: Inventory) -> None:
    key, text = body.partition(b"\0")[0], png.keyed_value(name, body, strict=True)
    text = text if name == b"iTXt" else text.decode("latin-1").encode()
    if key == png.XMP_KEYWORD:
        inventory.add_values(tags.xmp_values, text)
    else:
        inventory.add_comment(text if key == b"Comment" else key + b"\0" + text)


def _webp(data: bytes, inventory: Inventory) -> int:
    at, end = 12, 8 + int.from_bytes(data[4:8], "little")
    while at < end:
        name, size = struct.unpack_from("<4sI", data, at)
        body, at = data[at + 8 : at + 8 + size], at + 8 + size + size % 2
        if name == b"VP8 ":
            inventory.encoding.codec, inventory.encoding.coded_bytes = "lossy", size
            inventory.encoding.quantisers = read_quantisers(body)
        elif name == b"EXIF":
            inventory.add_exif(body)
        elif name == b"XMP ":
            inventory.add_values(tags.xmp_values, body)
        elif name == b"ICCP":
            inventory.add_profile(body)
        elif name in (b"ANIM", b"ANMF"):
            inventory.add_unique("pages")
        elif name not in (b"VP8L", b"VP8X", b"ALPH"):
            inventory.add_bytes("attachment", name + body)
    return at


def _gif(data: bytes, inventory: Inventory) -> int:
    def palette_bytes(flags: int) -> int:
        return 6 << (flags & 7) if flags & 0x80 else 0

    at, frames = 13 + palette_bytes(data[10]), 0
    while data[at] != 0x3B:
        is_frame, label, blocks = data[at] == 0x2C, data[at + 1], []
        at += 11 + palette_bytes(data[at + 9]) if is_frame else 2
        while data[at]:
            blocks.append(data[at + 1 : (at := at + 1 + data[at])])
        at, frames = at + 1, frames + is_frame
        if not is_frame and label == 0xFE:
            inventory.add_comment(b"".join(blocks))
        elif not is_frame and label != 0xF9 and blocks[:1] != [b"NETSCAPE2.0"]:  # timing and looping
            inventory.add_bytes("attachment", b"".join(blocks))
    if frames > 1:
        inventory.add_unique("pages")
    return at + 1


def _tiff(data: bytes, inventory: Inventory) -> int:
    directory, following, spans = tags.read_directory(data)
    first = {tag: value for (parent, tag), value in directory.items() if not parent}
    photometric, compression = first.get(262, (1,))[0], first.get(259, (1,))[0]
    alphas = sum(kind in (1, 2) for kind in first.get(338, ()))
    is_plain = photometric in (0, 1, 2, 3, 6) and max(first.get(258, (1,))) <= 8
    if not is_plain or first.get(277, (1,))[0] > (3 if photometric in (2, 6) else 1) + min(alphas, 1):
        inventory.add_unique("depth")
    if compression in (6, 7):
        planes = 3 if photometric == 2 else 1  # RGB takes about three times the bytes of YCbCr for the same loss
        inventory.encoding = Encoding("lossy", coded_bytes=sum(first.get(279) or first[325]) // planes)
    for tag, parse in ((700, tags.xmp_values), (34377, tags.photoshop_values)):
        if isinstance(first.get(tag), bytes):
            inventory.add_values(parse, bytes(directory.pop((0, tag))))
    inventory.add_profile(bytes(directory.pop((0, 34675), b"")))
    inventory.items.update(("metadata", value) for value in tags.tag_values(directory))
    if following or 330 in first:  # sub-directories
        inventory.add_unique("pages")
        return len(data)
    starts, lengths = (first[273], first[279]) if 273 in first else (first[324], first[325])
    spans += zip(starts, lengths, strict=True)
    for gap in tags.gaps(data, spans):
        inventory.add_bytes("attachment", gap)
    return max(len(data), *map(sum, spans))


def _bmp(data: bytes, inventory: Inventory) -> int:
    if data[70:74] == b"DEBM":  # an embedded profile
        inventory.add_unique("tone")
    start, header, width, height, _, bits, compression, coded = struct.unpack_from("<IIiiHHII", data, 10)
    if header < 40:  # OS/2's has other fields
        inventory.add_unique("attachment")
        return len(data)
    tables = 4 << bits if bits <= 8 else 12 * (compression == 3)  # the palette, or the channels' masks
    inventory.add_bytes("attachment", data[14 + header + tables : start])
    end = start + (coded if compression in (1, 2) else (width * bits + 31) // 32 * 4 * abs(height))
    if bits == 32 and compression == 0:  # some programs take the fourth byte for opacity, and Pillow drops it
        inventory.add_bytes("transparency", data[start + 3 : end : 4])
    return end


def _heif(data: bytes, inventory: Inventory) -> int:
    """HEIC and AVIF. A depth map or a gain map is an auxiliary picture, or an item of a type that is not known here."""
    inventory.encoding.codec = "lossy"
    for name, body in read_boxes(data):
        if name not in (b"ftyp", b"meta", b"mdat"):
            inventory.add_bytes("pages" if name == b"moov" else "attachment", body)
    if not (meta := read_meta(data)):
        inventory.add_unique("attachment")
        return len(data)
    kinds = item_kinds(meta)
    pictures = {item for item, kind in kinds.items() if kind in _HEIF_PICTURES}
    extras = {item for name, item, _ in item_references(meta) if name in (b"thmb", b"auxl")}
    bodies = dict(item_bodies(data, meta, kinds))
    inventory.encoding.coded_bytes = sum(len(bodies[item]) for item in pictures - extras)
    if sum(len(body) for name, body in read_boxes(data) if name == b"mdat") > sum(map(len, bodies.values())):
        inventory.add_unique("attachment")
    for name, item, targets in item_references(meta):
        if name == b"dimg":
            pictures -= set(targets)
        elif name == b"thmb":
            inventory.add_bytes("metadata", bodies[item])
    if len(pictures - extras) > 1:
        inventory.add_unique("pages")
    for item, body in bodies.items():
        if kinds[item] == b"Exif":
            inventory.add_exif(exif_of(body))
        elif kinds[item] == b"mime":
            inventory.add_values(tags.xmp_values, body)
        elif kinds[item] not in _HEIF_PICTURES:
            inventory.add_unique("attachment")
    for name, body in read_boxes(dict(read_boxes(meta[b"iprp"]))[b"ipco"]):
        if name == b"auxC" and body[4:].partition(b"\0")[0] not in _HEIF_ALPHA:
            inventory.add_unique("attachment")
        elif (name == b"hvcC" and body[17] & 7) or (name == b"av1C" and body[2] & 0x40):  # over 8 bits
            inventory.add_unique("depth")
        elif name == b"colr" and not body.startswith(b"nclx"):
            inventory.add_profile(body[4:])
        elif name == b"colr" and body[5] > 2:  # primaries other than sRGB's
            inventory.add_bytes("tone", body)
        elif name == b"udes":
            inventory.add_bytes("metadata", body)
    return len(data)


_READERS: list[tuple[bytes, Callable[[bytes, Inventory], int]]] = [
    (rb"\xff\xd8\xff", _jpeg),
    (rb"\x89PNG", _png),
    (rb"RIFF....WEBP", _webp),
    (rb"GIF8", _gif),
    (rb"II\*\0|MM\0\*", _tiff),
    (rb"BM", _bmp),
    (rb"....ftyp(hei[cx]|mif1|avif)", _heif),
]
