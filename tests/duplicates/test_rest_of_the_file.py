"""A file that holds anything more than the same pixels is never spare, even beside a preferred one."""

import os
import shutil
import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, PngImagePlugin

from retrieval.duplicates.formats import take_inventory
from scripts.synthetic.saved_again import opened, saved
from tests.picture_files import heic, png_chunk
from tests.scenes import jpeg, scene, write

JPEG = jpeg(1)
PICTURE = opened(JPEG)
PNG = saved(PICTURE, "PNG")
GREY = PICTURE.convert("L")
PROGRESSIVE = saved(PICTURE, progressive=True)
RESTARTING = saved(PICTURE, progressive=True, restart_marker_rows=1)


def exif(caption=None, latitude=None):
    tags = Image.Exif()
    if caption:
        tags[270] = caption
    if latitude:
        tags.get_ifd(0x8825).update({1: "N", 2: (latitude, 1.0, 2.5)})
    return tags


def with_segment(marker, body):
    return JPEG[:2] + struct.pack(">BBH", 0xFF, marker, len(body) + 2) + body + JPEG[2:]


def xmp(inner, attributes=""):
    return (
        '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        f'<rdf:Description rdf:about="" xmlns:dc="d:" {attributes}>{inner}</rdf:Description></rdf:RDF></x:xmpmeta>'
    ).encode()


def keywords(*words):
    return xmp(f"<dc:subject><rdf:Bag>{''.join(f'<rdf:li>{word}</rdf:li>' for word in words)}</rdf:Bag></dc:subject>")


def with_xmp(packet):
    return with_segment(0xE1, b"http://ns.adobe.com/xap/1.0/\0" + packet)


def with_iptc(*words):
    sets = b"".join(struct.pack(">BBBH", 0x1C, 2, 25, len(word)) + word for word in words)
    return with_segment(0xED, b"Photoshop 3.0\08BIM\x04\x04\0\0" + len(sets).to_bytes(4) + sets + bytes(len(sets) % 2))


def with_text(**options):
    (info := PngImagePlugin.PngInfo()).add_text("parameters", "a lighthouse, seed 7", **options)
    return saved(PICTURE, "PNG", pnginfo=info)


def lossless_webp(**options):
    return saved(PICTURE, "WEBP", lossless=True, method=0, **options)


def with_thumbnail(content):
    directories = struct.pack("<IHIHHHIIHHIII", 8, 0, 14, 2, 513, 4, 1, 44, 514, 4, 1, len(content), 0)
    return with_segment(0xE1, b"Exif\0\0II*\0" + directories + content)


def tiff_with_gap():
    tiff = saved(PICTURE, "TIFF", compression="tiff_lzw")
    start = int.from_bytes(tiff[4:8], "little")
    return tiff[:4] + struct.pack("<I", len(tiff) + len(NOTE)) + tiff[8:] + NOTE + tiff[start:]


def bmp_with_fourth_channel():
    """Without the masks that would declare it an opacity."""
    red, green, blue = PICTURE.split()
    rows = np.dstack([blue, green, red, GREY])[::-1].tobytes()
    return struct.pack("<2sI4xIIiiHH24x", b"BM", 54 + len(rows), 54, 40, *PICTURE.size, 1, 32) + rows


