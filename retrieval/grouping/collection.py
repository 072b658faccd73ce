"""The images that a run is about. They go by digest, so that no transaction has to last as long as the run."""

from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import closing
from itertools import islice
from typing import NamedTuple, TypeVar

from retrieval.parallel import ordered_map
from retrieval.paths import as_prefix
from retrieval.store import Content, Entry, Store

PAGE = 1000  # ids per transaction

Item = TypeVar("Item")
Result = TypeVar("Result")
Graph = dict[bytes, set[bytes]]


class Image(NamedTuple):
    """One content, and the ids that have it."""

    content: Content
    entries: list[Entry]


class Work:
    """Spreads the stages of a run over threads, and reports them as one count that never goes back."""

    def __init__(self, workers: int, progress: Callable[[int, int], object] | None, images: int, stages: int) -> None:
        self._workers, self._progress = workers, progress or (lambda done, total: None)
        self._images, self._stages, self._steps = images, stages, 0
        self._is_stopped = False

    def check_in(self) -> None:
        """Long tasks call this, so that they end soon after Ctrl-C or an error from the progress callback."""
        if self._is_stopped:
            raise CancelledError

    def map(
        self, function: Callable[[Item], Result], items: Iterable[Item], size: Callable[[Result], int] = lambda _: 1
    ) -> list[Result]:
        """`size` says how many images a result accounts for."""
        done = []
        with closing(ordered_map(function, items, self._workers)) as results:
            try:
                for result in results:
                    done.append(result)
                    self._steps += size(result)
                    self._progress(self._steps // self._stages, self._images)
            except BaseException:
                self._is_stopped = True
                raise
        return done


def read_images(store: Store, under: str | None) -> dict[bytes, Image]:
    images: dict[bytes, Image] = {}
    after = None
    while True:
        with store.snapshot() as snapshot:
            page = list(islice(snapshot.entries(as_prefix(under) if under else "", after), PAGE))
            for entry in page:
                content = snapshot.content(entry.slot)
                images.setdefault(content.digest, Image(content, [])).entries.append(entry._replace(metadata=None))
        if len(page) < PAGE:
            return images
        after = page[-1].id


def join(graph: dict[Item, set[Item]], one: Item, others: Iterable[Item]) -> None:
    for other in others:
        graph[one].add(other)
        graph[other].add(one)


def components(graph: dict[Item, set[Item]]) -> Iterator[Collection[Item]]:
    seen: set[Item] = set()
    for start in graph:
        if start not in seen:
            seen.add(start)
            found = [start]
            for node in found:
                found += (fresh := graph[node] - seen)
                seen |= fresh
            yield found
