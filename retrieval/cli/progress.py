"""Tell the user what a slow command is doing, on standard error."""

import sys
import threading
import time
from datetime import timedelta
from typing import TYPE_CHECKING

from retrieval.cli.output import warn

if TYPE_CHECKING:
    from rich.progress import Progress

PATIENCE_SECONDS = 0.5  # a quicker run shows no bar, and so does not import rich
LINE_SECONDS = 5.0  # between the lines that stand in for the bar in a log


class Bar:
    """A `progress(done, total)` callback that shows the rate and the time left; a context manager."""

    def __init__(self, title: str, quiet: bool, unit: str = "images") -> None:
        self._title, self._quiet, self._unit = title, quiet, unit
        self._counts: tuple[float, int | None] = (0, None)
        self._first = (0.0, time.monotonic())  # the rate is taken from the first step on, which leaves out start-up
        self._logged = time.monotonic()
        self._display: Progress | None = None
        self._timer = threading.Timer(PATIENCE_SECONDS, self._show)

    def __enter__(self) -> "Bar":
        if not self._quiet and sys.stderr.isatty():
            self._timer.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._timer.cancel()
        if self._timer.is_alive():
            self._timer.join()
        if self._display:
            self._display.stop()

    def __call__(self, done: float, total: int) -> None:
        self._counts = done, total
        if not self._first[0]:
            self._first = done, time.monotonic()
        if self._display:
            self._display.update(self._display.task_ids[0], completed=done, total=total, status=self._status())
        elif done and not self._quiet and not sys.stderr.isatty() and time.monotonic() > self._logged + LINE_SECONDS:
            self._logged = time.monotonic()
            warn(f"{self._title}: {self._status()}")

    def _status(self) -> str:
        (done, total), (first, since) = self._counts, self._first
        if total is None:
            return ""
        status = f"{done:,.{2 if done % 1 else 0}f} of {total:,}"
        if done > first and (seconds := time.monotonic() - since):
            rate = (done - first) / seconds
            status += f", {rate:,.1f} {self._unit}/s, {timedelta(seconds=round((total - done) / rate))} left"
        return status

    def _show(self) -> None:
        from rich.console import Console
        from rich.progress import BarColumn, Progress

        columns = ("{task.description}", BarColumn(), "{task.fields[status]}")
        display = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
        display.add_task(self._title, completed=int(self._counts[0]), total=self._counts[1], status=self._status())
        display.start()
        self._display = display
