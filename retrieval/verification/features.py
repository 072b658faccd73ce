"""A picture's features in the form that voting and verification work on."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from retrieval.extraction.fingerprint import CELL_BITS, SCALE_STEPS, SMALLEST_SCALE, TREE_BITS, Fingerprint
from retrieval.extraction.model import IndexModel
from retrieval.extraction.sketches import sketch_in_row
from retrieval.features.descriptors import INVERSE, MIRROR
from retrieval.features.records import Features
from retrieval.jit.kernels import kernel
from retrieval.jit.vectors import at_least, count_below, read_vector
from retrieval.neighbours.linear import linear_map
from retrieval.neighbours.quantiser import near_trees
from retrieval.verification.buckets import sort_by_bucket
from retrieval.verification.packs import LANES, ROW_BITS, Packs, compare_pack, list_packs, pack_by_tree
from retrieval.verification.palette import palette

X, Y, SCALE, COS, SIN = range(5)  # the columns of the frames
UNITS_PER_SIDE = 700  # tolerances count in these: about a pixel of the size that features are found at
SMALLEST_UNIT = 0.3  # pixels: a thumbnail's features are no more exact than this
DOUBTFUL = 0.6  # of the mean margin: masking the bits nearer than this to their plane finds 3% more true pairs
REPEAT = 28  # bits of 128 within which two features of one picture count as the same thing
NEAR_TREES = 12  # hold 97% of the partners that all 256 would give, and a fifteenth of the features
REPEAT_TREES = 4
COARSE_BIAS = 0.3  # votes grow as scale to this power: coarse features survive more

_BY_FEATURE = "frames", "sketches", "trees", "descriptors", "vectors", "masks", "near_trees", "tree_costs", "repeats"
_UNCOUNTED = np.empty(0, np.int32)
_STEPS = np.arange(256)
_SCALES = (SMALLEST_SCALE * 2 ** (_STEPS / SCALE_STEPS)).astype(np.float32)
_DIRECTIONS = np.c_[np.cos(_STEPS * np.pi / 128), np.sin(_STEPS * np.pi / 128)].astype(np.float32)


@kernel
def _count_repeats(
    sketches: np.ndarray, trees: np.ndarray, packs: tuple[np.ndarray, ...], listed: np.ndarray, out: np.ndarray
) -> None:
    """out: (n,) int32, how many of a picture's sketches are within REPEAT of each, in the trees nearest to it."""
    (starts, words, rows), every_bit = packs, (~np.uint64(0), ~np.uint64(0))
    for row in range(len(out)):
        sketch, count = sketch_in_row(sketches, row), 0
        for k in range(list_packs(starts, trees, row, REPEAT_TREES, listed)):
            count += count_below(compare_pack(words, rows, listed[k], sketch, every_bit), REPEAT + 1 << ROW_BITS)
        out[row] = max(count, 1)


@kernel
def _signs(margins: np.ndarray, sketches: np.ndarray, masks: np.ndarray) -> None:
    """Of (n, 128) margins: which are positive, and which are large enough to be trusted."""
    for row in range(len(margins)):
        total = np.float32(0)
        for bit in range(128):
            total += abs(margins[row, bit])
        doubt = total * (DOUBTFUL / 128)
        for word in range(2):
            half = read_vector(margins, 128 * row + 64 * word, 64)
            sketches[row, word], masks[row, word] = at_least(half, 0), at_least(half * half, doubt * doubt)


@kernel
def _unpack_frames(keypoints: np.ndarray, width: float, height: float, out: np.ndarray) -> None:
    across, down, side = np.float32(width / 65536), np.float32(height / 65536), np.float32(np.sqrt(width * height))
    for row in range(len(out)):
        point, half = keypoints[row], np.float32(0.5)
        out[row, X], out[row, Y] = (point.x + half) * across - half, (point.y + half) * down - half
        out[row, SCALE] = _SCALES[point.scale] * side
        out[row, COS], out[row, SIN] = _DIRECTIONS[point.angle, 0], _DIRECTIONS[point.angle, 1]


