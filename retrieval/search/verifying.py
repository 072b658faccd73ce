"""The fourth stage: spatial verification of the shortlist, from the top, for as long as that finds matches."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from retrieval.geometry.transforms import transform_points
from retrieval.search.corpus import Corpus
from retrieval.search.findings import Findings, ImageMatch
from retrieval.search.pieces import agree_throughout, find_piece, is_stamp
from retrieval.search.query_image import QueryImage
from retrieval.search.ranking import piece_strength, strength
from retrieval.search.shortlist import Shortlisted
from retrieval.verification.alignment import count_agreeing
from retrieval.verification.features import ImageFeatures, QueryFeatures
from retrieval.verification.overlap import outside
from retrieval.verification.verify import FEWEST_INLIERS, Verdict, verdicts, verify

KEPT_IMAGES = 32  # each pass tends to bring up the same few
PROMISING_FAILURE = 1 / 4  # the weight of a failure whose votes stand out: lookalikes may hide the true match
MOST_COVERAGE = 0.55  # a match that covers more leaves no room for a second place
DESIGN_IMAGES = 6  # a piece in so many unrelated images belongs to a design; a reused panel is in fewer
SLANTED, MAGNIFIED = 0.5, 2  # a copy has new features if it is stretched by 1.3, or shows a part at twice the area


class StopRule(NamedTuple):
    wanted: int  # matches
    patience: float  # failures in a row
    cliff: float  # as in Plan


class Verifier:
    """Verdicts on stored images, for one search. Each is computed once, though passes overlap."""

    def __init__(self, corpus: Corpus, query: QueryImage) -> None:
        self.query = query
        self.image = lru_cache(KEPT_IMAGES)(lambda slot: ImageFeatures.of(corpus.fingerprint(slot)))
        self._known: dict[tuple[QueryFeatures, int], ImageMatch | None] = {}

    def verify(self, features: QueryFeatures, slot: int) -> ImageMatch | None:
        if (features, slot) not in self._known:
            self._known[features, slot], _ = verify_image(self.query, features, self.image(slot))
        return self._known[features, slot]


def verify_image(
    query: QueryImage,
    features: QueryFeatures,
    image: ImageFeatures,
    pairs: np.ndarray | None = None,
    may_stay: bool = False,
) -> tuple[ImageMatch, Verdict] | tuple[None, None]:
    """The verdict with one variant of the query, in short and in full: on a piece, if that is all that they share."""
    if not (tried := verdicts(features, image, pairs)):
        return None, None
    for verdict in tried:
        if piece := find_piece(query, verdict, may_stay):
            (left, top, width, height), own = piece
            shared = own.hypothesis.shared.moved(left, top, width * height / math.prod(features.picture.size))
            match = replace(_summarise(own), kind="view", shared=shared, strength=piece_strength(own, shared))
            return replace(match, is_novel=False, is_piece=True, may_repeat=True), own
    best = max(tried, key=lambda verdict: verdict.log_odds)
    match = _summarise(best)
    if (match.verified or match.is_near_miss) and is_stamp(query, best):
        return replace(match, kind="candidate", confidence=0.0, is_stamp=True), best
    return match, best


def _summarise(verdict: Verdict) -> ImageMatch:
    query, image, _, alignment, shared, evidence = verdict.hypothesis
    is_slanted = max(evidence["stretch"], evidence["perspective"]) > SLANTED
    is_novel = verdict.kind == "view" or is_slanted or shared.coverage > MAGNIFIED * shared.query_coverage
    return ImageMatch(
        size=image.picture.size,
        shared=shared,
        kind=verdict.kind if verdict.verified else "candidate",
        confidence=verdict.confidence,
        strength=strength(verdict),
        inliers=verdict.inliers,
        unguided=len(alignment.seeds),
        is_novel=is_novel and not query.is_inverted,
        is_inverted=query.is_inverted,
        may_repeat=verdict.verified and _may_repeat(verdict),
    )


def _may_repeat(verdict: Verdict) -> bool:
    """Whether tentative pairs agree on another place, in the picture that has room for one."""
    query, image, pairs, _, shared, _ = verdict.hypothesis
    if min(shared.coverage, shared.query_coverage) > MOST_COVERAGE:
        return False
    if shared.coverage <= shared.query_coverage:
        others = outside([shared.outline], image.frames[pairs[:, 1], :2])
    else:
        others = outside(
            [transform_points(query.placement, shared.query_outline).tolist()], query.frames[pairs[:, 0], :2]
        )
    return count_agreeing(query, image, pairs[others]) >= FEWEST_INLIERS


def verify_shortlist(
    listed: Iterable[Shortlisted], verify_slot: Callable[[int], ImageMatch | None], stop: StopRule, earlier: Findings
) -> Findings:
    """The verdicts on this shortlist alone. `earlier` findings only tell when to stop."""
    verdicts: dict[int, ImageMatch] = {}
    matches, failures, is_sure, last_votes = 0, 0.0, earlier.is_sure, earlier.last_votes
    for slot, votes, stands_out in listed:
        if is_sure and not stands_out and votes < stop.cliff * last_votes:
            break
        if match := verify_slot(slot):
            verdicts[slot] = match
        if match and match.verified:
            matches, failures, is_sure, last_votes = matches + 1, 0, is_sure or match.is_sure, votes
        else:
            failures += PROMISING_FAILURE if stands_out else 1
        if failures >= stop.patience or matches >= stop.wanted:
            break
    return Findings(verdicts, last_votes=last_votes)


def without_common_pieces(verifier: Verifier, found: Findings) -> Findings:
    """Reject a piece that many unrelated images hold: it belongs to a design, as a banner does."""
    pieces, model = (
        {slot: match for slot, match in found.matches.items() if match.is_piece},
        verifier.query.extractor.model,
    )
    rejected: dict[int, ImageMatch] = {}
    while len(pieces) >= DESIGN_IMAGES:
        centres = np.array([np.mean(match.shared.query_outline, 0) for match in pieces.values()])
        is_apart = outside([next(iter(pieces.values())).shared.query_outline], centres)
        holders = {slot: pieces.pop(slot) for slot, apart in zip(list(pieces), is_apart, strict=True) if not apart}
        unrelated: list[QueryFeatures] = []
        for slot in holders:
            image = verifier.image(slot)
            if not any(agree_throughout(verify(other, image)) for other in unrelated):
                unrelated.append(QueryFeatures.stored(model, image.picture))
            if len(unrelated) == DESIGN_IMAGES:
                rejected |= {slot: replace(match, kind="candidate", confidence=0.0) for slot, match in holders.items()}
                break
    return replace(found, best={**found.best, **rejected})
