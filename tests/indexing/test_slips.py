"""Calls that are easily made by mistake do what was meant, or are refused."""

import os

import pytest

from retrieval import Index
from retrieval.errors import ArgumentError, StoreError
from tests.scenes import fill, jpeg


def test_no_index_is_made_among_other_files(index, photos, retrieve):
    fill(photos, [0])
    for make in Index, lambda path: Index.like(index, path), lambda path: Index.train(path, []):
        with pytest.raises(StoreError, match="new or empty folder"):
            make(photos)
    assert "000.pgm" in retrieve("index", photos, "--index", photos, status=1).err
    assert os.listdir(photos) == ["000.pgm"]


def test_an_index_is_made_beside_what_systems_leave_and_then_tolerates_anything(photos):
    for name in ".gitignore", ".DS_Store", "lost+found", "Thumbs.db", "scratch-" + "0" * 32:
        (photos / name).touch()
    Index(photos).close()
    (photos / "notes.txt").touch()
    with Index(photos) as index:
        assert index.add(jpeg(0), "a") == "a"


def test_remove_takes_a_list_and_refuses_what_is_no_id(index):
    index.add_many([jpeg(0)] * 3, ["a", "b", "17"])
    with pytest.raises(ArgumentError):
        index.remove("a", 17)
    assert index.remove(["a", "b"]) == 2
    assert index.remove(id for id in index) == 1


def test_a_dict_that_is_filled_again_gives_each_picture_its_own_metadata(index):
    def rows(row):
        for row["number"] in range(3):
            yield row

    index.add_many([jpeg(0)] * 3, ["a", "b", "c"], rows({}))
    assert [record.metadata["number"] for record in index.records()] == [0, 1, 2]


def test_metadata_too_deep_to_be_read_back_safely_is_refused(index):
    deepest = 0
    for _ in range(50):
        deepest = {"in": [deepest]}
    first, second = index.add_many([jpeg(0)] * 2, ["a", "b"], [deepest, [deepest]])
    assert first == "a" and isinstance(second, ArgumentError)
    with pytest.raises(ArgumentError, match="100 levels"):
        index.set_metadata("a", [deepest])
    assert index.query(jpeg(0))[0].to_json()["metadata"] == deepest
