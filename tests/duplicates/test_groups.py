import csv
import json
import os
import shutil

import pytest
from PIL import Image, ImageOps

import retrieval
from retrieval.duplicates import reencoding
from retrieval.images import Source
from scripts.synthetic.saved_again import form, opened, saved
from tests.scenes import jpeg, scene, write


def smaller(seed, zoom=0.6, quality=80):
    return saved(ImageOps.scale(opened(jpeg(seed)), zoom), quality=quality)


def test_identical_files(index, found, photos):
    for name in ("a.png", "a (1).png"):
        Image.new("RGB", (50, 40), "white").save(photos / name)
        os.utime(photos / name, (1, 1))
    write(photos / "b.jpg", jpeg(1))
    write(photos / "c.jpg", smaller(1))
    assert found() == [["a.png", "a (1).png"], ["b.jpg", "c.jpg"]]
    (group,) = index.duplicates("identical")
    assert group.wasted_bytes == (photos / "a.png").stat().st_size
    assert [(m.kind, m.spare, m.differences) for m in group.images] == [("self", False, []), ("identical", True, [])]


def test_hard_links_free_nothing_until_the_last_goes(index, found, photos, tmp_path):
    os.link(write(photos / "a.jpg", jpeg(1)), photos / "hard.jpg")
    assert found() == []
    os.link(write(photos / "b.jpg", smaller(1)), photos / "c.jpg")
    assert found() == [["a.jpg", "b.jpg", "c.jpg"]]
    assert index.duplicates()[0].wasted_bytes == len(smaller(1))
    os.link(photos / "b.jpg", tmp_path / "elsewhere.jpg")
    assert index.duplicates()[0].wasted_bytes == 0


def test_a_file_is_not_spare_beside_a_link_to_itself(index, photos):
    for name in ("a.jpg", "b.jpg"):
        os.utime(write(photos / name, jpeg(1)), (1, 1))
    index.sync(photos)
    os.remove(photos / "a.jpg")
    os.symlink("b.jpg", photos / "a.jpg")
    assert index.duplicates() == []


@pytest.mark.parametrize("spoil", [os.remove, lambda path: write(path, jpeg(2))])
def test_a_file_that_is_not_there_unchanged_makes_nothing_spare(index, photos, spoil):
    for name in ("a.jpg", "b.jpg"):
        write(photos / name, jpeg(1))
    index.sync(photos)
    spoil(photos / "a.jpg")
    os.utime(photos / "b.jpg", (1, 1))  # touched, but the same
    assert index.duplicates() == []
    (group,) = index.duplicates("copies")
    assert [(os.path.basename(m.id), m.available) for m in group.images] == [("b.jpg", True), ("a.jpg", False)]
    assert (group.wasted_bytes, group.images[1].differences) == (0, ["unavailable"])


def test_keep_and_under(found, photos):
    write(photos / "all/large.jpg", jpeg(1))
    write(photos / "all/small/a.jpg", smaller(1))
    write(photos / "best/twin.jpg", jpeg(1))
    assert found(keep=photos / "best") == [["best/twin.jpg", "all/large.jpg", "all/small/a.jpg"]]
    assert not any("all/small/a.jpg" in group for group in found(keep=[photos / "all/small"]))
    assert found(under=photos / "all") == [["all/large.jpg", "all/small/a.jpg"]]


def test_wrong_arguments(index, found, photos, tmp_path):
    assert index.duplicates() == index.duplicates("copies") == []
    write(photos / "a.jpg", jpeg(1))
    for option in ("keep", "under"):
        with pytest.raises(retrieval.ArgumentError, match="not a folder"):
            found(**{option: tmp_path / "mistyped"})
    with pytest.raises(retrieval.ArgumentError, match="mode"):
        index.duplicates("similar")
    shutil.rmtree(photos)  # as when a drive is unplugged
    assert index.duplicates(keep=photos) == []


def test_a_crowd_is_one_group_whatever_the_number_of_threads(index, photos):
    write(photos / "original.jpg", jpeg(1))
    for number in range(40):
        write(photos / f"{number}.jpg", smaller(1, 0.9 if number < 20 else 0.4, 40 + number))
    index.sync(photos)
    with retrieval.Index(index.path, workers=1, readonly=True) as alone:
        groups = alone.duplicates()
    assert [(len(group.images), group.images[0].id) for group in groups] == [(41, str(photos / "original.jpg"))]
    assert index.duplicates() == groups


def test_among_forms_that_differ_in_a_digit_each_copy_finds_its_own(found, photos):
    for number in range(6):
        original = write(photos / f"{number}.jpg", saved(form(1, number, (500, 600))))
        write(photos / f"{number}-small.jpg", saved(ImageOps.scale(Image.open(original), 0.7), quality=80))
    assert found() == [[f"{number}.jpg", f"{number}-small.jpg"] for number in range(6)]


