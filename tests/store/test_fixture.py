"""An index written by each released version is still read, searched and changed."""

import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

from retrieval import Index
from retrieval.duplicates import dismissals, journal
from retrieval.images import Place
from retrieval.indexing.library import Library
from retrieval.store import FORMAT, Store
from tests import scenes
from tests.store import make_fixture as made
from tests.store import processes
from tests.store.make_fixture import FILES, REMOVED, SEEDS

FIXTURES = {number: Path(__file__).with_name(f"format-{number}") for number in range(1, FORMAT + 1)}
of_format_1, from_format_2 = (pytest.mark.parametrize("number", numbers) for numbers in ([1], list(FIXTURES)[1:]))


@pytest.fixture(params=FIXTURES)
def number(request):
    return request.param


@pytest.fixture
def old(tmp_path, number):
    with Index(shutil.copytree(FIXTURES[number], tmp_path / "old"), create=False) as index:
        yield index


def test_it_is_sound_and_holds_what_was_put_in(old, number):
    assert old.check() == []
    assert {record.id: record.metadata for record in old.records()} == {
        f"scene-{seed}": {"seed": seed} for seed in SEEDS if seed != REMOVED
    } | dict.fromkeys(FILES + ["book", "unfinished"] * (number > 1))
    assert old.thumbnail("scene-0").startswith(b"\xff\xd8")


def test_it_remembers_what_a_sync_left(old, number):
    stamp, library = (made.STAMP, made.LIBRARY) if number == 1 else (made.LATER_STAMP, made.LATER_LIBRARY)
    with Store(old.path) as store, store.snapshot() as snapshot:
        assert [(entry.stamp, entry.synced) for entry in map(snapshot.entry, FILES)] == [(stamp, True)] * 2
        assert snapshot.has_tombstone(made.TOMBSTONE)
        assert Library.load(snapshot) == library


@from_format_2
def test_its_pages_are_found(old):
    (hit,) = old.query(scenes.edited(made.PAGES[0]))
    assert (hit.id, hit.part, [other.part for other in hit.also]) == ("book", {"page": 1}, [{"page": 3}])


@from_format_2
def test_it_remembers_what_was_dismissed_trashed_orphaned_and_left_unfinished(old):
    with Store(old.path) as store, store.snapshot() as snapshot:
        entries = {snapshot.digest_of(entry.slot): [entry] for entry in map(snapshot.entry, made.DISMISSED)}
        assert sorted(dismissals.read_marks(snapshot, entries)) == made.DISMISSED
        assert journal.read_moves(snapshot, journal.last_run(snapshot)) == [made.TRASHED]
        ((_, orphan),) = snapshot.orphans(snapshot.digest_of(snapshot.entry(f"scene-{made.ORPHANED}").slot))
        assert orphan == ["/photos/left.jpg", list(made.LATER_STAMP), made.ORPHANS_METADATA, None]
        (unfinished,) = snapshot.incomplete()
        assert {name: getattr(snapshot.content(unfinished), name) for name in made.UNFINISHED} == made.UNFINISHED


def test_a_picture_is_still_described_as_it_was(old):
    """An index holds its forest but not SIFT. A change that fails here needs a new format, not a new fixture."""
    old.add(scenes.jpeg(0) + b"other bytes", "again")
    with Store(old.path) as store, store.snapshot() as snapshot:
        then, now = (snapshot.fingerprint(snapshot.entry(id).slot) for id in ("scene-0", "again"))
    distances = np.bitwise_count(then.sketches[:, None] ^ now.sketches).sum(axis=2)
    stored, fresh = then.keypoints, now.keypoints[distances.argmin(axis=1)]
    assert np.median(distances.min(axis=1)) <= 4  # of 128 bits: room for another processor's or libjpeg's rounding
    assert np.mean(then.cells >> 16 == now.cells[distances.argmin(axis=1)] >> 16) > 0.7
    for field, steps in {"x": 64, "y": 64, "scale": 1, "angle": 1}.items():
        assert np.median(abs(stored[field].astype(int) - fresh[field])) <= steps
    assert np.abs(then.luma.astype(int) - now.luma).mean() < 2
    assert np.abs(then.chroma.astype(int) - now.chroma).mean() < 2


