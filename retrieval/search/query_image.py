"""The first stage: the features of the query as it is, and of its mirror image and simulated views."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import cv2
import numpy as np

from retrieval.extraction.extractor import Extractor, featureless, find_features
from retrieval.extraction.fingerprint import Fingerprint, pack_keypoints
from retrieval.features.records import Features
from retrieval.features.sift import MAX_ZOOM, POINTS, resize, sift
from retrieval.geometry.transforms import Polygon, corners, grid_scaling, transform_points
from retrieval.images import Pixels, Place, Source, decode_part
from retrieval.images.decoding import clip_region
from retrieval.images.orientation import Box
from retrieval.images.sizes import MAX_WARP_SIDE, WORKING_AREA
from retrieval.search.regions import Window, find_dark_part, find_panels
from retrieval.verification.features import ImageFeatures, QueryFeatures
from retrieval.verification.overlap import Overlap, area

# How much a slanted camera would compress the picture, and along which direction in degrees (Morel and Yu 2009).
# Things mostly stand upright, so the first two are the likeliest.
TILTS = [(1.8, 0), (1.8, 90), (1.8, 45), (1.8, 135), *((3.2, angle) for angle in range(0, 180, 30))]
FOR_COPIES = 800  # features: a mirror image or a negative is a copy, which is easy to find
WARPED_POINTS = 1000  # a warp leaves fewer pixels, and there are many warps
FEW_FEATURES = 20  # with fewer, finding nothing says little
CUT_ZOOM = 3  # times the pixels that a part had in the whole query: the other picture may show it larger
CUT_MARGIN = 24  # units around a part, which the descriptors near its edge reach into
STARVED = 0.7  # a dark part with less than this much of its share of the features is searched by itself
CLOSER = 4  # times the pixels and the points, for small things in a large query


@dataclass(frozen=True, eq=False)
class QueryImage:
    """A region counts as a picture of its own; `origin` is where it lies in the whole one, whose size is `size`."""

    extractor: Extractor
    upright: QueryFeatures
    size: tuple[int, int]
    origin: tuple[int, int] = (0, 0)
    source: Source | None = None  # a stored picture has no pixels, and so no simulated views
    pixels: Pixels | None = None
    place: Place | None = None
    _cuts: dict[Window, QueryImage] = field(default_factory=dict, init=False)
    _variants: dict[tuple[bool, bool, int], QueryFeatures] = field(default_factory=dict, init=False)

    @staticmethod
    def read(
        extractor: Extractor, source: Source, region: Sequence[float] | None = None, place: Place | None = None
    ) -> QueryImage:
        """Of a picture, or of the part at a place in a file."""
        query = QueryImage.decoded(extractor, decode_part(source, place, WORKING_AREA, region), region)
        return replace(query, source=source, place=place)

    @staticmethod
    def decoded(extractor: Extractor, whole: Pixels, region: Sequence[float] | None = None) -> QueryImage:
        window = _window(region, whole.width, whole.height)
        pixels = _as_picture(whole, window)
        upright = QueryFeatures.fresh(extractor.model, featureless(pixels), find_features(pixels), np.eye(3))
        return QueryImage(extractor, upright, (whole.width, whole.height), window[:2], pixels=pixels)

    @staticmethod
    def stored(extractor: Extractor, picture: Fingerprint, region: Sequence[float] | None = None) -> QueryImage:
        window = _window(region, picture.width, picture.height)
        part = picture if region is None else _cut(picture, *window)
        return QueryImage(
            extractor, QueryFeatures.stored(extractor.model, part), (picture.width, picture.height), window[:2]
        )

    @property
    def warnings(self) -> list[str]:
        return ["too_few_features"] if len(self.upright.frames) < FEW_FEATURES else []

    def variant(self, mirrored: bool, inverted: bool = False, count: int = FOR_COPIES) -> QueryFeatures:
        """The placement of each is its own inverse. Unless it is the upright one, it has the best `count` features."""
        key = mirrored, inverted, min(count, FOR_COPIES)
        if (mirrored or inverted) and key not in self._variants:
            best = self.upright.only(self.upright.best_rows(key[2]))
            self._variants[key] = best.flipped(self.extractor.model, mirrored, inverted)
        return self._variants.get(key, self.upright)

    @cached_property
    def grey(self) -> np.ndarray:
        """The pixels as decoded, which may be fewer than the picture has."""
        assert self.pixels is not None
        return cv2.cvtColor(self.pixels.rgb, cv2.COLOR_RGB2GRAY)

    @cached_property
    def panels(self) -> list[Window]:
        return [panel.scaled(self.grey.shape[::-1], self.upright.picture.size) for panel in find_panels(self.grey)]

    def grey_in(self, window: Window) -> np.ndarray:
        return window.scaled(self.upright.picture.size, self.grey.shape[::-1]).of(self.grey)

    def cut(self, window: Window) -> QueryImage:
        """A part as a picture of its own, with the features that the rest had crowded out. It needs the pixels."""
        if window not in self._cuts:
            (width, height), margin = self.upright.picture.size, CUT_MARGIN * self.upright.unit
            around = Window.between(
                np.subtract(window[:2], margin), np.add(window[:2], window[2:]) + margin, (width, height)
            )
            share = min(CUT_ZOOM * around.width * around.height / (width * height), 1)
            frames, descriptors = find_features(self._pixels_in(around), WARPED_POINTS, int(share * WORKING_AREA) + 1)
            inside = window.holds(frames[:, :2])
            frames[:, :2] -= window[:2]
            picture = featureless(_as_picture(self._pixels_in(window), window))
            upright = QueryFeatures.fresh(
                self.extractor.model, picture, Features(frames[inside], descriptors[inside]), np.eye(3)
            )
            self._cuts[window] = QueryImage(self.extractor, upright, (width, height), window[:2])
        return self._cuts[window]

    def _pixels_in(self, window: Window) -> Pixels:
        assert self.pixels is not None
        box, (rows, columns) = self.pixels.box, self.grey.shape
        part, x, y = window.scaled(self.upright.picture.size, (columns, rows)), box.width / columns, box.height / rows
        box = Box(box.left + x * part.left, box.top + y * part.top, x * part.width, y * part.height)
        return replace(self.pixels, rgb=part.of(self.pixels.rgb).copy(), box=box)

    def dark_part(self) -> Iterator[QueryFeatures]:
        """The features of a dark photo in a screenshot, whose text leaves it none; or nothing."""
        if self.pixels is None:
            return
        shrink = min((WORKING_AREA / 4 / self.grey.size) ** 0.5, 1)  # keeps this cheap, and evens out the noise
        small = resize(self.grey, *(max(1, round(side * shrink)) for side in self.grey.shape[::-1]))
        if dark := find_dark_part(small):
            left, top, width, height = window = dark.scaled(small.shape[::-1], self.upright.picture.size)
            if window.holds(self.upright.frames[:, :2]).mean() < STARVED * dark.width * dark.height / small.size:
                yield from self._warped(np.eye(3), corners(width, height, left, top), 1 / 2)

    def tilted(self, count: int) -> Iterator[QueryFeatures]:
        """The first `count` of TILTS."""
        for tilt, degrees in TILTS[:count]:
            along, warp = np.array([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))]), np.eye(3)
            warp[:2, :2] -= (1 - 1 / tilt) * np.outer(along, along)
            yield from self._warped(warp, corners(*self.upright.picture.size), 1 / tilt)

    def rectified(self, shared: Overlap) -> Iterator[QueryFeatures]:
        """The shared area as the other picture would show it, if the transform were right."""
        return self._warped(shared.homography, shared.query_outline, shared.coverage)

    def _warped(self, warp: np.ndarray, outline: Polygon, share: float) -> Iterator[QueryFeatures]:
        """The features of a part of the picture after a warp, at this share of the working area; or nothing."""
        if self.pixels is None:
            return
        picture, (height, width) = self.upright.picture, self.pixels.rgb.shape[:2]
        warped = transform_points(warp, outline)
        own_area, warped_area = area(outline), area(warped.tolist())
        zoom = min((share * WORKING_AREA / own_area) ** 0.5, MAX_ZOOM * width / self.pixels.box.width)
        placement = np.diag([*[(own_area / warped_area) ** 0.5] * 2, 1]) @ warp  # keeps the picture's unit of area
        warped = transform_points(placement, outline)
        origin, canvas = warped.min(0), np.ceil(np.ptp(warped, axis=0) * zoom).astype(int) + 1
        if canvas.prod() > 2 * CLOSER * WORKING_AREA or canvas.max() > MAX_WARP_SIDE:  # a long strip, sheared
            return
        shrink = min(1, zoom * picture.width / width)  # first, since a warp does not filter
        size = max(1, round(width * shrink)), max(1, round(height * shrink))
        if max(size) > MAX_WARP_SIDE:
            return
        grey = resize(self.grey, *size)
        to_canvas = np.array([[zoom, 0, -zoom * origin[0]], [0, zoom, -zoom * origin[1]], [0, 0, 1]]) @ placement
        from_grey = to_canvas @ grid_scaling(picture.width / size[0], picture.height / size[1])
        seen = cv2.warpPerspective(grey, from_grey, canvas.tolist(), borderValue=cv2.mean(grey)[0])
        frames, descriptors = sift(seen, WARPED_POINTS, seen.size)
        frames[:, :3] = frames[:, :3] / zoom + (*origin, 0)
        yield QueryFeatures.fresh(self.extractor.model, picture, Features(frames, descriptors), placement)

    def decode_again(self, area: float) -> Pixels:
        """As `pixels`, at another size. It needs the source."""
        assert self.source is not None
        window = Window(*self.origin, *self.upright.picture.size)
        return _as_picture(decode_part(self.source, self.place, area, window), window)

    def closer(self) -> Iterator[QueryFeatures]:
        """More and finer features than an indexed picture keeps."""
        if self.source is not None:
            pixels = self.decode_again(CLOSER * WORKING_AREA)
            working = min(max(pixels.rgb[..., 0].size, WORKING_AREA), CLOSER * WORKING_AREA)
            features = find_features(pixels, CLOSER * POINTS, working)
            yield QueryFeatures.fresh(self.extractor.model, self.upright.picture, features, np.eye(3))


def _window(region: Sequence[float] | None, width: int, height: int) -> Window:
    """The whole pixels that a region touches."""
    if region is None:
        return Window(0, 0, width, height)
    box = clip_region(region, width, height)
    return Window.between(np.array(box[:2]), np.add(box[:2], box[2:]), (width, height))


def _as_picture(pixels: Pixels, window: Window) -> Pixels:
    (left, top, width, height), box = window, pixels.box
    return replace(pixels, width=width, height=height, box=Box(box.left - left, box.top - top, box.width, box.height))


def _cut(picture: Fingerprint, left: int, top: int, width: int, height: int) -> Fingerprint:
    """What a stored picture knows of a part of itself."""
    frames = ImageFeatures.of(picture).frames - np.array([left, top, 0, 0, 0], np.float32)
    frames[:, 3] = np.arctan2(frames[:, 4], frames[:, 3])
    inside = ((frames[:, :2] > -0.5) & (frames[:, :2] < (width - 0.5, height - 0.5))).all(1)

    def part(miniature: np.ndarray) -> np.ndarray:
        x, y = miniature.shape[1] / picture.width, miniature.shape[0] / picture.height
        centre = (left + width / 2) * x - 0.5, (top + height / 2) * y - 0.5
        size = max(2, round(width * x)), max(2, round(height * y))
        return np.dstack([cv2.getRectSubPix(plane, size, centre) for plane in cv2.split(miniature)]).squeeze()

    keypoints = pack_keypoints(frames[inside, :4], width, height)
    cells, sketches = picture.cells[inside], picture.sketches[inside]
    return Fingerprint(
        width, height, picture.taken, keypoints, cells, sketches, part(picture.luma), part(picture.chroma)
    )
