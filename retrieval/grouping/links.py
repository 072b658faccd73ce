"""Which stored images match which: a vote for each image, and at most one verdict for each pair."""

from collections.abc import Collection, Mapping
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from retrieval.extraction.extractor import Extractor
from retrieval.fingerprint import Fingerprint
from retrieval.grouping.collection import Image
from retrieval.search.ballot import Ballot
from retrieval.search.subject import Subject
from retrieval.search.verification import verify
from retrieval.search.views import View
from retrieval.store import Snapshot, Store

KEPT_SUBJECTS = 32  # about 2 MB each
# A candidate is above the noise if it has this many times the votes of the one so many places further down,
STANDS_OUT, FURTHER_DOWN = 1.25, 8
OWN_SHARE = 0.005  # or, as in a crowd of equals, this share of the image's votes for itself. Chance gives a third


class Reach(NamedTuple):
    """How hard a vote looks."""

    features: int
    probes: int
    candidates: int


class Link(NamedTuple):
    """A verified match."""

    is_copy: bool
    homography: np.ndarray  # from the first image's pixels to the second's


class Candidates(NamedTuple):
    likely: list[bytes]  # best first
    others: list[bytes]  # at the level of noise
    is_level: bool  # the last has at least half the votes of the first


class Links:
    """Threads may share it, and no answer depends on the order of the questions. Removed images match nothing."""

    def __init__(self, store: Store, extractor: Extractor, images: Mapping[bytes, Image]) -> None:
        self._store, self._extractor, self._images = store, extractor, images
        self._verdicts: dict[tuple[bytes, bytes, bool], Link | None] = {}
        self._masks: dict[str, np.ndarray] = {}
        self._subject = lru_cache(KEPT_SUBJECTS)(partial(_read_subject, store, extractor))

    def picture(self, digest: bytes) -> Fingerprint | None:
        return _read_picture(self._store, digest)

    def vote(self, digest: bytes, reach: Reach, mirrored: bool = False, without: Collection[bytes] = ()) -> Candidates:
        if (subject := self._subject(digest)) is None:
            return Candidates([], [], False)
        upright, model = subject.upright.best(reach.features), self._extractor.model
        with self._store.snapshot() as snapshot:
            ballot = Ballot(snapshot, model, self._mask(snapshot))
            ballot.allowed[_slots(snapshot, without)] = False
            votes = ballot.vote(upright.mirrored(model) if mirrored else upright, reach.probes)
            own = _slots(snapshot, [digest])
            plenty = np.inf if mirrored or without else OWN_SHARE * votes[own].sum()
            votes[own] = 0
            slots = ballot.leaders(votes, reach.candidates + FURTHER_DOWN)
            digests = [snapshot.digest_of(slot) for slot in slots[: reach.candidates]]
        ranked = np.append(votes[slots], np.zeros(FURTHER_DOWN))
        floors = np.minimum(STANDS_OUT * ranked[FURTHER_DOWN:], plenty)
        above = np.flatnonzero((votes[slots] > floors)[: reach.candidates])
        end = above[-1] + 1 if len(above) else 0
        return Candidates(digests[:end], digests[end:], bool(2 * ranked[max(end - 1, 0)] >= ranked[0]))

    def link(self, one: bytes, other: bytes, mirrored: bool) -> Link | None:
        asker, answerer = sorted((one, other), key=self._larger_first)
        if (key := (asker, answerer, mirrored)) not in self._verdicts:
            self._verdicts[key] = self._verify(*key)
        link = self._verdicts[key]
        return link if link is None or asker == one else Link(link.is_copy, np.linalg.inv(link.homography))

    def either_way(self, one: bytes, other: bytes) -> Link | None:
        """Upright or mirrored. A symmetric subject can pass for another view of its own mirror image."""
        upright = self.link(one, other, False)
        if upright and upright.is_copy:
            return upright
        mirrored = self.link(one, other, True)
        return mirrored if mirrored and mirrored.is_copy else upright

    def _verify(self, asker: bytes, answerer: bytes, mirrored: bool) -> Link | None:
        subject, picture = self._subject(asker), self.picture(answerer)
        if subject is None or picture is None or not len(picture):
            return None
        query = subject.upright.mirrored(self._extractor.model) if mirrored else subject.upright
        verdict = verify(query, View.of(picture))
        return Link(verdict.kind == "copy", verdict.case.shared.homography) if verdict and verdict.verified else None

    def _larger_first(self, digest: bytes) -> tuple[int, bytes]:
        """The larger asks: it is the likelier keeper, so its prepared features serve a whole group."""
        content = self._images[digest].content
        return -content.width * content.height, digest

    def _mask(self, snapshot: Snapshot) -> np.ndarray:
        """The slots of this run's images. Until a `compact` starts a new generation, slots are only ever appended."""
        generation, mask = snapshot.version[0], np.zeros(len(snapshot.feature_counts), bool)
        if generation not in self._masks:
            mask[_slots(snapshot, self._images)] = True
            self._masks[generation] = mask
        known = self._masks[generation][: len(mask)]
        mask[: len(known)] = known
        return mask


def _read_picture(store: Store, digest: bytes) -> Fingerprint | None:
    with store.snapshot() as snapshot:
        slot = snapshot.slot_of(digest)
        return None if slot is None else snapshot.fingerprint(slot)


def _read_subject(store: Store, extractor: Extractor, digest: bytes) -> Subject | None:
    picture = _read_picture(store, digest)
    return Subject.stored(extractor, picture) if picture else None


def _slots(snapshot: Snapshot, digests: Collection[bytes]) -> list[int]:
    return [slot for slot in map(snapshot.slot_of, digests) if slot is not None]
