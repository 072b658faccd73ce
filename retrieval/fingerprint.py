"""What is kept of a picture: enough to find it, verify it and search from it without the file."""

from dataclasses import dataclass

import numpy as np

CELL_BITS = 24
"""A cell is the path to a leaf of the forest, root first, so its leading bits name the cell at any shallower depth."""

MAX_FEATURES = 65_535

WORKING_AREA = 400_000
"""Pixels that every picture is scaled to before its features are found."""

# x and y in 1/65536 of the picture's width and height; scale on a log ladder; angle in 1/256 turn.
KEYPOINT = np.dtype([("x", "<u2"), ("y", "<u2"), ("scale", "u1"), ("angle", "u1")])


@dataclass(frozen=True, eq=False)
class Fingerprint:
    """One picture's n features, in no particular order, and a miniature of it."""

    width: int  # of the full-size, upright picture
    height: int
    detail: float  # roughly how many of its pixels carry real detail: enlarging a picture adds none
    keypoints: np.ndarray  # (n,) KEYPOINT
    cells: np.ndarray  # (n,) uint32, below 2**CELL_BITS
    sketches: np.ndarray  # (n, 2) uint64
    luma: np.ndarray  # (h, w) uint8, a few thousand pixels
    chroma: np.ndarray  # (h', w', 2) uint8, coarser still

    def __len__(self) -> int:
        return len(self.cells)
