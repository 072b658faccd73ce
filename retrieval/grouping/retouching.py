"""Grain and sharpening, which a spectrum takes for detail. They show when one copy is laid over the other."""

from typing import NamedTuple

import cv2
import numpy as np

from retrieval.grouping.pixels import Plane, plane

WINDOW, MARGIN, CELL = 320, 8, 16  # pixels of the coarser picture
FEWEST_CELLS = 16
FAINTEST_GRAIN = 1.5  # grey levels; less is rounding and mild compression
# Grain in plain cells over that in textured ones. Blur and compression change plain cells least, and denoising most.
EVEN = (0.4, 1.04)
# The part of a difference that follows the picture's own texture: positive for a blur or for denoising, and below
# -0.2 for compression. Grain has none.
UNRELATED = (-0.12, 0.05)
# Logs of a ratio of power. Bilinear enlargement leaves its source about 0.2 ahead; only a blur gives over 1.5.
SHARPENED = (0.28, 1.5)


class Retouching(NamedTuple):
    coarse_has_grain: bool  # it is the other picture with noise added
    fine_has_grain: bool
    coarse_is_sharpened: bool  # its middling detail is stronger than resampling explains


def find_retouching(coarse: Plane, fine: Plane, homography: np.ndarray) -> Retouching:
    """`homography` leads from the coarser picture to the finer."""
    ours, theirs, shared = _overlay(coarse, fine, homography)
    if min(shared.shape) < CELL or (cells := _cell_means(shared) > 0.999).sum() < FEWEST_CELLS:
        return Retouching(False, False, False)
    textures = [values - _blur(values, 2) for values in (ours, theirs)]
    crisper = _crispness(ours, cells) - _crispness(theirs, cells)
    # Grain leaves middling detail alone. The texture that a strong blur takes out can pass for it in every other way.
    is_level = abs(crisper) < SHARPENED[0]
    return Retouching(
        is_level and _has_grain(textures[0], textures[1], cells),
        is_level and _has_grain(textures[1], textures[0], cells),
        SHARPENED[0] < crisper < SHARPENED[1],
    )


def _overlay(coarse: Plane, fine: Plane, homography: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The middle of the coarser picture, the finer one on the same pixels, and 1 where both are known."""
    top, left = (max(side - WINDOW, 0) // 2 for side in coarse.values.shape)
    ours = coarse.values[top : top + WINDOW, left : left + WINDOW]
    to_fine = fine.placement @ homography @ np.linalg.inv(coarse.placement) @ [[1, 0, left], [0, 1, top], [0, 0, 1]]
    zoom = max(abs(np.linalg.det(to_fine / to_fine[2, 2])) ** 0.5, 1)
    height, width = fine.values.shape
    size = max(round(width / zoom), 1), max(round(height / zoom), 1)
    reduced = plane(cv2.resize(fine.values, size, interpolation=cv2.INTER_AREA), 0, 0, width, height)
    warp, shape = reduced.placement @ to_fine, ours.shape[::-1]
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    theirs = cv2.warpPerspective(reduced.values, warp, shape, flags=flags, borderMode=cv2.BORDER_REFLECT)
    shared = cv2.warpPerspective(np.ones_like(reduced.values), warp, shape, flags=cv2.WARP_INVERSE_MAP)
    shared = cv2.erode(shared, np.ones((2 * MARGIN + 1,) * 2, np.uint8))
    return ours.astype(np.float32), theirs.astype(np.float32), shared.astype(np.float32)


def _has_grain(texture: np.ndarray, plain: np.ndarray, cells: np.ndarray) -> bool:
    """Whether one texture is the other plus something that is everywhere alike, and unrelated to it."""
    added = texture - plain
    power, own, related = (_cell_means(values)[cells] for values in (added**2, plain**2, added * plain))
    quarters = np.array_split(power[np.argsort(own)], 4)
    on_plain, on_texture = (float(np.median(quarter)) ** 0.5 for quarter in (quarters[0], quarters[-1]))
    if not max(FAINTEST_GRAIN, EVEN[0] * on_texture) < on_plain < EVEN[1] * on_texture:
        return False
    # Hard compression empties most cells, so it shows only in the total; resampling's edges would sway that upwards.
    return bool(related.sum() / power.sum() > UNRELATED[0] and np.median(related / (power + 0.01)) < UNRELATED[1])


def _crispness(values: np.ndarray, cells: np.ndarray) -> float:
    """The log of the power of middling detail over that of broad shapes, so that contrast cancels."""
    middling, broad = (
        _cell_means((_blur(values, inner) - _blur(values, outer)) ** 2)[cells].mean() + 0.01
        for inner, outer in ((1, 2), (5, 10))
    )
    return float(np.log(middling / broad))


def _blur(values: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(values, (0, 0), sigma)


def _cell_means(values: np.ndarray) -> np.ndarray:
    rows, columns = (side // CELL for side in values.shape)
    return cv2.resize(values[: rows * CELL, : columns * CELL], (columns, rows), interpolation=cv2.INTER_AREA)
