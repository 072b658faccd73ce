"""Captions, stickers and watermarks: where two copies' miniatures disagree, and which of them was drawn on."""

import cv2
import numpy as np

from retrieval.grouping.comparison.pixels import Plane

CHANGED = 20  # grey levels, after matching the tones
SPREAD = 5  # or this many times the usual difference, if that is more
INSERT, THICK, BAR = 0.03, 0.17, 0.75  # shares: of the area, and twice of a side
FLATTER = 0.4  # a solid bar has less than this share of the edges that it hides
FEWEST_PIXELS = 64
BUSIER = 1.1  # times the edges. Less is a change of tone that the matching missed
RETONED, FAR_BUSIER = 8, 1.8  # brightening by this many levels can burn out edges, so the other needs far more


def changed_area(first: Plane, second: Plane, homography: np.ndarray) -> Plane:
    """For two miniatures: 1 where they disagree, on the grid of the first."""
    ours, theirs = (cv2.GaussianBlur(side, (0, 0), 0.7) for side in _aligned(first, second, homography))
    shared, changed = np.isfinite(theirs), np.zeros(ours.shape, np.uint8)
    if shared.sum() >= FEWEST_PIXELS:
        a, b = ours[shared], theirs[shared]
        difference = a - b
        for _ in range(2):  # match the tones, without what seems to be drawn on
            unusual = abs(difference - np.median(difference))
            calm = unusual <= np.quantile(unusual, 0.8)
            knots = np.linspace(0, calm.sum() - 1, 12).astype(int)
            before, after = np.sort(b[calm])[knots], np.sort(a[calm])[knots]
            difference = a - (b + np.interp(b, before, after - before))
        changed[shared] = abs(difference) > max(CHANGED, SPREAD * np.median(abs(difference)))
    return Plane(changed, first.placement)


def has_insert(changed: Plane) -> bool:
    """Whether a block differs that could be another picture. Captions are thinner, or run from side to side."""
    solid = cv2.morphologyEx(changed.values, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
    solid = cv2.morphologyEx(solid, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
    blocks = cv2.connectedComponentsWithStats(solid)[2][1:]
    spans = blocks[:, [cv2.CC_STAT_WIDTH, cv2.CC_STAT_HEIGHT]] / solid.shape[::-1]
    is_large = blocks[:, cv2.CC_STAT_AREA] >= INSERT * solid.size
    return bool((is_large & (spans.min(1) >= THICK) & (spans.max(1) < BAR)).any())


def clean_side(first: Plane, second: Plane, homography: np.ndarray, changed: Plane) -> int | None:
    """0 or 1, if it is clear. What is drawn on a picture brings edges of its own."""
    ours, theirs = _aligned(first, second, homography)
    edges = np.array([np.hypot(*np.gradient(side)) for side in (ours, theirs)])
    grown = cv2.dilate(changed.values, np.ones((3, 3), np.uint8))
    near = cv2.resize(grown, edges.shape[:0:-1], interpolation=cv2.INTER_NEAREST).astype(bool)
    shared = np.isfinite(edges[1])
    if not ((shared & near).any() and (shared & ~near).any()):
        return None
    rows = (changed.values.mean(1, keepdims=True) >= BAR).astype(np.uint8)
    if (bar := shared & cv2.resize(rows, near.shape[::-1], interpolation=cv2.INTER_NEAREST).astype(bool)).any():
        usual = np.median(edges[:, bar], axis=1) + 0.5
        if usual.min() < FLATTER * usual.max() and usual.min() < 1:
            return int(usual.argmax())
    busy = (edges[:, shared & near].mean(1) + 1) / (edges[:, shared & ~near].mean(1) + 1)
    is_retoned = abs((ours - theirs)[shared & ~near].mean()) > RETONED
    return int(busy.argmin()) if busy.max() > (FAR_BUSIER if is_retoned else BUSIER) * busy.min() else None


def _aligned(first: Plane, second: Plane, homography: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The brightness of both on the grid of the first; NaN where the second does not reach."""
    ours, theirs = (side.values[..., 0].astype(np.float32) for side in (first, second))
    to_second = first.transform_to(second, homography)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return ours, cv2.warpPerspective(theirs, to_second, ours.shape[::-1], flags=flags, borderValue=np.nan)
