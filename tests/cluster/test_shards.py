import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from retrieval import ArgumentError, ImageError, Index, MissingIndexError, Shards, StoreError, UnknownIdError
from retrieval.cluster.neighbours import merge_neighbours
from retrieval.extraction import shipped_model
from retrieval.extraction.model import IndexModel
from retrieval.images import load
from retrieval.indexing import intake
from retrieval.search.plans import Pass
from retrieval.store import Store
from retrieval.store.scan import FAR, NEAR, NEIGHBOURS, SketchNeighbours
from tests.scenes import edited, jpeg, scene, write


def test_shards_answer_as_their_merge_does(collection):
    with Shards(collection.paths) as shards:
        collection.assert_agrees(shards)
        assert len(shards) == len(collection.whole)
        assert shards.get("five-1") == collection.whole.get("five-1") and "six" not in shards
        assert shards.thumbnail("five-0") == collection.whole.thumbnail("five-0") is not None


def test_the_depth_of_probing_follows_the_total_size(collection, monkeypatch):
    monkeypatch.setattr(Pass, "grown", lambda search, _: search._replace(cell_size=1))
    with Shards(collection.paths) as shards:
        collection.assert_agrees(shards)


def reference_neighbours(rows):
    """From each feature's list of (slot, distance)."""
    ranked = [sorted(distance for _, distance in row) + [FAR] * NEIGHBOURS for row in rows]
    edges = [max(NEAR, min(distances[NEIGHBOURS - 1], FAR)) for distances in ranked]
    kept = [[pair for pair in row if pair[1] < edge] for row, edge in zip(rows, edges, strict=True)]
    slots, distances = np.array([pair for row in kept for pair in row]).reshape(-1, 2).T
    starts = np.cumsum([0, *map(len, kept)])
    return SketchNeighbours(np.array(edges, "u1"), starts, slots.astype("i4"), distances.astype("u1"))


@given(st.integers(0, 1000), st.integers(1, 5), st.integers(0, 4), st.integers(1, 150), st.integers(1, 60))
def test_merged_neighbours_are_those_of_one_scan(seed, shards, features, most, farthest):
    random = np.random.default_rng(seed)
    parts = [
        [random.integers((100, farthest), size=(random.integers(most), 2)).tolist() for _ in range(features)]
        for _ in range(shards)
    ]
    whole = [[(100 * n + slot, d) for n, part in enumerate(parts) for slot, d in part[i]] for i in range(features)]
    merged = merge_neighbours([reference_neighbours(part) for part in parts], 100 * np.arange(shards))
    assert [array.tolist() for array in merged] == [array.tolist() for array in reference_neighbours(whole)]


def test_of_equal_ids_the_last_shards_wins(tmp_path):
    with Index(tmp_path / "old") as old, Index(tmp_path / "new") as new:
        old.add_many([jpeg(1), jpeg(2)], ["edited", "same"], [None, "old"])
        new.add_many([edited(1), jpeg(2)], ["edited", "same"], [None, "new"])
        with Shards([old.path, new.path]) as shards:
            answers = [shards.query(jpeg(seed), top=1) for seed in (1, 2)]
        old.merge(new)
        assert answers == [old.query(jpeg(seed), top=1) for seed in (1, 2)]
    assert [(hit.id, hit.kind, hit.metadata) for (hit,) in answers] == [
        ("edited", "copy", None),
        ("same", "identical", "new"),
    ]


def test_changes_to_a_shard_are_seen(tmp_path):
    with Index(tmp_path / "a") as a, Index(tmp_path / "b") as b, Shards([a.path, b.path, a.path]) as shards:
        assert shards.query(edited(1)) == []
        a.add_many([jpeg(2), jpeg(1)], ["other", "first"])
        b.add(jpeg(1), "second")
        assert [hit.id for hit in shards.query(edited(1))] == ["first", "second"]
        a.remove("first")
        a.compact()
        hits, error = shards.query_many([edited(1), b"not a picture"])
        assert [hit.id for hit in hits] == ["second"] and isinstance(error, ImageError)
        with pytest.raises(UnknownIdError):
            shards.query(id="first")
    with pytest.raises(StoreError, match="closed"):
        shards.query(edited(1))


def test_missing_and_unlike_indexes_are_refused(index, tmp_path, retrieve):
    model = IndexModel.from_bytes(shipped_model())
    Store.create(tmp_path / "unlike", model._replace(origin=model.origin + 1).to_bytes()).close()
    with pytest.raises(StoreError, match="different forests"):
        Shards([index.path, tmp_path / "unlike"])
    with pytest.raises(MissingIndexError):
        Shards([index.path, tmp_path / "missing"])
    assert not (tmp_path / "missing").exists()

    with Index(tmp_path / "alike") as alike:
        alike.add(jpeg(1))
    assert "different forests" in retrieve("merge", "alike", "unlike", status=1).err
    assert len(index) == 0


@pytest.mark.parametrize("paths", [[], "index_data", [""], [None], None])
def test_paths_must_be_a_list_of_folders(paths):
    with pytest.raises(ArgumentError):
        Shards(paths)


def test_only_a_cluster_needs_dask(collection, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with Shards(collection.paths) as shards:
        assert shards.query(edited(2))
    with pytest.raises(StoreError, match=r"retrieval\[cluster\]"):
        Shards(collection.paths, cluster="tcp://127.0.0.1:0")


def test_the_command_takes_several_indexes(collection, retrieve, tmp_path):
    question = ["query", write(tmp_path / "query.jpg", jpeg(0)), "--id", "shot-3", "--all", "--json"]
    indexes = [word for path in collection.paths for word in ("--index", path)]
    rows = retrieve(*question, *indexes, "--html", "report.html").rows
    assert rows == retrieve(*question, RETRIEVAL_INDEX=str(collection.whole.path)).rows
    assert [hit["kind"] for hit in rows[0]["results"][:3]] == ["identical"] * 3
    assert "data:image/jpeg" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert retrieve(*question, *indexes, "--index", "missing", status=1).out == ""


def test_a_filter_goes_by_the_id_that_wins(tmp_path):
    with Index(tmp_path / "old") as old, Index(tmp_path / "new") as new:
        old.add_many([jpeg(1), edited(1)], ["repriced", "other"], [{"price": 4}, {"price": 4}])
        new.add(jpeg(1), "repriced", {"price": 5})
        with Shards([old.path, new.path]) as shards:
            hits = shards.query(jpeg(1), where={"price": 4}, top=1)
        old.merge(new)
        assert hits == old.query(jpeg(1), where={"price": 4}, top=1)
    assert [hit.id for hit in hits] == ["other"]


def test_equal_bytes_are_one_content_though_another_machine_found_other_features(tmp_path, monkeypatch):
    with Index(tmp_path / "here") as here, Index(tmp_path / "there") as there:
        here.add(jpeg(1), "first")
        with monkeypatch.context() as elsewhere:
            decode = intake.decode
            elsewhere.setattr(intake, "decode", lambda _, *rest: decode(load(scene(1).rotate(1)), *rest))
            there.add(jpeg(1), "second")
        assert here.get("first").features != there.get("second").features
        with Shards([here.path, there.path]) as shards:
            hits = shards.query(jpeg(1))
        here.merge(there)
        assert hits == here.query(jpeg(1))
    assert [hit.kind for hit in hits] == ["identical"] * 2