NOTE = b"The key is under the mat. " * 4
BMP, AVIF = saved(PICTURE, "BMP"), saved(PICTURE, "AVIF")
RICHER = {
    "a thumbnail of something else": (with_thumbnail(saved(scene(2).resize((80, 60)))), JPEG, "metadata"),
    "bytes after EXIF": (with_segment(0xE1, exif().tobytes() + NOTE), JPEG, "metadata"),
    "a comment in XMP": (with_xmp(xmp("<!-- a note -->")), JPEG, "metadata"),
    "bytes after JFIF's header": (with_segment(0xE0, JPEG[6:20] + NOTE), JPEG, "attachment"),
    "bytes before a JPEG's end": (JPEG[:-2] + NOTE + JPEG[-2:], JPEG, "attachment"),
    "bytes after the last scan": (PROGRESSIVE[:-2] + NOTE + JPEG[-2:], PROGRESSIVE, "attachment"),
    "bytes after a PNG's stream": (PNG[:-12] + png_chunk(b"IDAT", NOTE) + PNG[-12:], PNG, "attachment"),
    "bytes in a PNG's end": (PNG[:-12] + png_chunk(b"IEND", NOTE), PNG, "attachment"),
    "bytes inside a TIFF": (tiff_with_gap(), PNG, "attachment"),
    "bytes inside a BMP": (b"BM" + struct.pack("<I", len(BMP + NOTE)) + BMP[6:] + NOTE, PNG, "attachment"),
    "a BMP's fourth channel": (bmp_with_fourth_channel(), PNG, "transparency"),
    "an AVIF's unused data": (AVIF + struct.pack(">I4s", 8 + len(NOTE), b"mdat") + NOTE, AVIF, "attachment"),
    "a caption": (with_segment(0xE1, exif("The mill").tobytes()), JPEG, "metadata"),
    "a place too": (*(with_segment(0xE1, exif("The mill", place).tobytes()) for place in (51.0, None)), "metadata"),
    "unreadable EXIF": (with_segment(0xE1, b"Exif\0\0II*\0\xff\xff\0\0 a note"), JPEG, "metadata"),
    "a further keyword": (with_xmp(keywords("sea", "Åse")), with_xmp(keywords("Åse")), "metadata"),
    "an IPTC keyword": (with_iptc(b"sea", b"gull"), with_iptc(b"gull"), "metadata"),
    "a comment": (with_segment(0xFE, b"scanned in 1998"), JPEG, "metadata"),
    "PNG text": (with_text(zip=True), PNG, "metadata"),
    "EXIF in a WebP": (lossless_webp(exif=exif("The mill")), PNG, "metadata"),
    "a TIFF's description": (saved(PICTURE, "TIFF", description="Plate 4"), PNG, "metadata"),
    "a GIF's comment": (saved(GREY, "GIF", comment="hello"), saved(GREY, "GIF"), "metadata"),
    "EXIF in an AVIF": (saved(PICTURE, "AVIF", exif=exif("The mill")), saved(PICTURE, "AVIF"), "metadata"),
    "EXIF in a HEIC": (heic(np.asarray(PICTURE), exif=exif("Mill").tobytes()), heic(np.asarray(PICTURE)), "metadata"),
    "a video after the end": (JPEG + b"\0\0\0\x18ftypmp42 and so on", JPEG, "attachment"),
    "an unknown segment": (with_segment(0xE7, b"depth samples"), JPEG, "attachment"),
    "bytes between segments": (JPEG[:20] + b"a note" + JPEG[20:], JPEG, "attachment"),
    "an unknown chunk": (PNG[:33] + png_chunk(b"mkTS", b"layers") + PNG[33:], PNG, "attachment"),
    "bytes after a PNG": (PNG + b"PK an archive", PNG, "attachment"),
    "bytes after a TIFF": (saved(PICTURE, "TIFF") + b"a note", PNG, "attachment"),
    "bytes after a WebP": (lossless_webp() + b"a note", PNG, "attachment"),
    "16 bits": (saved(Image.fromarray(np.asarray(GREY) * np.uint16(257)), "PNG"), saved(GREY, "PNG"), "depth"),
    "CMYK": (saved(PICTURE.convert("CMYK"), "TIFF"), PNG, "depth"),
}


@pytest.mark.parametrize("kind", RICHER)
def test_the_richer_file_stays_and_the_poorer_is_spare(index, found, photos, kind):
    rich, poor, difference = RICHER[kind]
    write(photos / "a/poor.jpg", poor)
    write(photos / "b/rich.jpg", rich)
    assert found() == [["b/rich.jpg", "a/poor.jpg"]]
    assert found(keep=photos / "a") == []
    (group,) = index.duplicates("copies", keep=photos / "a")
    assert (group.images[1].spare, group.images[1].differences, group.wasted_bytes) == (False, [difference], 0)


