"""Tentative correspondences between two pictures: each feature's nearest sketch in the trees near it."""

import numpy as np

from retrieval.extraction.sketches import sketch_in_row
from retrieval.jit.kernels import kernel
from retrieval.jit.vectors import least, read_vector, smaller
from retrieval.verification.features import ImageFeatures, QueryFeatures
from retrieval.verification.packs import FILLER, LANES, ROW_BITS, compare_pack, list_packs

LIMIT = 16  # trusted bits that may differ: beyond this, most features find a partner by chance
_ROW = (1 << ROW_BITS) - 1
_NONE = np.full(LANES, FILLER, np.int32)


@kernel
def _pair_up(query: tuple[np.ndarray, ...], packs: tuple[np.ndarray, ...], listed: np.ndarray, out: np.ndarray) -> None:
    """For each image feature, the nearest query feature that chose it, as distance << ROW_BITS | row.

    query: its sketches, masks and near trees. out: (m,) int32 that start as FILLER.
    """
    (sketches, masks, trees), (starts, words, rows) = query, packs
    for row in range(len(sketches)):
        sketch, mask, nearest = sketch_in_row(sketches, row), sketch_in_row(masks, row), read_vector(_NONE, 0, LANES)
        for k in range(list_packs(starts, trees, row, trees.shape[1], listed)):
            nearest = smaller(nearest, compare_pack(words, rows, listed[k], sketch, mask))
        best = least(nearest)
        if best >> ROW_BITS <= LIMIT:
            out[best & _ROW] = smaller(out[best & _ROW], best & ~_ROW | row)


def pair_up(query: QueryFeatures, image: ImageFeatures) -> np.ndarray:
    """(m, 2) rows of the query and of the image, nearest first. No feature appears twice."""
    chosen, listed = np.full(len(image.frames), FILLER, np.int32), np.empty(len(image.packs.rows) + LANES, np.int32)
    _pair_up((query.sketches, query.masks, query.near_trees), tuple(image.packs), listed, chosen)
    (theirs,) = (chosen < FILLER).nonzero()
    pairs = np.empty((len(theirs), 2), np.int64)
    pairs[:, 1] = theirs[chosen[theirs].argsort()]
    pairs[:, 0] = chosen[pairs[:, 1]] & _ROW
    return pairs
