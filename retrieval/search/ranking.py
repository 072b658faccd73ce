"""The sixth stage: the order of the matches, and of the candidates after them."""

from math import exp, log

import numpy as np

from retrieval.images.sizes import WORKING_AREA
from retrieval.search.corpus import Corpus
from retrieval.search.findings import Findings
from retrieval.search.shortlist import most_voted
from retrieval.verification.features import QueryFeatures
from retrieval.verification.overlap import Overlap
from retrieval.verification.palette import palette, palette_likeness
from retrieval.verification.verify import Verdict

# The terms of a match's strength. Most are measures of evidence, by their names there.
TERMS = {
    "inliers": 3.0,
    "log-odds": 0.25,  # small, since the classifier tells a match from a stranger, but not from a variant
    "busy detail": 8.0,  # detail and colours tell a design's variants apart
    "agreeing colours": 2.0,
    "busy colours": 2.0,
    "more covered": 6.0,  # what is seen whole is likelier the query's subject than something beside it
    "copy": 3.0,  # people look for the original before a similar shot,
    "size": 0.4,  # and before its own thumbnail
}
BY_MINIATURE = 35  # the strength of a copy that only its miniature proves: about that of one with 1,000 inliers
# A candidate's votes are multiplied by factors for its colours, and for how near it came to being verified.
COLOUR_WEIGHT = 1.5  # once there is a match. It is weak, since other views of that may be by night
SAME_COLOURS = 0.01  # without a match, votes say little: they are divided by the colours' unlikeness plus this
NEAR_MISS_WEIGHT = 20  # times the square root of the odds
RESCORED = 100  # candidates, at least; twice as many without a match
KEPT_PALETTES = 8000  # of 4 KB each. The same images come up as candidates again and again
HALF_SCORE = 1000  # the product that scores 0.5; it only keeps candidates' scores below those of matches


_palettes: dict[bytes, np.ndarray] = {}  # by digest, which no change to an index can outdate


def strength(verdict: Verdict) -> float:
    width, height = verdict.hypothesis.image.picture.size
    more = {"log-odds": verdict.log_odds, "copy": verdict.kind == "copy", "size": log(width * height / WORKING_AREA)}
    values = verdict.hypothesis.evidence | more
    return sum(weight * values[name] for name, weight in TERMS.items())


def miniature_strength(size: tuple[int, int]) -> float:
    return BY_MINIATURE + TERMS["size"] * log(size[0] * size[1] / WORKING_AREA)


def piece_strength(verdict: Verdict, shared: Overlap) -> float:
    """The verdict is on the piece alone, and `shared` tells how little of the whole pictures that is."""
    return strength(verdict) + TERMS["more covered"] * log(max(shared.query_coverage, shared.coverage))


def rank_matches(found: Findings, tiebreaks: np.ndarray) -> list[int]:
    """The verified slots, best first."""
    return sorted(found.matches, key=lambda slot: (-found.matches[slot].strength, tiebreaks[slot]))


def rank_candidates(
    corpus: Corpus, query: QueryFeatures, found: Findings, count: int
) -> list[tuple[int, float, tuple[int, int]]]:
    """The best other slots, each with a score below 1 and its size. Colours help where geometry proves nothing."""
    votes, scored = found.votes.copy(), []
    votes[list(found.matches)] = 0
    slots = most_voted(votes, corpus.tiebreaks, max(count, RESCORED) * (1 if found.matches else 2))
    for slot, content, slot_votes in zip(slots, corpus.contents(slots), votes[slots].tolist(), strict=True):
        likeness = palette_likeness(query.palette, _palette_of(corpus, slot, content.digest))
        colours = exp(COLOUR_WEIGHT * likeness) if found.matches else 1 / (1 + SAME_COLOURS - likeness)
        weight = slot_votes * colours
        if rejected := found.best.get(slot):
            weight *= 1 + NEAR_MISS_WEIGHT * (rejected.confidence / (1 - rejected.confidence)) ** 0.5
        scored.append((slot, round(weight / (weight + HALF_SCORE), 6), (content.width, content.height)))
    return sorted(scored, key=lambda candidate: -candidate[1])[:count]


def _palette_of(corpus: Corpus, slot: int, digest: bytes) -> np.ndarray:
    if (known := _palettes.get(digest)) is None:
        if len(_palettes) >= KEPT_PALETTES:
            _palettes.clear()
        miniature = corpus.miniature(slot)
        known = _palettes[digest] = palette(*miniature)
    return known
