"""Findings as users see them."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from retrieval.geometry.transforms import corners
from retrieval.search.findings import ImageMatch
from retrieval.search.query_image import QueryImage
from retrieval.search.results import Hit, Instance, amended
from retrieval.verification.overlap import Overlap

IDENTICAL_STRENGTH = 999  # far above any other
_CANDIDATE = Hit("", "candidate", False, 0.0, 0.0, 0, False, None, None, None, 0.0, 0.0, 0, 0)


class SlotHit(NamedTuple):
    """A result whose slots have not been given their ids yet."""

    slot: int
    hit: Hit
    via: int | None = None


def _instance(query: QueryImage, match: ImageMatch) -> Instance:
    """Coordinates are those of the whole query, also where a region of it was searched for."""
    shared = match.shared.moved(*query.origin)
    query_outline, outline = (np.round(polygon, 2).tolist() for polygon in (shared.query_outline, shared.outline))
    return Instance(
        (shared.homography / (shared.homography[2, 2] or 1)).tolist(), query_outline, outline, match.inliers
    )


def candidate_hit(width: int, height: int, score: float, rejected: ImageMatch | None) -> Hit:
    confidence, inliers = (min(rejected.confidence, 0.4999), rejected.inliers) if rejected else (0.0, 0)
    measures = {"confidence": round(confidence, 4), "score": score, "inliers": inliers}
    return amended(_CANDIDATE, **measures, width=width, height=height, also=[], instances=[])


def verified_hit(query: QueryImage, match: ImageMatch, instances: Iterable[ImageMatch] = ()) -> Hit:
    """With a region, `query_coverage` is the region's."""
    return amended(
        candidate_hit(*match.size, round(1 + float(np.logaddexp(0, match.strength)), 3), None),
        **vars(_instance(query, match)),
        kind=match.kind,
        verified=True,
        confidence=round(match.confidence, 4),
        mirrored=match.shared.is_mirrored,
        inverted=match.is_inverted,
        query_coverage=round(match.shared.query_coverage, 4),
        coverage=round(match.shared.coverage, 4),
        instances=[_instance(query, instance) for instance in instances],
    )


def identical_hit(query: QueryImage) -> Hit:
    """The same bytes need no features to match."""
    (width, height), (left, top) = query.upright.picture.size, query.origin
    shift = np.array([[1.0, 0, left], [0, 1, top], [0, 0, 1]])
    outlines = corners(width, height), corners(width, height, left, top)
    shared = Overlap(shift, np.linalg.inv(shift), *outlines, 1.0, width * height / (query.size[0] * query.size[1]))
    match = ImageMatch(query.size, shared, "identical", 1.0, IDENTICAL_STRENGTH, len(query.upright.frames))
    return verified_hit(query, match)
