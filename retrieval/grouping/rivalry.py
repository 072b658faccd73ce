"""Two copies of one photograph: whether either can stand in for the other, and which is more worth keeping."""

from __future__ import annotations

from functools import cached_property
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np

from retrieval.fingerprint import Fingerprint
from retrieval.grouping.detail import blockiness, compare_spectra, is_stepped
from retrieval.grouping.overlays import changed_area, clean_side, has_insert
from retrieval.grouping.pixels import Plane, Viewer, miniature
from retrieval.grouping.retouching import find_retouching
from retrieval.grouping.surplus import Surplus, classify
from retrieval.results import Polygon
from retrieval.search.overlap import Overlap, area

Ground = Literal["whole", "plain", "clean", "colour", "detail", "real", "grain", "compression", "camera", "smaller"]

ALL = 0.985  # coverage that is all of a picture, given the error of a transform
SHIFTED = 0.992  # two pictures of one size that both share less were taken by a camera that moved
LEVEL = 0.003  # the slope of an edge that an editor cut
SAME_ZOOM, SMALL_ZOOM = 1.04, 1.18  # below the second, compression can pass for enlargement
CUT_ZOOM = 1.015  # a part that was only cut out, or turned too, keeps its scale to within this
MUCH_FINER = 2.2  # times: a crop this much finer holds what the whole picture cannot give back
INSERT_ZOOM, LARGEST_INSERT = 1.15, 0.55  # how much finer a pasted picture tends to be, and its share of the whole
DRAWN_ON = 0.004  # of the area
WORTH_A_CAPTION = 1.5  # times the resolution
SHARPER, FAR_SHARPER = 1.0, 1.7  # gains. A blur of one pixel costs over 2; the usual sharpening adds under 1
# An enlargement has a negative gain, but so has the source of a sharpened or aliased reduction. It must also be empty
# beyond the smaller picture's limit, or hold only noise there. Photographs give -1 to -2.5, less at a small zoom.
WEAKENED, EMPTY, EMPTY_AT_DOUBLE, RESIDUE = -0.015, -2.6, -2.9, 1.5
BLOCKIER, FAR_BLOCKIER = 0.04, 0.3
HEAVIER = 1.3  # times the bytes. Brightening or sharpening adds less, and then age is the better guide
GREY, COLOURED = 0.7, 2.5  # levels of chroma's deviation


class Copy(NamedTuple):
    digest: bytes
    picture: Fingerprint
    size: int  # in bytes


class Outcome(NamedTuple):
    winner: int  # 0 or 1
    ground: Ground
    is_firm: bool = True  # or it only breaks a tie


class CloseLook(NamedTuple):
    """The finer side against the coarser."""

    gain: float  # as in Spectra
    blockier: float
    is_enlarged: bool
    grainy: int | None  # the side that is the other with noise added


