"""What the classifier weighs about two aligned pictures. Nothing here depends on what else is in the index."""

from math import atan2, hypot, log, sin

import numpy as np

from retrieval.extraction.sketches import hamming, sketch_in_row
from retrieval.geometry.transforms import project
from retrieval.jit.kernels import kernel
from retrieval.verification.agreement import agreement
from retrieval.verification.alignment import GUIDED_LIMIT, TOLERANCE, Alignment, shapes_agree, stretch
from retrieval.verification.features import SCALE, ImageFeatures, QueryFeatures, X, Y
from retrieval.verification.grid import measure_grid
from retrieval.verification.overlap import Overlap
from retrieval.verification.palette import palette_likeness

Evidence = dict[str, float]
Side = tuple[np.ndarray, np.ndarray]  # frames and sketches

SAMPLED = 96  # inliers whose rivals are counted
RIVAL = 6  # bits: a feature this little further than the partner could have been taken for it
CLOSE = 20  # bits of 128: pairs this close are seldom chance, so those that are no inliers suggest a scene with depth
PLACE = 8  # units: inliers nearer to each other than about this count as one place
RIM = 0.03  # of a side: distances from the edge are not told apart below this
STRAY_REACH = 60.0  # units: how far parallax or a moving subject is taken to carry a feature


@kernel
def _count_outliers(
    h: np.ndarray, query: Side, image: Side, pairs: np.ndarray, seeds: np.ndarray, unit: float
) -> tuple[int, int]:
    """Of the tentative pairs: the strays, which have the right scale and angle but lie a little off, as things do that
    moved or have depth; and those with sketches within CLOSE bits that are not among the seeds, which are in order.
    """
    (ours, our_sketches), (theirs, their_sketches), strays, close, passed = query, image, 0, 0, 0
    for k in range(len(pairs)):
        i, j = pairs[k, 0], pairs[k, 1]
        u, v, w = project(h, ours[i, X], ours[i, Y])
        error = ((u - theirs[j, X]) ** 2 + (v - theirs[j, Y]) ** 2) / unit**2
        if w > 0 and TOLERANCE**2 < error < STRAY_REACH**2:
            strays += shapes_agree(stretch(h, u, v, w), ours, i, theirs, j)
        if passed < len(seeds) and seeds[passed] == k:
            passed += 1
        else:
            close += hamming(sketch_in_row(our_sketches, i), sketch_in_row(their_sketches, j), None) <= CLOSE
    return strays, close


@kernel
def _spread(frames: np.ndarray, pairs: np.ndarray, unit: float, places: np.ndarray) -> tuple[float, ...]:
    """Of the inliers in the image: the covariance xx, xy and yy, the mean scale, the variance of its logarithm, and in
    how many squares they lie. places: (rows, columns) False, enough for squares of PLACE units.
    """
    x = y = xx = xy = yy = scale = size = size_squared = occupied = 0.0
    for k in range(len(pairs)):
        u, v, s = np.float64(frames[pairs[k, 1], X]), np.float64(frames[pairs[k, 1], Y]), frames[pairs[k, 1], SCALE]
        x, y, xx, xy, yy = x + u, y + v, xx + u * u, xy + u * v, yy + v * v
        scale, size, size_squared = scale + s, size + np.log(s), size_squared + np.log(s) * np.log(s)
    n = len(pairs)
    side = max(PLACE * unit, 2 * scale / n)
    for k in range(n):
        row = int(min(max(frames[pairs[k, 1], Y] / side + 1, 0.0), len(places) - 1.0))
        column = int(min(max(frames[pairs[k, 1], X] / side + 1, 0.0), places.shape[1] - 1.0))
        occupied += not places[row, column]
        places[row, column] = True
    x, y, size = x / n, y / n, size / n
    return xx / n - x * x, xy / n - x * y, yy / n - y * y, scale / n, size_squared / n - size * size, occupied


@kernel
def _weigh_inliers(
    ours: np.ndarray, theirs: np.ndarray, pairs: np.ndarray, distances: np.ndarray, slack: int
) -> tuple[float, ...]:
    """Sums of their distances and their likeness. Then, over a sample, means: of one over the number of the image's
    sketches within `slack` bits of being as near, of that being 1, and of its product with the likeness.
    """
    total = likeness = distinctness = unrivalled = distinct_likeness = sampled = 0.0
    step = len(pairs) // SAMPLED + 1
    for k in range(len(pairs)):
        alike = (1 - distances[k] / GUIDED_LIMIT) ** 2
        total, likeness = total + distances[k], likeness + alike
        if k % step == 0:
            sketch, limit, rivals = sketch_in_row(ours, pairs[k, 0]), np.int32(distances[k] + slack), np.int32(0)
            for j in range(len(theirs)):
                rivals = np.int32(rivals + (hamming(sketch, sketch_in_row(theirs, j), None) <= limit))
            distinctness, unrivalled = distinctness + 1 / rivals, unrivalled + (rivals == 1)
            distinct_likeness, sampled = distinct_likeness + alike / rivals, sampled + 1
    return total, likeness, distinctness / sampled, unrivalled / sampled, distinct_likeness / sampled


