"""The Gaussian scale space that SIFT searches.

It is in floats. 16-bit integers are faster, but their rounding moves one point in twenty away from the stored ones.
"""

from functools import cache
from itertools import pairwise
from typing import NamedTuple, TypeAlias

import cv2
import numpy as np

from retrieval.jit.kernels import kernel, subroutine
from retrieval.jit.vectors import interleaved, larger, read_vector, smaller, write_vector

LEVELS = 3  # per doubling of scale
LAYERS = LEVELS + 3  # an extremum among differences needs a neighbour above and below
BASE_SIGMA = 1.35  # Lowe's 1.6 needs 1.4 times the pixels and longer filters to reach the same detail
SMALLEST_SIDE = 12  # more than any filter's radius
MARGIN = 16  # likewise, and a cache line
WIDTH = 64  # pixels blurred at once: eight registers of AVX2, enough sums to hide the latency of each
HALF = WIDTH // 2
_MIDWAY = np.array([1225, -245, 49, -5], np.float32) / 2048  # Lagrange's weights, from the nearest two samples outwards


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


@subroutine
def _mirrored(position: int, length: int) -> int:
    return smaller(larger(position, -position), 2 * length - 2 - position)


@subroutine
def _mirror_ends(row: np.ndarray, width: int, reach: int) -> None:
    for k in range(1, reach + 1):
        row[MARGIN - k], row[MARGIN + width - 1 + k] = row[MARGIN + k], row[MARGIN + width - 1 - k]


@kernel
def _blur(source: np.ndarray, target: np.ndarray, width: int, taps: np.ndarray, row: np.ndarray) -> None:
    """Filter a (height, stride) layer down and across, mirrored at its edges."""
    height, stride = source.shape
    for y in range(height):
        for x in range(0, stride, WIDTH):
            total = read_vector(source, y * stride + x, WIDTH) * taps[0]
            for k in range(1, len(taps)):
                above, below = _mirrored(y - k, height), _mirrored(y + k, height)
                pair = read_vector(source, above * stride + x, WIDTH) + read_vector(source, below * stride + x, WIDTH)
                total = total + pair * taps[k]
            write_vector(row, MARGIN + x, total)
        _mirror_ends(row, width, len(taps) - 1)
        for x in range(0, stride, WIDTH):
            total = read_vector(row, MARGIN + x, WIDTH) * taps[0]
            for k in range(1, len(taps)):
                pair = read_vector(row, MARGIN + x - k, WIDTH) + read_vector(row, MARGIN + x + k, WIDTH)
                total = total + pair * taps[k]
            write_vector(target, y * stride + x, total)


@kernel
def _double(source: np.ndarray, target: np.ndarray, width: int, row: np.ndarray) -> None:
    """Interpolate a layer, which has this width, to the size of the octave before."""
    height, stride = source.shape
    for y in range(len(target)):
        for x in range(0, target.shape[1] // 2, HALF):
            total = read_vector(source, y // 2 * stride + x, HALF)
            if y & 1:
                total = total * 0
                for k in range(len(_MIDWAY)):
                    above, below = _mirrored(y // 2 - k, height), _mirrored(y // 2 + 1 + k, height)
                    pair = read_vector(source, above * stride + x, HALF) + read_vector(source, below * stride + x, HALF)
                    total = total + pair * _MIDWAY[k]
            write_vector(row, MARGIN + x, total)
        _mirror_ends(row, width, len(_MIDWAY))
        for x in range(0, target.shape[1] // 2, HALF):
            known = read_vector(row, MARGIN + x, HALF)
            total = known * 0
            for k in range(len(_MIDWAY)):
                pair = read_vector(row, MARGIN + x - k, HALF) + read_vector(row, MARGIN + x + 1 + k, HALF)
                total = total + pair * _MIDWAY[k]
            write_vector(target, y * target.shape[1] + 2 * x, interleaved(known, total))


def build_pyramid(grey: np.ndarray, sigma: float) -> Pyramid:
    """Blur and halve a uint8 picture whose own blur is about `sigma` pixels. A tiny picture has no octaves.

    An octave's last two layers are the next one's second and third. Doubling those takes a quarter of the time.
    """
    octaves = _allocate(*grey.shape)
    sigmas = [sigma, *(BASE_SIGMA * 2 ** (layer / LEVELS) for layer in range(LAYERS))]
    steps, row = list(map(_step, sigmas, sigmas[1:])), np.zeros(grey.shape[1] + WIDTH + 2 * MARGIN, np.float32)
    for number, (layers, width) in enumerate(octaves):
        first = layers[0 if number else 1]  # the picture waits in the second layer
        first[:, :width] = octaves[number - 1].layers[LEVELS, ::2, : 2 * width : 2] if number else grey
        first[:, width:] = 0  # what memory held may be subnormal numbers, which are slow
        for layer in range(number > 0, LAYERS if number == len(octaves) - 1 else LEVELS + 1):
            _blur(layers[abs(layer - 1)], layers[layer], width, steps[layer], row)
    for (finer, _), (layers, width) in pairwise(octaves):
        for layer in range(LEVELS + 1, LAYERS):
            _double(layers[layer - LEVELS], finer[layer], width, row)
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
