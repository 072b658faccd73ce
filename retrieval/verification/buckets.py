"""A picture's features sorted by where they lie, for finding those near a point."""

import numpy as np

from retrieval.jit.kernels import kernel, subroutine
from retrieval.jit.vectors import larger, smaller

BUCKETS = 32  # per side of the picture


@subroutine
def bucket(position: float, side: float) -> int:
    return int(smaller(larger(position * (BUCKETS / side), 0), BUCKETS - 1))


@kernel
def _sort(points: np.ndarray, width: float, height: float, starts: np.ndarray, order: np.ndarray) -> None:
    for row in range(len(points)):
        starts[bucket(points[row, 1], height) * BUCKETS + bucket(points[row, 0], width)] += 1
    for k in range(BUCKETS**2):
        starts[k + 1] += starts[k]
    for row in range(len(points)):
        k = bucket(points[row, 1], height) * BUCKETS + bucket(points[row, 0], width)
        starts[k] -= 1
        order[starts[k]] = row


def sort_by_bucket(points: np.ndarray, width: int, height: int) -> tuple[np.ndarray, np.ndarray]:
    """Of rows that begin with x and y: where each bucket begins, row by row, and the rows in that order."""
    starts, order = np.zeros(BUCKETS**2 + 1, np.uint32), np.empty(len(points), np.uint32)
    _sort(points, float(width), float(height), starts, order)
    return starts, order