class Rivalry:
    """Sides 0 and 1 are the query and the image of `shared`. Files are read only for what is asked."""

    def __init__(self, copies: tuple[Copy, Copy], shared: Overlap, viewer: Viewer) -> None:
        self._copies, self._shared, self._viewer = copies, shared, viewer
        self._coverages = shared.query_coverage, shared.coverage
        self._outlines = shared.query_outline, shared.outline
        zoom = (area(shared.outline) / area(shared.query_outline)) ** 0.5
        self._finer, self._zoom = int(zoom > 1), max(zoom, 1 / zoom)

    @cached_property
    def surplus(self) -> tuple[Surplus, Surplus]:
        return self._classify(0), self._classify(1)

    @property
    def is_same_design(self) -> bool:
        """Neither shows anything that the other does not."""
        return self.holds(0) and self.holds(1) and not self._is_changed

    def holds(self, side: int) -> bool:
        """Whether the other side is waste beside this one."""
        ours, theirs = self.surplus[side], self.surplus[1 - side]
        if Surplus.FOREIGN in self.surplus or theirs is Surplus.PHOTOGRAPH:
            return False
        if ours is theirs is Surplus.NOTHING and has_insert(self._changed):  # a collage and its background
            return False
        if ours is Surplus.PHOTOGRAPH and self._finer != side and self._zoom > CUT_ZOOM:
            # A finer part is an enlarged crop, a crop of a larger original, or another shot through a longer lens.
            if _is_level(self._outlines[side]):
                return self._zoom < MUCH_FINER or self._is_enlarged
            return not self._is_changed and self._is_enlarged
        sizes = {(copy.picture.width, copy.picture.height) for copy in self._copies}
        return len(sizes) > 1 or max(self._coverages) >= SHIFTED or Surplus.BORDER in self.surplus

    def outcome(self) -> Outcome | None:
        """None if the pictures give no reason to prefer either."""
        return self._by_extent() or self._by_edits() or self._by_quality()

    def _classify(self, side: int) -> Surplus:
        if self._coverages[side] >= ALL:
            return Surplus.NOTHING
        copy, outline = self._copies[side], self._outlines[side]
        if preview := self._viewer.preview(copy.digest):
            return classify(preview, outline, slack=3)
        surplus = classify(self._miniatures[side], outline, slack=1)
        if surplus is not Surplus.PHOTOGRAPH or self._coverages[side] > LARGEST_INSERT:
            return surplus
        # A miniature can hide a seam, so a part that is finer than its surround, or is one half of it, is suspect.
        spans = np.ptp(outline, axis=0) / (copy.picture.width, copy.picture.height)
        is_cell = spans.max() >= ALL and abs(spans.min() - 0.5) <= 1 - ALL
        return Surplus.FOREIGN if is_cell or (self._finer != side and self._zoom > INSERT_ZOOM) else surplus

    def _by_extent(self) -> Outcome | None:
        whole, plain = ([surplus is kind for surplus in self.surplus] for kind in (Surplus.PHOTOGRAPH, Surplus.BORDER))
        if whole[0] != whole[1]:
            return Outcome(whole.index(True), "whole")
        return self._unless_coarse(plain.index(False), "plain") if plain[0] != plain[1] else None

    def _by_edits(self) -> Outcome | None:
        if self._is_changed:
            first, second = (self._viewer.preview(copy.digest) for copy in self._copies)
            planes = (first, second) if first and second else self._miniatures
            if (clean := clean_side(*planes, self._shared.homography, self._changed)) is not None:
                return self._unless_coarse(clean, "clean")
        colours = [float(copy.picture.chroma.std((0, 1)).max()) for copy in self._copies]
        if min(colours) < GREY and max(colours) > COLOURED:
            return self._unless_coarse(int(colours[1] > colours[0]), "colour")
        return None

    def _unless_coarse(self, side: int, ground: Ground) -> Outcome | None:
        """An untouched thumbnail does not make up for the full picture with a caption."""
        return Outcome(side, ground) if side == self._finer or self._zoom < WORTH_A_CAPTION else None

    def _by_quality(self) -> Outcome | None:
        if self._zoom > SAME_ZOOM or self._close is None or self._close.grainy is None:
            return self._by_detail() or self._by_camera() or self._by_size()
        # The noise may be a camera's own, which an editor took out of the other. Then EXIF or age is the better guide.
        if any(copy.picture.taken for copy in self._copies):
            return self._by_camera()
        return Outcome(1 - self._close.grainy, "grain", False)

    def _by_detail(self) -> Outcome | None:
        fine, coarse = self._finer, 1 - self._finer
        if self._zoom > SAME_ZOOM:
            # An enlargement has no time of exposure that its source lacks, which spares reading most large files.
            is_from_camera = self._copies[fine].picture.taken and not self._copies[coarse].picture.taken
            if is_from_camera or (close := self._close) is None:
                return Outcome(fine, "detail")
            if close.is_enlarged:
                return Outcome(coarse, "real", is_firm=self._zoom > SMALL_ZOOM)
            is_ruined = close.blockier > FAR_BLOCKIER and close.gain < 0 and self._zoom < WORTH_A_CAPTION
            return Outcome(coarse, "compression", False) if is_ruined else Outcome(fine, "detail")
        if (close := self._close) is None:
            return None
        if abs(close.gain) > (FAR_SHARPER if abs(close.blockier) > FAR_BLOCKIER else SHARPER):
            return Outcome(fine if close.gain > 0 else coarse, "detail")
        return (
            Outcome(coarse if close.blockier > 0 else fine, "compression", False)
            if abs(close.blockier) > BLOCKIER
            else None
        )

    def _by_camera(self) -> Outcome | None:
        dated = [bool(copy.picture.taken) for copy in self._copies]
        return Outcome(dated.index(True), "camera", False) if dated[0] != dated[1] else None

    def _by_size(self) -> Outcome | None:
        sizes = [copy.size for copy in self._copies]
        heavier = int(sizes[1] > sizes[0])
        if max(sizes) < HEAVIER * min(sizes):
            return None
        is_lossless_copy = self._close and self._close.gain == self._close.blockier == 0
        return Outcome(1 - heavier, "smaller") if is_lossless_copy else Outcome(heavier, "compression", False)

    @property
    def _is_changed(self) -> bool:
        return bool(self._changed.values.mean() >= DRAWN_ON)

    @property
    def _is_enlarged(self) -> bool:
        return self._close is not None and self._close.is_enlarged

    @cached_property
    def _miniatures(self) -> tuple[Plane, Plane]:
        return miniature(self._copies[0].picture), miniature(self._copies[1].picture)

    @cached_property
    def _changed(self) -> Plane:
        return changed_area(*self._miniatures, self._shared.homography)

    @cached_property
    def _close(self) -> CloseLook | None:
        ordered = self._copies if self._finer else self._copies[::-1]
        coarse, fine = (self._viewer.middle(copy.digest, copy.picture.width, copy.picture.height) for copy in ordered)
        homography = self._shared.homography if self._finer else self._shared.inverse
        if not (coarse and fine and (spectra := compare_spectra(coarse, fine, homography))):
            return None
        gain, beyond, residue = spectra
        is_empty = beyond < (EMPTY if self._zoom < 1.8 else EMPTY_AT_DOUBLE) or residue < RESIDUE
        retouching = find_retouching(coarse, fine, homography)
        is_boosted = retouching.coarse_has_grain or retouching.coarse_is_sharpened
        is_enlarged = gain < WEAKENED and ((is_empty and not is_boosted) or is_stepped(fine))
        blockier, grainy = blockiness(fine) - blockiness(coarse), None
        if retouching.fine_has_grain and blockier > -FAR_BLOCKIER:  # or compression took a camera's noise out
            grainy = self._finer
        elif retouching.coarse_has_grain and blockier < FAR_BLOCKIER:
            grainy = 1 - self._finer
        return CloseLook(gain, blockier, is_enlarged, grainy)


def _is_level(outline: Polygon) -> bool:
    edges = [(abs(x - u), abs(y - v)) for (x, y), (u, v) in pairwise([*outline, outline[0]])]
    return sum(map(min, edges)) <= LEVEL * sum(map(max, edges))