def _chance(
    query: QueryFeatures, image: ImageFeatures, pairs: np.ndarray, alignment: Alignment, shared: Overlap
) -> Evidence:
    """How many correspondences agree, how well, and how easily that could have happened anyway."""
    (width, height), count, errors = image.picture.size, len(alignment.pairs), np.sort(alignment.errors)
    extent = (shared.coverage * width * height) ** 0.5
    zoom = extent / (shared.query_coverage * query.picture.width * query.picture.height) ** 0.5
    unit = max(query.unit * zoom, image.unit)
    squares = np.zeros((int(height / (PLACE * unit)) + 2, int(width / (PLACE * unit)) + 2), bool)
    xx, xy, yy, scale, size_variance, places = _spread(image.frames, alignment.pairs, unit, squares)
    long, short = (max((xx + yy) / 2 + sign * hypot((xx - yy) / 2, xy), 0) ** 0.5 + unit for sign in (1, -1))
    distance, likeness, distinctness, unrivalled, distinct_likeness = _weigh_inliers(
        query.sketches, image.sketches, alignment.pairs, alignment.distances, RIVAL
    )
    sides = (query.frames, query.sketches), (image.frames, image.sketches)
    strays, close = _count_outliers(alignment.homography, *sides, pairs, alignment.seeds, unit)
    return {
        "close elsewhere": log(1 + close),
        "tentative": log(len(pairs) + 1),
        "unguided": log(len(alignment.seeds) + 1),
        "inliers": log(count),
        "places": log(places),
        "likeness": log(1 + likeness),
        "distance": distance / count,
        "distinctness": log(distinctness),
        "unrivalled": log(1 + count * unrivalled),
        "distinct likeness": log(0.3 + count * distinct_likeness),
        "error": log(0.1 + errors[count // 2]),
        "worse error": log(0.1 + errors[count * 5 // 6]),
        "strays": log((strays + 1) / (count + 5)),
        "length": log(long / extent),
        "breadth": log(short / extent),
        "feature size": log(scale / extent),
        "size spread": max(size_variance, 0) ** 0.5,
    }


@kernel
def _sum_places(h: np.ndarray, points: np.ndarray, sizes: tuple[int, int, int, int]) -> tuple[float, float, float]:
    """Sums of logarithms of shares of a side: from the nearest edge in each picture, and between the two places.

    points: (n, 2 or more) in the image. h: from there to the query. sizes: the image's, then the query's.
    """
    theirs = ours = moved = 0.0
    for i in range(len(points)):
        u, v, _ = project(h, points[i, X], points[i, Y])
        x, y, u, v = points[i, X] / sizes[0], points[i, Y] / sizes[1], u / sizes[2], v / sizes[3]
        theirs += np.log(max(min(x, y, 1 - x, 1 - y), 0.0) + RIM)
        ours += np.log(max(min(u, v, 1 - u, 1 - v), 0.0) + RIM)
        moved += np.log(abs(x - u) + abs(y - v) + RIM / 4)
    return theirs, ours, moved


def _place(query: QueryFeatures, image: ImageFeatures, alignment: Alignment, shared: Overlap) -> Evidence:
    """Where the correspondences lie. A stamp keeps to the edge, and to the same place in every picture."""
    rows = alignment.pairs[:: len(alignment.pairs) // SAMPLED + 1, 1]
    sums = _sum_places(shared.inverse, image.frames.take(rows, 0), (*image.picture.size, *query.picture.size))
    theirs, ours, moved = (total / len(rows) for total in sums)
    return {"less central": min(ours, theirs), "more central": max(ours, theirs), "moved": moved}


@kernel
def _jacobian_at(h: np.ndarray, x: float, y: float) -> tuple[float, float, float, float]:
    u, v, w = project(h, x, y)
    return stretch(h, u, v, w)


def _plausibility(shared: Overlap) -> Evidence:
    """Whether a camera or an editor could have made this transform."""
    h, (x, y) = shared.homography, (sum(axis) / len(axis) for axis in zip(*shared.query_outline, strict=True))
    across, down, constant = h[2].tolist()
    divisors = [across * x + down * y + constant for x, y in shared.query_outline]
    a, b, c, d = _jacobian_at(h, x, y)
    if mirrored := a * d < b * c:
        a, c = -a, -c
    turning, shearing = hypot(a + d, c - b), hypot(a - d, c + b)
    coverages = sorted((shared.query_coverage, shared.coverage))
    return {
        "mirrored": float(mirrored),
        "stretch": log((turning + shearing) / max(turning - shearing, 1e-3 * turning)) ** 0.5,
        "perspective": log(max(divisors) / min(divisors)) ** 0.5,
        "turn": abs(sin(2 * atan2(c - b, a + d))) ** 0.5,
        "less covered": log(coverages[0]),
        "more covered": log(coverages[1]),
        "left out": log(1.002 - coverages[1]),
    }


def gather(
    query: QueryFeatures, image: ImageFeatures, pairs: np.ndarray, alignment: Alignment, shared: Overlap
) -> Evidence:
    """Named measures, most of them logarithms or shares, so that they vary on comparable scales."""
    return (
        _chance(query, image, pairs, alignment, shared)
        | _place(query, image, alignment, shared)
        | _plausibility(shared)
        | agreement(measure_grid(query, image, alignment, shared))
        | {"palette": log(1.01 - palette_likeness(query.palette, image.palette))}
    )
