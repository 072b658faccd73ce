"""A picture's sketches sorted by their trees, so that a feature is compared only with those in the trees near it.

Each tree's sketches lie in packs of LANES, which one comparison of vectors takes.
"""

from typing import NamedTuple

import numpy as np

from retrieval.extraction.fingerprint import TREES
from retrieval.extraction.sketches import Sketch, hamming_in_lanes
from retrieval.jit.kernels import Number, kernel, subroutine
from retrieval.jit.vectors import Vector, read_vector, write_vector

LANES = 8
ROW_BITS = 16  # a comparison gives distance << ROW_BITS | row, so the least names the nearest sketch
FILLER = 1 << 29  # the row in a spare lane, which puts it further than any sketch
_STEPS = np.arange(LANES, dtype=np.int32)


class Packs(NamedTuple):
    starts: np.ndarray  # (TREES + 1,) int32: each tree's first pack
    words: np.ndarray  # (packs, 2, LANES) uint64
    rows: np.ndarray  # (packs, LANES) int32


@kernel
def _pack(sketches: np.ndarray, trees: np.ndarray, packs: tuple[np.ndarray, ...], lanes: np.ndarray) -> None:
    """lanes: (TREES,) int32 zeros."""
    starts, words, rows = packs
    for tree in trees:
        lanes[tree] += 1
    starts[0] = 0
    for tree in range(TREES):
        starts[tree + 1] = starts[tree] + (lanes[tree] + LANES - 1) // LANES
        lanes[tree] = starts[tree] * LANES
    for row in range(len(trees)):
        pack, lane = lanes[trees[row]] >> 3, lanes[trees[row]] & 7
        words[pack, 0, lane], words[pack, 1, lane], rows[pack, lane] = sketches[row, 0], sketches[row, 1], row
        lanes[trees[row]] += 1


def pack_by_tree(sketches: np.ndarray, trees: np.ndarray) -> Packs:
    """Of (n, 2) sketches and their (n,) uint8 trees."""
    room = len(trees) // LANES + TREES
    packs = np.empty(TREES + 1, np.int32), np.empty((room, 2, LANES), np.uint64), np.full((room, LANES), FILLER, "i4")
    _pack(sketches, trees, packs, np.zeros(TREES, np.int32))
    return Packs(*packs)


@subroutine
def list_packs(starts: np.ndarray, trees: np.ndarray, row: int, count: int, out: np.ndarray) -> int:
    """Write the packs of the first `count` of a row of trees, and count them. `out` has LANES items to spare.

    A loop over each tree's own one or two packs would mispredict.
    """
    listed: Number = 0
    for k in range(count):
        pack, end = np.int64(starts[trees[row, k]]), np.int64(starts[trees[row, k] + 1])
        write_vector(out, listed, read_vector(_STEPS, 0, LANES) + pack)
        for step in range(LANES, end - pack):
            out[listed + step] = pack + step
        listed += end - pack
    return listed


@subroutine
def compare_pack(words: np.ndarray, rows: np.ndarray, pack: int, sketch: Sketch, mask: Sketch) -> Vector:
    """int32 distance << ROW_BITS | row in each lane. Distances count the bits of the mask."""
    others = read_vector(words, 2 * LANES * pack, LANES), read_vector(words, 2 * LANES * pack + LANES, LANES)
    return hamming_in_lanes(sketch, others, mask) * (1 << ROW_BITS) + read_vector(rows, LANES * pack, LANES)
