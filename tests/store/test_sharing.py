"""Copies of an open index, containers that share one, and a disk that is full."""

import os
import shutil
import subprocess
import threading

import pytest

from retrieval.errors import ArgumentError, DamagedIndexError, StoreError
from retrieval.store import Store, building, layout
from tests.store import processes, samples

pytestmark = pytest.mark.usefixtures("tiny")


@pytest.fixture(scope="module")
def container():
    """A command that gives the one after it PID 1 and mounts of its own."""
    command = ["unshare", "--map-root-user", "--mount", "--pid", "--kill-child"]
    if not shutil.which("unshare") or subprocess.run([*command, "true"], capture_output=True).returncode:
        pytest.skip("needs Linux namespaces")
    return command


def test_copying_the_folder_leaves_this_processs_snapshots_protected(store, tmp_path):
    samples.add(store, range(10))
    with store.snapshot() as snapshot:
        shutil.copytree(store.path, tmp_path / "copy")
        processes.run("churn", store.path, 100)
        samples.assert_spans_hold(snapshot, range(10))
    with Store(tmp_path / "copy") as copy:
        assert len(samples.ids(copy)) == 10


def test_copying_the_folder_during_a_write_keeps_other_writers_waiting(store, tmp_path):
    with store.write() as writer:
        samples.put(writer, "ours", 1)
        shutil.copytree(store.path, tmp_path / "copy")
        other = processes.start("add", store.path, 50, 1)
        with pytest.raises(subprocess.TimeoutExpired):
            other.wait(2)
    other.communicate()
    assert samples.ids(store) == {"ours", "image-50"}


@pytest.mark.parametrize("ending", ["close", "exit", "kill"])
def test_containers_with_one_pid_read_and_write_together(store, container, ending):
    samples.add(store, range(10))
    with processes.start("read_while_others_write", store.path, wrapper=container) as reader:
        assert reader.stdout.readline() == "1\n"
        processes.run("churn", store.path, 100, ending, wrapper=container, status=9 * (ending == "kill"))
        samples.add(store, range(200, 212))
        assert reader.communicate("\n")[0].split() == ["10"]
    assert len(samples.ids(store)) == 34
    samples.assert_sound(store)


def test_a_full_disk_is_an_error_and_harms_nothing(tmp_path, container):
    assert processes.run("use_a_full_disk", tmp_path, wrapper=container) == ["full"] * 4 + ["10"]


def test_a_write_inside_a_write_is_refused(store):
    with store.write() as writer:
        with pytest.raises(StoreError, match="already"):
            samples.add(store, [1])
        samples.put(writer, "outer", 2)
    assert samples.ids(store) == {"outer"}


def test_a_backup_is_one_state_while_another_thread_writes(store, tmp_path, monkeypatch):
    monkeypatch.setattr(building, "COMMIT_BYTES", 2000)
    samples.add(store, range(20))
    writing = threading.Thread(target=samples.add, args=(store, range(20, 60)))
    writing.start()
    store.backup(tmp_path / "deep" / "backup")
    writing.join()
    with Store(tmp_path / "deep" / "backup") as backup:
        ids = samples.ids(backup)
        assert len(ids) >= 20 and ids == {f"image-{seed}" for seed in range(len(ids))}
        samples.assert_sound(backup)


def test_a_backup_replaces_nothing_and_copies_no_damage(store, tmp_path):
    samples.add(store, range(3))
    (tmp_path / "photos").mkdir()
    (tmp_path / "photos" / "a.jpg").touch()
    with pytest.raises(ArgumentError, match="already"):
        store.backup(store.path)
    with pytest.raises(ArgumentError, match="inside the index's own folder"):
        store.backup(store.path / "copies" / "first")
    with pytest.raises(StoreError, match="other files"):
        store.backup(tmp_path / "photos")
    with store.write() as writer:
        writer.transaction.put_sealed(layout.numbered(layout.FORWARD, 1), b"not what was written")
    with pytest.raises(DamagedIndexError):
        store.backup(tmp_path / "backup")
    assert os.listdir(tmp_path / "backup") == []


def test_the_backup_command_makes_an_index_that_opens(store, tmp_path, retrieve):
    samples.add(store, range(3))
    retrieve("backup", tmp_path / "backup", "--index", store.path)
    assert len(retrieve("list", "--json", "--index", tmp_path / "backup").rows) == 3
