"""Several indexes that answer as one."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from operator import methodcaller
from pathlib import Path
from typing import Any, cast

from retrieval.cluster.connection import PATIENCE, AnyCluster, Connection
from retrieval.cluster.numbering import Numbering
from retrieval.cluster.remote import DaskTransport
from retrieval.cluster.shard import Ask, LocalTransport, SlotTable, Transport
from retrieval.cluster.united import UnitedShards
from retrieval.common.arguments import checked
from retrieval.common.paths import AnyPath
from retrieval.errors import ArgumentError, ClusterError, StoreError
from retrieval.indexing.records import Record, page_through
from retrieval.search import lookup
from retrieval.search.corpus import Answering
from retrieval.search.results import Hits
from retrieval.search.searchable import Result, Searchable
from retrieval.search.selection import Selection


@checked
class Shards(Searchable):
    """Indexes with one forest, searched together. The answers are those of the index that `merge` would make of them.

    Threads may share it, and others may go on writing to the indexes. An answer is whole, or it is an error.
    """

    def __init__(
        self,
        paths: Iterable[AnyPath],
        *,
        cluster: AnyCluster | None = None,
        workers: int | None = None,
        timeout: float = PATIENCE,
    ) -> None:
        """Open the indexes in these folders for reading: here, or each on a worker of `cluster` that has its folder.

        `cluster` is a Dask scheduler's address, a cluster or a client, and `timeout` the seconds to wait for any one
        reply from it. `workers` is the number of threads for `query_many`; by default, one per core.
        """
        super().__init__(workers)
        given = list(paths) if isinstance(paths, Iterable) and not isinstance(paths, str | bytes) else []
        if not given or not all(isinstance(path, str | os.PathLike) and os.fspath(path) for path in given):
            raise ArgumentError("give the indexes' folders as a list of at least one path")
        if not (isinstance(timeout, int | float) and 0 < timeout < float("inf")):
            raise ArgumentError(f"timeout must be a positive number of seconds, not {timeout!r}")
        self.paths = list(dict.fromkeys(Path(path).absolute() for path in reversed(given)))[::-1]  # the last wins
        self._transport = _connect([str(path) for path in self.paths], cluster, timeout)
        self._numbering: Numbering | None = None
        try:
            self._shared_model: bytes = self._visit(self._read_model)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._transport.close()

    def __repr__(self) -> str:
        return f"Shards({[str(path) for path in self.paths]!r})"

    def __len__(self) -> int:
        """The sum of the shards' numbers of images."""
        return self._read(len)

    def __contains__(self, id: object) -> bool:
        return isinstance(id, str | os.PathLike) and self.get(id) is not None

    def get(self, id: AnyPath) -> Record | None:
        """What is known of an image, or None."""
        return self._read(lambda union: Record.read(union, entry) if (entry := lookup.find(union, id)) else None)

    def records(
        self,
        *,
        under: AnyPath | None = None,
        where: Mapping[str, Any] | None = None,
        after: str | None = None,
        limit: int | None = None,
    ) -> Iterator[Record]:
        """As `Index.records`."""
        selection = Selection.parse(under, where)
        return page_through(lambda *page: self._read(methodcaller("page", selection, *page)), after, limit)

    def _model(self) -> bytes:
        return self._shared_model

    def _answer(self, selection: Selection, answering: Answering) -> Hits:
        return self._read(lambda union: union.answer(selection, answering))

    def _read(self, reading: Callable[[UnitedShards], Result]) -> Result:
        return self._visit(lambda ask: reading(UnitedShards(self._number(ask), ask)))

    def _visit(self, visiting: Callable[[Ask], Result]) -> Result:
        """After losing a worker, start again from nothing: another may have its shards, though in another state."""
        try:
            with self._transport.visit() as ask:
                return visiting(ask)
        except ClusterError:
            with self._transport.visit() as ask:
                return visiting(ask)

    def _read_model(self, ask: Ask) -> bytes:
        self._number(ask)
        return ask({0: methodcaller("model")})[0]

    def _number(self, ask: Ask) -> Numbering:
        """Kept until a shard changes."""
        numbering = self._numbering
        known: list[SlotTable | None] = list(numbering.tables) if numbering else [None] * len(self.paths)
        changed = ask({shard: methodcaller("table", table and table.token) for shard, table in enumerate(known)})
        if numbering and not any(changed):
            return numbering
        tables = [cast(SlotTable, new or old) for new, old in zip(changed, known, strict=True)]
        forest = (known[0] or tables[0]).forest
        for path, table in zip(self.paths, tables, strict=True):
            if table.forest != forest:
                raise StoreError(
                    f"The indexes in {self.paths[0]} and {path} have different forests: search them one at a time."
                )
        self._numbering = numbering = Numbering(tables, ask)
        return numbering


def _connect(paths: list[str], cluster: AnyCluster | None, timeout: float) -> Transport:
    if cluster is None:
        return LocalTransport(paths)
    return DaskTransport(paths, Connection(cluster, timeout))
