"""What each run of `clean` set out to move. It is committed before the first move, so that any run can be undone."""

import os
import time
from collections.abc import Container, Sequence
from typing import Any, NamedTuple

from retrieval.common.paths import lineage, nearest
from retrieval.store import Reader, Writer

TRASH = ".retrieval-trash"
RUNS = "trash runs"  # a setting: their names, oldest first, each with whether it may still move files


class Move(NamedTuple):
    top: str  # the folder whose trash takes the file
    name: str  # its path below that
    digest: str
    synced: bool
    metadata: Any

    @property
    def origin(self) -> str:
        return os.path.join(self.top, self.name)

    def in_trash(self, run: str) -> str:
        return os.path.join(self.top, TRASH, run, self.name)


def top_of(path: str, roots: Container[str]) -> str:
    """The file's indexed folder, or the top of another disk that is mounted in that; else its own folder."""
    folder = os.path.dirname(path)
    root = nearest(folder, roots) or folder
    return next(step for step in lineage(folder) if step == root or os.path.ismount(step))


def is_online(top: str) -> bool:
    """A disk that is not mounted leaves no folder, or an empty one."""
    return os.path.isdir(top) and bool(os.listdir(top))


def begin_run(writer: Writer, moves: Sequence[Move]) -> str:
    for earlier in list(writer.setting(RUNS, {}))[:-1]:  # forget those whose trash was emptied
        tops = {move.top for move in read_moves(writer, earlier)}
        if all(is_online(top) and not os.path.isdir(os.path.join(top, TRASH, earlier)) for top in tops):
            forget_run(writer, earlier)
    run = f"{time.strftime('%Y-%m-%d-%H%M%S')}-{os.urandom(4).hex()}"
    writer.set_setting(f"{RUNS} {run}", moves)
    writer.set_setting(RUNS, writer.setting(RUNS, {}) | {run: True})
    return run


def is_open(reader: Reader, run: str) -> bool:
    return reader.setting(RUNS, {}).get(run, False)


def close_run(writer: Writer, run: str) -> None:
    if is_open(writer, run):
        writer.set_setting(RUNS, writer.setting(RUNS) | {run: False})


def last_run(reader: Reader) -> str | None:
    return next(reversed(reader.setting(RUNS, {})), None)


def read_moves(reader: Reader, run: str) -> list[Move]:
    return [Move(*row) for row in reader.setting(f"{RUNS} {run}", [])]


def forget_run(writer: Writer, run: str) -> None:
    writer.set_setting(f"{RUNS} {run}", None)
    writer.set_setting(
        RUNS, {other: state for other, state in writer.setting(RUNS, {}).items() if other != run} or None
    )
