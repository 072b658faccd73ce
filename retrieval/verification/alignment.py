"""The transform between two pictures' features: RANSAC from single correspondences, then guided matching.

One correspondence's position, scale and angle give a whole similarity, so no random sample is needed (Philbin et
al. 2007). Promising ones are refitted, up to a homography, as the tolerance shrinks (Chum et al. 2003).
"""

from typing import NamedTuple

import numpy as np

from retrieval.extraction.sketches import hamming, sketch_in_row
from retrieval.geometry.fits import AFFINE, HOMOGRAPHY, SIMILARITY, solve_transform
from retrieval.geometry.transforms import project
from retrieval.jit.kernels import Number, kernel, subroutine
from retrieval.verification.buckets import BUCKETS, bucket
from retrieval.verification.features import COS, SCALE, SIN, ImageFeatures, QueryFeatures, X, Y

SEEDS = 100  # the best pairs, each tried as a hypothesis
FEWEST = 4
# Tolerances are in units of the picture that shows less detail.
SEED_TOLERANCE, SEED_SLACK, SEED_REACH = 8.0, 0.3, 45.0  # it widens with distance from the seed, up to a limit
TOLERANCE, FIRST_TOLERANCE, REFITS = 8.0, 24.0, 8
AREA_SLACK, ANGLE_COSINE = 2.6, 0.88  # how far a feature's scale² and angle may be from the transform's
FOR_AFFINE, FOR_HOMOGRAPHY = 5, 12  # inliers
GUIDED_LIMIT = 38  # bits of 128; geometry has ruled out nearly all chance partners, so this can be lax
EXACT_BITS, EXACT_UNITS = 26, 1.0


class Alignment(NamedTuple):
    homography: np.ndarray  # (3, 3): from the query's frames to the image's pixels
    seeds: np.ndarray  # the rows of the tentative pairs that agreed before any guidance
    pairs: np.ndarray  # (k, 2) rows of the query and of the image
    distances: np.ndarray  # (k,) bits of 128
    errors: np.ndarray  # (k,) units

    @property
    def is_exact(self) -> np.ndarray:
        """(k,) bool: the pairs that are as alike, and as well placed, as those of copied pixels."""
        return (self.distances <= EXACT_BITS) & (self.errors <= EXACT_UNITS)


@subroutine
def stretch(h: np.ndarray, u: float, v: float, w: float) -> tuple[float, float, float, float]:
    """The Jacobian of a homography, row by row, where it gives (u, v) with divisor w."""
    return (
        (h[0, 0] - u * h[2, 0]) / w,
        (h[0, 1] - u * h[2, 1]) / w,
        (h[1, 0] - v * h[2, 0]) / w,
        (h[1, 1] - v * h[2, 1]) / w,
    )


@subroutine
def shapes_agree(jacobian: tuple[float, ...], ours: np.ndarray, i: int, theirs: np.ndarray, j: int) -> bool:
    """Whether scale and angle follow the transform. An angle is a gradient's, so it turns with the cofactors."""
    a, b, c, d = jacobian
    area = (a * d - b * c) * (ours[i, SCALE] / theirs[j, SCALE]) ** 2
    x, y = d * ours[i, COS] - c * ours[i, SIN], a * ours[i, SIN] - b * ours[i, COS]
    along = x * theirs[j, COS] + y * theirs[j, SIN]
    return (area * AREA_SLACK > 1) & (area < AREA_SLACK) & (along * abs(along) > ANGLE_COSINE**2 * (x * x + y * y))


@subroutine
def _near_seed(ours: np.ndarray, theirs: np.ndarray, seed: int, unit: float, marks: np.ndarray) -> Number:
    """Mark the pairs that roughly follow one pair's similarity. ours, theirs: (5, m), a column for each pair."""
    zoom = theirs[SCALE, seed] / ours[SCALE, seed]
    cos = ours[COS, seed] * theirs[COS, seed] + ours[SIN, seed] * theirs[SIN, seed]
    sin = ours[COS, seed] * theirs[SIN, seed] - ours[SIN, seed] * theirs[COS, seed]
    x0, y0, u0, v0 = ours[X, seed], ours[Y, seed], theirs[X, seed], theirs[Y, seed]
    least, most, count = np.float32((SEED_TOLERANCE * unit) ** 2), np.float32((SEED_REACH * unit) ** 2), np.int32(0)
    for i in range(len(marks)):
        x, y = zoom * (ours[X, i] - x0), zoom * (ours[Y, i] - y0)
        du, dv = u0 + cos * x - sin * y - theirs[X, i], v0 + sin * x + cos * y - theirs[Y, i]
        error, area = du * du + dv * dv, (zoom * ours[SCALE, i] / theirs[SCALE, i]) ** 2
        along = (cos * ours[COS, i] - sin * ours[SIN, i]) * theirs[COS, i]
        along += (sin * ours[COS, i] + cos * ours[SIN, i]) * theirs[SIN, i]
        close = (error < most) & (error < least + np.float32(SEED_SLACK**2) * (x * x + y * y))
        sized = (area > np.float32(1 / AREA_SLACK)) & (area < np.float32(AREA_SLACK))
        marks[i] = close & sized & (along > np.float32(ANGLE_COSINE))
        count = np.int32(count + marks[i])
    return count


