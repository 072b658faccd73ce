import io
import multiprocessing
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import retrieval
from retrieval import ArgumentError, ImageError, Index, MissingIndexError, ReadOnlyError, UnknownIdError
from retrieval.indexing import records
from tests.scenes import edited, fill, jpeg, scene, write


def ids(hits):
    return [hit.id for hit in hits]


def test_every_public_name_can_be_imported():
    assert all(getattr(retrieval, name).__name__ == name for name in retrieval.__all__)


def test_an_image_is_added_found_described_replaced_and_removed(index, capfd):
    assert index.add(scene(1), id="sku", metadata={"price": 4}) == "sku"
    (hit,) = index.query(edited(1))
    assert (hit.id, hit.verified, hit.metadata, hit.width, hit.height) == ("sku", True, {"price": 4}, 400, 300)
    index.set_metadata("sku", None)
    assert (index.get("sku").metadata, index.get("sku").path, index.thumbnail("sku")) == (None, None, None)
    index.add(scene(2), id="sku", thumbnail=True)
    assert (ids(index.query(edited(1))), ids(index.query(index.thumbnail("sku")))) == ([], ["sku"])
    assert (len(index), "sku" in index, 5 in index, list(index)) == (1, True, False, ["sku"])
    assert (index.remove("sku"), index.get("sku"), index.query(edited(2))) == (1, None, [])
    assert capfd.readouterr() == ("", "")


def test_every_kind_of_picture_is_taken(index, photos):
    path = write(photos / "a.jpg", jpeg(1))
    assert index.add(photos / "a.jpg") == path == index.get(path).path
    assert index.add(jpeg(1)) == index.add(io.BytesIO(jpeg(1))) == index.get(path).digest
    for picture in (scene(1), *(np.asarray(scene(1).convert(mode)) for mode in ("L", "RGB", "RGBA"))):
        assert path in ids(index.query(picture))


def test_the_own_file_comes_before_its_twins(index, photos):
    first, second, third = (write(photos / f"{name}.jpg", jpeg(1)) for name in "abc")
    index.sync(photos)
    copy = index.add(edited(1), id="copy")
    found = [(hit.id, hit.kind) for hit in index.query(second, top=3)]
    assert found == [(second, "self"), (first, "identical"), (third, "identical")]
    assert ids(index.query(second, skip_self=True)) == ids(index.query(id=second)) == [first, third, copy]
    assert ids(index.query(id=copy, top=1)) == [first]


def test_a_featureless_picture_matches_only_its_own_bytes(index):
    blank = np.zeros((50, 50), np.uint8)
    index.add(blank, id="blank")
    assert [hit.kind for hit in index.query(blank)] == ["identical"]
    other = index.query(blank + 1)
    assert (other, other.warnings) == ([], ["too_few_features"])


def test_filters_apply_before_the_cut_and_follow_changes(index, photos):
    for name in ("a/1.jpg", "a/2.jpg", "ab/3.jpg"):
        write(photos / name, jpeg(1))
    (photos / "b").mkdir()
    edited(1).save(worse := str(photos / "b" / "4.jpg"))
    index.sync(photos)
    assert ids(index.query(jpeg(1), under=photos / "b", top=1)) == [worse]
    assert len(index.query(jpeg(1), under=photos / "a")) == 2
    assert index.query(jpeg(1), where={"price": 1}) == []
    index.set_metadata(worse, {"price": 1.0, "tags": ["x"]})
    index.set_metadata(photos / "a" / "1.jpg", {"price": True})
    assert ids(index.query(jpeg(1), where={"price": 1}, top=1)) == [worse]
    assert ids(index.query(jpeg(1), where={"price": 1, "tags": ["x"]})) == [worse]
    assert index.query(jpeg(1), where={"price": 1}, under=photos / "a") == []


def test_calls_on_many_report_a_failure_per_item(index):
    added = index.add_many([jpeg(1), b"junk", jpeg(2), jpeg(3)], ["a", "b", "c", "d"], [1, 2, 3, {"set"}])
    assert (added[::2], [type(error) for error in added[1::2]]) == (["a", "c"], [ImageError, ArgumentError])
    first, failure, last = index.query_many([edited(2), "missing.jpg", edited(1)], top=1)
    assert (ids(first), type(failure), ids(last)) == (["c"], ImageError, ["a"])


def test_add_many_takes_each_frame_before_its_buffer_is_reused(index):
    def frames(buffer):
        for seed in range(6):
            buffer[:] = scene(seed)
            yield buffer

    assert len(set(index.add_many(frames(np.empty((300, 400, 3), np.uint8))))) == 6


def test_records_come_in_pages(index, photos, monkeypatch):
    monkeypatch.setattr(records, "PAGE", 2)
    paths = fill(photos, range(5))
    index.add_many(paths)
    assert list(index) == paths
    assert ids(index.records(after=paths[0], limit=3)) == paths[1:4]


@pytest.mark.parametrize(
    "call",
    [
        lambda index: index.query(),
        lambda index: index.query(jpeg(1), id="a"),
        lambda index: index.query(jpeg(1), top=0),
        lambda index: index.query(jpeg(1), effort="most"),
        lambda index: index.query(jpeg(1), where="price = 4"),
        lambda index: index.add(jpeg(1), id=""),
        lambda index: index.add(jpeg(1), id=17),
        lambda index: index.add(jpeg(1), metadata=float("nan")),
        lambda index: index.add_many("a.jpg"),
        lambda index: index.add_many([jpeg(1)], ids=["a", "b"]),
        lambda index: Index(index.path, workers=0),
    ],
)
def test_a_wrong_call_is_refused_and_changes_nothing(index, call):
    with pytest.raises(ArgumentError):
        call(index)
    assert len(index) == 0


def test_unknown_ids_are_errors(index):
    for call in (lambda: index.query(id="a"), lambda: index.set_metadata("a", 1), lambda: index.thumbnail("a")):
        with pytest.raises(UnknownIdError):
            call()


def test_a_reader_never_creates_or_writes_and_sees_new_images(index, tmp_path):
    with pytest.raises(MissingIndexError):
        Index(tmp_path / "missing", readonly=True)
    assert not (tmp_path / "missing").exists()
    with Index(index.path, readonly=True) as reader:
        assert reader.query(edited(1)) == []
        index.add(jpeg(1), id="new")
        assert ids(reader.query(edited(1))) == ["new"]
        with pytest.raises(ReadOnlyError):
            reader.add(jpeg(2))


def test_threads_share_one_index(index):
    def add_and_find(seed):
        return ids(index.query(edited(seed))) if index.add(jpeg(seed), id=str(seed)) else None

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(add_and_find, range(8))) == [[str(seed)] for seed in range(8)]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_forked_workers_use_their_parents_index(index):
    def work(seed):
        index.add_many([jpeg(seed)], ids=[str(seed)])
        assert ids(index.query(edited(0))) == ["0"]

    work(0)
    workers = [multiprocessing.get_context("fork").Process(target=work, args=[seed], daemon=True) for seed in (1, 2)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join(120)
    assert ([worker.exitcode for worker in workers], list(index)) == ([0, 0], ["0", "1", "2"])
