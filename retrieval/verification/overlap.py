"""The area that two pictures share under a homography."""

from typing import NamedTuple

import cv2
import numpy as np

from retrieval.extraction.fingerprint import Fingerprint
from retrieval.geometry.transforms import Polygon, corners


class Overlap(NamedTuple):
    homography: np.ndarray  # from the query's pixels to the image's
    inverse: np.ndarray
    query_outline: Polygon
    outline: Polygon
    query_coverage: float
    coverage: float

    @property
    def is_mirrored(self) -> bool:
        return cv2.determinant(self.homography) < 0

    def moved(self, left: float, top: float, share: float = 1) -> "Overlap":
        """For the whole picture of which the query is a part, with this corner and this share of the area."""
        shift = np.array([[1.0, 0, left], [0, 1, top], [0, 0, 1]])
        return self._replace(
            homography=self.homography @ np.linalg.inv(shift),
            inverse=shift @ self.inverse,
            query_outline=[[x + left, y + top] for x, y in self.query_outline],
            query_coverage=share * self.query_coverage,
        )


def area(polygon: Polygon) -> float:
    return abs(sum(x * v - y * u for (x, y), (u, v) in zip(polygon, polygon[1:] + polygon[:1], strict=True))) / 2


def _clip(polygon: Polygon, a: float, b: float, c: float) -> Polygon:
    """The part of a convex polygon where ax + by + c is not negative."""
    kept = []
    for (x, y), (u, v) in zip(polygon, polygon[1:] + polygon[:1], strict=True):
        here, there = a * x + b * y + c, a * u + b * v + c
        if here >= 0:
            kept.append([x, y])
        if here * there < 0:
            share = here / (here - there)
            kept.append([x + share * (u - x), y + share * (v - y)])
    return kept


def overlap(homography: np.ndarray, query: Fingerprint, image: Fingerprint) -> Overlap | None:
    """None if they share less than a pixel. The divisor must be positive where they match.

    Each edge of the image is a straight line in the query, so clipping by them also stops short of the horizon.
    """
    ((a, b, c), (d, e, f), (g, h, i)), shared = homography.tolist(), corners(query.width, query.height)
    for (p, q, r), end in ((a, b, c), image.width - 0.5), ((d, e, f), image.height - 0.5):
        shared = _clip(_clip(shared, p + g / 2, q + h / 2, r + i / 2), end * g - p, end * h - q, end * i - r)
    if not (our_area := area(shared)) >= 1:
        return None
    if not min(divisors := [g * x + h * y + i for x, y in shared]) > 0:
        return None
    seen = [[(a * x + b * y + c) / z, (d * x + e * y + f) / z] for (x, y), z in zip(shared, divisors, strict=True)]
    if not (their_area := area(seen)) >= 1:
        return None
    coverages = min(our_area / (query.width * query.height), 1.0), min(their_area / (image.width * image.height), 1.0)
    return Overlap(homography, cv2.invert(homography)[1], shared, seen, *coverages)


def outside(polygons: list[Polygon], points: np.ndarray) -> np.ndarray:
    """(n,) bool: which of the (n, 2) points lie in none of some convex polygons."""
    is_outside = np.ones(len(points), bool)
    for polygon in map(np.array, polygons):
        along = np.roll(polygon, -1, 0) - polygon
        sides = (points[:, 1:] - polygon[:, 1]) * along[:, 0] - (points[:, :1] - polygon[:, 0]) * along[:, 1]
        is_outside &= (sides > 0).any(1) & (sides < 0).any(1)
    return is_outside
