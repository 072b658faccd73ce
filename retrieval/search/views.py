"""A picture's features in the form that search works on, as it is, mirrored, tilted or cut to a region."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from retrieval.extraction.model import Model
from retrieval.features.descriptors import MIRROR
from retrieval.fingerprint import SCALE_STEPS, SMALLEST_SCALE, Fingerprint
from retrieval.neighbours.sketches import pack_bits

X, Y, SCALE, COS, SIN = range(5)  # the columns of a view's frames
UNITS_PER_SIDE = 700  # tolerances count in these: about a pixel of the size that features are found at
SMALLEST_UNIT = 0.3  # pixels: a thumbnail's features are no more exact than this
DOUBTFUL = 0.6  # of the mean margin. Leaving out the bits nearer their plane finds 3% more true pairs at no cost

_STEPS = np.arange(256)
_SCALES = (SMALLEST_SCALE * 2 ** (_STEPS / SCALE_STEPS)).astype(np.float32)
_DIRECTIONS = np.c_[np.cos(_STEPS * np.pi / 128), np.sin(_STEPS * np.pi / 128)].astype(np.float32)
_IDENTITY = np.eye(3)


@dataclass(frozen=True, eq=False)
class View:
    """Features that can be matched against."""

    picture: Fingerprint
    frames: np.ndarray  # (n, 5) float32 in the picture's pixels
    sketches: np.ndarray  # (n, 2) uint64

    @staticmethod
    def of(picture: Fingerprint) -> View:
        keypoints, frames = picture.keypoints, np.empty((len(picture), 5), np.float32)
        frames[:, X] = (keypoints["x"] + np.float32(0.5)) * (picture.width / 65536) - 0.5
        frames[:, Y] = (keypoints["y"] + np.float32(0.5)) * (picture.height / 65536) - 0.5
        frames[:, SCALE] = _SCALES.take(keypoints["scale"]) * (picture.width * picture.height) ** 0.5
        frames[:, COS:] = _DIRECTIONS.take(keypoints["angle"], axis=0)
        return View(picture, frames, np.require(picture.sketches, requirements="CAW"))

    @property
    def unit(self) -> float:
        return max((self.picture.width * self.picture.height) ** 0.5 / UNITS_PER_SIDE, SMALLEST_UNIT)

    @cached_property
    def finest(self) -> float:
        """The scale below which this picture has few features, so that a missing partner says nothing."""
        scales = self.frames[:, SCALE]
        return float(np.partition(scales, len(scales) // 10)[len(scales) // 10])


@dataclass(frozen=True, eq=False)
class Query(View):
    """Features that can be searched with. Their frames may be those of a mirrored or tilted copy of the picture."""

    descriptors: np.ndarray  # (n, 128) float32
    vectors: np.ndarray  # (n, d) float32, for the quantiser
    masks: np.ndarray  # (n, 2) uint64: the bits of each sketch that can be trusted
    placement: np.ndarray  # (3, 3): from the picture's pixels to the frames' coordinates
    cells: np.ndarray | None = None  # known exactly for stored features, whose descriptors are a guess

    @staticmethod
    def described(
        model: Model,
        picture: Fingerprint,
        frames: np.ndarray,
        descriptors: np.ndarray,
        placement: np.ndarray = _IDENTITY,
    ) -> Query:
        vectors = model.project(descriptors)
        margins = model.sketcher.margins(vectors)
        sketches, sizes = pack_bits(margins > 0), np.abs(margins)
        masks = pack_bits(sizes > sizes.sum(1, keepdims=True) * (DOUBTFUL / sizes.shape[1]))
        return Query(picture, frames, sketches, descriptors, vectors, masks, placement)

    @staticmethod
    def stored(model: Model, picture: Fingerprint) -> Query:
        view, descriptors = View.of(picture), model.guess_descriptors(picture.sketches, picture.cells)
        query = Query.described(model, picture, view.frames, descriptors)
        return replace(query, sketches=view.sketches, cells=picture.cells)

    def mirrored(self, model: Model) -> Query:
        frames = self.frames * np.array([-1, 1, 1, -1, 1], np.float32)
        placement = np.diag([-1.0, 1, 1]) @ self.placement
        return Query.described(model, self.picture, frames, self.descriptors.take(MIRROR, axis=1), placement)

    def only(self, rows: np.ndarray) -> Query:
        return replace(
            self,
            frames=self.frames[rows],
            sketches=self.sketches[rows],
            descriptors=self.descriptors[rows],
            vectors=self.vectors[rows],
            masks=self.masks[rows],
            cells=None if self.cells is None else self.cells[rows],
        )
