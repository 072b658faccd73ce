import io
import os
import sys

import pytest
from PIL import Image

from retrieval.errors import ArgumentError, RetrievalError
from retrieval.images import decode, encode_jpeg, load, save_image, write_output
from tests.picture_files import encoded, oriented, ramps


def test_a_preview_is_small_upright_and_without_metadata():
    rgb = decode(load(oriented(ramps(400, 200), "JPEG", 6, comment="private"))).rgb
    data = encode_jpeg(rgb, 100)
    assert Image.open(io.BytesIO(data)).size == (100, 50)
    assert b"Exif" not in data and b"private" not in data


def test_an_earlier_output_is_replaced(tmp_path):
    save_image(tmp_path / "out.PNG", ramps(9, 9))
    save_image(tmp_path / "out.PNG", ramps(), [b"bytes", ramps(), tmp_path / "missing.jpg"])
    assert (decode(load(tmp_path / "out.PNG")).rgb == ramps()).all()
    assert os.listdir(tmp_path) == ["out.PNG"]


def test_an_input_is_never_overwritten(tmp_path):
    photo, data = tmp_path / "photo.png", encoded(ramps(9, 9), "PNG")
    photo.write_bytes(data)
    os.link(photo, tmp_path / "link.png")
    with photo.open("rb") as file, Image.open(photo) as image:
        for given in (photo, str(photo), load(photo), file, image):
            for output in (photo, tmp_path / "link.png", f"{tmp_path}/./photo.png"):
                with pytest.raises(ArgumentError, match="one of the inputs"):
                    save_image(output, ramps(), [given])
    assert photo.read_bytes() == data


@pytest.mark.parametrize("name", ["out.txt", "missing/out.png", "too wide.webp"])
def test_an_impossible_output_is_an_error_and_leaves_nothing(tmp_path, name):
    with pytest.raises(RetrievalError):
        save_image(tmp_path / name, ramps(17_000, 2), [])
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize("name", ["scan.jpg", "scan.png", "scan.webp", "scan.avif", "scan.tif", "scan.bmp"])
def test_a_users_picture_is_never_replaced_though_an_earlier_output_is(tmp_path, name):
    Image.new("RGB", (64, 48)).save(path := tmp_path / name)
    before = path.read_bytes()
    with pytest.raises(ArgumentError, match="only copy"):
        save_image(path, ramps(), [])
    assert path.read_bytes() == before
    path.unlink()
    for height in 8, 4:
        save_image(path, ramps(8, height), [])
        assert decode(load(path)).height == height


def test_only_what_we_wrote_at_that_place_and_nobody_has_touched_is_replaced(tmp_path):
    write_output(table := tmp_path / "table.csv", b"a,b\n")
    write_output(table, b"a,c\n")
    (tmp_path / "kept.csv").write_bytes(table.read_bytes())
    (tmp_path / "data.mdb").write_bytes(b"an index")
    table.write_bytes(b"a,d\n")
    for path in tmp_path.iterdir():
        before = path.read_bytes()
        with pytest.raises(ArgumentError, match="only copy"):
            write_output(path, b"new")
        assert path.read_bytes() == before


def test_an_empty_file_is_filled_and_a_link_to_it_stays(tmp_path):
    (tmp_path / "empty").touch()
    (tmp_path / "link").symlink_to("empty")
    write_output(tmp_path / "link", b"new")
    assert (tmp_path / "empty").read_bytes() == b"new" and (tmp_path / "link").is_symlink()


@pytest.mark.skipif(sys.platform == "win32", reason="files have no such mode")
def test_a_private_file_stays_private_when_it_is_replaced(tmp_path):
    (report := tmp_path / "report.html").touch(0o600)  # as mktemp makes it
    write_output(report, b"paths and pictures")
    assert (report.read_bytes(), report.stat().st_mode & 0o777) == (b"paths and pictures", 0o600)
