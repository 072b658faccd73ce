"""What a search reads: one state of one index, or of several that stand in for one."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Protocol, TypeAlias

from retrieval.store import Content, Entry, Occurrence, Snapshot, StoredPart

if TYPE_CHECKING:
    import numpy as np

    from retrieval.extraction.fingerprint import Fingerprint
    from retrieval.images.places import Place
    from retrieval.search.results import Hits
    from retrieval.search.selection import Selection
    from retrieval.store.scan import SketchNeighbours


class Federation(Protocol):
    """Like a Snapshot, except that its tables may be on other machines."""

    feature_counts: np.ndarray
    tiebreaks: np.ndarray
    feature_total: int

    @property
    def shades(self) -> np.ndarray: ...

    def nearest(
        self, sketches: np.ndarray, masks: np.ndarray, cells: np.ndarray, width: int, allowed: np.ndarray
    ) -> SketchNeighbours: ...

    def fingerprint(self, slot: int) -> Fingerprint: ...

    def miniature(self, slot: int) -> tuple[np.ndarray, np.ndarray]: ...

    def content(self, slot: int) -> Content: ...

    def contents(self, slots: Iterable[int]) -> list[Content]: ...

    def slot_of(self, digest: bytes) -> int | None: ...

    def entry(self, id: str) -> Entry | None: ...

    def allowed_slots(self, selection: Selection) -> np.ndarray: ...

    def first_occurrences(
        self, slot: int, selection: Selection, own_id: str | None, without: frozenset[str], count: int
    ) -> list[Occurrence]: ...

    def parts(self, container: int) -> list[StoredPart]: ...

    def part(self, container: int, place: Place) -> StoredPart | None: ...

    def thumbnail(self, slot: int) -> bytes | None: ...


Corpus: TypeAlias = Snapshot | Federation
Answering: TypeAlias = "Callable[[Corpus, np.ndarray | None], Hits]"
"""A search of one state, among the slots of a mask if there is one."""
