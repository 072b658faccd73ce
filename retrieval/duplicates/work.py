"""The threads and the progress of one run."""

from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from contextlib import closing

from retrieval.common.parallel import Item, Result, ordered_map
from retrieval.indexing.reports import Progress


class Work:
    """Spreads the stages of a run over threads, and reports them as one count that never goes back."""

    def __init__(self, workers: int, progress: Progress | None, images: int, stages: int) -> None:
        self._workers, self._progress = workers, progress or (lambda done, total: None)
        self._images, self._stages, self._steps = images, stages, 0
        self._is_stopped = False

    def check_in(self) -> None:
        """Long tasks call this, so that they end soon after Ctrl-C or an error from the progress callback."""
        if self._is_stopped:
            raise CancelledError

    def advance(self, steps: int) -> None:
        """Count images that are through a stage."""
        self._steps += steps
        self._progress(min(self._steps // self._stages, self._images), self._images)

    def finish(self) -> None:
        self.advance(self._stages * self._images)

    def map(
        self, function: Callable[[Item], Result], items: Sequence[Item], size: Callable[[Item], int] = lambda _: 1
    ) -> list[Result]:
        """`size` says how many images an item accounts for."""
        done = []
        with closing(ordered_map(function, items, self._workers)) as results:
            try:
                for result, item in zip(results, items, strict=True):
                    done.append(result)
                    self.advance(size(item))
            except BaseException:
                self._is_stopped = True
                raise
        return done
