"""An index written by an earlier version of the code is still read, searched and changed."""

import shutil

import pytest

from retrieval import Index
from tests import scenes
from tests.store.make_fixture import FIXTURE, REMOVED, SEEDS


@pytest.fixture
def old(tmp_path):
    with Index(shutil.copytree(FIXTURE, tmp_path / "old"), create=False) as index:
        yield index


def test_it_is_sound_and_holds_what_was_put_in(old):
    assert old.check() == []
    assert {record.id: record.metadata for record in old.records()} == {
        f"scene-{seed}": {"seed": seed} for seed in SEEDS if seed != REMOVED
    }
    assert old.thumbnail("scene-0").startswith(b"\xff\xd8")


def test_its_segment_and_its_tail_are_searched_before_and_after_compacting(old):
    old.add(scenes.jpeg(20), "scene-20")
    for _ in range(2):
        for seed in SEEDS[0], SEEDS[-1], 20:
            assert [hit.id for hit in old.query(scenes.edited(seed))] == [f"scene-{seed}"]
        assert old.query(scenes.edited(REMOVED)) == []
        old.compact()
