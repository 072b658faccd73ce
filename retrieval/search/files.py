"""From the pictures that a search finds to results: one for each file, that of its best part."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from retrieval.images.places import Place
from retrieval.search.corpus import Corpus
from retrieval.search.filtering import allowed_slots
from retrieval.search.hits import SlotHit
from retrieval.search.options import Options
from retrieval.search.pipeline import EXTRA_MATCHES, search
from retrieval.search.query_image import QueryImage
from retrieval.search.results import Hit, amended, part_id_of
from retrieval.search.selection import Selection
from retrieval.search.twins import OwnFile, listed, listed_each
from retrieval.store import Entry

MOST_PARTS = 50  # looked for in one file: a long video can show one room in thousands of frames


@dataclass
class _FileHits:
    entry: Entry
    by_place: dict[Place | None, Hit]  # best first. A page and the figures on it count as one place
    pictures: int = 0  # verified

    @property
    def result(self) -> Hit:
        best, *others = self.by_place.values()
        return amended(best, also=[hit for hit in others if hit.verified]) if others else best


def search_files(
    corpus: Corpus,
    query: QueryImage,
    options: Options,
    selection: Selection,
    own: OwnFile,
    most_parts: int = MOST_PARTS,
    without_file: int | None = None,
) -> list[Hit]:
    """The best `options.top` files, one of each group, leaving out those with the content `without_file`.

    Where the parts of a few files or the pictures of a few groups fill a search's list, it is made again without them.
    """
    top, options = options.top, replace(options, top=options.top + (own.is_skipped or without_file is not None))
    found = latest = search(corpus, query, options)
    while True:
        files = _by_file(corpus, found, selection, own, top, without_file)
        containers = [file for file in files if None not in file.by_place]
        is_cut_short = sum(slot_hit.hit.verified for slot_hit in latest) >= options.top + EXTRA_MATCHES
        wants_candidates = options.candidates and len(files) < top and len(latest) >= options.top
        wants_files = len(files) < top and (is_cut_short or (wants_candidates and selection.group_by))
        if not (wants_files or (containers and (is_cut_short or wants_candidates))):
            break
        if len(files) == top and files[-1].result.verified:
            allowed = np.zeros(len(corpus.feature_counts), bool)
        else:
            allowed = ~_pictures_of(corpus, containers)
            if selection.group_by:
                allowed &= allowed_slots(corpus, selection.without_groups([file.entry for file in files]))
        allowed |= _pictures_of(corpus, [file for file in containers if is_cut_short and file.pictures < most_parts])
        allowed[[slot_hit.slot for slot_hit in found]] = False
        if options.allowed is not None:
            allowed &= options.allowed
        if not allowed.any():
            break
        latest = search(corpus, query, replace(options, allowed=allowed, identical=None))
        found = sorted(found + latest, key=lambda slot_hit: -slot_hit.hit.score)
    return [file.result for file in files]


def name_hit(hit: Hit, entry: Entry, place: Place | None, own: OwnFile) -> Hit:
    return amended(
        hit,
        id=entry.id,
        kind="self" if entry.id == own.id and hit.verified else hit.kind,
        metadata=entry.metadata,
        part=place and place.to_json(),
        part_id=place and part_id_of(place),
    )


def _by_file(
    corpus: Corpus, found: list[SlotHit], selection: Selection, own: OwnFile, top: int, without_file: int | None
) -> list[_FileHits]:
    """The best file of each of the first `top` groups, in the order of their best pictures."""
    files: dict[Hashable, _FileHits] = {}
    occurrences = listed_each(corpus, [slot_hit.slot for slot_hit in found], selection, own, top)
    for _, hit, source in found:
        if len(files) >= top and all(None in file.by_place for file in files.values()):
            break
        if source is not None:
            hit = amended(hit, via=next((o.entry.id for o in listed(corpus, source, selection, OwnFile(), 1)), None))
        for entry, place in next(occurrences):
            if entry.slot == without_file:
                continue
            file = files.setdefault(selection.group_of(entry.id, entry.metadata), _FileHits(entry, {}))
            if file.entry.id == entry.id:
                file.pictures += hit.verified
                if (shown := place and place._replace(route=())) not in file.by_place:
                    file.by_place[shown] = name_hit(hit, entry, place, own)
    return list(files.values())[:top]


def _pictures_of(corpus: Corpus, files: Iterable[_FileHits]) -> np.ndarray:
    """(slots,) bool."""
    mask = np.zeros(len(corpus.feature_counts), bool)
    for container in {file.entry.slot for file in files}:
        mask[[part.slot for part in corpus.parts(container)]] = True
    return mask
