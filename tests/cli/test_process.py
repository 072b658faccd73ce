import os
import signal
import subprocess
import sys
import time

import numba
import psutil
import pytest
from numba.core import event

from retrieval.cli import compiling, progress
from tests.scenes import fill, jpeg, write

posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and limits")

COMPILE_SOMETHING = """
import time, numba
from retrieval.cli.compiling import attend_compiling
with attend_compiling(False, lambda: 1):
    time.sleep(0.2)
    numba.njit(lambda: 1)(), numba.njit(lambda: 2)()
"""
INTERRUPT = """
import signal
from retrieval.cli import process
from retrieval.store import Store
process.configure()
try:
    with Store("index_data").write() as writer:
        writer.remove("kept")
        signal.raise_signal(signal.SIGINT)
finally:
    print("unwound")
"""
WITH_SMALL_FILES = """
import resource
from retrieval.cli import main
resource.setrlimit(resource.RLIMIT_FSIZE, (int({}),) * 2)
main()
"""


@pytest.mark.parametrize("call", ["--help", "list", "info", "index"])
def test_light_commands_load_nothing_heavy(retrieve, index, photos, call):
    fill(photos, range(2))
    write(photos / "unreadable.jpg", b"junk")
    index.sync(photos)
    lines = retrieve(call, python=("-X", "importtime", "-m", "retrieval")).err.splitlines()
    loaded = {line.split("|")[-1].strip() for line in lines}
    assert "typer" in loaded
    assert not loaded & {"numba", "numpy", "cv2", "rich"}


def test_compiling_is_announced_once(retrieve):
    assert retrieve(python=("-c", COMPILE_SOMETHING)).err.splitlines() == [compiling.COMPILING]


@pytest.mark.parametrize("workers", [1, 2])
def test_a_second_process_compiles_verification_and_ends_with_the_command(tmp_path, monkeypatch, workers):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    others = set(psutil.Process().children())
    with compiling.attend_compiling(True, lambda: workers):
        while not event._registered["numba:compile"]:
            time.sleep(0.01)
        numba.njit(lambda: 1)()
        helpers = set(psutil.Process().children()) - others
        assert len(helpers) == workers - 1
        while any(h.status() != psutil.STATUS_ZOMBIE for h in helpers) and not any(tmp_path.rglob("packs.*.nbc")):
            time.sleep(0.1)
    assert not any(helper.is_running() for helper in helpers)
    assert any(tmp_path.rglob("packs.*.nbc")) == (workers > 1)


def test_a_log_gets_lines_with_rate_and_time_left(monkeypatch, capsys):
    now = [0.0]
    monkeypatch.setattr(progress.time, "monotonic", lambda: now[0])
    with progress.Bar("Indexing", quiet=False) as bar:
        for now[0], done in ((0, 0), (2, 100), (12, 1100)):
            bar(done, 7100)
    assert capsys.readouterr() == ("", "Indexing: 1,100 of 7,100, 100.0 images/s, 0:01:00 left\n")


@posix
@pytest.mark.parametrize(("name", "status"), [("SIGINT", 130), ("SIGKILL", -9)])
def test_a_stopped_run_keeps_its_work_and_the_next_carries_on(index, photos, name, status):
    paths = [write(photos / f"{number:04}.jpg", jpeg(1) + b"%d" % number) for number in range(2000)]
    command = [sys.executable, "-m", "retrieval", "index", photos, "--index", index.path, "--workers", "1"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        while (committed := len(index)) < 2 and process.poll() is None:
            time.sleep(0.02)
        index.add(jpeg(2), id="added meanwhile")
        process.send_signal(getattr(signal, name))
        assert "Traceback" not in process.stderr.read()
    assert (process.returncode, index.check()) == (status, [])
    done = len(index) - 1
    for path in paths[done + 3 :]:
        os.remove(path)
    report = index.sync()
    assert done >= committed
    assert (report.unchanged, report.added) == (done, 3)


@posix
def test_a_failed_write_is_one_line_and_loses_nothing(retrieve, index, photos):
    before = index.add(jpeg(1))
    for seed in range(2, 12):
        write(photos / f"{seed}.jpg", jpeg(seed))
    script = WITH_SMALL_FILES.format(index.info()["bytes"] + 100_000)
    assert len(retrieve("index", photos, "--quiet", python=("-c", script), status=1).err.splitlines()) == 1
    assert (before in index, index.check()) == (True, [])
    index.sync()
    assert len(index) == 11


def list_into(output, index):
    """With output buffered, as it is unless the environment says otherwise."""
    index.add(jpeg(1))
    command = [sys.executable, "-m", "retrieval", "list", "--index", index.path]
    done = subprocess.run(command, stdout=output, stderr=subprocess.PIPE, env=os.environ | {"PYTHONUNBUFFERED": ""})
    return done.returncode, done.stderr.splitlines()


def test_a_closed_pipe_ends_the_command_silently(index):
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "wb") as pipe:
        assert list_into(pipe, index) == (1, [])


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_results_that_cannot_be_written_are_an_error(index):
    with open("/dev/full", "wb") as full:
        status, (line,) = list_into(full, index)
    assert status == 1 and line.startswith(b"Error")


def test_streams_that_the_caller_closed_count_as_empty(retrieve, index):
    script = "import sys; from retrieval.cli import main; sys.stdin = sys.stdout = None; main()"
    assert "empty" in retrieve("query", "-", "--json", python=("-c", script), status=1).err


def test_ctrl_c_in_a_write_leaves_at_once_and_blocks_no_later_one(retrieve, index):
    index.add(jpeg(1), id="kept")
    assert retrieve(python=("-c", INTERRUPT), status=130)[1:] == ("", "\nInterrupted.\n")
    assert index.remove("kept") == 1
