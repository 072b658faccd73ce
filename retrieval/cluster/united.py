"""One state of several shards, read as the index that merging them in order would give."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial
from operator import attrgetter, methodcaller
from typing import Any

import numpy as np

from retrieval.cluster.neighbours import merge_neighbours
from retrieval.cluster.numbering import Numbering
from retrieval.cluster.shard import Ask
from retrieval.extraction.fingerprint import Fingerprint
from retrieval.images.places import Place
from retrieval.indexing.records import Record, read_page
from retrieval.search.corpus import Answering
from retrieval.search.results import Hits
from retrieval.search.selection import Selection
from retrieval.search.twins import first_occurrences
from retrieval.store import Content, Entry, Occurrence, Snapshot, StoredPart, id_key
from retrieval.store.scan import SketchNeighbours


class UnitedShards:
    """A `search.corpus.Federation`, for one call. Of equal ids the last shard's wins."""

    def __init__(self, numbering: Numbering, ask: Ask) -> None:
        self._numbering, self._ask = numbering, ask
        self._shards = range(len(numbering.tables))
        self.feature_counts, self.tiebreaks = numbering.feature_counts, numbering.tiebreaks
        self.feature_total = numbering.feature_total
        self._unnamed: set[int] = set()  # the slots for which the latest search found no id
        self._dropped: set[int] = set()

    def __len__(self) -> int:
        return sum(self._read(self._shards, "__len__"))

    @property
    def shades(self) -> np.ndarray:
        numbering = self._numbering
        if numbering.shades is None:
            numbering.shades = np.concatenate(self._call(self._shards, attrgetter("shades")))
        shades = numbering.shades.copy()
        shades[[*numbering.copies, *self._dropped]] = 0
        return shades

    def answer(self, selection: Selection, answering: Answering) -> Hits:
        """An id that loses can leave its content without a name, or without one that the selection admits.

        Finding all such contents would mean reading every id. So when one turns up, the search is made again without.
        """
        allowed = None if selection.admits_all else self.allowed_slots(selection)

        def unnamed(slots: list[int], selection: Selection) -> list[int]:
            return [slot for slot in slots if not self.first_occurrences(slot, selection, None, frozenset(), 1)]

        while True:
            self._unnamed = set()
            hits = answering(self, allowed)
            doubtful = [slot for slot in self._unnamed - self._dropped if allowed is None or allowed[slot]]
            if not (lost := unnamed(doubtful, selection)):
                return hits
            if allowed is not None:
                allowed[lost] = False
            self._drop(unnamed(lost, Selection()))

    def allowed_slots(self, selection: Selection) -> np.ndarray:
        numbering = self._numbering
        masks = self._ask(dict.fromkeys(self._shards, methodcaller("admitted", selection)))
        sizes = np.diff(numbering.offsets)
        allowed = np.concatenate([np.unpackbits(m, count=n).view(bool) for m, n in zip(masks, sizes, strict=True)])
        allowed[numbering.originals[allowed[numbering.copies]]] = True
        return allowed

    def page(self, selection: Selection, after: str | None, limit: int) -> list[Record]:
        """As `read_page`."""
        found: list[Record] = []
        while len(found) < limit:
            pages = self._call(self._shards, partial(read_page, selection=selection, after=after, limit=limit))
            if not (ids := sorted({record.id for page in pages for record in page}, key=id_key)[:limit]):
                break
            after, records = ids[-1], dict[str, Record]()
            for shard, page in enumerate(pages):
                losers = self._losers([record.id for record in page], shard)
                records |= {record.id: record for record in page if record.id not in losers}
            found += [records[id] for id in ids if id in records]
        return found[:limit]

    def nearest(
        self, sketches: np.ndarray, masks: np.ndarray, cells: np.ndarray, width: int, allowed: np.ndarray
    ) -> SketchNeighbours:
        offsets = self._numbering.offsets
        questions = {
            shard: methodcaller("nearest", sketches, masks, cells, width, np.packbits(share))
            for shard, share in enumerate(np.split(allowed, offsets[1:-1]))
        }
        return merge_neighbours(self._ask(questions), offsets)

    def fingerprint(self, slot: int) -> Fingerprint:
        return self._read_slot("fingerprint", slot)

    def miniature(self, slot: int) -> tuple[np.ndarray, np.ndarray]:
        return self._read_slot("miniature", slot)

    def content(self, slot: int) -> Content:
        return self._read_slot("content", slot)

    def contents(self, slots: Iterable[int]) -> list[Content]:
        places, asked = list(map(self._numbering.locate, slots)), defaultdict(list)
        for shard, own_slot in places:
            asked[shard].append(own_slot)
        answers = self._ask(
            {shard: methodcaller("read", methodcaller("contents", own)) for shard, own in asked.items()}
        )
        found = dict(zip(asked, map(iter, answers), strict=True))
        return [next(found[shard]) for shard, _ in places]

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

    def first_occurrences(
        self, slot: int, selection: Selection, own_id: str | None, without: frozenset[str], count: int
    ) -> list[Occurrence]:
        """Each shard's first. One whose first ids lose is asked again without those, and for more."""
        found = []
        for shard, own_slot in map(self._numbering.locate, self._twins(slot)):
            question = partial(first_occurrences, slot=own_slot, selection=selection, own_id=own_id)
            losers: set[str] = set()
            while True:
                (first,) = self._call([shard], partial(question, without=without | losers, count=count + len(losers)))
                if not (more := self._losers([entry.id for entry, _ in first], shard)):
                    break
                losers |= more
            found += [Occurrence(e._replace(slot=self._numbering.unite(shard, e.slot)), place) for e, place in first]
        if not found:
            self._unnamed.add(slot)
        return found

    def parts(self, container: int) -> list[StoredPart]:
        """Shards may each have read a different share of one file."""
        parts: dict[tuple[int, ...], StoredPart] = {}
        for twin in self._twins(container):
            parts |= {part.place.route: self._unite_part(twin, part) for part in self._read_slot("parts", twin)}
        return [parts[route] for route in sorted(parts)]

    def part(self, container: int, place: Place) -> StoredPart | None:
        for twin in self._twins(container):
            if part := self._read_slot("part", twin, place):
                return self._unite_part(twin, part)
        return None

    def _unite_part(self, container: int, part: StoredPart) -> StoredPart:
        return part._replace(slot=self._numbering.unite(self._numbering.locate(container)[0], part.slot))

    def _losers(self, ids: list[str], shard: int) -> set[str]:
        """Those that a later shard has too."""
        return set().union(*self._call(self._shards[shard + 1 :], partial(_present, ids))) if ids else set()

    def _drop(self, slots: list[int]) -> None:
        self._dropped.update(slots)
        self.feature_counts = self.feature_counts.copy()  # the numbering's own serves other calls
        self.feature_total -= int(self.feature_counts[slots].sum())
        self.feature_counts[slots] = 0

    def _twins(self, slot: int) -> list[int]:
        return self._numbering.twins.get(slot, [slot])

    def _read(self, shards: Iterable[int], method: str, *arguments: Any) -> list[Any]:
        """Call a method of these shards' snapshots."""
        return self._call(shards, methodcaller(method, *arguments))

    def _call(self, shards: Iterable[int], function: Callable[[Snapshot], Any]) -> list[Any]:
        return self._ask(dict.fromkeys(shards, methodcaller("read", function)))

    def _read_slot(self, method: str, slot: int, *arguments: Any) -> Any:
        shard, own_slot = self._numbering.locate(slot)
        return self._read([shard], method, own_slot, *arguments)[0]


def _present(ids: list[str], snapshot: Snapshot) -> set[str]:
    return {id for id in ids if snapshot.packed_entry(id)}
