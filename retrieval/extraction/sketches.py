"""The Hamming distance between features' sketches of 128 bits, for kernels.

In a kernel a sketch is a tuple of words, which stays in registers. Loops over such tuples are unrolled.
"""

from typing import TypeAlias

import numpy as np

from retrieval.jit.instructions import popcount
from retrieval.jit.kernels import Number, subroutine
from retrieval.jit.vectors import Vector, bit_counts

Sketch: TypeAlias = tuple[Number, ...]


@subroutine
def sketch_in_row(sketches: np.ndarray, row: int) -> Sketch:
    """sketches: (n, 2) uint64."""
    return sketches[row, 0], sketches[row, 1]


@subroutine
def hamming(one: Sketch, other: Sketch, mask: Sketch | None) -> Number:
    """The number of bits that differ; with a mask, of those that are set in it."""
    distance = np.int32(0)
    for word in range(len(one)):
        differing = one[word] ^ other[word]
        if mask is not None:
            differing &= mask[word]
        distance = np.int32(distance + popcount(differing))
    return distance


@subroutine
def hamming_in_lanes(one: Sketch, others: tuple[Vector, Vector], mask: Sketch) -> Vector:
    """The same as int32, from one sketch to one in each lane. `others` are their first words, and their second."""
    return bit_counts((others[0] ^ one[0]) & mask[0], (others[1] ^ one[1]) & mask[1])
