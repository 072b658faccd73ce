import shutil

import pytest

from retrieval import ArgumentError, Index, PathError, StoreError
from tests.scenes import fill, jpeg, scene


def test_a_removed_file_stays_out_until_it_is_named_again(index, photos):
    first, second, third = fill(photos, range(3))
    index.sync(photos)
    assert index.remove(first, second, "unknown") == 2
    index.sync(photos)
    assert list(index) == [third]
    index.sync(first)
    index.add(second)
    index.sync()
    assert list(index) == [first, second, third]


def test_a_removed_file_that_was_added_again_is_followed_when_it_moves(index, photos):
    (path,) = fill(photos, [0])
    index.sync(photos)
    index.remove(path)
    index.add(path, metadata="kept")
    moved = shutil.move(path, str(photos / "renamed.pgm"))
    index.sync()
    assert [(record.id, record.metadata) for record in index.records()] == [(moved, "kept")]


def test_a_removed_folder_stays_out_with_what_is_put_in_it_later(index, photos):
    fill(photos / "private" / "deeper", [0])
    sibling = fill(photos / "private2", [1])
    index.sync(photos, photos / "private" / "deeper")
    assert index.remove(str(photos / "private")) == index.remove("") == 0
    assert index.remove(photos / "private") == 1
    fill(photos / "private", [2])
    index.sync()
    assert list(index) == sibling
    assert index.sync(photos / "private").added == 2


def test_what_was_removed_stays_out_when_it_is_renamed_but_a_copy_is_another_file(index, photos):
    (path,) = fill(photos / "trip", [0])
    fill(photos / "private", [1])
    index.sync(photos)
    index.remove(path, photos / "private")
    copy = shutil.copy2(path, str(photos / "copy.pgm"))
    for folder in ("trip", "private"):
        (photos / folder).rename(photos / f"{folder} 2019")
    index.sync(photos)
    assert list(index) == [copy]
    assert index.sync(photos / "private 2019").added == 1
    (photos / "private 2019").rename(photos / "public")
    assert index.sync().moved == 1


def test_compact_leaves_no_byte_of_what_was_removed(index, photos):
    (path,) = fill(photos / "secret-folder", [0])
    fill(photos, [1])
    index.sync(photos, photos / "secret-folder")
    index.add(jpeg(1), id="secret-id", metadata="secret-note", thumbnail=True)
    traces = [b"secret", bytes.fromhex(index.get(path).digest), index.thumbnail("secret-id")[-200:]]
    index.remove("secret-id", photos / "secret-folder")
    index.compact()
    stored = b"".join(file.read_bytes() for file in index.path.rglob("*") if file.is_file())
    assert not [trace for trace in traces if trace in stored]
    assert index.sync().added == 0


def test_relocate_carries_ids_metadata_patterns_and_removals(index, photos, extractions):
    kept, removed, _ = fill(photos, range(3))
    index.sync(photos, exclude=str(photos / "002.pgm"))
    index.set_metadata(kept, "note")
    index.remove(removed)
    shutil.copytree(photos, new := photos.with_name("new"))
    shutil.rmtree(photos)
    assert index.relocate(photos, new) == 1
    report = index.sync()
    assert (report.unchanged, report.offline, len(extractions)) == (1, [], 2)
    assert [(record.id, record.metadata) for record in index.records()] == [(str(new / "000.pgm"), "note")]
    assert index.sync(new / "001.pgm").added == 1


def test_relocate_refuses_mistyped_folders(index, photos):
    paths = fill(photos, [0])
    index.sync(photos)
    for old, new in (
        (photos, photos / "nowhere"),
        (photos / "nowhere", photos),
        (photos, paths[0]),
        (paths[0], photos),
    ):
        with pytest.raises(PathError):
            index.relocate(old, new)
    assert list(index) == paths


def test_merge_joins_images_and_folders(index, photos, tmp_path):
    paths = fill(photos / "a", [0]) + fill(photos / "b", [1])
    index.sync(photos / "a")
    with Index(tmp_path / "other") as other:
        other.sync(photos / "b")
    assert index.merge(tmp_path / "other") == 1
    assert (list(index), index.sync().unchanged) == (paths, 2)
    with pytest.raises(ArgumentError):
        index.merge(index)


def test_a_trained_index_searches_but_does_not_merge_with_others(index, tmp_path):
    with Index.train(tmp_path / "trained", [scene(seed) for seed in range(60)]) as trained:
        trained.add_many([scene(1), scene(2)], ids=["one", "two"])
        assert [hit.id for hit in trained.query(jpeg(2))] == ["two"]
        with pytest.raises(StoreError, match="forest"):
            index.merge(trained)
    with pytest.raises(ArgumentError, match="new index"):
        Index.train(index.path, [])
