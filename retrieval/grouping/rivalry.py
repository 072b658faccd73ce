"""Two copies of one photograph: whether either can stand in for the other, and which is more worth keeping."""

from __future__ import annotations

from functools import cached_property
from math import log
from typing import Literal, NamedTuple

import numpy as np

from retrieval.fingerprint import Fingerprint
from retrieval.grouping.detail import Spectra, blockiness, compare_spectra
from retrieval.grouping.overlays import Overlay, find_overlay
from retrieval.grouping.pixels import Viewer, miniature
from retrieval.grouping.surplus import Surplus, classify
from retrieval.search.overlap import Overlap, area

Ground = Literal["whole", "plain", "clean", "colour", "detail", "real", "compression", "camera"]

ALL = 0.985  # coverage that is all of a picture, given the error of a transform
NEARLY_ALL = 0.95  # two pictures that each lack less than this of the other count as equal in extent
SAME_ZOOM = 1.04
MUCH_FINER = 2.2  # times: a crop this much finer holds what the whole picture cannot give back
INSERT_ZOOM = 1.15  # without pixels to look at, a part this much finer than its surround is taken to be pasted in
DRAWN_ON = 0.004  # of the area
WORTH_A_CAPTION = 1.5  # times the resolution
SHARPER, FAR_SHARPER, WEAKENED = 0.5, 1.7, 0.08  # gains, as in Spectra
EMPTY = -2.2  # `beyond` for an enlargement; photographs give about -1.5
BLOCKIER, FAR_BLOCKIER = 0.04, 0.3
GREY, COLOURED = 0.7, 2.5  # levels of chroma's deviation


class Copy(NamedTuple):
    digest: bytes
    picture: Fingerprint
    size: int  # in bytes


class Outcome(NamedTuple):
    winner: int  # 0 or 1
    ground: Ground


class Rivalry:
    """Sides 0 and 1 are the query and the image of `shared`. Files are read only for what is asked."""

    def __init__(self, copies: tuple[Copy, Copy], shared: Overlap, viewer: Viewer) -> None:
        self._copies, self._shared, self._viewer = copies, shared, viewer
        self._coverages = shared.query_coverage, shared.coverage
        zoom = (area(shared.outline) / area(shared.query_outline)) ** 0.5
        self._finer, self._zoom = int(zoom > 1), max(zoom, 1 / zoom)

    @cached_property
    def surplus(self) -> tuple[Surplus, Surplus]:
        return self._classify(0), self._classify(1)

    @cached_property
    def overlay(self) -> Overlay:
        return find_overlay(*(miniature(copy.picture) for copy in self._copies), self._shared.homography)  # type: ignore[call-arg]

    @property
    def is_same_design(self) -> bool:
        """Neither shows anything that the other does not."""
        return self.holds(0) and self.holds(1) and self.overlay.share < DRAWN_ON

    def holds(self, side: int) -> bool:
        """Whether the other side is waste beside this one."""
        ours, theirs = self.surplus[side], self.surplus[1 - side]
        if Surplus.FOREIGN in self.surplus:
            return False
        if theirs is Surplus.PHOTOGRAPH:
            return ours is theirs and min(self._coverages) >= NEARLY_ALL
        if ours is Surplus.PHOTOGRAPH and self._finer != side and self._zoom > MUCH_FINER:
            return self._coverages[side] >= NEARLY_ALL or self._by_detail() == Outcome(side, "real")
        return True

    def outcome(self) -> Outcome | None:
        """None if the pictures give no reason to prefer either."""
        return self._by_extent() or self._by_edits() or self._by_detail() or self._by_provenance()

    def _classify(self, side: int) -> Surplus:
        if self._coverages[side] >= ALL:
            return Surplus.NOTHING
        copy, outline = self._copies[side], (self._shared.query_outline, self._shared.outline)[side]
        if preview := self._viewer.preview(copy.digest):
            return classify(preview, outline, slack=3)
        surplus = classify(miniature(copy.picture), outline, slack=1)
        is_insert = self._finer != side and self._zoom > INSERT_ZOOM and self._coverages[side] < 0.5
        return Surplus.FOREIGN if surplus is Surplus.PHOTOGRAPH and is_insert else surplus

    def _by_extent(self) -> Outcome | None:
        whole, plain = ([surplus is kind for surplus in self.surplus] for kind in (Surplus.PHOTOGRAPH, Surplus.BORDER))
        if whole[0] != whole[1]:
            return Outcome(whole.index(True), "whole")
        return self._unless_coarse(plain.index(False), "plain") if plain[0] != plain[1] else None

    def _by_edits(self) -> Outcome | None:
        if self.overlay.share >= DRAWN_ON:
            return self._unless_coarse(int(self.overlay.on_first), "clean")
        colours = [float(copy.picture.chroma.std((0, 1)).max()) for copy in self._copies]
        if min(colours) < GREY and max(colours) > COLOURED:
            return self._unless_coarse(int(colours[1] > colours[0]), "colour")
        return None

    def _unless_coarse(self, side: int, ground: Ground) -> Outcome | None:
        """An untouched thumbnail does not make up for the full picture with a caption."""
        return Outcome(side, ground) if side == self._finer or self._zoom < WORTH_A_CAPTION else None

    def _by_detail(self) -> Outcome | None:
        fine, coarse, is_larger = self._finer, 1 - self._finer, self._zoom > SAME_ZOOM
        by_pixels = Outcome(fine, "detail") if is_larger else None
        # An enlargement would not have a time of exposure that its source lacks.
        if (
            is_larger and self._copies[fine].picture.taken and not self._copies[coarse].picture.taken
        ) or not self._close:
            return by_pixels
        (gain, beyond), blockier = self._close
        if is_larger:
            is_enlarged = gain < -FAR_SHARPER or (gain < -WEAKENED and beyond < EMPTY and blockier > -FAR_BLOCKIER)
            if blockier > FAR_BLOCKIER and gain < 0 and self._zoom < WORTH_A_CAPTION:
                return Outcome(coarse, "compression")
            return Outcome(coarse, "real") if is_enlarged else by_pixels
        if abs(gain) > (FAR_SHARPER if abs(blockier) > FAR_BLOCKIER else SHARPER):
            return Outcome(fine if gain > 0 else coarse, "detail")
        return Outcome(coarse if blockier > 0 else fine, "compression") if abs(blockier) > BLOCKIER else None

    def _by_provenance(self) -> Outcome | None:
        dated = [bool(copy.picture.taken) for copy in self._copies]
        if dated[0] != dated[1]:
            return Outcome(dated.index(True), "camera")
        sizes = [copy.size for copy in self._copies]
        return Outcome(int(sizes[1] > sizes[0]), "compression") if abs(log(sizes[0] / sizes[1])) > 0.05 else None

    @cached_property
    def _close(self) -> tuple[Spectra, float] | None:
        """The spectra, and how much blockier the finer side is."""
        ordered = self._copies if self._finer else self._copies[::-1]
        coarse, fine = (self._viewer.middle(copy.digest, copy.picture.width, copy.picture.height) for copy in ordered)
        homography: np.ndarray = self._shared.homography if self._finer else self._shared.inverse
        if coarse and fine and (spectra := compare_spectra(coarse, fine, homography)):
            return spectra, blockiness(fine) - blockiness(coarse)
        return None
