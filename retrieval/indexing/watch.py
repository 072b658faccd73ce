"""Sync again whenever the system tells of a change in the followed folders."""

import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from pathlib import Path

import watchfiles

from retrieval.common.paths import canonical, is_hidden, is_within, lineage, nearest
from retrieval.indexing.changes import Failures
from retrieval.indexing.intake import Intake
from retrieval.indexing.library import Library
from retrieval.indexing.reports import SyncProgress, SyncReport, no_progress
from retrieval.indexing.rules import Excludes, kind_to_read
from retrieval.indexing.sync import Watched, sync
from retrieval.store import Store
from retrieval.store.folder import is_on_network
from retrieval.store.stamps import Status

QUIET_SECONDS = 0.3  # without an event, after which a burst of changes is taken to be over
LONGEST_BURST_SECONDS = 2.0
DRIVE_SECONDS = 3.0  # between looks at whether a drive has come or gone, which no event tells
POLL_SECONDS = 30.0  # between syncs where events are not to be had: on network shares, and past the system's limit
RETRY_SECONDS = 600.0  # after which a pass tries a skipped file again though it has not changed


def watch(intake: Intake, paths: Sequence[str], progress: SyncProgress, stop: threading.Event) -> Iterator[SyncReport]:
    """A report for the first pass, and for each later one, until `stop` is set."""
    listener = Listener(intake.store, paths)
    try:
        with suppress(CancelledError):
            passes = Passes(intake, paths, progress, stop, listener)
            while not stop.is_set():
                listener.renew()
                if listener.is_due():
                    yield passes.run()
                else:
                    stop.wait(QUIET_SECONDS)
    finally:
        listener.close()


class Listener:
    """Tells when the followed folders need a sync. Threads receive the system's events."""

    def __init__(self, store: Store, paths: Sequence[str]) -> None:
        self.changed = threading.Event()
        self._store, self._paths, self._own_folder = store, paths, canonical(store.path)
        self._library, self._starts = Library(), set[str]()
        self._trees: dict[str, tuple[int, int] | None] | None = None  # each with its device and inode
        self._closing = threading.Event()
        self._threads: list[threading.Thread] = []
        self._must_poll = False
        self._renewed = self._synced = -float("inf")

    def is_due(self) -> bool:
        """A true answer is given only once, so the caller must then sync."""
        if not (self.changed.is_set() or (self._must_poll and time.monotonic() > self._synced + POLL_SECONDS)):
            return False
        self.changed.clear()
        self._synced = time.monotonic()
        return True

    def note_sync(self) -> None:
        self._synced, self._renewed = time.monotonic(), -float("inf")  # it may have found links and drives

    def renew(self) -> None:
        """Listen to the trees as they are now. If they have changed, a sync is due."""
        if time.monotonic() < self._renewed + DRIVE_SECONDS:
            return
        self._renewed = time.monotonic()
        with self._store.snapshot() as snapshot:
            self._library = library = Library.load(snapshot)
        starts = set(library.roots_within(self._paths) if self._paths else library.roots)
        while targets := {target for link, target in library.links if nearest(link, starts)} - starts:
            starts |= targets
        starts |= {mount for mount in library.mounts if nearest(mount, starts)}
        # A file is heard through its folder, since saving it may replace it.
        folders = {start if os.path.isdir(start) else os.path.dirname(start) for start in starts}
        self._starts = starts
        if (trees := {folder: _place_on_disk(folder) for folder in folders}) == self._trees:
            return
        self.close()
        self._trees, self._closing = trees, threading.Event()
        present = [folder for folder, place in trees.items() if place]
        self._must_poll = any(is_on_network(Path(folder)) for folder in present)
        for recursive in (True, False):
            if chosen := [folder for folder in present if (folder in starts) == recursive]:
                listening = threading.Event()
                self._threads.append(
                    threading.Thread(target=self._listen, args=(chosen, recursive, listening), daemon=True)
                )
                self._threads[-1].start()
                listening.wait()
        self.changed.set()

    def close(self) -> None:
        self._closing.set()
        while self._threads:
            self._threads.pop().join()

    def _listen(self, folders: list[str], recursive: bool, listening: threading.Event) -> None:
        try:
            for changes in watchfiles.watch(
                *folders,
                watch_filter=None,
                debounce=round(1000 * LONGEST_BURST_SECONDS),
                step=round(1000 * QUIET_SECONDS),
                rust_timeout=1,  # the first timeout shows that it listens; it comes after one step
                yield_on_timeout=True,
                stop_event=self._closing,
                force_polling=False,
                recursive=recursive,
                ignore_permission_denied=True,
            ):
                listening.set()
                if any(self._matters(path) for _, path in changes):
                    self.changed.set()
        except (OSError, RuntimeError):
            if listening.is_set():  # as for a name that is not UTF-8: listen anew
                self._trees = None
            else:  # as for too many folders
                self._must_poll = True
            self.changed.set()
        finally:
            listening.set()

    def _matters(self, path: str) -> bool:
        start = nearest(path, self._starts)
        if start is None or (is_within(path, self._own_folder) and not is_within(start, self._own_folder)):
            return False
        if any(is_hidden(os.path.basename(step)) for step in lineage(path) if len(step) > len(start)):
            return False
        if path != start and Excludes(self._library.excludes(path)).covers(path):
            return False
        return not os.path.isfile(path) or kind_to_read(path) is not None


class Passes:
    """The syncs of one watch, and what they know of each other."""

    def __init__(
        self, intake: Intake, paths: Sequence[str], progress: SyncProgress, stop: threading.Event, listener: Listener
    ) -> None:
        self._intake, self._paths, self._progress, self._stop, self._listener = intake, paths, progress, stop, listener
        self._failures: Failures = {}
        self._retried = time.monotonic()

    def run(self) -> SyncReport:
        if time.monotonic() > self._retried + RETRY_SECONDS:
            self._failures, self._retried = {}, time.monotonic()
        between: list[SyncReport] = []

        def take_new_pictures() -> None:
            """They must not wait for hours of video."""
            if self._listener.is_due():
                between.append(self._sync(no_progress, None))

        report = self._sync(self._progress, take_new_pictures)
        for other in between:
            report.include(other)
            self._listener.changed.set()  # for the files that hold parts
        self._listener.note_sync()
        return report

    def _sync(self, progress: SyncProgress, meanwhile: Callable[[], None] | None) -> SyncReport:
        def tick(done: float, total: int) -> None:
            if self._stop.is_set():
                raise CancelledError
            progress(done, total)

        watched = Watched(self._failures, self._is_being_written, meanwhile)
        return sync(self._intake, self._paths, tick, watched=watched)

    def _is_being_written(self, status: Status) -> bool:
        _, modified_ns, _ = status
        if is_recent := abs(time.time() - modified_ns / 1e9) < QUIET_SECONDS:
            self._listener.changed.set()
        return is_recent


def _place_on_disk(folder: str) -> tuple[int, int] | None:
    try:
        status = os.stat(folder)
    except OSError:
        return None
    return status.st_dev, status.st_ino
