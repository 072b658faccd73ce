"""Which of two copies of one picture has more real detail. Pixel counts cannot tell: an enlargement has the most.

Resampling in either direction weakens the finest detail that the smaller picture can hold, and an enlargement has
none finer than that. So the same tiles of both are compared by their spectra, each at its own resolution.
"""

from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from retrieval.geometry.transforms import transform_points
from retrieval.grouping.pixels import Plane

TILE = 32  # pixels of the coarser picture
MAX_ZOOM = 3  # a finer tile is reduced to this many times that
GRID, TILES = 6, 10  # places tried along each side, and how many of the most textured are used
# Bands, in units of the highest frequency that the coarser picture can hold.
LOW, HIGH, BEYOND = (0.1, 0.35), (0.55, 0.95), (1.15, 1.6)
STEPPED = 0.35  # the least change between rows over the most nearby; about 0.8 in a photograph
NOISE = 1.0  # squared grey levels that rounding and mild compression add


class Spectra(NamedTuple):
    """The first two are natural logs of ratios of power."""

    gain: float  # the finer picture's high band over the coarser one's, at equal contrast
    beyond: float  # the finer picture's power past the coarser one's limit, over its high band
    residue: float  # that power itself, as the variance of white noise in the finer picture


def compare_spectra(coarse: Plane, fine: Plane, homography: np.ndarray) -> Spectra | None:
    """`homography` leads from the coarser picture to the finer. None if they share no whole tile."""
    to_fine = fine.placement @ homography @ np.linalg.inv(coarse.placement)
    height, width = coarse.values.shape
    if min(height, width) < TILE:
        return None
    places = [
        (x, y)
        for y in np.linspace(0, height - TILE, GRID, dtype=int)
        for x in np.linspace(0, width - TILE, GRID, dtype=int)
    ]
    middles = np.array(places) + (TILE - 1) / 2
    centres, across, down = (transform_points(to_fine, middles + step) for step in ((0, 0), (TILE, 0), (0, TILE)))
    sizes = np.rint(np.hypot(across - centres, down - centres)).clip(4).astype(int)
    starts = np.rint(centres - (sizes - 1) / 2).astype(int)
    tiles = [
        (coarse.values[y : y + TILE, x : x + TILE], fine.values[v : v + h, u : u + w])
        for (x, y), (u, v), (w, h) in zip(places, starts.tolist(), sizes.tolist(), strict=True)
        if min(u, v) >= 0 and u + w <= fine.values.shape[1] and v + h <= fine.values.shape[0]
    ]
    if not tiles:
        return None
    tiles.sort(key=lambda pair: -min(cv2.meanStdDev(tile)[1].item() for tile in pair))
    ours, theirs = (np.array([_powers(pair[side]) for pair in tiles[:TILES]]).T for side in (0, 1))
    contrast = (theirs[0] + NOISE) / (ours[0] + NOISE)
    gain = np.log((theirs[1] / contrast + NOISE) / (ours[1] + NOISE))
    pixels = np.median([tile.size for _, tile in tiles]) / TILE**2
    beyond = np.log((theirs[2] + 1e-3) / (theirs[1] + 1e-3))
    return Spectra(*(float(np.median(values)) for values in (gain, beyond, theirs[2] * pixels)))


def blockiness(picture: Plane) -> float:
    """The log of how much more the picture changes on a grid of 8 pixels than off it, whatever its format is now."""
    values, total = picture.values[:512, :512], 0.0
    if min(values.shape) <= 16:
        return 0.0
    for rows in (values, cv2.transpose(values)):
        whole = (len(rows) - 1) // 8 * 8
        steps = np.minimum(cv2.absdiff(rows[1 : whole + 1], rows[:whole]), 8).reshape(-1, 8, rows.shape[1]).mean((0, 2))
        total += np.log((steps.max() + 0.1) / (np.median(steps) + 0.1))
    return total / 2


def is_stepped(picture: Plane) -> bool:
    """Whether rows come in runs of equals, as when pixels were repeated, which a spectrum takes for detail."""
    values = picture.values[:512, :512]
    steps = cv2.absdiff(values[1:], values[:-1]).mean(1) + 0.1
    runs = np.lib.stride_tricks.sliding_window_view(steps, min(6, len(steps)))
    return bool(np.median(runs.min(1) / runs.max(1)) < STEPPED)


def _powers(tile: np.ndarray) -> np.ndarray:
    """The mean power in each band, scaled so that white noise in a tile of TILE pixels gives its variance."""
    if max(tile.shape) > MAX_ZOOM * TILE:
        tile = cv2.resize(tile, [min(side, MAX_ZOOM * TILE) for side in tile.shape[::-1]], interpolation=cv2.INTER_AREA)
    window, bands = _filters(*tile.shape)
    spectrum = np.fft.rfft2((tile - tile.mean()) * window)
    return np.einsum("bij,ij", bands, spectrum.real**2 + spectrum.imag**2)


@lru_cache(64)
def _filters(height: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    window = np.outer(*(np.sin((np.arange(side) + 0.5) * np.pi / side) ** 2 for side in (height, width)))
    radius = np.hypot(np.fft.fftfreq(height, 1 / height)[:, None], np.fft.rfftfreq(width, 1 / width)) / (TILE / 2)
    bands = np.array([(low <= radius) & (radius < high) for low, high in (LOW, HIGH, BEYOND)], float)
    bands /= bands.sum((1, 2), keepdims=True).clip(1) * (window**2).sum() * window.size / TILE**2
    return window, bands
