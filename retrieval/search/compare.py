"""Two pictures and no index: the same variants and the same verification as in a search."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from retrieval.common.arrays import as_points
from retrieval.errors import ArgumentError
from retrieval.extraction.extractor import shipped_extractor
from retrieval.extraction.fingerprint import MAX_FEATURES
from retrieval.geometry.transforms import grid_scaling, transform_points
from retrieval.images import Source
from retrieval.search.findings import Findings, ImageMatch
from retrieval.search.hits import candidate_hit, identical_hit, verified_hit
from retrieval.search.instances import find_instances
from retrieval.search.options import check_effort
from retrieval.search.pipeline import Variant, try_variants
from retrieval.search.plans import Pass, Plan, plan_for
from retrieval.search.query_image import QueryImage
from retrieval.search.results import Effort, Hit
from retrieval.search.smooth import match_miniatures
from retrieval.search.verifying import verify_image
from retrieval.verification.alignment import guided
from retrieval.verification.features import ImageFeatures, QueryFeatures
from retrieval.verification.miniatures import is_smooth
from retrieval.verification.verify import Verdict

CLEARLY_UPRIGHT = 200  # inliers that end the search: a symmetrical subject's mirror image gets fewer

PairUp = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From two sets of descriptors to (m, 2) rows of each, best first."""


class Comparison(NamedTuple):
    hit: Hit
    points_a: np.ndarray  # (m, 2) in full-size pixels: the inliers, then the other tentative pairs
    points_b: np.ndarray
    inliers: np.ndarray  # (m,) bool


def read_query_image(source: Source) -> QueryImage:
    """A picture's features, to be compared any number of times."""
    return QueryImage.read(shipped_extractor(), source)


def compare(a: QueryImage, b: QueryImage, effort: Effort = "normal", pair_up: PairUp | None = None) -> Comparison:
    """The result for B, with A as the query. `pair_up` replaces the pairing of features by their sketches."""
    check_effort(effort)
    best, verdict = best_verdict(a, b.upright, plan_for(effort), pair_up)
    if a.source and b.source and a.source.digest == b.source.digest:
        hit = identical_hit(a)
    elif best and best.verified:
        hit = verified_hit(a, best, find_instances(a, b.upright, best, is_best=True))
    else:
        hit = candidate_hit(*b.size, round(best.confidence, 6) if best else 0.0, best)
    return Comparison(hit, *_correspondences(best, verdict))


def best_verdict(
    asked: QueryImage, image: ImageFeatures, plan: Plan, pair_up: PairUp | None = None
) -> tuple[ImageMatch | None, Verdict | None]:
    """The best that any variant of the query gets, in short and in full. `pair_up` needs the image's descriptors."""
    verdicts: dict[ImageMatch | None, Verdict | None] = {}

    @cache  # some passes differ only in their vote
    def verify_with(query: QueryFeatures, _: int) -> ImageMatch | None:
        if not (len(query.frames) and len(image.frames)):
            return None
        pairs = None
        if pair_up and isinstance(image, QueryFeatures):
            pairs = np.ascontiguousarray(pair_up(query.descriptors, image.descriptors), np.int64)
        match, verdict = verify_image(asked, query, image, pairs)
        verdicts[match] = verdict
        return match

    def search_with(variant: Variant, _: Pass, found: Findings) -> Findings:
        if found.is_sure and found.best[0].inliers > CLEARLY_UPRIGHT and not plan.exhaustive:
            return found
        query = variant(MAX_FEATURES)
        if (query.is_warped and found.is_lookalike(0)) or not (match := verify_with(query, 0)):
            return found
        return found.merged(Findings({0: match}))

    best = try_variants(asked, plan, search_with, verify_with).best.get(0)
    picture = asked.upright.picture
    if is_smooth(picture) and (copy := match_miniatures(picture, image.picture)) and copy.beats(best):
        best = copy
    return best, verdicts.get(best)


def agreeing_points(a: QueryImage, b: QueryImage, homography: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """The (k, 2) points of A's region and of B that agree with a result's homography."""
    if (given := as_points(homography, "homography", 3)).shape != (3, 3):
        raise ArgumentError("a homography has three rows of three numbers")
    found = []
    for sign in (1, -1):  # a result's homography is scaled to end in 1, which may have turned its divisor negative
        transform = sign * given @ grid_scaling(1, 1, *a.origin)
        query = a.variant(np.linalg.det(transform) < 0)
        ours, theirs = guided(query, b.upright, transform @ query.placement, np.empty(0, np.int32)).pairs.T
        found.append(
            (transform_points(query.placement, query.frames[ours, :2]), b.upright.frames[theirs, :2].astype(float))
        )
    return max(found, key=lambda points: len(points[0]))


def _correspondences(match: ImageMatch | None, verdict: Verdict | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    if match is None or verdict is None:
        return np.empty((0, 2)), np.empty((0, 2)), np.empty(0, bool)
    query, image, tentative, alignment = verdict.hypothesis[:4]
    taken = np.isin(tentative[:, 0], alignment.pairs[:, 0]) | np.isin(tentative[:, 1], alignment.pairs[:, 1])
    pairs = np.concatenate([alignment.pairs, tentative[~taken]])
    ours = transform_points(match.shared.inverse @ alignment.homography, query.frames[pairs[:, 0], :2])
    return ours, image.frames[pairs[:, 1], :2].astype(np.float64), np.arange(len(pairs)) < verdict.inliers