SAME_VALUES = {
    "EXIF in another format": (
        with_segment(0xE1, exif("Mill", 51.0).tobytes()),
        lossless_webp(exif=exif("Mill", 51.0)),
    ),
    "XMP as an attribute": (with_xmp(xmp("<dc:rating>5</dc:rating>")), with_xmp(xmp("", 'dc:rating="5"'))),
    "keywords in another order": (with_xmp(keywords("a", "b")), with_xmp(keywords("b", "a"))),
    "packed PNG text": (with_text(), with_text(zip=True)),
    "padding before the end": (JPEG, JPEG[:-2] + bytes(300) + JPEG[-2:]),
    "progressive scans": (PROGRESSIVE, saved(PICTURE)),
    "restart markers": (RESTARTING, PROGRESSIVE),
    "padding": (JPEG, JPEG + bytes(300)),
}


@pytest.mark.parametrize("kind", SAME_VALUES)
def test_values_count_and_not_how_they_are_written(found, photos, kind):
    for name, content in zip("ab", SAME_VALUES[kind], strict=True):
        write(photos / name / "x.jpg", content)
    assert found(keep=photos / "a") == [["a/x.jpg", "b/x.jpg"]]
    assert found(keep=photos / "b") == [["b/x.jpg", "a/x.jpg"]]


def test_neither_is_spare_when_each_has_its_own(found, photos):
    write(photos / "a.jpg", with_segment(0xE1, exif("The mill").tobytes()))
    write(photos / "b.jpg", with_segment(0xE1, exif("The barn").tobytes()))
    assert found() == []


@pytest.mark.parametrize("format", ["TIFF", "GIF", "WEBP", "PNG", "MPO"])
def test_further_pages_are_not_spare(found, photos, format):
    options = {"lossless": True, "quality": 90}
    write(photos / "a/first.jpg", saved(GREY, format, **options))
    write(photos / "b/all.jpg", saved(GREY, format, save_all=True, append_images=[scene(2).convert("L")], **options))
    assert not any("b/all.jpg" in group[1:] for group in found() + found(keep=photos / "a"))


@pytest.mark.parametrize("whole", [JPEG, PROGRESSIVE], ids=["sequential", "progressive"])
def test_a_damaged_file_is_never_the_one_kept(found, photos, whole):
    write(photos / "a/no end.jpg", whole[:-2])
    write(photos / "b/whole.jpg", whole)
    assert found() == [["b/whole.jpg", "a/no end.jpg"]]
    assert found(keep=photos / "a") == []


