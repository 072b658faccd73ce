import io
import json
import os
import shutil

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageFont, ImageOps
from skimage import data

import retrieval
from retrieval.grouping.reasons import Caution
from tests.scenes import jpeg, scene, write
from tests.web import conftest as web

serve = web.serve


def photo():
    return Image.fromarray(data.coffee())


def save(path, picture, quality=90, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    picture.save(path, "JPEG", quality=quality, **options)


def scaled(picture, zoom, method=Image.Resampling.LANCZOS):
    return picture.resize((round(picture.width * zoom), round(picture.height * zoom)), method)


def captioned(picture):
    font = ImageFont.load_default(44)
    ImageDraw.Draw(picture).text((60, 320), "But first, coffee", "white", font, stroke_width=2, stroke_fill="black")
    return picture


def grainy(picture):
    noise = np.random.default_rng(0).normal(0, 8, (picture.height, picture.width, 1))
    return Image.fromarray((np.asarray(picture) + noise).clip(0, 255).astype(np.uint8))


def side_by_side(*pictures):
    sheet = Image.new("RGB", (400 * len(pictures), 300))
    for place, picture in enumerate(pictures):
        sheet.paste(picture, (400 * place, 0))
    return sheet


def names(groups, photos):
    """Each group as its first image, and then the others in order of name."""
    listed = [[os.path.relpath(m.id, photos).replace(os.sep, "/") for m in group.images] for group in groups]
    return sorted([first, *sorted(rest)] for first, *rest in listed)


@pytest.fixture
def found(index, photos):
    def run(**options):
        index.sync(photos)
        return names(index.duplicates(**options), photos)

    return run


EDITS = {
    "enlarged": lambda p: scaled(p, 2),
    "enlarged by repeating pixels": lambda p: scaled(p, 2, Image.Resampling.NEAREST),
    "reduced": lambda p: scaled(p, 0.7),
    "blurred": lambda p: p.filter(ImageFilter.GaussianBlur(1.2)),
    "once compressed hard": lambda p: (p.save(file := io.BytesIO(), "JPEG", quality=20), Image.open(file))[1],
    "captioned": captioned,
    "barred": lambda p: (p.paste("white", (0, 340, 600, 400)), p)[1],
    "padded": lambda p: ImageOps.expand(p, 70, "white"),
    "turned": lambda p: p.rotate(10, Image.Resampling.BICUBIC, expand=True),
    "cropped and enlarged": lambda p: scaled(p.crop((150, 50, 450, 300)), 3),
    "mirrored and cropped": lambda p: ImageOps.mirror(p).crop((40, 30, 560, 380)),
    "with grain": grainy,
    "sharpened": lambda p: p.filter(ImageFilter.UnsharpMask(2, 150)),
    "sharpened finely": lambda p: p.filter(ImageFilter.SHARPEN),
    "sharpened, with grain": lambda p: grainy(p.filter(ImageFilter.UnsharpMask(2, 100))),
    "filtered, with grain": lambda p: grainy(ImageEnhance.Contrast(p).enhance(1.2)),
    "enlarged and sharpened": lambda p: scaled(p, 1.5).filter(ImageFilter.UnsharpMask(1.5, 80, 0)),
    "saved again": lambda p: p,
    "brightened": lambda p: ImageEnhance.Brightness(p).enhance(1.1),
    "mirrored": ImageOps.mirror,
    "on its side": lambda p: p.transpose(Image.Transpose.ROTATE_90),
    "grey": lambda p: p.convert("L"),
}


@pytest.mark.parametrize("edit", EDITS)
def test_the_original_comes_before_an_older_and_heavier_copy(found, photos, edit):
    save(photos / "original.jpg", photo())
    save(photos / "copy.jpg", EDITS[edit](Image.open(photos / "original.jpg")), quality=99)
    os.utime(photos / "copy.jpg", (1, 1))
    save(photos / "other.jpg", scene(1))
    assert found() == [["original.jpg", "copy.jpg"]]


def reason(index, photos):
    index.sync(photos)
    (group,) = index.duplicates()
    return os.path.basename(group.images[0].id), group.keep_reason


def test_a_jpeg_comes_before_its_screenshot_but_after_its_own_source(index, photos):
    save(photos / "a.jpg", photo())
    Image.open(photos / "a.jpg").save(photos / "b.png")
    assert reason(index, photos) == ("a.jpg", "a copy shows traces of having been made from it")
    photo().save(photos / "b.png")
    assert reason(index, photos) == ("b.png", "it is less compressed")


def test_the_file_with_exif_comes_before_its_stripped_twin(index, photos):
    exif = Image.Exif()
    exif.get_ifd(0x8769)[0x9003] = "2020:01:01 12:00:00"
    save(photos / "a.jpg", photo())
    save(photos / "b.jpg", photo(), exif=exif)
    assert reason(index, photos) == ("b.jpg", "it has the camera's data")


@pytest.mark.parametrize("older", ["a.png", "b.png"])
def test_the_reason_admits_when_only_age_decides(index, photos, older):
    photo().save(photos / "a.png")
    ImageOps.mirror(photo()).save(photos / "b.png")
    os.utime(photos / older, (1, 1))
    assert reason(index, photos) == (older, f"it is the oldest; {Caution.UNSURE.value}")


def test_the_reason_admits_a_guess(index, photos):
    save(photos / "a.jpg", photo())
    save(photos / "b.jpg", grainy(photo()))
    assert reason(index, photos) == ("a.jpg", f"a copy seems to have added grain; {Caution.UNSURE.value}")


def test_a_tripod_frame_without_exif_is_not_called_waste_without_a_warning(index, photos):
    frame = photo()
    frame.paste(scene(1).crop((0, 0, 40, 90)), (60, 250))
    save(photos / "a.jpg", photo())
    save(photos / "b.jpg", frame)
    assert Caution.UNSURE.value in reason(index, photos)[1]


@pytest.mark.parametrize("quality", [40, 50, 60])
def test_the_original_comes_before_an_older_copy_of_lower_quality(found, photos, quality):
    save(photos / "original.jpg", photo(), quality=75)
    save(photos / "copy.jpg", Image.open(photos / "original.jpg"), quality=quality)
    os.utime(photos / "copy.jpg", (1, 1))
    assert found() == [["original.jpg", "copy.jpg"]]


def test_a_jpeg_with_very_coarse_tables_is_compared_in_silence(found, photos, capfd):
    photo().save(photos / "a.png")
    photo().save(photos / "b.jpg", qtables=[[8] * 32 + [600] * 32])
    capfd.readouterr()
    assert found() == [["a.png", "b.jpg"]]
    assert capfd.readouterr().err == ""


def test_an_aliased_reduction_does_not_make_its_source_an_enlargement(found, photos):
    save(photos / "original.jpg", photo().filter(ImageFilter.GaussianBlur(0.8)))
    save(photos / "copy.jpg", scaled(Image.open(photos / "original.jpg"), 0.7, Image.Resampling.NEAREST), quality=98)
    assert found() == [["original.jpg", "copy.jpg"]]


def test_ever_older_and_slightly_smaller_copies_do_not_displace_the_largest(found, photos):
    for step in range(8):
        save(photos / f"{step}.jpg", scaled(photo(), 0.9 - 0.01 * step))
        os.utime(photos / f"{step}.jpg", (100 - step,) * 2)
    assert found() == [[f"{step}.jpg" for step in range(8)]]


@pytest.mark.parametrize("edit", [grainy, lambda p: p.filter(ImageFilter.UnsharpMask(1, 80, 2))])
def test_a_soft_original_is_no_enlargement_of_its_retouched_reduction(found, photos, edit):
    save(photos / "original.jpg", photo().filter(ImageFilter.GaussianBlur(1)))
    save(photos / "copy.jpg", edit(scaled(Image.open(photos / "original.jpg"), 0.6)))
    assert found() == [["original.jpg", "copy.jpg"]]


@pytest.mark.parametrize("edit", ["blurred", "once compressed hard"])
def test_a_noisy_original_comes_before_its_smoothed_copy(found, photos, edit):
    save(photos / "original.jpg", grainy(photo()))
    save(photos / "copy.jpg", EDITS[edit](Image.open(photos / "original.jpg")))
    assert found() == [["original.jpg", "copy.jpg"]]


def test_the_texture_that_a_strong_blur_removes_is_not_grain(found, photos):
    gravel = Image.fromarray(data.gravel())
    save(photos / "original.jpg", gravel)
    save(photos / "copy.jpg", gravel.filter(ImageFilter.GaussianBlur(3)), quality=50)
    assert found() == [["original.jpg", "copy.jpg"]]


@pytest.mark.parametrize("files_are_gone", [False, True])
def test_a_collage_joins_nothing_and_is_not_waste(index, photos, files_are_gone):
    for name, seed in (("a", 1), ("b", 2)):
        save(photos / f"{name}.jpg", scene(seed))
        save(photos / f"{name}-crop.jpg", scene(seed).crop((60, 50, 330, 250)))
    save(photos / "collage.jpg", side_by_side(scene(1), scene(2)))
    index.sync(photos)
    if files_are_gone:
        shutil.rmtree(photos)
    assert names(index.duplicates(), photos) == [["a.jpg", "a-crop.jpg"], ["b.jpg", "b-crop.jpg"]]
    assert names(index.duplicates("views"), photos) == [["a.jpg", "a-crop.jpg"], ["b.jpg", "b-crop.jpg"]]


def test_a_collage_goes_with_its_own_copies_but_not_with_its_background(found, photos):
    collage = photo()
    collage.paste(scaled(scene(1), 0.5), (30, 30))
    for name, picture in {
        "ground": photo(),
        "part": scene(1),
        "collage": collage,
        "small": scaled(collage, 0.7),
    }.items():
        save(photos / f"{name}.jpg", picture)
    assert found() == [["collage.jpg", "small.jpg"]]
    os.remove(photos / "part.jpg")
    assert found() == [["collage.jpg", "small.jpg"]]


@pytest.mark.parametrize("layout", ["side by side", "inset"])
def test_other_shots_of_a_collages_photographs_do_not_meet_through_it(found, photos, layout):
    """The collage's own photographs are not in the library, so no copy gives it away."""

    def shoot(path, picture, second):
        exif = Image.Exif()
        exif.get_ifd(0x8769)[0x9003] = f"2020:01:01 12:00:0{second}"
        save(path, picture, exif=exif)

    collage = side_by_side(scene(1), scene(2))
    if layout == "inset":
        collage = scaled(scene(1), 2)
        collage.paste(scene(2), (200, 150))
    shoot(photos / "collage.jpg", collage, 0)
    for name, seed in (("a", 1), ("b", 2)):
        shoot(photos / f"{name}1.jpg", scene(seed).crop((0, 0, 360, 280)), 1)
        shoot(photos / f"{name}2.jpg", scene(seed).crop((40, 20, 400, 300)), 2)
    groups = found(mode="views")
    assert sorted(sorted(set(group) - {"collage.jpg"}) for group in groups) == [
        ["a1.jpg", "a2.jpg"],
        ["b1.jpg", "b2.jpg"],
    ]
    assert "collage.jpg" not in [group[0] for group in groups]


def test_overlapping_crops_are_grouped_only_under_their_original(found, photos):
    save(photos / "left.jpg", photo().crop((0, 0, 400, 400)))
    save(photos / "right.jpg", photo().crop((200, 0, 600, 400)))
    assert found() == []
    save(photos / "whole.jpg", photo())
    assert found() == [["whole.jpg", "left.jpg", "right.jpg"]]


def test_a_thumbnail_does_not_replace_a_detailed_crop(found, photos):
    save(photos / "crop.jpg", photo().crop((100, 50, 500, 350)))
    save(photos / "thumbnail.jpg", scaled(photo(), 0.3))
    assert found() == []


def test_frames_of_a_burst_are_views(index, found, photos):
    for second in (1, 2):
        exif = Image.Exif()
        exif.get_ifd(0x8769)[0x9003] = f"2020:01:01 12:00:0{second}"
        save(photos / f"{second}.jpg", scene(1), exif=exif)
    assert found() == []
    assert [member.kind for member in index.duplicates("views")[0].images] == ["self", "view"]


def test_identical_files_need_no_features(index, found, photos):
    for name in ("a.png", "a (1).png"):
        Image.new("RGB", (50, 40), "white").save(photos / name)
        os.utime(photos / name, (1, 1))
    save(photos / "b.jpg", scene(1))
    save(photos / "c.jpg", scaled(scene(1), 0.6))
    assert found(mode="identical") == [["a.png", "a (1).png"]]
    assert found() == [["a.png", "a (1).png"], ["b.jpg", "c.jpg"]]
    (group,) = index.duplicates("identical")
    assert group.wasted_bytes == (photos / "a.png").stat().st_size
    assert [member.kind for member in group.images] == ["self", "identical"]


def test_links_to_one_file_count_once(index, found, photos):
    os.link(write(photos / "a.jpg", jpeg(1)), photos / "hard.jpg")
    assert found() == []
    write(photos / "b.jpg", jpeg(1))
    assert found() == [["a.jpg", "b.jpg"]]
    os.remove(photos / "a.jpg")
    os.remove(photos / "hard.jpg")
    os.symlink(photos / "b.jpg", photos / "a.jpg")
    assert [m.id for group in index.duplicates() for m in group.images if m.available] == [str(photos / "b.jpg")]


@pytest.mark.parametrize("spoil", [os.remove, lambda path: write(path, jpeg(2))])
def test_the_first_is_there_and_unchanged(index, photos, spoil):
    save(photos / "large.jpg", scene(1))
    save(photos / "small.jpg", scaled(scene(1), 0.6))
    index.sync(photos)
    spoil(photos / "large.jpg")
    os.utime(photos / "small.jpg", (1, 1))  # touched, but the same
    (group,) = index.duplicates()
    assert [(os.path.basename(m.id), m.available) for m in group.images] == [("small.jpg", True), ("large.jpg", False)]
    assert group.wasted_bytes == 0


def test_keep_and_under(found, photos):
    save(photos / "all/large.jpg", scene(1))
    save(photos / "all/small/a.jpg", scaled(scene(1), 0.6))
    save(photos / "crops/a.jpg", scene(1).crop((60, 50, 330, 250)))
    assert found(keep=photos / "all/small") == [["all/small/a.jpg", "all/large.jpg", "crops/a.jpg"]]
    assert found(keep=[photos / "crops"]) == [["all/large.jpg", "all/small/a.jpg"]]
    assert found(under=photos / "all") == [["all/large.jpg", "all/small/a.jpg"]]
    assert found(under=photos / "crops") == []


def test_a_mistyped_folder_is_refused(index, found, photos, tmp_path):
    write(photos / "a.jpg", jpeg(1))
    for option in ("keep", "under"):
        with pytest.raises(retrieval.ArgumentError, match="not a folder"):
            found(**{option: tmp_path / "mistyped"})
    shutil.rmtree(photos)  # as when a drive is unplugged
    assert index.duplicates(keep=photos) == []


def test_the_server_refuses_a_folder_without_images_whether_or_not_it_exists(serve, index, photos, tmp_path):
    write(photos / "a.jpg", jpeg(1))
    index.sync(photos)
    (tmp_path / "empty").mkdir()
    client, folders = serve(), (photos, tmp_path / "empty", tmp_path / "mistyped")
    good, empty, mistyped = (client.get("/api/duplicates", params={"keep": str(folder)}) for folder in folders)
    assert (good.status_code, empty.status_code, mistyped.status_code) == (200, 400, 400)
    assert empty.json() == mistyped.json()


def test_companions_are_not_duplicates_and_a_raw_is_not_waste(found, photos):
    """Decoding goes by content, so a name is enough to make a RAW file here."""
    save(photos / "card/a.NEF", scaled(scene(1), 0.7))
    save(photos / "card/a.jpg", scene(1))
    save(photos / "card/a.heic", scene(1), quality=80)
    assert found() == []
    shutil.copytree(photos / "card", photos / "copy", copy_function=shutil.copy)
    assert found() == [[f"card/a.{format}", f"copy/a.{format}"] for format in ("NEF", "heic", "jpg")]
    shutil.rmtree(photos / "copy")
    save(photos / "export/b.jpg", scene(1), quality=95)
    assert found() == [["card/a.NEF", "export/b.jpg"]]
    assert not any("card/a.NEF" in group for group in found(keep=photos / "export"))


def test_a_crowd_is_one_group_whatever_the_number_of_threads(index, photos):
    save(photos / "original.jpg", scene(1))
    for number in range(60):
        copy = scaled(scene(1), 0.9 if number < 30 else 0.4)
        save(photos / f"{number}.jpg", ImageOps.mirror(copy) if number % 2 else copy, quality=35 + number)
    index.sync(photos)
    groups = index.duplicates()
    assert [(len(group.images), group.images[0].id) for group in groups] == [(61, str(photos / "original.jpg"))]
    with retrieval.Index(index.path, workers=1) as alone:
        assert alone.duplicates() == groups


def test_the_index_may_change_during_a_run(tmp_path):
    with retrieval.Index(tmp_path / "changing", workers=1) as index:
        for seed in range(4):
            index.add_many([scene(seed), scaled(scene(seed), 0.6)], [f"{seed}", f"{seed}-small"])
        steps = []

        def meddle(done, total):
            if not steps:
                index.remove("0")
                index.compact()
                index.add(scaled(scene(1), 0.8), "late")
            steps.append((done, total))

        groups = index.duplicates(progress=meddle)
    assert [[member.id for member in group.images] for group in groups] == [[f"{n}", f"{n}-small"] for n in (1, 2, 3)]
    assert steps == sorted(steps)
    assert steps[-1] == (8, 8)


def test_an_empty_index_and_a_wrong_mode(index):
    assert index.duplicates() == []
    with pytest.raises(retrieval.ArgumentError, match="mode"):
        index.duplicates("similar")


def test_the_command(index, photos, retrieve, tmp_path):
    write(photos / "a.jpg", jpeg(1))
    save(photos / "b.jpg", scaled(scene(1), 0.6))
    index.sync(photos)
    rows = retrieve("duplicates", "--json", "--html", "report.html").rows
    assert rows == json.loads(json.dumps([group.to_json() for group in index.duplicates()]))
    assert rows[0]["keep_reason"] in (tmp_path / "report.html").read_text()
    assert str(photos / "b.jpg") in retrieve("duplicates").out
    assert retrieve("duplicates", "--identical").out == ""
    retrieve("duplicates", "--identical", "--views", status=2)
    retrieve("duplicates", "--keep", "mistyped", status=2)
    retrieve("duplicates", "--html", photos / "a.jpg", status=2)
    assert (photos / "a.jpg").read_bytes() == jpeg(1)
