"""Whether a JPEG's coefficients are those that another picture rounds to.

An encoder moves each coefficient by at most half a step. Any edit before saving, however little it changes the
pixels, puts some of them further away than that.
"""

import cv2
import numpy as np

NOISE = 1.0  # levels that another decoder or colour conversion may add to a coefficient
STRAY = 0.002  # the share of coefficients that may be out of reach. Saving again gives under 0.001
CLIPPING = 2  # clipping to 0 and 255 makes strays too, and the copy may have this many times the simulated copy's
THRIFT = 1 / 8  # steps by which encoders such as FFmpeg's move a coefficient towards zero before rounding it
_DCT = cv2.dct(np.eye(8, dtype=np.float32), flags=cv2.DCT_ROWS).T


def in_steps(luma: np.ndarray, table: list[int]) -> np.ndarray:
    """The JPEG coefficients of each whole block, in steps of the quantisation table."""
    rows, columns = luma.shape[0] // 8, luma.shape[1] // 8
    blocks = luma[: 8 * rows, : 8 * columns].reshape(rows, 8, columns, 8).swapaxes(1, 2)
    return (_DCT @ (blocks - 128) @ _DCT.T).reshape(-1, 64) / _steps(table)


class Coefficients:
    """Of the luma of a source, of its simulated copy and of the real copy. The planes start on the grid of blocks."""

    def __init__(self, source: np.ndarray, simulated: np.ndarray, copy: np.ndarray, table: list[int]) -> None:
        # The first coefficient is a block's brightness, which colour conversions shift and other tests bound.
        self._steps = _steps(table)[1:]
        self._source, made, real = (in_steps(luma, table)[:, 1:] for luma in (source, simulated, copy))
        self._simulated, self._copy = np.rint(made), np.rint(real)

    def round_to_nearest(self, source_table: list[int] | None) -> bool:
        """If the source is a finer JPEG on the same grid, both may come from a master within half of its steps."""
        theirs = _steps(source_table)[1:] if source_table else 0
        return self._is_within(self._source, np.maximum(NOISE, (theirs + NOISE) / 2 * (theirs < self._steps)))

    def round_towards_zero(self) -> bool:
        return self._is_within(self._source - np.float32(THRIFT) * np.sign(self._source), NOISE)

    def _is_within(self, expected: np.ndarray, levels: np.ndarray | float) -> bool:
        reach = 0.5 + levels / self._steps
        strays = np.count_nonzero(abs(self._copy - expected) > reach)
        clipped = np.count_nonzero(abs(self._simulated - self._source) > reach)
        return bool(strays <= CLIPPING * clipped + STRAY * np.count_nonzero(self._copy))


def _steps(table: list[int]) -> np.ndarray:
    return np.maximum(table, 1).astype(np.float32)
