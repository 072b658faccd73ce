"""A grid over the area that two aligned pictures share, and what each square of it holds in either picture."""

from typing import NamedTuple

import cv2
import numpy as np

from retrieval.geometry.transforms import grid_scaling, project
from retrieval.jit.kernels import kernel
from retrieval.verification.alignment import Alignment, stretch
from retrieval.verification.features import SCALE, ImageFeatures, QueryFeatures, X, Y
from retrieval.verification.overlap import Overlap

GRID = 8  # squares per side
# The columns of a square. Each of the query's is followed by the image's, which is OTHER further on.
OTHER = 1
AREA = 0  # the share of the square that both miniatures cover. The following are means over that
LIGHT, LIGHT_SQUARED, LIGHTS = 1, 3, 5  # the last is the product of the two
EDGES, SHARED_EDGES = 6, 8  # the squared gradient; the product of the two gradients
RED, BLUE = 9, 11  # chroma, about grey
FLAT = 13  # the share of pixels with no gradient to speak of
FEATURES, MATCHED = 15, 17  # counts: of those coarse enough for the other picture to have found too, and of inliers
COLUMNS = 18


class OverlapGrid(NamedTuple):
    squares: np.ndarray  # (GRID², COLUMNS) float32
    resolution: float  # pixels of the coarser miniature inside the overlap
    beyond: float  # the share of features that lie outside the other picture, in the one where it is smaller


@kernel
def _count(
    frames: np.ndarray, to_other: np.ndarray, other: tuple[float, ...], to_grid: np.ndarray, out: np.ndarray, at: int
) -> int:
    """Count in column `at` the features inside the other picture, and return how many are outside it.

    other: that picture's width, height and finest scale.
    """
    (width, height, finest), outside = other, 0
    for i in range(len(frames)):
        u, v, w = project(to_other, frames[i, X], frames[i, Y])
        a, b, c, d = stretch(to_other, u, v, w)
        size = np.sqrt(abs(a * d - b * c)) * frames[i, SCALE]
        if not (w > 0 and -1 < u < width and -1 < v < height):
            outside += not (w > 0 and -2 * size < u < width + 2 * size and -2 * size < v < height + 2 * size)
        elif size > finest:
            column, row, _ = project(to_grid, frames[i, X], frames[i, Y])
            out[int(min(max(row, 0.0), GRID - 1.0)) * GRID + int(min(max(column, 0.0), GRID - 1.0)), at] += 1
    return outside


@kernel
def _average_squares(a: np.ndarray, b: np.ndarray, out: np.ndarray) -> None:
    """a, b: aligned (h, w, 3) luma and chroma, NaN outside. Fills the columns before FEATURES."""
    height, width = len(a) - 1, a.shape[1] - 1
    for y in range(height):
        for x in range(width):
            p, q = a[y, x, 0], b[y, x, 0]
            px, py, qx, qy = a[y, x + 1, 0] - p, a[y + 1, x, 0] - p, b[y, x + 1, 0] - q, b[y + 1, x, 0] - q
            ours, theirs = px * px + py * py, qx * qx + qy * qy
            if ours + theirs >= 0:
                at = np.uint32(y * GRID) // np.uint32(height) * GRID + np.uint32(x * GRID) // np.uint32(width)
                luma = np.float32(1), p, q, p * p, q * q, p * q, ours, theirs, px * qx + py * qy
                rest = a[y, x, 1], b[y, x, 1], a[y, x, 2], b[y, x, 2], np.float32(ours < 2), np.float32(theirs < 2)
                for column, value in enumerate(luma + rest):
                    out[at, column] += value
    for square in range(GRID**2):
        for column in range(LIGHT, FEATURES):
            out[square, column] /= max(out[square, AREA], np.float32(1))
            out[square, column] -= np.float32(128 * (RED <= column < FLAT))
        out[square, AREA] *= GRID**2 / (height * width)


def _resampled(side: ImageFeatures, from_canvas: np.ndarray, size: tuple[int, int], excess: float) -> np.ndarray:
    """A miniature on the canvas, blurred first if it has `excess` times the canvas's detail."""
    image, (rows, columns) = side.miniature, side.picture.luma.shape
    if excess > 1.1:
        image = cv2.GaussianBlur(image, (0, 0), min(0.45 * (excess**2 - 1) ** 0.5, 8))
    to_miniature = grid_scaling(columns / side.picture.width, rows / side.picture.height) @ from_canvas
    return cv2.warpPerspective(
        image, to_miniature, size, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, borderValue=np.nan
    )


def measure_grid(query: QueryFeatures, image: ImageFeatures, alignment: Alignment, shared: Overlap) -> OverlapGrid:
    xs, ys = zip(*shared.outline, strict=True)
    left, top, width, height = min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)
    to_grid = np.array([[GRID / width, 0, -left * GRID / width], [0, GRID / height, -top * GRID / height], [0, 0, 1]])
    squares, ours, theirs = np.zeros((GRID**2, COLUMNS), np.float32), query.picture, image.picture
    in_image, in_query = ((float(v.picture.width), float(v.picture.height), v.finest) for v in (image, query))
    homography, inliers = alignment.homography, image.frames.take(alignment.pairs[:, 1], 0)
    ours_beyond = _count(query.frames, homography, in_image, to_grid @ homography, squares, FEATURES)
    theirs_beyond = _count(image.frames, shared.inverse, in_query, to_grid, squares, FEATURES + OTHER)
    _count(inliers, shared.inverse, (*in_query[:2], 0.0), to_grid, squares, MATCHED)

    pixels = ours.luma.size * shared.query_coverage, theirs.luma.size * shared.coverage
    resolution = max(min(pixels), 1.0)
    step = (theirs.width * theirs.height * shared.coverage / resolution) ** 0.5
    columns, rows = (min(max(round(side / step), 2 * GRID), 12 * GRID) for side in (width, height))
    from_canvas, size = (
        np.array([[width / columns, 0, left], [0, height / rows, top], [0, 0, 1]]),
        (columns + 1, rows + 1),
    )
    _average_squares(
        _resampled(query, shared.inverse @ from_canvas, size, (pixels[0] / resolution) ** 0.5),
        _resampled(image, from_canvas, size, (pixels[1] / resolution) ** 0.5),
        squares,
    )
    return OverlapGrid(squares, resolution, min(ours_beyond / len(query.frames), theirs_beyond / len(image.frames)))
