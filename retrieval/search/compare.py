"""Two pictures and no index, before the same judge."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from retrieval.extraction.extractor import shipped_extractor
from retrieval.geometry.transforms import transform_points
from retrieval.images import Source
from retrieval.results import Effort, Hit
from retrieval.search.hits import Doubt, Match, candidate_hit, identical_match, verified_hit
from retrieval.search.options import check_effort
from retrieval.search.pairing import pair_up as pair_by_sketches
from retrieval.search.plans import plan_for
from retrieval.search.subject import Subject
from retrieval.search.verification import Verdict, probability, stronger, verify
from retrieval.search.views import Query

CLEARLY_UPRIGHT = 200  # inliers: too many for a symmetrical subject seen the wrong way round

PairUp = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From two sets of descriptors to (m, 2) rows of each, best first."""


class Comparison(NamedTuple):
    hit: Hit
    points_a: np.ndarray  # (m, 2) in full-size pixels: the inliers, then the other tentative pairs
    points_b: np.ndarray
    inliers: np.ndarray  # (m,) bool


def read_subject(source: Source) -> Subject:
    """A picture's features, to be compared any number of times."""
    return Subject.read(shipped_extractor(), source)


def compare(
    a: Source | Subject, b: Source | Subject, effort: Effort = "normal", pair_up: PairUp | None = None
) -> Comparison:
    """The result for B, with A as the query. `pair_up` replaces the pairing of features by their sketches."""
    check_effort(effort)
    plan = plan_for(effort)
    subject, other = (read_subject(side) if isinstance(side, Source) else side for side in (a, b))
    image = other.upright

    def look(query: Query) -> Verdict | None:
        if not (len(query.frames) and len(image.frames)):
            return None
        given = pair_up(query.descriptors, image.descriptors) if pair_up else pair_by_sketches(query, image)
        return verify(query, image, np.ascontiguousarray(given, np.int64))

    best = look(subject.upright)
    if plan.exhaustive or not (best and best.verified and best.inliers > CLEARLY_UPRIGHT):
        best = stronger(best, look(subject.mirrored))
    if plan.exhaustive or not (best and best.verified):
        for query in (*subject.tilted(plan.tilts), *(subject.closer() if plan.exhaustive else ())):
            best = stronger(best, look(query))
    if plan.near_misses and best and not best.verified and (doubt := Doubt.of(best)) and doubt.near_miss:
        for query in subject.rectified(doubt.shared):
            best = stronger(best, look(query))

    if subject.source and other.source and subject.source.digest == other.source.digest:
        hit = verified_hit(subject, identical_match(subject))
    elif best and best.verified:
        hit = verified_hit(subject, Match.of(best))
    else:
        hit = candidate_hit(*other.size, round(probability(best.log_odds), 6) if best else 0.0, Doubt.of(best))
    return Comparison(hit, *_correspondences(best))


def _correspondences(verdict: Verdict | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    if verdict is None:
        return np.empty((0, 2)), np.empty((0, 2)), np.empty(0, bool)
    query, image, tentative, alignment = verdict.case[:4]
    taken = np.isin(tentative[:, 0], alignment.pairs[:, 0]) | np.isin(tentative[:, 1], alignment.pairs[:, 1])
    pairs = np.concatenate([alignment.pairs, tentative[~taken]])
    ours = transform_points(np.linalg.inv(query.placement), query.frames[pairs[:, 0], :2])
    return ours, image.frames[pairs[:, 1], :2].astype(np.float64), np.arange(len(pairs)) < verdict.inliers
