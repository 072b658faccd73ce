"""What is kept of a picture: enough to find it, verify it and search from it without the file."""

from dataclasses import dataclass

import numpy as np

CELL_BITS = 24
"""A cell is the path to a leaf of the forest, root first, so its leading bits name the cell at any shallower depth."""
TREE_BITS = 8  # its first bits, which name its tree
TREES = 1 << TREE_BITS

MAX_FEATURES = 65_535

# x and y in 1/65536 of the picture's width and height; scale on a log ladder; angle in 1/256 turn.
KEYPOINT = np.dtype([("x", "<u2"), ("y", "<u2"), ("scale", "u1"), ("angle", "u1")])
SCALE_STEPS, SMALLEST_SCALE = 24, 2.0**-11  # per octave; as a share of the square root of the picture's area


@dataclass(frozen=True, eq=False)
class Fingerprint:
    """One picture's n features, in no particular order, and a miniature of it."""

    width: int  # of the full-size, upright picture
    height: int
    taken: int  # a checksum of the time of exposure that the file states, or 0
    keypoints: np.ndarray  # (n,) KEYPOINT
    cells: np.ndarray  # (n,) uint32, below 2**CELL_BITS
    sketches: np.ndarray  # (n, 2) uint64
    luma: np.ndarray  # (h, w) uint8, a few thousand pixels
    chroma: np.ndarray  # (h', w', 2) uint8, coarser still

    @property
    def size(self) -> tuple[int, int]:
        return self.width, self.height

    @property
    def shades(self) -> np.ndarray:
        return shades_of(self.luma)

    def __len__(self) -> int:
        return len(self.cells)


def shades_of(luma: np.ndarray) -> np.ndarray:
    """(9,) uint8: the mean of each ninth of a miniature, by rows. It is at least 1, so that 0 can mean none."""
    height, width = luma.shape
    ninths = luma.repeat(3, 0).repeat(3, 1) if height % 3 or width % 3 else luma
    means = ninths.reshape(3, len(ninths) // 3, 3, -1).mean((1, 3))
    return np.rint(means).clip(1).astype(np.uint8).ravel()


def pack_keypoints(frames: np.ndarray, width: int, height: int) -> np.ndarray:
    """KEYPOINT records for (n, 4) frames of x, y, scale and angle in a picture's pixels."""
    x, y, scale, angle = frames.T
    keypoints = np.empty(len(frames), KEYPOINT)
    keypoints["x"] = ((x + 0.5) * (65536 / width)).clip(0, 65535)
    keypoints["y"] = ((y + 0.5) * (65536 / height)).clip(0, 65535)
    keypoints["scale"] = np.rint(SCALE_STEPS * np.log2(scale / (SMALLEST_SCALE * (width * height) ** 0.5))).clip(0, 255)
    keypoints["angle"] = np.rint(angle * (128 / np.pi)).astype(np.int32) & 255
    return keypoints