def test_its_segment_and_its_tail_are_searched_before_and_after_compacting(old):
    old.add(scenes.jpeg(20), "scene-20")
    for _ in range(2):
        for seed in SEEDS[0], SEEDS[-1], 20:
            assert [hit.id for hit in old.query(scenes.edited(seed))] == [f"scene-{seed}"]
        assert old.query(scenes.edited(REMOVED)) == []
        old.compact()


@of_format_1
def test_compacting_shrinks_its_records_and_keeps_their_features(old):
    def read():
        with Store(old.path) as store, store.snapshot() as snapshot:
            slot = snapshot.entry("scene-0").slot
            picture = snapshot.fingerprint(slot)
            features = zip(
                picture.cells.tolist(), picture.sketches.tolist(), (picture.keypoints["x"] // 4).tolist(), strict=True
            )
            return len(snapshot.forward_record(slot)), (sorted(features), picture.luma.tolist())

    size, held = read()
    old.compact()
    assert read()[0] < size and read()[1] == held


def state(path):
    """All that a reader can ask, but the format."""
    with Store(path, readonly=True) as store, store.snapshot() as snapshot:
        assert store.check() == []
        contents = [
            (content, snapshot.parts(slot) if content.is_container else snapshot.forward_record(slot))
            for slot, content in zip(snapshot.slots(), snapshot.contents(snapshot.slots()), strict=True)
        ]
        return list(snapshot.entries()), contents, snapshot.incomplete(), snapshot.shades.tolist(), snapshot.totals()


def test_reading_it_changes_no_byte(old, number):
    with Index(old.path, readonly=True) as reader:
        assert [hit.id for hit in reader.query(scenes.edited(0))] == ["scene-0"]
        assert reader.info()["format"] == number
    old.close()
    data = "generation-1/data.mdb"
    assert (old.path / data).read_bytes() == (FIXTURES[number] / data).read_bytes()


@of_format_1
def test_the_first_write_migrates_it_and_leaves_its_files_to_be_looked_into(old):
    before = state(old.path)
    old.set_metadata("scene-0", {"seed": 0})
    assert (old.info()["format"], state(old.path)) == (2, before)
    assert len(before[2]) == len(SEEDS) - 1


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
@pytest.mark.parametrize(("mishap", "status"), [("kill", 9), ("full disk", 0)])
@of_format_1
def test_a_migration_that_fails_leaves_format_1_whole(old, mishap, status):
    before = state(old.path)
    processes.run("fail_to_migrate", old.path, mishap, status=status)
    assert (old.info()["format"], state(old.path)) == (1, before)
    old.set_metadata("scene-0", {"seed": 0})
    assert (old.info()["format"], state(old.path)) == (2, before)


def test_a_backup_of_it_and_a_merge_from_it_hold_all_of_it(old, number, index, tmp_path):
    old.backup(tmp_path / "backup")
    assert state(tmp_path / "backup") == state(old.path)
    index.merge(old)
    assert list(index.records()) == list(old.records()) and old.info()["format"] == number
    assert len(state(index.path)[2]) == len(state(old.path)[2])


def test_a_picture_that_proves_to_have_pages_keeps_its_ids_metadata_and_thumbnail(old):
    thumbnail = old.thumbnail("scene-0")
    with Store(old.path) as store, store.write() as writer:
        slot = writer.entry("scene-0").slot
        content, first_page = writer.content(slot), writer.fingerprint(slot)
        writer.add_part(writer.add_container(content.digest, content.size), Place(1, route=(0,)), b"page", first_page)
    (hit,) = old.query(scenes.edited(0))
    assert (hit.id, hit.part, hit.metadata) == ("scene-0", {"page": 1}, {"seed": 0})
    assert old.thumbnail("scene-0", hit.part_id) == thumbnail and old.check() == []