@dataclass(frozen=True, eq=False)
class ImageFeatures:
    """Features that can be matched against."""

    picture: Fingerprint
    frames: np.ndarray  # (n, 5) float32 in the picture's pixels
    sketches: np.ndarray  # (n, 2) uint64
    trees: np.ndarray  # (n,) uint8

    @staticmethod
    def of(picture: Fingerprint) -> ImageFeatures:
        frames, trees = np.empty((len(picture), 5), np.float32), picture.cells >> CELL_BITS - TREE_BITS
        _unpack_frames(picture.keypoints, float(picture.width), float(picture.height), frames)
        return ImageFeatures(picture, frames, picture.sketches, trees.astype(np.uint8))

    def only(self, rows: np.ndarray) -> ImageFeatures:
        return ImageFeatures(self.picture, self.frames.take(rows, 0), self.sketches.take(rows, 0), self.trees[rows])

    @cached_property
    def unit(self) -> float:
        return max((self.picture.width * self.picture.height) ** 0.5 / UNITS_PER_SIDE, SMALLEST_UNIT)

    @cached_property
    def packs(self) -> Packs:
        return pack_by_tree(self.sketches, self.trees)

    @cached_property
    def buckets(self) -> tuple[np.ndarray, np.ndarray]:
        return sort_by_bucket(self.frames, *self.picture.size)

    @cached_property
    def miniature(self) -> np.ndarray:
        """(h, w, 3) float32 luma and chroma."""
        luma = self.picture.luma
        return cv2.merge([luma, cv2.resize(self.picture.chroma, luma.shape[::-1])]).astype(np.float32)

    @cached_property
    def palette(self) -> np.ndarray:
        return palette(self.picture.luma, self.picture.chroma)

    @cached_property
    def finest(self) -> float:
        """The scale below which this picture has few features, so that a missing partner says nothing."""
        scales = self.frames[:, SCALE]
        return float(np.partition(scales, len(scales) // 10)[len(scales) // 10])


@dataclass(frozen=True, eq=False)
class QueryFeatures(ImageFeatures):
    """Features that can be searched with. Their frames may be those of a mirrored or tilted copy of the picture."""

    descriptors: np.ndarray  # (n, 128) float32
    vectors: np.ndarray  # (n, d) float32, for the quantiser
    masks: np.ndarray  # (n, 2) uint64: the bits of each sketch that can be trusted
    near_trees: np.ndarray  # (n, NEAR_TREES), and their costs: see NearTrees
    tree_costs: np.ndarray
    repeats: np.ndarray  # (n,) int32: how many of the picture's features are like each, itself included
    placement: np.ndarray  # (3, 3): from the picture's pixels to the frames' coordinates
    cells: np.ndarray | None = None  # known exactly for stored features, whose descriptors are a guess
    is_inverted: bool = False

    @cached_property
    def weights(self) -> np.ndarray:
        """What each vote is worth. Letters, bricks and windows would outvote everything else (Jégou et al. 2009)."""
        return ((self.frames[:, SCALE] / self.unit) ** COARSE_BIAS / np.sqrt(self.repeats)).astype(np.float32)

    @cached_property
    def is_warped(self) -> bool:
        """Whether the features were found in a simulated view of the picture."""
        return not np.array_equal(abs(self.placement), np.eye(3))

    @staticmethod
    def fresh(model: IndexModel, picture: Fingerprint, features: Features, placement: np.ndarray) -> QueryFeatures:
        angles = features.frames[:, 3]
        frames = np.column_stack([features.frames[:, :3], np.cos(angles), np.sin(angles)])
        return _with_repeats(_encode(model, picture, frames, features.descriptors, _UNCOUNTED, placement))

    @staticmethod
    def stored(model: IndexModel, picture: Fingerprint, rows: np.ndarray | None = None) -> QueryFeatures:
        whole = ImageFeatures.of(picture)
        part, cells = (whole, picture.cells) if rows is None else (whole.only(rows), picture.cells[rows])
        descriptors = model.guess_descriptors(part.sketches, cells)
        guessed = _encode(model, picture, part.frames, descriptors, _UNCOUNTED, np.eye(3))
        return _with_repeats(replace(guessed, sketches=part.sketches, trees=part.trees, cells=cells))

    def flipped(self, model: IndexModel, mirrored: bool, inverted: bool) -> QueryFeatures:
        """Those of the mirror image, of the negative, or of both."""
        picture, frames, bins, placement = self.picture, self.frames.copy(), np.arange(len(MIRROR)), self.placement
        if mirrored:
            frames[:, [X, COS]] *= -1
            bins, placement = bins[MIRROR], np.diag([-1.0, 1, 1]) @ placement
        if inverted:  # its colours are left out: they may have been inverted, kept or dropped
            frames[:, COS:] *= -1
            bins = bins[INVERSE]
            picture = replace(picture, luma=255 - picture.luma, chroma=np.full_like(picture.chroma, 128))
        return _encode(model, picture, frames, self.descriptors.take(bins, 1), self.repeats, placement, inverted)

    def best_rows(self, count: int) -> np.ndarray:
        """Those of the `count` features whose votes are worth most, in order."""
        rows = np.arange(len(self.frames))
        if len(rows) <= count:
            return rows
        by_weight = np.sort(-self.weights.view(np.int32).astype(np.int64) << 32 | rows)  # faster than a stable argsort
        return np.sort(by_weight[:count] & 0xFFFFFFFF)

    def only(self, rows: np.ndarray) -> QueryFeatures:
        arrays = {name: getattr(self, name) for name in (*_BY_FEATURE, "cells")}
        return replace(self, **{name: array.take(rows, 0) for name, array in arrays.items() if array is not None})


def _encode(
    model: IndexModel,
    picture: Fingerprint,
    frames: np.ndarray,
    descriptors: np.ndarray,
    repeats: np.ndarray,
    placement: np.ndarray,
    is_inverted: bool = False,
) -> QueryFeatures:
    vectors, (sketches, masks) = model.project(descriptors), np.empty((2, len(frames), 2), np.uint64)
    _signs(linear_map(vectors, *model.sketcher), sketches, masks)
    near = near_trees(model.quantiser, vectors, NEAR_TREES)
    trees = near.trees[:, 0].astype(np.uint8)
    return QueryFeatures(
        picture, frames, sketches, trees, descriptors, vectors, masks, *near, repeats, placement, None, is_inverted
    )


def _with_repeats(query: QueryFeatures) -> QueryFeatures:
    counts, listed = np.empty(len(query.frames), np.int32), np.empty(len(query.packs.rows) + LANES, np.int32)
    _count_repeats(query.sketches, query.near_trees, tuple(query.packs), listed, counts)
    return replace(query, repeats=counts)
