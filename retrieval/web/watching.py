"""Index and follow folders on a thread of the server, and keep what the page has to tell of that."""

import logging
import threading
from collections.abc import Sequence
from dataclasses import dataclass

from retrieval.common.wording import count, install_advice
from retrieval.errors import RetrievalError
from retrieval.index import Index
from retrieval.indexing.reports import SyncReport

RETRY_SECONDS = 10  # after a full disk or a missing folder


@dataclass
class ProgressCount:
    """How far a piece of work has got. The total is 0 until it is known."""

    done: int = 0
    total: int = 0


class BackgroundWatch:
    def __init__(self, index: Index, folders: Sequence[str]) -> None:
        self._index, self.folders = index, folders
        self.progress: ProgressCount | None = None  # None while there is nothing to do
        self.report = SyncReport()  # of the latest pass
        self._error: str | None = None
        self._stop = threading.Event()
        self._thread: threading.Thread | None = None

    def start(self) -> None:
        if self.folders:
            self._stop.clear()
            self.progress = ProgressCount()
            self._thread = threading.Thread(target=self._watch, name="retrieval-watch", daemon=True)
            self._thread.start()

    def finish(self) -> None:
        self._stop.set()
        if self._thread:
            self._thread.join()

    def problems(self) -> list[str]:
        """What keeps whole folders or kinds of file out of the index."""
        lines = [f"{folder} seems to be offline; its pictures stay in the index" for folder in self.report.offline]
        if videos := self.report.need_video:
            lines.append(f"to index {count(videos, 'video')}, {install_advice('video')}")
        if waiting := self.report.in_cloud:
            lines.append(f"to index {count(waiting, 'online-only file')}, download them")
        return [f"indexing stopped, and will be tried again: {self._error}", *lines] if self._error else lines

    def _watch(self) -> None:
        while not self._stop.is_set():
            try:
                for report in self._index.watch(*self.folders, stop=self._stop, progress=self._note):
                    self.report, self.progress, self._error = report, None, None
            except Exception as error:  # the server goes on, and the page shows the cause
                if str(error) != self._error:
                    is_bug = not isinstance(error, RetrievalError)
                    logging.getLogger(__name__).error("Indexing stopped: %s", error, exc_info=is_bug)
                self.progress, self._error = None, str(error)
            self._stop.wait(RETRY_SECONDS)

    def _note(self, done: float, total: int) -> None:
        if total:
            self.progress, self._error = ProgressCount(int(done), total), None
