"""The store's everyday behaviour."""

import os
import subprocess
import sys
from dataclasses import fields, replace

import numpy as np
import pytest

from retrieval.errors import ArgumentError, DamagedIndexError, MissingIndexError, ReadOnlyError, StoreError
from retrieval.store import Stamp, Store, layout, manifest
from tests.store import samples


def add_together(store, seeds, count):
    with store.write() as writer:
        for seed in seeds:
            samples.put(writer, f"image-{seed}", seed, count)


def segments(store):
    with store.snapshot() as snapshot:
        return snapshot.manifest.segments


def test_an_empty_folder_is_no_index_until_one_is_created(tmp_path):
    (tmp_path / ".gitignore").write_text("*")
    assert not Store.exists(tmp_path)
    with pytest.raises(MissingIndexError):
        Store(tmp_path)
    with Store.create(tmp_path, b"first"), Store.create(tmp_path, b"second") as store:
        assert store.model() == b"first"
    with pytest.raises(StoreError, match="closed"):
        store.snapshot()
    with pytest.raises(StoreError):
        Store.create(tmp_path / ".gitignore", b"model")


@pytest.mark.parametrize("count", [0, 1, 1500])
def test_a_fingerprint_comes_back_whole_and_outlives_the_store(store, count):
    samples.add(store, [3], count)
    with store.snapshot() as snapshot:
        stored = snapshot.fingerprint(0)
        assert snapshot.content(0)[:5] == (samples.digest(3), 3, 103, 50, count)
        assert snapshot.tiebreaks.tolist() == [int.from_bytes(samples.digest(3)[:4], "little")]
    store.close()
    given = samples.fingerprint(3, count)
    order = np.argsort(given.cells, kind="stable")
    keypoints = given.keypoints[order]
    for axis in "xy":
        keypoints[axis] = keypoints[axis] // 4 * 4 + 2
    expected = replace(given, keypoints=keypoints, cells=given.cells[order], sketches=given.sketches[order])
    for field in fields(stored):
        np.testing.assert_array_equal(getattr(stored, field.name), getattr(expected, field.name), strict=True)


def test_a_content_stays_until_its_last_id_goes(store):
    with store.write() as writer:
        samples.put(writer, "a", 1)
        samples.put(writer, "b", 1)
        writer.set_thumbnail(0, b"small")
        writer.add_content(samples.digest(2), 2, samples.fingerprint(2))
    with store.write() as writer:
        assert writer.slots() == [0]
        writer.remove("a")
        writer.remove("b")
        writer.put("moved", 0)
    with store.write() as writer:
        assert writer.thumbnail(0) == b"small"
        writer.remove("moved")
    with store.snapshot() as snapshot:
        assert (snapshot.slots(), snapshot.thumbnail(0), snapshot.slot_of(samples.digest(1))) == ([], None, None)


def test_bad_input_is_refused_and_changes_nothing(store, monkeypatch):
    samples.add(store, [1])
    good = samples.fingerprint(2)
    with store.write() as writer:
        for call in (
            lambda: writer.put("image-1", 0, metadata={1, 2}),
            lambda: writer.put("image-1", 0, metadata=float("nan")),
            lambda: writer.put("image-1", 7),
            lambda: writer.add_content(b"short", 0, good),
            lambda: writer.add_content(samples.digest(2), 0, replace(good, cells=good.cells + (1 << 24))),
        ):
            with pytest.raises(ArgumentError):
                call()
        with monkeypatch.context() as patch, pytest.raises(StoreError, match="compact"):
            patch.setattr(layout, "MAX_SLOTS", 1)
            samples.put(writer, "one too many", 2)
    with store.snapshot() as snapshot:
        for first, width in (0, 0), (0, 3), (0, 1 << 17), (4, 8):
            with pytest.raises(ArgumentError):
                snapshot.spans(np.array([first], np.uint32), width)
    with pytest.raises(StoreError, match="ended"):
        snapshot.spans(np.zeros(1, np.uint32), 1)
    with Store(store.path, readonly=True) as reader, pytest.raises(ReadOnlyError):
        samples.add(reader, [2])
    assert samples.ids(store) == {"image-1"}
    samples.assert_sound(store)


def test_long_listings(store):
    names = [f"/photos/{number:05}" for number in range(2500)]
    with store.write() as writer:
        samples.put(writer, "/first", 1)
        for name in names:
            writer.put(name, 0, stamp=Stamp(1, 2, 3))
    with store.snapshot() as snapshot:
        assert snapshot.stamps("/photos/") == dict.fromkeys(names, Stamp(1, 2, 3))
        assert [entry.id for entry in snapshot.entries_of(0)] == ["/first", *names]


def test_the_version_changes_with_the_state_and_only_then(store):
    def version():
        with store.snapshot() as snapshot:
            return snapshot.version

    seen = [version()]
    for _ in range(2):
        with store.write() as writer:
            writer.set_setting("roots", ["/photos"])
        seen.append(version())
    store.compact()
    assert len({*seen, version()}) == 3
    assert seen[1] == seen[2]


