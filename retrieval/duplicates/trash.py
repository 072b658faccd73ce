"""Move files to a trash folder on their own disk, and back. Nothing here unlinks or overwrites a file."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from retrieval.common.filesystem import file_status
from retrieval.common.paths import lineage
from retrieval.duplicates import journal
from retrieval.duplicates.files import Disk, File
from retrieval.duplicates.journal import TRASH, Move
from retrieval.duplicates.moving import move
from retrieval.duplicates.spares import freed_bytes
from retrieval.errors import ImageError, ReadOnlyError, StoreError
from retrieval.indexing.library import Library
from retrieval.indexing.reports import Problem, Progress
from retrieval.store import Reader, Store


@dataclass
class CleanReport:
    """What `clean` moved to the trash, or its undoing moved back."""

    moved: list[str] = field(default_factory=list)  # the files, by their own paths
    bytes: int = 0  # what deleting them frees
    skipped: list[Problem] = field(default_factory=list)  # left where they were
    trash: list[str] = field(default_factory=list)  # the trash folders

    def to_json(self) -> dict[str, Any]:
        """The fields as `json.dumps` takes them."""
        return vars(self) | {"skipped": [file._asdict() for file in self.skipped]}


class LastClean(NamedTuple):
    run: str
    moves: list[Move]
    in_trash: CleanReport


class _RefusedError(Exception):
    """A file stays where it is."""


def move_to_trash(
    store: Store, pairs: Sequence[tuple[str, str]], may_go: Callable[[File, File], bool], progress: Progress | None
) -> CleanReport:
    """Move the second file of each pair of ids, if `may_go(first, second)` when its turn comes. No first one moves."""
    report, kept, disk, gone = CleanReport(), {keeper for keeper, _ in pairs}, Disk(), []
    keepers = {id: keeper for keeper, id in pairs if id not in kept}
    with store.write() as writer:
        roots, moves = Library.load(writer).roots, {}
        for id in keepers:
            if (entry := writer.entry(id)) and entry.stamp:
                top, digest = journal.top_of(id, roots), writer.digest_of(entry.slot).hex()
                moves[id] = Move(top, os.path.relpath(id, top), digest, entry.synced, entry.metadata)
        run = journal.begin_run(writer, list(moves.values())) if moves else ""
    for done, (id, keeper) in enumerate(keepers.items(), 1):
        try:
            if id not in moves:
                raise _RefusedError("it is not an indexed file")
            gone.append(_move_one(store, disk, keeper, moves[id], run, may_go))
        except (_RefusedError, ImageError, OSError) as error:
            reason = f"cannot move it: {error.strerror}" if isinstance(error, OSError) else str(error)
            report.skipped.append(Problem(id, reason))
        if progress:
            progress(done, len(keepers))
    for planned in moves.values():
        _remove_empty_folders(planned, run)
    if moves and not any(os.path.lexists(planned.in_trash(run)) for planned in moves.values()):
        with store.write() as writer:
            journal.forget_run(writer, run)
    report.moved, report.bytes = [file.id for file in gone], freed_bytes(gone)
    report.trash = sorted({os.path.join(moves[file.id].top, TRASH) for file in gone})
    return report


def _move_one(
    store: Store, disk: Disk, keeper_id: str, planned: Move, run: str, may_go: Callable[[File, File], bool]
) -> File:
    """Bytes are compared before the index is locked. Under the lock it is enough that nothing has changed since."""
    with store.snapshot() as snapshot:
        keeper, file = (_verified(snapshot, disk, id) for id in (keeper_id, planned.origin))
    if keeper.inode == file.inode:
        raise _RefusedError(f"it is the very same file as {keeper.id}")
    if file.metadata != planned.metadata or not may_go(keeper, file):
        raise _RefusedError(f"it holds something that {keeper.id} does not")
    with store.write() as writer:
        if not journal.is_open(writer, run):
            raise _RefusedError("the run is being undone")
        for side in (keeper, file):
            entry = writer.entry(side.id)
            if not (entry and entry.metadata == side.metadata and _is_in_place(side)):
                raise _RefusedError(f"{side.id} has changed since it was compared")
        move(file.id, planned.in_trash(run))
        if not _is_in_place(keeper):  # a run on another index may have taken it this instant
            move(planned.in_trash(run), file.id)
            raise _RefusedError(f"{keeper.id} has changed since it was compared")
        writer.remove(file.id)
    return file


def _verified(reader: Reader, disk: Disk, id: str) -> File:
    if entry := reader.entry(id):
        file = disk.file(id, entry.stamp, reader.content(entry.slot), entry.metadata)
        if file.is_intact():
            return file
    raise _RefusedError(f"{id} is gone or unreadable, or has changed since it was indexed")


def _is_in_place(file: File) -> bool:
    try:
        now, then = file_status(file.id, follow_symlinks=False), file.status
    except OSError:
        return False
    fields = ("st_ino", "st_size", "st_mtime_ns", "st_ctime_ns")
    return all(getattr(now, name) == getattr(then, name) for name in fields)


def last_clean(reader: Reader) -> LastClean | None:
    """None if there is no run to undo. A folder that has moved took its trash along."""
    if (run := journal.last_run(reader)) is None:
        return None
    moves = journal.read_moves(reader, run)
    elsewhere = [root for root in Library.load(reader).roots if os.path.isdir(os.path.join(root, TRASH, run))]
    for place, planned in enumerate(moves):
        options = (planned._replace(top=top) for top in (planned.top, *elsewhere))
        moves[place] = next((option for option in options if os.path.lexists(option.in_trash(run))), planned)
    there = [planned for planned in moves if os.path.lexists(planned.in_trash(run))]
    size = sum(os.lstat(planned.in_trash(run)).st_size for planned in there)
    trash = sorted({os.path.join(planned.top, TRASH) for planned in there})
    return LastClean(run, moves, CleanReport([planned.origin for planned in there], size, [], trash))


def undo_last(store: Store, add: Callable[[list[str]], object]) -> CleanReport:
    """Put back the last run's files, and then their entries through `add(paths)`. It can be repeated."""
    with store.snapshot() as snapshot:
        run = journal.last_run(snapshot)
    if run is None:
        return CleanReport()
    try:
        with store.write() as writer:
            journal.close_run(writer, run)
    except ReadOnlyError:
        raise
    except StoreError:
        pass  # files can move back even if the index's disk is full
    with store.snapshot() as snapshot:
        run, moves, found = last_clean(snapshot) or ("", [], CleanReport())
    report, waiting, placed = CleanReport(trash=found.trash), set(found.moved), []
    for planned in moves:
        try:
            if planned.origin in waiting:
                size = os.lstat(planned.in_trash(run)).st_size
                move(planned.in_trash(run), planned.origin)
                report.moved.append(planned.origin)
                report.bytes += size
            elif not journal.is_online(planned.top):
                raise _RefusedError(f"{planned.top} is offline")
        except (_RefusedError, OSError) as error:
            cause = (
                "another file has its name" if isinstance(error, FileExistsError) else getattr(error, "strerror", error)
            )
            report.skipped.append(Problem(planned.origin, f"{cause}, so it is still {planned.in_trash(run)}"))
        else:
            _remove_empty_folders(planned, run)
            if os.path.isfile(planned.origin):
                placed.append(planned)
    _restore_entries(store, placed, add)
    if not report.skipped:
        with store.write() as writer:
            journal.forget_run(writer, run)
    return report


def _restore_entries(store: Store, moves: list[Move], add: Callable[[list[str]], object]) -> None:
    with store.snapshot() as snapshot:
        lacking = [planned for planned in moves if not snapshot.entry(planned.origin)]
    add([planned.origin for planned in lacking])
    with store.write() as writer:
        for planned in moves:
            if (entry := writer.entry(planned.origin)) and writer.digest_of(entry.slot).hex() == planned.digest:
                metadata = planned.metadata if entry.metadata is None else entry.metadata
                writer.put(entry.id, entry.slot, stamp=entry.stamp, synced=planned.synced, metadata=metadata)


def _remove_empty_folders(planned: Move, run: str) -> None:
    with suppress(OSError):
        for folder in lineage(os.path.dirname(planned.in_trash(run))):
            if folder == planned.top:
                break
            with suppress(FileNotFoundError):
                os.rmdir(folder)
