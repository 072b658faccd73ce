"""Only the same whole picture, saved again, is spare."""

import numpy as np
import pytest
from PIL import Image, ImageCms, ImageEnhance, ImageOps
from skimage import data

from retrieval.duplicates.webp import COARSEST, CONTAINER_BYTES, is_webp_of, read_quantisers
from scripts.synthetic.saved_again import OTHER, SPARE, denoised, noisy, opened, saved, with_alpha
from tests.scenes import write

PHOTO = Image.fromarray(data.chelsea())


def write_pair(photos, files):
    for name, content in zip(("original.jpg", "second.jpg"), files, strict=True):  # formats are told by content
        write(photos / name, content)


@pytest.mark.parametrize("kind", SPARE)
def test_a_picture_saved_again_is_spare(found, photos, kind):
    write_pair(photos, SPARE[kind](PHOTO, np.random.default_rng(1)))
    assert found() == [["original.jpg", "second.jpg"]]


@pytest.mark.parametrize("kind", OTHER)
def test_another_picture_is_not_spare_whichever_is_preferred(found, photos, kind):
    original, second = OTHER[kind](PHOTO, np.random.default_rng(1))
    write(photos / "a/original.jpg", original)
    write(photos / "b/second.jpg", second)
    assert found() == found(keep=photos / "b") == []


@pytest.mark.parametrize("format", ["JPEG", "AVIF", "WEBP"])
def test_a_later_generation_does_not_make_its_source_spare(found, photos, format):
    original = write(photos / "a/original.jpg", saved(PHOTO, quality=70))
    write(photos / "b/later.jpg", saved(noisy(Image.open(original), np.random.default_rng(0)), format, quality=93))
    assert not any("a/original.jpg" in group[1:] for group in found(keep=photos / "b"))


def test_a_photo_is_not_spare_beside_its_export_as_a_larger_jpeg(found, photos):
    original = saved(PHOTO, "AVIF", quality=60)
    write_pair(photos, (original, saved(opened(original), quality=92)))
    assert found() == [["original.jpg", "second.jpg"]]


@pytest.mark.parametrize(
    ("format", "first", "later_format", "later"),
    [("WEBP", 90, "WEBP", 85), ("WEBP", 70, "WEBP", 85), ("AVIF", 70, "AVIF", 85), ("JPEG", 50, "WEBP", 98)],
)
def test_nor_does_a_fine_export_in_a_format_that_cannot_be_simulated(found, photos, format, first, later_format, later):
    original = write(photos / "a/original.jpg", saved(PHOTO, format, quality=first))
    write(photos / "b/later.jpg", saved(Image.open(original), later_format, quality=later))
    assert found(keep=photos / "b") == []


def test_a_fine_export_is_not_spare_beside_a_coarser_one_of_the_same_master(found, photos):
    master = noisy(PHOTO, np.random.default_rng(0))
    write(photos / "a/coarse.jpg", saved(master, quality=85))
    write(photos / "b/fine.avif", saved(master, "AVIF", quality=85, speed=9))
    assert found(keep=photos / "a") == []


def test_a_copy_by_an_encoder_that_rounds_towards_zero_and_signs_its_name_is_spare(found, photos):
    av = pytest.importorskip("av")
    original, encoder = saved(PHOTO), av.CodecContext.create("mjpeg", "w")
    encoder.width, encoder.height, encoder.pix_fmt, encoder.time_base = *PHOTO.size, "yuvj420p", 1
    encoder.options = {"qmin": "4", "qmax": "4"}
    (packet,) = encoder.encode(av.VideoFrame.from_image(opened(original)).reformat(format="yuvj420p"))
    write_pair(photos, (original, bytes(packet)))
    assert found() == [["original.jpg", "second.jpg"]]


def test_copies_of_copies_all_go_under_the_original(found, photos):
    write(photos / "a.jpg", original := saved(PHOTO))
    write(photos / "b.jpg", copy := saved(opened(original), quality=80))
    write(photos / "c.jpg", saved(opened(copy), quality=65))
    write(photos / "d.png", saved(opened(copy), "PNG"))
    assert found() == [["a.jpg", "b.jpg", "c.jpg", "d.png"]]