SPOILT = {
    "cut and closed": JPEG[: len(JPEG) * 3 // 4] + JPEG[-2:],
    "zeros for a tail": JPEG[:-2000] + bytes(20000) + JPEG[-2:],
    "a scan short": PROGRESSIVE[: PROGRESSIVE.rindex(b"\xff\xc4")] + JPEG[-2:],
    "zeros in the last scan": PROGRESSIVE[:-500] + bytes(498) + JPEG[-2:],
    "cut in the last scan and closed": PROGRESSIVE[:-500] + JPEG[-2:],
    "cut after a byte of 0xFF": PROGRESSIVE[: PROGRESSIVE.rindex(b"\xff\0", 0, -500) + 1] + JPEG[-2:],
    "cut before a restart marker": RESTARTING[: RESTARTING.rindex(b"\xff\xd3")] + JPEG[-2:],
    "a wrong checksum": PNG[:-16] + b"oops" + PNG[-12:],
}


@pytest.mark.parametrize("kind", SPOILT)
def test_nor_is_one_that_decodes_without_complaint(found, photos, kind):
    write(photos / "damaged.jpg", SPOILT[kind])
    write(photos / "small.jpg", saved(opened(SPOILT[kind]).reduce(2)))
    assert found() == []


@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize("rows", range(400, 464, 16))
def test_a_blank_end_that_is_coded_as_zeros_is_no_damage(found, photos, rows, progressive):
    (page := Image.new("RGB", (400, rows), "white")).paste(PICTURE.resize((400, 100)))
    write(photos / "a.jpg", original := saved(page, optimize=True, progressive=progressive))
    write(photos / "b.jpg", saved(opened(original).reduce(2)))
    assert found() == [["a.jpg", "b.jpg"]]


@given(st.sampled_from(list(RICHER)), st.integers(0, 600), st.binary(max_size=4))
def test_spoilt_bytes_get_an_inventory_and_a_cut_never_passes_for_a_plain_picture(kind, at, junk):
    content = RICHER[kind][0]
    take_inventory(content[:at] + junk + content[at + len(junk) :], b"digest")
    cut = take_inventory(content[:at], b"digest")
    assert cut.damaged or ("attachment", b"digest") in cut.items


@pytest.mark.parametrize(
    "companion", ["a.MOV", "A.jpg.xmp", "a.AAE", "a.CR2", "a.heic", "a.jpg.supplemental.json", "._a.jpg"]
)
def test_a_file_with_a_companion_is_spare_only_beside_the_same_companion(found, photos, companion):
    write(photos / "bare/a.jpg", JPEG)
    write(photos / "live/a.jpg", JPEG)
    write(photos / "live" / companion, b"something")
    assert found() == [["live/a.jpg", "bare/a.jpg"]]
    assert found(keep=photos / "bare") == []
    write(photos / "bare" / companion, b"something else")
    assert found() == []
    write(photos / "bare" / companion, b"something")
    assert found() == [["bare/a.jpg", "live/a.jpg"]]


def test_the_files_of_one_shot_are_kept_in_the_same_folder_and_a_raw_only_goes_for_its_own_bytes(found, photos):
    """Decoding goes by content, so a name is enough to make a RAW file here."""
    write(photos / "card/a.NEF", saved(PICTURE, quality=60))
    write(photos / "card/a.jpg", JPEG)
    assert found() == found("copies") == []
    shutil.copytree(photos / "card", photos / "copy")
    os.utime(photos / "copy/a.jpg", (1, 1))
    assert found() == [["card/a.NEF", "copy/a.NEF"], ["card/a.jpg", "copy/a.jpg"]]
    os.rename(photos / "card/a.NEF", photos / "lone.NEF")
    shutil.rmtree(photos / "copy")
    assert found() == []


def test_a_sidecar_belongs_to_the_picture_that_it_names(found, photos):
    write(photos / "a.png", PNG)
    write(photos / "a.jpg", saved(PICTURE.reduce(2)))
    write(photos / "a.jpg.xmp", b"<edits/>")
    assert found() == []


def test_clean_moves_both_files_of_one_shot(index, photos):
    for folder in ("card", "copy"):
        write(photos / folder / "a.NEF", saved(PICTURE, quality=60))
        write(photos / folder / "a.jpg", JPEG)
    index.sync(photos)
    assert (index.clean().skipped, os.listdir(photos / "copy")) == ([], [])


def test_the_entrys_metadata_counts(index, found, photos):
    a, b = (write(photos / name / "x.jpg", JPEG) for name in "ab")
    index.sync(photos)
    index.set_metadata(b, {"price": 4, "tags": {"red": True}})
    assert found() == [["b/x.jpg", "a/x.jpg"]]
    index.set_metadata(a, {"tags": {"red": 1}})
    assert found() == []
    index.set_metadata(a, {"tags": {"red": True}})
    assert (found(), found(keep=photos / "a")) == ([["b/x.jpg", "a/x.jpg"]], [])


def test_a_file_managers_tags_count(found, photos):
    write(photos / "a/x.jpg", JPEG)
    try:
        os.setxattr(write(photos / "b/x.jpg", JPEG), "user.xdg.tags", b"best")
    except (AttributeError, OSError):
        pytest.skip("needs extended attributes")
    assert (found(), found(keep=photos / "a")) == ([["b/x.jpg", "a/x.jpg"]], [])


@pytest.mark.parametrize("folder", ["elsewhere", "photos/b"])
def test_a_file_that_a_link_leads_to_is_left_where_it_is(index, found, photos, tmp_path, folder):
    write(photos / "a/x.jpg", JPEG)
    os.symlink(write(tmp_path / folder / "x.jpg", JPEG), photos / "link.jpg")
    assert found(keep=photos / "a") == []
