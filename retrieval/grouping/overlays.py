"""Captions, stickers and watermarks: where two copies' miniatures disagree, and which of them was drawn on."""

from typing import NamedTuple

import cv2
import numpy as np

from retrieval.grouping.pixels import Plane

CHANGED = 20  # grey levels, after matching the tones
SPREAD = 5  # or this many times the usual difference, if that is more


class Overlay(NamedTuple):
    share: float  # of the common area
    on_first: bool


def find_overlay(first: Plane, second: Plane, homography: np.ndarray) -> Overlay:
    """For two miniatures of about the same extent. What is drawn on a picture brings edges of its own."""
    to_second = second.placement @ homography @ np.linalg.inv(first.placement)
    ours, theirs = (cv2.GaussianBlur(side.values[..., 0].astype(np.float32), (0, 0), 0.7) for side in (first, second))
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    theirs = cv2.warpPerspective(theirs, to_second, ours.shape[::-1], flags=flags, borderValue=np.nan)
    shared = np.isfinite(theirs) if min(ours.shape) > 2 else np.zeros(ours.shape, bool)
    shared = cv2.erode(shared.astype(np.uint8), np.ones((3, 3), np.uint8)).astype(bool)
    if shared.sum() < 64:
        return Overlay(0.0, False)
    a, b = ours[shared], theirs[shared]
    # The tones are matched twice, the second time without what seems to be drawn on.
    difference = a - b
    for _ in range(2):
        usual = abs(difference - np.median(difference))
        calm = usual <= np.quantile(usual, 0.8)
        knots = np.linspace(0, calm.sum() - 1, 12).astype(int)
        levels = np.sort(b[calm])[knots], np.sort(a[calm])[knots]
        difference = a - (b + np.interp(b, levels[0], levels[1] - levels[0]))
    changed = np.zeros(ours.shape, np.uint8)
    changed[shared] = abs(difference) > max(CHANGED, SPREAD * np.median(abs(difference)))
    if not changed.any():
        return Overlay(0.0, False)
    near = cv2.dilate(changed, np.ones((3, 3), np.uint8)).astype(bool)[shared]
    edges = [np.nan_to_num(np.hypot(*np.gradient(side)))[shared] for side in (ours, theirs)]
    busy = [(side[near].mean() + 1) / (side[~near].sum() / max((~near).sum(), 1) + 1) for side in edges]
    return Overlay(float(changed.sum() / shared.sum()), bool(busy[0] > busy[1]))
