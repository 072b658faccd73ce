"""The Gaussian scale space that SIFT searches."""

from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

LEVELS = 3  # per doubling of scale
LAYERS = LEVELS + 3  # an extremum among differences needs a neighbour above and below
BASE_SIGMA = 1.35  # Lowe's 1.6 needs 1.4 times the pixels and longer filters to reach the same detail
SMALLEST_SIDE = 12


class Pyramid(NamedTuple):
    """All octaves in one buffer, so that a kernel can describe points of any scale together."""

    pixels: np.ndarray  # flat float32
    starts: np.ndarray  # (octaves,) int64: where each octave's LAYERS images begin
    shapes: np.ndarray  # (octaves, 2) int64: height and width

    def octave(self, number: int) -> np.ndarray:
        """A (LAYERS, height, width) view."""
        height, width = self.shapes[number].tolist()
        return self.pixels[self.starts[number] :][: LAYERS * height * width].reshape(LAYERS, height, width)


@cache
def _taps(sigma: float) -> np.ndarray:
    return cv2.getGaussianKernel(2 * max(1, round(3.3 * sigma)) + 1, sigma, cv2.CV_32F)


def _blur(image: np.ndarray, sigma_now: float, sigma_wanted: float, out: np.ndarray) -> None:
    taps = _taps(round(max(sigma_wanted**2 - sigma_now**2, 0.25) ** 0.5, 2))
    cv2.sepFilter2D(image, cv2.CV_32F, taps, taps, dst=out, borderType=cv2.BORDER_REFLECT_101)


def build_pyramid(grey: np.ndarray, sigma: float) -> Pyramid:
    """Blur and halve a picture whose own blur is about `sigma` pixels. A tiny picture has no octaves."""
    shapes, (height, width) = [], grey.shape
    while min(height, width) >= SMALLEST_SIDE:
        shapes.append((height, width))
        height, width = (height + 1) // 2, (width + 1) // 2
    ends = np.cumsum([0, *(LAYERS * height * width for height, width in shapes)])
    pyramid = Pyramid(np.empty(ends[-1], np.float32), ends[:-1], np.array(shapes, np.int64).reshape(-1, 2))
    sigmas = [BASE_SIGMA * 2 ** (layer / LEVELS) for layer in range(LAYERS)]
    for number in range(len(shapes)):
        layers = pyramid.octave(number)
        if number == 0:
            _blur(grey, sigma, BASE_SIGMA, layers[0])
        else:
            layers[0] = pyramid.octave(number - 1)[LEVELS, ::2, ::2]
        for layer in range(1, LAYERS):
            _blur(layers[layer - 1], sigmas[layer - 1], sigmas[layer], layers[layer])
    return pyramid
