"""One search from start to finish. Queries, duplicates and pair lists all come through `find_matches`."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from retrieval.extraction.fingerprint import MAX_FEATURES
from retrieval.search.corpus import Corpus
from retrieval.search.expansion import expand
from retrieval.search.findings import Findings, ImageMatch
from retrieval.search.hits import SlotHit, candidate_hit, identical_hit, verified_hit
from retrieval.search.instances import find_instances
from retrieval.search.options import Options
from retrieval.search.plans import Pass, Plan, plan_for
from retrieval.search.query_image import QueryImage
from retrieval.search.ranking import rank_candidates, rank_matches
from retrieval.search.reranking import rerank
from retrieval.search.shortlist import shortlist
from retrieval.search.smooth import find_smooth_copies
from retrieval.search.verifying import StopRule, Verifier, verify_shortlist, without_common_pieces
from retrieval.search.voting import Scope, vote
from retrieval.store import Snapshot
from retrieval.verification.features import ImageFeatures, QueryFeatures

EXTRA_MATCHES = 10  # matches beyond `top` to look for: votes and verdicts do not order them quite alike
CROWD = 24  # this many matches take up much of each feature's neighbours, so later votes leave them out
FRONTAL_LOOKALIKES = 4  # so many images that align well show that the query is not slanted
VARIANT_VOTES = 0.5  # what a mirror image's or a warp's votes count for a candidate; none is a negative
OUTVOTED = 2  # a sure match that an earlier pass gave this many times the votes is not verified again

Variant = Callable[[int], QueryFeatures]
"""Gives at least so many of the best features of one variant of the query. Few are enough for most votes."""
SearchWith = Callable[[Variant, Pass, Findings], Findings]
"""Adds to the findings what one variant of the query finds in one pass."""
VerifyWith = Callable[[QueryFeatures, int], ImageMatch | None]


def search(corpus: Corpus, query: QueryImage, options: Options) -> list[SlotHit]:
    """The pictures found, in order: at least `top`, if there are so many. Matches score 1 and more, candidates less."""
    allowed, top, hits = options.allowed, options.top, []
    if options.identical is not None:
        allowed = np.ones(len(corpus.feature_counts), bool) if allowed is None else allowed.copy()
        allowed[options.identical] = False
        hits.append(SlotHit(options.identical, identical_hit(query)))
    scope = Scope(corpus, query.extractor.model, allowed, options.threads if isinstance(corpus, Snapshot) else 1)
    found = find_matches(scope, query, plan_for(options.effort, top - len(hits)), top)
    ranked = {slot: found.best[slot] for slot in rank_matches(found, corpus.tiebreaks)}
    if not hits and options.effort != "fast":
        ranked = rerank(corpus, query, ranked)
    for place, (slot, match) in enumerate(ranked.items()):
        image = ImageFeatures.of(corpus.fingerprint(slot)) if match.may_repeat else None
        instances = find_instances(query, image, match, is_best=place == 0) if image else []
        hits.append(SlotHit(slot, verified_hit(query, match, instances), match.via))
    if options.candidates and len(hits) < top:
        for slot, score, size in rank_candidates(corpus, query.upright, found, top - len(hits)):
            hits.append(SlotHit(slot, candidate_hit(*size, score, found.best.get(slot))))
    return hits


def find_matches(scope: Scope, query: QueryImage, plan: Plan, top: int) -> Findings:
    """Verdicts on the likeliest images, with the best `top` matches among them."""
    verifier, wanted = Verifier(scope.corpus, query), top + EXTRA_MATCHES

    def search_with(variant: Variant, search: Pass, found: Findings) -> Findings:
        search = search.grown(scope.corpus.feature_total)
        return vote_and_verify(scope, verifier, variant, search, StopRule(wanted, search.patience, plan.cliff), found)

    found = try_variants(query, plan, search_with, verifier.verify)
    found = without_common_pieces(verifier, found).merged(find_smooth_copies(scope, query.upright.picture, wanted))
    return expand(scope, verifier, query, found, plan, top, wanted)


def vote_and_verify(
    scope: Scope, verifier: Verifier, variant: Variant, search: Pass, stop: StopRule, found: Findings
) -> Findings:
    """One pass. If it finds a crowd, the vote is taken again without it, so that the crowd hides nothing."""
    query = variant(search.voters)

    def verify_slot(slot: int) -> ImageMatch | None:
        if (known := found.best.get(slot)) and known.is_sure and found.votes[slot] > OUTVOTED * votes[slot]:
            return known
        return None if query.is_warped and found.is_lookalike(slot) else verifier.verify(variant(MAX_FEATURES), slot)

    while stop.wanted > 0:
        votes = vote(scope, query, search, without=found.matches if len(found.matches) >= CROWD else ())
        more = verify_shortlist(shortlist(votes, scope.corpus.tiebreaks, search.lead), verify_slot, stop, found)
        worth = 1 if query is verifier.query.upright else 0 if query.is_inverted else VARIANT_VOTES
        found = found.merged(replace(more, votes=worth * votes))
        if len(more.matches) < CROWD:
            break
        stop = stop._replace(wanted=stop.wanted - len(more.matches))
    return found


def try_variants(query: QueryImage, plan: Plan, search_with: SearchWith, verify_with: VerifyWith) -> Findings:
    """Search with the query's variants, the cheap ones first. Most are only tried while there is no sure match."""

    def goes_on() -> bool:
        return plan.exhaustive or not found.is_sure

    found = search_with(_whole(query.upright), plan.first, Findings())
    found = search_with(partial(query.variant, True, False), plan.mirror, found)
    if plan.negative:
        found = search_with(partial(query.variant, False, True), plan.negative, found)
    if plan.dark_part and (dark := next(query.dark_part(), None) if goes_on() else None):
        found = search_with(_whole(dark), plan.tilted, found)
    if plan.deeper and goes_on():
        found = search_with(_whole(query.upright), plan.deeper, found)
    for mirrored, inverted in (True, False), (False, True), (True, True):
        if plan.deeper_flipped and goes_on():
            found = search_with(partial(query.variant, mirrored, inverted), plan.deeper_flipped, found)
    is_frontal = plan.cliff and sum(match.is_lookalike for match in found.best.values()) >= FRONTAL_LOOKALIKES
    tilts = query.tilted(0 if is_frontal else plan.tilts)
    while goes_on() and (tilted := next(tilts, None)):
        found = search_with(_whole(tilted), plan.tilted, found)
    if goes_on():
        found = found.merged(_retry_near_misses(query, found, plan.near_misses, verify_with))
    if plan.exhaustive:
        for closer in query.closer():
            found = search_with(_whole(closer), plan.tilted, found)
    return found


def _whole(features: QueryFeatures) -> Variant:
    return lambda _: features


def _retry_near_misses(query: QueryImage, found: Findings, count: int, verify_with: VerifyWith) -> Findings:
    """Verify each again, with the query warped to the viewpoint that the rejected transform suggests."""
    tries = (
        (slot, warped) for slot in found.near_misses[:count] for warped in query.rectified(found.best[slot].shared)
    )
    return Findings({slot: match for slot, warped in tries if (match := verify_with(warped, slot))})