def test_compacting_leaves_no_byte_of_a_removed_image_and_keeps_the_rest(store, tiny):
    gone = samples.fingerprint(5)
    with store.write() as writer:
        samples.put(writer, "/private/name.jpg", 5, metadata="a private note")
        writer.set_thumbnail(0, b"a private thumbnail")
        samples.put(writer, "kept", 6)
        writer.set_thumbnail(1, b"kept")
        writer.set_setting("roots", ["/photos"])
    samples.add(store, range(10, 40))
    with store.write() as writer:
        writer.remove("/private/name.jpg")
        writer.add_tombstone("/private/name.jpg")
    with Store(store.path, readonly=True) as other, other.snapshot() as before:
        store.compact()
        samples.assert_spans_hold(before, samples.seeds(before))
        with other.snapshot() as after:
            assert after.slots() == list(range(31))
            assert (after.setting("roots"), after.thumbnail(0)) == (["/photos"], b"kept")
            assert after.has_tombstone("/private/name.jpg")
    with store.write():  # Windows could not delete the old generation while it was open
        pass
    assert os.listdir(store.path) == ["generation-2"]
    stored = (store.path / "generation-2" / "data.mdb").read_bytes()
    traces = [b"private", samples.digest(5), gone.luma.tobytes(), *(sketch.tobytes() for sketch in gone.sketches)]
    assert not any(trace in stored for trace in traces)


def test_merging_refuses_another_model_and_never_buries_a_live_image(store, tmp_path):
    with Store.create(tmp_path / "stranger", b"another model") as stranger, pytest.raises(StoreError, match="forests"):
        store.merge(stranger)
    with pytest.raises(ArgumentError):
        store.merge(store)
    with Store.create(tmp_path / "other", samples.MODEL) as other:
        for index, own, removed in (store, 1, 2), (other, 2, 1):
            samples.add(index, [own])
            with index.write() as writer:
                writer.add_tombstone(f"image-{removed}")
                writer.add_tombstone(f"gone-{own}")
        assert store.merge(other) == 1
    with store.snapshot() as snapshot:
        buried = [snapshot.has_tombstone(id) for id in ("image-1", "image-2", "gone-1", "gone-2")]
    assert buried == [False, False, True, True]
    samples.assert_sound(store)


def test_blocks_of_full_size_and_cells_longer_than_a_step(store, monkeypatch):
    monkeypatch.setattr(manifest, "TAIL_SLOTS", 8)
    for first in 0, 10, 20:
        add_together(store, range(first, first + 10), 1500)
        store.upkeep(bulk=True)
    assert len(segments(store)) == 3
    monkeypatch.setattr("retrieval.store.merging.STEP_BLOCKS", 1)
    store.upkeep(max_steps=2)
    samples.assert_sound(store, 1500)
    store.upkeep()
    assert len(segments(store)) == 1
    samples.assert_sound(store, 1500)


def test_the_merge_that_ends_a_run_takes_the_tail_along(store, monkeypatch):
    monkeypatch.setattr(manifest, "TAIL_SLOTS", 8)
    for seeds in range(10), range(10, 20), range(20, 23):
        add_together(store, seeds, 5)
        store.upkeep(bulk=True)
    assert [segment.end_slot for segment in segments(store)] == [10, 20]
    store.upkeep()
    assert [segment.end_slot for segment in segments(store)] == [23]
    samples.assert_sound(store, 5)


def test_reading_many_slots_at_once_equals_reading_each(store):
    long = "x" * 500
    with store.write() as writer:
        for id, seed in ("a", 1), ("b", 2), ("twin", 2), (long, 3), ("gone", 4), ("z", 5):
            samples.put(writer, id, seed, metadata={"seed": seed})
        writer.remove("gone")
    with store.snapshot() as snapshot:
        slots = snapshot.slots()[::-1]
        assert snapshot.contents(slots) == list(map(snapshot.content, slots))
        assert snapshot.sole_entries(range(9)) == {e.slot: e for e in map(snapshot.entry, ["a", long, "z"])}
        with pytest.raises(DamagedIndexError):
            snapshot.contents([0, 3])


def test_a_small_addition_spares_a_big_segment_and_removals_do_not(store, tiny):
    add_together(store, range(120), 3)
    store.upkeep()
    [big] = segments(store)
    for seed in range(120, 132):
        samples.add(store, [seed], 3)
        assert segments(store)[0] == big
        assert len(segments(store)) <= manifest.TIDY_SEGMENTS
    with store.write() as writer:
        for seed in range(30):
            writer.remove(f"image-{seed}")
    store.upkeep()
    assert [segment.stored for segment in segments(store)] == [3 * 102]


def test_listing_and_idle_upkeep_load_no_heavy_library(store):
    samples.add(store, range(3))
    program = f"""
import sys
from retrieval.store import Store
with Store({str(store.path)!r}) as store:
    with store.write() as writer:
        writer.remove("image-1")
        print(len(list(writer.entries())), writer.content(2).features)
    store.upkeep()
print({{"numpy", "numba"}} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == ["2", "10", "set()"]
