"""Bounded queues in front of the threads that do the work."""

import asyncio
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import TypeVar

from starlette.exceptions import HTTPException

from retrieval.web.responses import RETRY_SOON

WAITING_PLACES = 32  # about a second of searches; a waiting file holds at most 1 MiB of memory, the rest is on disk

Result = TypeVar("Result")


class Lane:
    """Threads for one kind of work, so that a screen of thumbnails does not hold up a search."""

    def __init__(self, threads: int) -> None:
        self._new_pool = partial(ThreadPoolExecutor, threads, thread_name_prefix="retrieval-web")
        self._pool = self._new_pool()
        self._places = threading.BoundedSemaphore(threads + WAITING_PLACES)

    @contextmanager
    def place(self) -> Iterator[None]:
        """A place in the queue, to be taken before the request's body is read; 503 if there is none."""
        if not self._places.acquire(blocking=False):
            raise HTTPException(503, "the server is busy; try again in a moment", RETRY_SOON)
        try:
            yield
        finally:
            self._places.release()

    async def run(self, work: Callable[[], Result]) -> Result:
        return await asyncio.wrap_future(self._pool.submit(work))

    def finish(self) -> None:
        """Wait for running work, which must not outlive the index."""
        self._pool.shutdown(cancel_futures=True)
        self._pool = self._new_pool()  # the app may be started again; until then, this has no threads
