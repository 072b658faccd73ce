"""The Gaussian scale space that SIFT searches.

It is in floats, and every layer is blurred. 16-bit integers are faster, and so is interpolating the last two layers
from the next octave, but either moves a few points in a hundred away from the stored ones.
"""

from functools import cache
from typing import NamedTuple, TypeAlias

import cv2
import numpy as np

from retrieval.jit.kernels import kernel
from retrieval.jit.vectors import larger, read_vector, smaller, write_vector

LEVELS = 3  # per doubling of scale
LAYERS = LEVELS + 3  # an extremum among differences needs a neighbour above and below
BASE_SIGMA = 1.35  # Lowe's 1.6 needs 1.4 times the pixels and longer filters to reach the same detail
SMALLEST_SIDE = 12  # more than any filter's radius
MARGIN = 16  # likewise, and a cache line
WIDTH = 64  # pixels blurred at once: eight registers of AVX2, enough sums to hide the latency of each
BAND = 16  # rows filtered down before any is filtered across: what they read then stays in the first-level cache


class Octave(NamedTuple):
    layers: np.ndarray  # (LAYERS, height, stride) float32. The stride is a multiple of WIDTH
    width: int


Pyramid: TypeAlias = list[Octave]


@cache
def _taps(sigma: float) -> np.ndarray:
    """A Gaussian from its centre outwards."""
    radius = max(1, round(3.3 * sigma))
    return cv2.getGaussianKernel(2 * radius + 1, sigma, cv2.CV_32F)[radius:, 0].copy()


def _step(sigma_now: float, sigma_wanted: float) -> np.ndarray:
    return _taps(round(max(sigma_wanted**2 - sigma_now**2, 0.25) ** 0.5, 2))


@kernel
def _blur(source: np.ndarray, target: np.ndarray, width: int, taps: np.ndarray, band: np.ndarray) -> None:
    """Filter a (height, stride) layer down and across, mirrored at its edges. band: (BAND, stride and margins)."""
    height, stride = source.shape
    for top in range(0, height, BAND):
        rows = smaller(height - top, BAND)
        for x in range(0, stride, WIDTH):
            for row in range(rows):
                y = top + row
                total = read_vector(source, y * stride + x, WIDTH) * taps[0]
                for k in range(1, len(taps)):
                    above, below = larger(y - k, k - y) * stride, smaller(y + k, 2 * height - 2 - y - k) * stride
                    pair = read_vector(source, above + x, WIDTH) + read_vector(source, below + x, WIDTH)
                    total = total + pair * taps[k]
                write_vector(band, row * band.shape[1] + MARGIN + x, total)
        for row in range(rows):
            for k in range(1, len(taps)):
                band[row, MARGIN - k] = band[row, MARGIN + k]
                band[row, MARGIN + width - 1 + k] = band[row, MARGIN + width - 1 - k]
            for x in range(0, stride, WIDTH):
                at = row * band.shape[1] + MARGIN + x
                total = read_vector(band, at, WIDTH) * taps[0]
                for k in range(1, len(taps)):
                    total = total + (read_vector(band, at - k, WIDTH) + read_vector(band, at + k, WIDTH)) * taps[k]
                write_vector(target, (top + row) * stride + x, total)


def build_pyramid(grey: np.ndarray, sigma: float) -> Pyramid:
    """Blur and halve a uint8 picture whose own blur is about `sigma` pixels. A tiny picture has no octaves."""
    octaves = _allocate(*grey.shape)
    sigmas = [sigma, *(BASE_SIGMA * 2 ** (layer / LEVELS) for layer in range(LAYERS))]
    steps, length = list(map(_step, sigmas, sigmas[1:])), -(-grey.shape[1] // WIDTH) * WIDTH + 2 * MARGIN
    band = _aligned(BAND * length).reshape(BAND, length)
    band[:] = 0
    for number, (layers, width) in enumerate(octaves):
        first = layers[0 if number else -1]  # the picture waits in the last layer
        first[:, :width] = octaves[number - 1].layers[LEVELS, ::2, : 2 * width : 2] if number else grey
        first[:, width:] = 0  # what memory held may be subnormal numbers, which are slow
        for layer in range(number > 0, LAYERS):
            _blur(layers[layer - 1], layers[layer], width, steps[layer], band)
    return octaves


def _allocate(height: int, width: int) -> Pyramid:
    """All from one buffer, which the allocator keeps for the next picture."""
    shapes = []
    while min(height, width) >= SMALLEST_SIDE:
        shapes.append((height, -(-width // WIDTH) * WIDTH, width))
        height, width = (height + 1) // 2, (width + 1) // 2
    free, octaves = _aligned(sum(LAYERS * height * stride for height, stride, _ in shapes)), []
    for height, stride, width in shapes:
        octaves.append(Octave(free[: LAYERS * height * stride].reshape(LAYERS, height, stride), width))
        free = free[LAYERS * height * stride :]
    return octaves


def _aligned(count: int) -> np.ndarray:
    """float32 from the start of a cache line: a load that straddles two takes twice as long."""
    room = np.empty(count + MARGIN, np.float32)
    return room[-room.ctypes.data // 4 % MARGIN :][:count]