def test_a_second_run_compares_only_what_changed(index, found, photos, monkeypatch):
    compared, compare = [], reencoding.first_difference
    monkeypatch.setattr(reencoding, "first_difference", lambda *pair: compared.append(1) or compare(*pair))
    write(photos / "a.jpg", jpeg(1))
    write(photos / "b.jpg", smaller(1))
    assert (found(), len(compared)) == ([["a.jpg", "b.jpg"]], 1)
    os.rename(photos / "b.jpg", photos / "renamed.jpg")
    write(photos / "c.jpg", smaller(1, 0.5))
    index.sync(photos)
    version = index.version
    with retrieval.Index(index.path) as later:
        assert (len(later.duplicates()[0].images), len(compared), later.version) == (3, 2, version)


def test_each_file_is_read_once_for_its_proofs(index, photos, monkeypatch):
    paths = [write(photos / "a.jpg", jpeg(1)), write(photos / "b.jpg", smaller(1))]
    index.sync(photos)
    read, open_source = [], Source.open

    def note_path(source):
        read.append(source.path)
        return open_source(source)

    monkeypatch.setattr(Source, "open", note_path)
    assert len(index.duplicates()) == 1
    assert sorted(filter(None, read)) == list(map(str, paths))


def test_a_damaged_verdict_is_not_believed(index, found, photos):
    write(photos / "a.jpg", saved(form(1, 3, (500, 600))))
    write(photos / "b.jpg", saved(form(1, 8, (500, 600))))
    assert found() == []
    verdicts = index.path / "verdicts"
    assert b"content" in verdicts.read_bytes()
    verdicts.write_bytes(verdicts.read_bytes().replace(b"content", b""))
    with retrieval.Index(index.path) as later:
        assert later.duplicates() == []
        later.compact()
    assert not verdicts.exists()


@pytest.mark.parametrize("mode", ["spare", "copies"])
def test_dismissed_files_never_meet_again(index, found, photos, mode):
    for name, content in {"a": jpeg(1), "b": smaller(1), "c": smaller(1, 0.4), "x": jpeg(2), "y": jpeg(2)}.items():
        os.utime(write(photos / f"{name}.jpg", content), (1, 1))
    index.sync(photos)
    index.dismiss(photos / "b.jpg", photos / "c.jpg")
    index.dismiss([photos / "x.jpg", photos / "y.jpg"])
    assert found(mode) == [["a.jpg", "b.jpg"]]
    os.rename(photos / "c.jpg", photos / "d.jpg")
    os.rename(photos / "y.jpg", photos / "z.jpg")
    index.compact()
    assert found(mode) == [["a.jpg", "b.jpg"]]
    with retrieval.Index(index.path.with_name("merged")) as merged:
        merged.merge(index)
        assert merged.duplicates(mode) == index.duplicates(mode)
    write(photos / "zz.jpg", jpeg(2))
    assert found(mode) == [["a.jpg", "b.jpg"], ["x.jpg", "zz.jpg"]]
    with pytest.raises(retrieval.ArgumentError, match="two"):
        index.dismiss(photos / "a.jpg")


def test_the_index_may_change_during_a_run(tmp_path):
    with retrieval.Index(tmp_path / "changing", workers=1) as index:
        for seed in range(4):
            index.add_many([scene(seed), ImageOps.scale(scene(seed), 0.6)], [f"{seed}", f"{seed}-small"])
        steps = []

        def meddle(done, total):
            if not steps:
                index.remove("0")
                index.compact()
                index.add(ImageOps.scale(scene(1), 0.8), "late")
            steps.append((done, total))

        groups = index.duplicates("copies", progress=meddle)
    assert [[member.id for member in group.images] for group in groups] == [[f"{n}", f"{n}-small"] for n in (1, 2, 3)]
    assert steps == sorted(steps)
    assert steps[-1] == (8, 8)


def test_the_command(index, photos, retrieve, tmp_path):
    original = write(photos / "a.jpg", jpeg(1))
    copy = write(photos / "b, Ærø.jpg", smaller(1))
    index.sync(photos)
    index.add(jpeg(1), "=1+1")
    rows = retrieve("duplicates", "--json", "--html", "report.html").rows
    assert rows == json.loads(json.dumps([group.to_json() for group in index.duplicates()]))
    assert rows[0]["keep_reason"] in (tmp_path / "report.html").read_text("utf-8")
    assert "unavailable" in retrieve("duplicates", "--copies", "--csv", "list.csv").out
    with open(tmp_path / "list.csv", encoding="utf-8-sig", newline="") as file:
        listed = [(row["group"], row["id"], row["spare"]) for row in csv.DictReader(file)]
    assert listed == [("1", original, "false"), ("1", copy, "true"), ("1", "'=1+1", "false")]
    assert retrieve("duplicates", "--identical").out == ""
    for wrong in (["--identical", "--views"], ["--keep", "mistyped"], ["--html", original], ["--csv", original]):
        retrieve("duplicates", *wrong, status=2)
    assert (photos / "a.jpg").read_bytes() == jpeg(1)
    retrieve("duplicates", "--dismiss", "photos/a.jpg", copy)
    assert index.duplicates() == []
