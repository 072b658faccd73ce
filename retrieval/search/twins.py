"""The ids that stand for a found picture. Thousands may share it, so only as many are read as a list can show."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import NamedTuple

from retrieval.search.corpus import Corpus
from retrieval.search.filtering import first_ids
from retrieval.search.selection import Selection
from retrieval.store import Entry, Occurrence, Snapshot

MOST_REJECTED = 16  # twins that are read in vain before the table of metadata is asked for the rest
PAGE_IDS = 256


class OwnFile(NamedTuple):
    """The query's own id, if it has one."""

    id: str | None = None
    is_skipped: bool = False


def listed(corpus: Corpus, slot: int, selection: Selection, own: OwnFile, count: int) -> list[Occurrence]:
    """The admitted ids that show a picture, the query's own first: of each content's, the first `count` groups."""
    without = frozenset([own.id] if own.is_skipped and own.id else [])
    if isinstance(corpus, Snapshot):
        found = first_occurrences(corpus, slot, selection, own.id, without, count)
    else:
        found = corpus.first_occurrences(slot, selection, own.id, without, count)
    return sorted(found, key=lambda occurrence: (occurrence.entry.id != own.id, occurrence.entry.id))


def listed_each(
    corpus: Corpus, slots: list[int], selection: Selection, own: OwnFile, count: int
) -> Iterator[list[Occurrence]]:
    """As `listed`, for each slot in turn."""
    sole = corpus.sole_entries(slots) if isinstance(corpus, Snapshot) and selection.admits_all else {}
    for slot in slots:
        is_plain = slot in sole and sole[slot].id != own.id
        yield [Occurrence(sole[slot], None)] if is_plain else listed(corpus, slot, selection, own, count)


def first_occurrences(
    snapshot: Snapshot, slot: int, selection: Selection, own_id: str | None, without: frozenset[str], count: int
) -> list[Occurrence]:
    found: list[Occurrence] = []
    own = snapshot.entry(own_id) if own_id else None
    for file, places in snapshot.files_showing(slot):
        first = [own] if own and own.slot == file and selection.admits(own) else []
        entries = (entry for entry in chain(first, _admitted(snapshot, file, selection)) if entry.id not in without)
        for entry in islice(_one_of_each_group(entries, selection), count):
            found += [Occurrence(entry, place) for place in places]
    return found


def _admitted(snapshot: Snapshot, slot: int, selection: Selection) -> Iterator[Entry]:
    rejected = 0
    for entry in snapshot.each_entry_of(slot):
        if selection.admits(entry):
            yield entry
        elif (rejected := rejected + 1) > MOST_REJECTED:
            ids = [entry.id]
            while ids := first_ids(snapshot, selection, ids[-1], PAGE_IDS, slot):
                yield from filter(None, map(snapshot.entry, ids))
            return


def _one_of_each_group(entries: Iterable[Entry], selection: Selection) -> Iterator[Entry]:
    seen = set()
    for entry in entries:
        if (group := selection.group_of(entry.id, entry.metadata)) not in seen:
            seen.add(group)
            yield entry