@subroutine
def _agreeing(h: np.ndarray, ours: np.ndarray, theirs: np.ndarray, tolerance: float, rows: np.ndarray) -> int:
    count = 0
    for i in range(len(ours)):
        u, v, w = project(h, ours[i, X], ours[i, Y])
        if w > 0 and (u - theirs[i, X]) ** 2 + (v - theirs[i, Y]) ** 2 < tolerance**2:
            rows[count] = i
            count += shapes_agree(stretch(h, u, v, w), ours, i, theirs, i)
    return count


@kernel
def _fit(ours: np.ndarray, theirs: np.ndarray, rows: np.ndarray, count: int, freedom: int, h: np.ndarray) -> bool:
    return solve_transform(ours, theirs, rows, count, freedom, h)


@kernel
def _best_hypothesis(
    pairs: tuple[np.ndarray, np.ndarray],
    columns: tuple[np.ndarray, np.ndarray],
    units: tuple[float, float],
    flags: np.ndarray,
    rows: np.ndarray,
    h: np.ndarray,
) -> int:
    """Leave the best transform in h[0] and its inliers in rows[0], and count them; h[1] and rows[1] are scratch.

    pairs: the paired (m, 5) frames; columns: the same, transposed. flags: (2, m) False.
    """
    (ours, theirs), marks, explained, trial, best, record = pairs, flags[0], flags[1], rows[1], 0, 0
    for seed in range(min(len(ours), SEEDS)):
        if explained[seed]:
            continue
        unit = max(units[0] * theirs[seed, SCALE] / ours[seed, SCALE], units[1])
        count = _near_seed(columns[0], columns[1], seed, unit, marks)
        if count < FEWEST or count < 0.6 * record:
            continue
        record, count, tolerance = max(record, count), np.int64(0), FIRST_TOLERANCE
        for i in range(len(marks)):
            trial[count] = i
            count += marks[i]
        for refit in range(REFITS):
            freedom = SIMILARITY if count < FOR_AFFINE else HOMOGRAPHY if count >= FOR_HOMOGRAPHY and refit else AFFINE
            if not _fit(ours, theirs, trial, count, freedom, h[1]):
                break
            before, count = count, _agreeing(h[1], ours, theirs, tolerance * unit, trial)
            if tolerance == TOLERANCE and count > best:
                best = count
                for k in range(count):
                    rows[0, k], explained[trial[k]] = trial[k], True
                for k in range(9):
                    h[0, k // 3, k % 3] = h[1, k // 3, k % 3]
            if count < FEWEST or (tolerance == TOLERANCE and count <= before):
                break
            tolerance = max(TOLERANCE, 0.6 * tolerance)
    return best


@kernel
def _guide(
    h: np.ndarray,
    query: tuple[np.ndarray, np.ndarray, float],
    image: tuple[np.ndarray, np.ndarray, float],
    size: tuple[float, float],
    buckets: tuple[np.ndarray, np.ndarray],
    pairs: np.ndarray,
    out: np.ndarray,
) -> int:
    """Pair each image feature with the most alike query feature that the transform sends there, and count the pairs.

    query, image: frames, sketches and unit. pairs: (m, 2) rows. out: (2, m) float32 distances, and errors in units.
    """
    (ours, our_sketches, our_unit), (theirs, their_sketches, their_unit) = query, image
    (width, height), (starts, order), count = size, buckets, 0
    for j in range(len(theirs)):
        out[0, j] = GUIDED_LIMIT + 1
    for i in range(len(ours)):
        u, v, w = project(h, ours[i, X], ours[i, Y])
        if not (w > 0 and -1 < u < width and -1 < v < height):
            continue
        a, b, c, d = jacobian = stretch(h, u, v, w)
        unit = max(our_unit * np.sqrt(abs(a * d - b * c)), their_unit)
        reach, best, partner, miss = TOLERANCE * unit, GUIDED_LIMIT + 1, -1, 0.0
        left, right = bucket(u - reach, width), bucket(u + reach, width) + 1
        for row in range(bucket(v - reach, height), bucket(v + reach, height) + 1):
            for k in range(starts[row * BUCKETS + left], starts[row * BUCKETS + right]):
                j = order[k]
                distance = hamming(sketch_in_row(our_sketches, i), sketch_in_row(their_sketches, j), None)
                if distance < best:
                    error = (u - theirs[j, X]) ** 2 + (v - theirs[j, Y]) ** 2
                    if error < reach**2 and shapes_agree(jacobian, ours, i, theirs, j):
                        best, partner, miss = distance, j, error
        if partner >= 0 and best < out[0, partner]:
            out[0, partner], pairs[partner, 0], out[1, partner] = best, i, np.sqrt(miss) / unit
    for j in range(len(theirs)):
        pairs[count, 0], pairs[count, 1], out[0, count], out[1, count] = pairs[j, 0], j, out[0, j], out[1, j]
        count += out[0, count] <= GUIDED_LIMIT
    return count


def guided(query: QueryFeatures, image: ImageFeatures, homography: np.ndarray, seeds: np.ndarray) -> Alignment:
    """Every correspondence that a transform explains."""
    room, size = len(image.frames), (float(image.picture.width), float(image.picture.height))
    ours, theirs = (query.frames, query.sketches, query.unit), (image.frames, image.sketches, image.unit)
    pairs, found = np.empty((room, 2), np.int64), np.empty((2, room), np.float32)
    count = _guide(homography, ours, theirs, size, image.buckets, pairs, found)
    return Alignment(homography, seeds, pairs[:count], found[0, :count], found[1, :count])


@subroutine
def _misfit(h: np.ndarray, ours: np.ndarray, theirs: np.ndarray, rows: np.ndarray) -> float:
    total = 0.0
    for i in rows:
        u, v, _ = project(h, ours[i, X], ours[i, Y])
        total += (u - theirs[i, X]) ** 2 + (v - theirs[i, Y]) ** 2
    return total


@kernel
def _simplest_fit(ours: np.ndarray, theirs: np.ndarray, rows: np.ndarray, h: np.ndarray) -> int:
    """Fit each kind of transform into h (3, 3, 3), and say which the points call for; -1 if none fits.

    Each further degree of freedom is penalised: one that the points do not fix would throw the far corners anywhere.
    """
    choice, least, count = -1, np.inf, len(rows)
    for kind in range(3 if count >= FOR_HOMOGRAPHY - 3 else 2 if count >= FOR_AFFINE else 1):
        if _fit(ours, theirs, rows, count, SIMILARITY + 2 * kind, h[kind]):
            cost = count * np.log(_misfit(h[kind], ours, theirs, rows) + 1e-9) + kind * (6 + 0.02 * count)
            if cost < least:
                choice, least = kind, cost
    return choice


def refine(query: QueryFeatures, image: ImageFeatures, alignment: Alignment) -> Alignment:
    """Refit to the more exact correspondences and look for more, for as long as that finds clearly more."""
    for _ in range(4):
        count = len(alignment.pairs)
        if count < FEWEST:
            break
        limit = max(2.5 * np.partition(alignment.errors, count // 2)[count // 2], 0.5)
        rows, fits = np.flatnonzero(alignment.errors <= limit).astype(np.int32), np.empty((3, 3, 3))
        ours, theirs = query.frames.take(alignment.pairs[:, 0], 0), image.frames.take(alignment.pairs[:, 1], 0)
        if (choice := _simplest_fit(ours, theirs, rows, fits)) < 0:
            break
        alignment = guided(query, image, fits[choice], alignment.seeds)
        if len(alignment.pairs) < 1.1 * count:
            break
    return alignment


def _consensus(query: QueryFeatures, image: ImageFeatures, pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The transform that most of the (m, 2) tentative pairs, given best first, agree on, and the rows of those."""
    ours, theirs = query.frames.take(pairs[:, 0], 0), image.frames.take(pairs[:, 1], 0)
    flags, rows, h = np.zeros((2, len(pairs)), bool), np.empty((2, len(pairs) + 1), np.int32), np.empty((2, 3, 3))
    count = _best_hypothesis((ours, theirs), (ours.T.copy(), theirs.T.copy()), (query.unit, image.unit), flags, rows, h)
    return h[0], rows[0, :count]


def count_agreeing(query: QueryFeatures, image: ImageFeatures, pairs: np.ndarray) -> int:
    return len(_consensus(query, image, pairs)[1])


def align(query: QueryFeatures, image: ImageFeatures, pairs: np.ndarray) -> Alignment | None:
    """The consensus of the tentative pairs, refined by guided matching."""
    homography, seeds = _consensus(query, image, pairs)
    return refine(query, image, guided(query, image, homography, seeds)) if len(seeds) >= FEWEST else None