def test_masks_of_labels_differ_by_single_levels(found, photos):
    labels = (np.asarray(PHOTO.convert("L")) // 64).astype(np.uint8)
    other = labels.copy()
    other[100:140, 100:140] ^= 1
    for name, mask in (("a", labels), ("b", other), ("c", other[::2, ::2])):
        write(photos / f"{name}.png", saved(Image.fromarray(mask), "PNG"))
    assert not any("a.png" in group for group in found())


@pytest.mark.parametrize(("format", "lossless"), [("PNG", True), ("WEBP", True), ("WEBP", False)])
def test_a_cut_out_that_still_holds_its_background_is_not_spare(found, photos, format, lossless):
    (whole := PHOTO.copy()).putalpha(with_alpha(PHOTO).getchannel("A"))
    write(photos / "a/erased.png", saved(with_alpha(PHOTO), "PNG"))
    write(photos / "b/whole.png", saved(whole, format, lossless=lossless, exact=True, quality=90))
    assert found() == ([["b/whole.png", "a/erased.png"]] if lossless else [])
    assert found(keep=photos / "a") == []


def wide_profile():
    """sRGB's profile with a red that is further out."""
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    for tag, shift in ((b"rXYZ", 5000), (b"gXYZ", -5000)):
        at = int.from_bytes(profile[profile.index(tag) + 4 :][:4]) + 8
        profile[at : at + 4] = (int.from_bytes(profile[at : at + 4]) + shift).to_bytes(4)
    return bytes(profile)


def test_profiles_count(found, photos, tmp_path):
    wide = saved(PHOTO, icc_profile=wide_profile())
    write(tmp_path / "wide.icc", wide_profile())
    converted = ImageCms.profileToProfile(opened(wide), str(tmp_path / "wide.icc"), ImageCms.createProfile("sRGB"))
    write(photos / "a/wide.jpg", wide)
    write(photos / "b/converted.png", saved(converted, "PNG"))
    write(photos / "c/same numbers.jpg", saved(PHOTO))
    assert found() == [["a/wide.jpg", "b/converted.png"]]
    assert found(keep=photos / "b") == []  # sRGB cannot show all that the wide one may hold


def test_an_enlargement_by_a_filter_that_is_not_known_does_not_make_its_source_spare(found, photos):
    import cv2

    large = cv2.resize(np.asarray(PHOTO), None, fx=1.7, fy=1.7, interpolation=cv2.INTER_LANCZOS4)
    write_pair(photos, (saved(PHOTO, "PNG"), saved(Image.fromarray(large), "PNG")))
    assert found() == []


@pytest.mark.parametrize("size", [(1, 1), (3, 2), (900, 1), (2, 700)])
def test_tiny_and_thin_pictures(found, photos, size):
    picture = ImageOps.fit(PHOTO, size)
    write(photos / "a.png", saved(picture, "PNG"))
    write(photos / "b.bmp", saved(picture, "BMP"))
    write(photos / "c.jpg", saved(ImageOps.invert(picture)))
    assert [sorted(group) for group in found()] == [["a.png", "b.bmp"]]
    assert [sorted(group) for group in found("copies")] == [["a.png", "b.bmp"]]


@pytest.mark.parametrize("quality", [60, 80])
@pytest.mark.parametrize("strength", [10, 20])
def test_denoising_that_changes_less_than_compression_does_is_still_an_edit(found, photos, strength, quality):
    original = saved(PHOTO)
    write_pair(photos, (original, saved(denoised(strength)(opened(original), None), quality=quality)))
    assert found() == []


def test_two_dark_shots_at_one_setting_of_a_lossy_codec_both_stay(found, photos):
    dark, rng = ImageEnhance.Brightness(PHOTO).enhance(0.05), np.random.default_rng(0)
    write_pair(photos, [saved(noisy(dark, rng, 1.5), "WEBP", quality=84) for _ in range(2)])
    assert found() == []


@pytest.mark.parametrize(("format", "scale"), [("JPEG", 0.5), ("WEBP", 1), ("WEBP", 0.6), ("AVIF", 0.6)])
def test_another_shot_of_a_faint_scene_is_not_spare(found, photos, format, scale):
    dark, rng = ImageEnhance.Brightness(PHOTO).enhance(0.1), np.random.default_rng(0)
    first, second = (noisy(dark, rng, 1) for _ in range(2))
    write_pair(photos, (saved(first), saved(ImageOps.scale(second, scale), format, quality=70)))
    assert found() == []


@pytest.mark.parametrize(("format", "scale"), [("JPEG", 0.5), ("WEBP", 1), ("WEBP", 0.6)])
def test_the_same_shot_of_a_faint_scene_is_spare(found, photos, format, scale):
    original = saved(noisy(ImageEnhance.Brightness(PHOTO).enhance(0.1), np.random.default_rng(0), 1))
    write_pair(photos, (original, saved(ImageOps.scale(opened(original), scale), format, quality=70)))
    assert found() == [["original.jpg", "second.jpg"]]


@pytest.mark.parametrize("method", [2, 4, 6])
@pytest.mark.parametrize("quality", [0, 35, 64, 75, 100])
def test_a_webp_is_made_again_at_its_own_quality_and_effort(quality, method):
    file = saved(PHOTO, "WEBP", quality=quality, method=method)
    assert is_webp_of(np.asarray(PHOTO), np.asarray(opened(file)), read_quantisers(file[CONTAINER_BYTES:]))


@pytest.mark.parametrize("frame", [b"", b"\xff" * 12, b"\xff" * 99, bytes(range(99))])
def test_any_bytes_give_quantisers_in_range(frame):
    assert all(0 <= quantiser <= COARSEST for quantiser in read_quantisers(frame))
