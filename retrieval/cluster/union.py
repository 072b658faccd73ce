"""One state of several shards, read as the index that merging them in order would give."""

from collections.abc import Iterable
from operator import methodcaller
from typing import Any

import numpy as np

from retrieval.cluster.neighbours import merge_neighbours
from retrieval.cluster.numbering import Numbering
from retrieval.cluster.shard import Ask
from retrieval.fingerprint import Fingerprint
from retrieval.search.selection import Selection
from retrieval.search.voting import Neighbours
from retrieval.store import Content, Entry


class Union:
    """A `search.corpus.Federation`. Of equal ids the last shard's wins, which can leave a content without a name.

    Finding all of those would mean reading every id. So they are noted as they turn up, and `drop_nameless` tells
    the caller to search again without them.
    """

    def __init__(self, numbering: Numbering, ask: Ask) -> None:
        self._numbering, self._ask = numbering, ask
        self._shards = range(len(numbering.tables))
        self.feature_counts, self.tiebreaks = numbering.feature_counts, numbering.tiebreaks
        self.feature_total = numbering.feature_total
        self._nameless: set[int] = set()
        self._dropped: set[int] = set()

    def __len__(self) -> int:
        return sum(self._read(self._shards, "__len__"))

    def allowed(self, selection: Selection) -> np.ndarray | None:
        """As `Selector.allowed`."""
        if selection.under is None and not selection.where:
            return None
        numbering, plain = self._numbering, Selection(selection.under, dict(selection.where))
        masks = self._ask(dict.fromkeys(self._shards, methodcaller("admitted", plain)))
        sizes = np.diff(numbering.offsets)
        allowed = np.concatenate([np.unpackbits(m, count=n).view(bool) for m, n in zip(masks, sizes, strict=True)])
        allowed[numbering.originals[allowed[numbering.spares]]] = True
        return allowed

    def nearest(
        self, sketches: np.ndarray, masks: np.ndarray, cells: np.ndarray, width: int, allowed: np.ndarray
    ) -> Neighbours:
        offsets = self._numbering.offsets
        questions = {
            shard: methodcaller("nearest", sketches, masks, cells, width, np.packbits(share))
            for shard, share in enumerate(np.split(allowed, offsets[1:-1]))
        }
        return merge_neighbours(self._ask(questions), offsets)

    def fingerprint(self, slot: int) -> Fingerprint:
        return self._read_slot("fingerprint", slot)

    def content(self, slot: int) -> Content:
        return self._read_slot("content", slot)

    def thumbnail(self, slot: int) -> bytes | None:
        return next(filter(None, (self._read_slot("thumbnail", twin) for twin in self._twins(slot)[::-1])), None)

    def slot_of(self, digest: bytes) -> int | None:
        for shard, own_slot in enumerate(self._read(self._shards, "slot_of", digest)):
            if own_slot is not None and (slot := self._numbering.unite(shard, own_slot)) not in self._dropped:
                return slot
        return None

    def entry(self, id: str) -> Entry | None:
        entries = self._read(self._shards, "entry", id)
        for shard in reversed(self._shards):
            if entry := entries[shard]:
                return entry._replace(slot=self._numbering.unite(shard, entry.slot))
        return None

    def entries_of(self, slot: int) -> list[Entry]:
        entries = []
        for twin in self._twins(slot):
            later = self._shards[self._numbering.locate(twin)[0] + 1 :]
            for entry in self._read_slot("entries_of", twin):
                if not any(self._read(later, "entry", entry.id)):
                    entries.append(entry._replace(slot=slot))
        if not entries:
            self._nameless.add(slot)
        return entries

    def drop_nameless(self) -> bool:
        """Whether any turned up since the last call."""
        if not (fresh := list(self._nameless - self._dropped)):
            return False
        self._dropped.update(fresh)
        self.feature_counts = self.feature_counts.copy()
        self.feature_total -= int(self.feature_counts[fresh].sum())
        self.feature_counts[fresh] = 0
        return True

    def _twins(self, slot: int) -> list[int]:
        return self._numbering.twins.get(slot, [slot])

    def _read(self, shards: Iterable[int], method: str, *arguments: Any) -> list[Any]:
        """Call a method of these shards' snapshots."""
        return self._ask(dict.fromkeys(shards, methodcaller("read", methodcaller(method, *arguments))))

    def _read_slot(self, method: str, slot: int) -> Any:
        shard, own_slot = self._numbering.locate(slot)
        return self._read([shard], method, own_slot)[0]
