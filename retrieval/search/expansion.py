"""The fifth stage, query expansion (Chum et al. 2007): the stored features of a match find what the query's cannot."""

from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from retrieval.extraction.model import IndexModel
from retrieval.geometry.transforms import transform_points
from retrieval.search.findings import Findings, ImageMatch
from retrieval.search.plans import Plan
from retrieval.search.query_image import QueryImage
from retrieval.search.ranking import rank_matches, strength
from retrieval.search.shortlist import shortlist
from retrieval.search.verifying import StopRule, Verifier, verify_shortlist
from retrieval.search.voting import Scope, vote
from retrieval.verification.agreement import resemblance
from retrieval.verification.alignment import guided, refine
from retrieval.verification.features import ImageFeatures, QueryFeatures
from retrieval.verification.grid import measure_grid
from retrieval.verification.overlap import Overlap, overlap
from retrieval.verification.verify import FEWEST_INLIERS, verify

RESEMBLANCE = 0.1  # the least correlation of the miniatures: less means that the source matched by something else
INDIRECT_STRENGTH = 0.5  # times the strength of the chain's weaker link, so that direct matches come first
ENOUGH_SOURCES = 4  # with fewer, votes are mostly chance, and verification gives up that much sooner
CLEARLY_MORE = 1.5  # times the direct verdict's inliers, which a chained transform needs to replace it


class ExpandedQuery(NamedTuple):
    """A match, the source, with those of its features that lie inside the query's outline."""

    slot: int
    match: ImageMatch
    features: QueryFeatures


def expand(
    scope: Scope, verifier: Verifier, query: QueryImage, found: Findings, plan: Plan, top: int, wanted: int
) -> Findings:
    """Let the best matches vote too, round by round, until there are `top`. A round ends at `wanted`."""
    rounds, count, near_misses, search = plan.expansion
    search, tiebreaks = search.grown(scope.corpus.feature_total), scope.corpus.tiebreaks
    sources: list[ExpandedQuery] = []
    added, most = np.zeros((2, len(tiebreaks)), np.float32)
    best_source = np.zeros(len(tiebreaks), int)  # for each slot, the one that gave it most votes

    @cache
    def verify_indirectly(source: int, slot: int) -> ImageMatch | None:
        return _verify_through(sources[source], query, verifier.image(slot), verifier.verify(query.upright, slot))

    def verify_slot(slot: int) -> ImageMatch | None:
        direct = verifier.verify(query.upright, slot)
        if found.is_lookalike(slot) or (direct and (direct.verified or direct.is_lookalike)):
            return direct
        return verify_indirectly(best_source[slot], slot) or direct

    for _ in range(rounds):
        used = {source.slot for source in sources}
        fresh = [slot for slot in rank_matches(found, tiebreaks) if slot not in used and found.best[slot].is_novel]
        if not (fresh or sources):  # a near miss proves nothing, but what it votes for may match the query
            fresh = found.near_misses[:near_misses]
        if not fresh or len(found.matches) >= top:
            break
        for slot in fresh[:count]:
            inside = _features_inside(
                scope.model, verifier.image(slot), found.best[slot].chained or found.best[slot].shared, query.upright
            )
            votes = vote(scope, inside, search, without=found.matches)
            best_source[votes > most], most, added = len(sources), np.maximum(votes, most), added + votes
            sources.append(ExpandedQuery(slot, found.best[slot], inside))
        together = (found.votes + added) * (added > 0)
        together[list(found.matches)] = 0
        patience = search.patience * min(1, len(sources) / ENOUGH_SOURCES)
        stop = StopRule(wanted - len(found.matches), patience, plan.cliff)
        more = verify_shortlist(shortlist(together, tiebreaks), verify_slot, stop, found)
        found = found.merged(more)
        if plan.cliff and not more.matches:
            break
    return replace(found, votes=found.votes + added)


def _features_inside(model: IndexModel, image: ImageFeatures, shared: Overlap, query: QueryFeatures) -> QueryFeatures:
    points = image.frames[:, :2]
    there = transform_points(shared.inverse, points)
    inside = ((there > -1) & (there < query.picture.size)).all(1)
    in_front = (points * shared.inverse[2, :2]).sum(1) + shared.inverse[2, 2] > 0
    return QueryFeatures.stored(model, image.picture, np.flatnonzero(inside & in_front))


def _verify_through(
    source: ExpandedQuery, query: QueryImage, image: ImageFeatures, direct: ImageMatch | None
) -> ImageMatch | None:
    """Accept an image that matches the source, if the chained transform also lays the query's miniature on it.

    The transform and the inliers are then the query's own: those of the `direct` verdict, unless the chained transform
    leads to clearly more. Errors add up along a chain, so it stands only where too few features agree to refit it.
    """
    link = verify(source.features, image)
    if not (link and link.verified):
        return None
    chained = link.hypothesis.shared.homography @ (source.match.chained or source.match.shared).homography
    confidence, features = source.match.confidence * link.confidence, query.variant(np.linalg.det(chained) < 0)
    if confidence < 0.5 or not (shared := overlap(chained, features.picture, image.picture)):
        return None
    alignment = guided(features, image, chained @ features.placement, link.hypothesis.alignment.seeds[:0])
    if resemblance(measure_grid(features, image, alignment, shared)) < RESEMBLANCE:
        return None
    by_chain, inliers, refitted = shared, len(alignment.pairs), refine(features, image, alignment)
    own = overlap(refitted.homography @ features.placement, features.picture, image.picture)
    if own and len(refitted.pairs) >= max(inliers, FEWEST_INLIERS):
        shared, inliers = own, len(refitted.pairs)
    if direct and CLEARLY_MORE * direct.inliers >= inliers:
        shared, inliers = direct.shared, direct.inliers
    weaker = min(strength(link), source.match.strength)
    return ImageMatch(
        image.picture.size,
        shared,
        "view",
        confidence,
        INDIRECT_STRENGTH * weaker,
        inliers,
        via=source.slot,
        chained=by_chain,
    )
