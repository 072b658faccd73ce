"""Linear maps of many vectors, and the principal axes that they are made from."""

import numpy as np

from retrieval.kernels import kernel

ROWS, TERMS = 4, 4  # the block that stays in registers


@kernel
def _multiply(points: np.ndarray, matrix: np.ndarray, offset: np.ndarray, out: np.ndarray) -> None:
    """out = points @ matrix + offset, for rows in multiples of ROWS and terms in multiples of TERMS."""
    width = out.shape[1]
    for block in range(len(points) // ROWS):
        i = block * ROWS
        for row in range(ROWS):
            for j in range(width):
                out[i + row, j] = offset[j]
        o0, o1, o2, o3 = out[i], out[i + 1], out[i + 2], out[i + 3]
        for step in range(len(matrix) // TERMS):
            k = step * TERMS
            a = points[i, k], points[i, k + 1], points[i, k + 2], points[i, k + 3]
            b = points[i + 1, k], points[i + 1, k + 1], points[i + 1, k + 2], points[i + 1, k + 3]
            c = points[i + 2, k], points[i + 2, k + 1], points[i + 2, k + 2], points[i + 2, k + 3]
            d = points[i + 3, k], points[i + 3, k + 1], points[i + 3, k + 2], points[i + 3, k + 3]
            for j in range(width):
                p, q, r, s = matrix[k, j], matrix[k + 1, j], matrix[k + 2, j], matrix[k + 3, j]
                o0[j] += a[0] * p + a[1] * q + a[2] * r + a[3] * s
                o1[j] += b[0] * p + b[1] * q + b[2] * r + b[3] * s
                o2[j] += c[0] * p + c[1] * q + c[2] * r + c[3] * s
                o3[j] += d[0] * p + d[1] * q + d[2] * r + d[3] * s


def _padded(array: np.ndarray, rows: int, columns: int) -> np.ndarray:
    height, width = array.shape
    if height % rows == width % columns == 0:
        return np.require(array, np.float32, ["C", "W"])
    padded = np.zeros((height + -height % rows, width + -width % columns), np.float32)
    padded[:height, :width] = array
    return padded


def linear_map(points: np.ndarray, matrix: np.ndarray, offset: np.ndarray) -> np.ndarray:
    """`points @ matrix + offset` in float32 on the calling thread. BLAS would start threads of its own."""
    padded = _padded(points, ROWS, TERMS)
    out = np.empty((len(padded), matrix.shape[1]), np.float32)
    _multiply(padded, _padded(matrix, TERMS, 1), np.require(offset, np.float32, ["C", "W"]), out)
    return out[: len(points)]


def principal_axes(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Variances in falling order, and their unit axes as columns."""
    centred = points - points.mean(0) if len(points) else points
    variances, axes = np.linalg.eigh((centred.T @ centred).astype(np.float64) / max(1, len(points)))
    return variances[::-1].clip(0), axes[:, ::-1]
