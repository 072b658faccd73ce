"""How far a part of a copy is from its source, beside how far the simulated copy is."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from retrieval.verification.differences import Difference
from retrieval.verification.pixels import LUMA_AND_CHROMA

# Levels of luma that rounding, other decoders and chance may add at a half, a quarter and an eighth of the resolution.
# A faint pencil line gives over 10 and 5 at the first two. Chroma, which codecs keep coarsely, gets twice as much.
FLOORS = (2.5, 1.7, 1.3)
ROUNDING = 0.8  # levels, in the mean over a whole picture
SATURATION = 0.05  # the share of its chroma that a copy may gain or lose
NOISE_SLACK = 1.35  # the real error over the simulated one, in the whole picture: other encoders, an earlier generation
LOCAL_SLACK = 2.2  # the same in one place, where chance counts for more
TRACE = 0.1  # a correlation with the source's pattern. Below it, compression has wiped that pattern out

FAINT = 4  # levels of structure. Dark frames and plain skies have about 2 at most, and ordinary photos 8 or more


class Errors(NamedTuple):
    """Root mean squares of luma, in levels."""

    real: float  # the copy, less the resized source
    simulated: float  # the simulated copy, less the resized source
    missed: float  # the copy, less the simulated copy
    detail: float  # the resized source's fine detail
    real_detail: float
    simulated_detail: float
    own: float  # the root of the product of the real error and the copy's fine detail, or 0 if that is negative

    @property
    def misfit(self) -> float:
        """0 if the simulation is exact, and about 1 if it only errs as much as the real thing did."""
        return self.missed / (self.real + 0.05)


@dataclass(frozen=True, eq=False)
class Planes:
    """The same part of the resized source, of the simulated copy and of the real copy, as uint8 RGB or RGBA."""

    resized: np.ndarray
    simulated: np.ndarray
    copy: np.ndarray

    @cached_property
    def lumas(self) -> list[np.ndarray]:
        return [luma(side) for side in (self.resized, self.simulated, self.copy)]

    def sums(self) -> list[float]:
        """The number of pixels, then the sums of squares behind Errors."""
        resized, simulated, copy = self.lumas
        source_detail, simulated_detail, detail = map(_fine, self.lumas)
        real = copy - resized
        squared = real, simulated - resized, copy - simulated, source_detail, detail, simulated_detail
        return [copy.size, *(cv2.norm(plane, cv2.NORM_L2SQR) for plane in squared), float(np.vdot(real, detail))]

    def coarse_error(self) -> float:
        """The root mean square of the copy less the source, at an eighth of the resolution."""
        return float(np.square(cv2.pyrDown(cv2.pyrDown(_halved_difference(self.copy, self.resized)))).mean()) ** 0.5

    def has_other_noise(self, share: float) -> bool:
        """Whether the copy's pattern correlates with the source's by less than this share of the simulated copy's.

        Where noise is all that there is, as in a dark frame, another shot errs by as little as a copy does.
        """
        source, made, real = (_fine(cv2.pyrDown(side)) for side in self.lumas)
        expected, found = (np.vdot(source, side) / (cv2.norm(source) * cv2.norm(side) + 1e-6) for side in (made, real))
        return bool(expected > TRACE and real.any() and found < share * expected)

    def local_difference(self, strictness: float, resampling: float, is_exact: bool) -> Difference | None:
        """At each scale, the residual in each place must be within the simulated error near it."""
        resized, simulated, copy = self.resized, self.simulated, self.copy
        residual = _halved_difference(copy, simulated if is_exact else resized)
        error, channels = _halved_difference(simulated, resized), np.array([1, 2, 2, 1][: copy.shape[2]], np.float32)
        detail = np.square(_fine(self.lumas[0]) * np.float32(2 * resampling))
        for scale, floor in enumerate(FLOORS):
            if scale:
                residual, error = cv2.pyrDown(residual), cv2.pyrDown(error)
            detail, floors = cv2.pyrDown(detail) / np.float32(4), channels * np.float32(floor * strictness)
            found = cv2.blur(residual * residual, (2, 2))
            if found.max() <= floors.min() ** 2:
                continue
            allowed = (
                cv2.blur(error * error, (3, 3)) * np.float32(1 if is_exact else LOCAL_SLACK**2) + detail[..., None]
            )
            bound = cv2.sqrt(cv2.dilate(abs(allowed), np.ones((5, 5), np.uint8))) + floors
            if (found > bound * bound + np.float32(1e-3)).any():
                return "content"
        # Errors that are unrelated to the picture cancel over an area; a change of exposure or colour does not.
        found, expected = (np.sqrt(np.square(plane).mean((0, 1))) for plane in (residual, error))
        if (found > NOISE_SLACK * expected + channels * ROUNDING * strictness + 0.03).any():
            return "tone"
        return "tone" if _has_other_saturation(resized, residual) else None


def measure(sums: Iterable[list[float]]) -> Errors:
    """Over the parts that have these `Planes.sums`."""
    pixels, *totals = np.sum(list(sums), axis=0).tolist()
    return Errors(*(max(total / pixels, 0) ** 0.5 for total in totals))


def is_featureless(pixels: np.ndarray) -> bool:
    """Whether next to nothing is left of a picture without its noise and its gradients."""
    coarse = cv2.resize(luma(pixels), (64, 64), interpolation=cv2.INTER_AREA)
    return bool((coarse - cv2.blur(coarse, (9, 9))).std() < FAINT)


def _halved_difference(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """As float32 luma, chroma and opacity."""
    weights = np.eye(first.shape[2])
    weights[:3, :3] = LUMA_AND_CHROMA
    return cv2.transform(cv2.pyrDown(cv2.subtract(first, second, dtype=cv2.CV_32F)), weights)


def _fine(plane: np.ndarray) -> np.ndarray:
    return plane - cv2.blur(plane, (3, 3))


def luma(pixels: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY).astype(np.float32)


def _has_other_saturation(resized: np.ndarray, residual: np.ndarray) -> bool:
    """Whether a coarse residual grows with the picture's own chroma. It can be far smaller than a codec's errors."""
    coarse = cv2.resize(resized, residual.shape[1::-1], interpolation=cv2.INTER_AREA)[..., :3].reshape(-1, 3)
    chroma = (coarse - coarse.mean(0)) @ LUMA_AND_CHROMA[1:].T
    spread = float(np.square(chroma).mean()) ** 0.5
    along = float((chroma * residual[..., 1:3].reshape(-1, 2)).mean()) / (spread + 1e-6)
    rounding = ROUNDING / (8 if along > 0 else 2)  # codecs drain faint colours, and do not add to them
    return abs(along) > SATURATION * spread + rounding
