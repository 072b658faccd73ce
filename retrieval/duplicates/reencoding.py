"""The proof that one picture is another saved again: make it again, and see whether the real file differs any more.

The source is resized and compressed as the copy's file says that it was. What that changes, place by place, is all
that the real copy may differ by. So the bounds follow the pair: none for a lossless copy, wide for a coarse JPEG.
"""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from typing import NamedTuple, cast

import cv2
import numpy as np

from retrieval.duplicates.coefficients import Coefficients
from retrieval.duplicates.compressors import BLOCK, OFF_GRID, compressor, earlier_quality, through_jpeg
from retrieval.duplicates.inventory import Encoding
from retrieval.duplicates.planes import NOISE_SLACK, ROUNDING, Errors, Planes, is_featureless, luma, measure
from retrieval.duplicates.resizers import Bounds, Resizer, cut, rarer_resizers, usual_resizers
from retrieval.duplicates.webp import is_webp_of
from retrieval.images.orientation import ORIENTATIONS, UPRIGHT
from retrieval.verification.differences import Difference

PATCH = 96  # pixels on a side, on which resampling filters are tried
STRIP_PIXELS = 500_000  # compared at a time, which bounds memory and ends a failing comparison early
OTHER_MEAN = 8  # levels between two pictures' mean colours, past which nothing need be simulated
FULL_CONTRAST = 32  # levels. A lossless picture with less, such as a mask of labels, gets lower floors
STAND_IN_SLACK = 0.95  # as NOISE_SLACK, for WebP, AVIF and HEIC, whose true copies give 0.2 to 0.85
RESAMPLING = 0.25  # of the fine detail: the most that a filter which is not listed here may change
SAME_DETAIL, RESIZED_DETAIL = (0.88, 1.1), (0.65, 1.15)  # the copy's fine detail over the simulated copy's
SAME_NOISE, STAND_IN_NOISE = 0.9, 0.5  # the least correlation with the source, over the simulated copy's
OWN_NOISE = 0.25  # the share of a residual that is the copy's own fine detail; two shots' noise gives about 0.45
EXACT, CLOSE = 0.2, 0.85  # the largest misfit with the same encoder, and with another. Unrelated noise gives 1 or more
SAME_MISFIT = 0.03
OTHER_FILTER = 0.7  # a misfit. Two exports of one master by the same filter give about 0.55
NEARLY = 3.0  # levels at an eighth of the resolution. No resizer or generation explains more
OWN_LOSS = 0.5  # of the simulated error. A file that errs by much less than its size leads to expect may be the source
FEWER_BYTES = 0.85  # two shots at one setting differ in size by a few per cent, so only this share shows a coarser one
GHOST = 0.85  # compressing on the copy's grid of blocks loses less than this share of what it does off that grid


class DecodedFile(NamedTuple):
    """A picture as it was decoded from a file."""

    pixels: np.ndarray  # (h, w, 3) uint8, upright and in sRGB; (h, w, 4) if any is transparent
    encoding: Encoding


def first_difference(source: DecodedFile, copy: DecodedFile) -> Difference | None:
    """None if the copy is the source saved again, and so holds nothing more."""
    (height, width), (rows, columns) = source.pixels.shape[:2], copy.pixels.shape[:2]
    if abs(width * rows - height * columns) > 1.5 * max(width, height):  # each resizing rounds the sides
        return "frame"
    if source.pixels.shape[2] != copy.pixels.shape[2] or _hides_more(copy, source):
        return "transparency"
    if rows > height or columns > width:
        return "sharpness"
    ours, theirs = _on_grey(source.pixels), _on_grey(copy.pixels)
    if ours.shape == theirs.shape and not cv2.norm(ours, theirs, cv2.NORM_INF):
        return None
    if np.abs(np.subtract(cv2.mean(ours), cv2.mean(theirs))).max() > OTHER_MEAN:
        return "tone"
    source, copy = source._replace(pixels=ours), copy._replace(pixels=theirs)
    forward = _Simulation(source, copy)
    if ours.shape == theirs.shape and copy.encoding.codec == "lossless":
        return None if forward.refine() and forward.is_identical() else "content"
    if (difference := forward.unexplained()) and (not forward.refine() or forward.unexplained()):
        return difference
    could_be_more_exact = not forward.is_resized or forward.on_patch.missed
    if could_be_more_exact and _is_made_from(_Simulation(copy, source), forward):
        return "sharpness"
    # Bounds on the error let through another shot of a featureless scene, and a WebP that was denoised or blurred.
    must_be_exact = (copy.encoding.quantisers and not forward.is_resized) or is_featureless(theirs)
    return "content" if must_be_exact and not forward.is_identical() else None


def _hides_more(copy: DecodedFile, source: DecodedFile) -> bool:
    """Whether fully transparent pixels of the copy hold something, as a cut-out holds its background."""
    if copy.pixels.shape[2] < 4:
        return False
    is_hidden = copy.pixels[..., 3] == 0
    if copy.pixels.shape != source.pixels.shape:  # resizing smears colours into the transparent rim
        is_hidden = cv2.erode(is_hidden.astype(np.uint8), np.ones((9, 9), np.uint8)).astype(bool)
    hidden = copy.pixels[is_hidden]
    if (hidden == hidden[:1]).all():
        return False
    return copy.pixels.shape != source.pixels.shape or not np.array_equal(hidden, source.pixels[is_hidden])


def _is_made_from(backward: "_Simulation", forward: "_Simulation") -> bool:
    """An enlargement, or a copy at a higher quality, explains its own source too, but less exactly."""
    there, back = forward.on_patch, backward.on_patch
    if forward.earlier_quality:
        return back.misfit < CLOSE
    if not forward.is_resized and backward.encoding.codec == "lossy":
        if forward.encoding.codec == "lossy":  # neither way can be simulated exactly
            is_smaller = forward.encoding.coded_bytes < FEWER_BYTES * backward.encoding.coded_bytes
            return not (is_smaller and there.real > OWN_LOSS * there.simulated)
        return forward.has_ghost()
    if back.misfit < min(CLOSE, there.misfit - (0 if forward.is_resized else SAME_MISFIT)):
        # A fine WebP of a JPEG nearly gives that JPEG again, but it bears its artefacts.
        return (
            forward.is_resized or forward.encoding.codec != "lossy" or back.misfit < EXACT or not backward.has_ghost()
        )
    if there.misfit < EXACT:
        return False
    has_nothing_more = back.real < NOISE_SLACK * back.simulated + forward.excess + RESAMPLING / 2 * there.detail
    return (forward.is_resized and has_nothing_more and there.detail > 2 * ROUNDING) or forward.has_ghost()


class _Simulation:
    """Making `copy` from `source`. Both are turned as the copy is stored."""

    def __init__(self, source: DecodedFile, copy: DecodedFile) -> None:
        self.encoding = copy.encoding
        self.source, self.copy = (_as_stored(side.pixels, copy.encoding.orientation) for side in (source, copy))
        self.is_resized = self.source.shape != self.copy.shape
        self._is_known, self._is_source_known = (side.encoding.codec != "lossy" for side in (copy, source))
        is_on_grid = source.encoding.orientation == copy.encoding.orientation
        self._source_table = source.encoding.tables[0] if source.encoding.tables and is_on_grid else None
        self._patch = _busiest(self.copy)
        self._compress, self._resize = compressor(self.copy, self.encoding), cast(Resizer, partial(cut, self.source))
        self._fit_usual_resizer()
        self.earlier_quality: int | None = None  # of a JPEG between the source and the copy
        self.on_patch = self._measure_patch()

    @property
    def excess(self) -> float:
        """What compression leaves unexplained on the patch is put down to the filter, and taken to hold everywhere."""
        return max(self.on_patch.real**2 - self.on_patch.simulated**2, 0) ** 0.5

    def refine(self) -> bool:
        """Try the rarer resizers, and a JPEG in between. That is slow, so it is for when the plain way has failed."""
        if self.on_patch.misfit < EXACT or self._planes(self._patch).coarse_error() > NEARLY:
            return False
        before = self.on_patch
        if self._is_known:
            self._find_earlier_generation()
        if self.is_resized and self.on_patch.misfit > OTHER_FILTER:
            rarer = rarer_resizers(self.source, *self.copy.shape[1::-1])
            self._resize = self._best_resizer(chain([self._resize], rarer))
            self.on_patch = self._measure_patch()
        return self.on_patch != before

    def _find_earlier_generation(self) -> None:
        """It is believed only if it makes the simulation exact."""
        resize, last, resizers = self._resize, self._compress, [self._resize]
        if self.is_resized:  # the earlier loss makes a softer filter seem to fit best
            resizers.append(next(usual_resizers(self.source, *self.copy.shape[1::-1])))
        starts = [luma(start(self._patch)) for start in resizers]
        if not (quality := earlier_quality(starts, luma(cut(self.copy, self._patch)), self.encoding)):
            return
        self._compress = lambda pixels: last(through_jpeg(pixels, quality=quality))
        self._fit_usual_resizer()
        if (errors := self._measure_patch()).misfit < EXACT:
            self.on_patch, self.earlier_quality = errors, quality
        else:
            self._resize, self._compress = resize, last

    def _fit_usual_resizer(self) -> None:
        if self.is_resized:
            self._resize = self._best_resizer(usual_resizers(self.source, *self.copy.shape[1::-1]))

    def _measure_patch(self) -> Errors:
        return measure([self._planes(self._patch).sums()])

    def unexplained(self) -> Difference | None:
        (rows, columns), patch, sums = self.copy.shape[:2], self.on_patch, []
        is_missed = self._is_known and not self.is_resized and patch.missed > CLOSE * patch.real + ROUNDING / 2
        if is_missed and not self._is_thrifty():
            return "content"
        strictness = 0.5 if (is_exact := self._is_known and patch.misfit < EXACT) else 1
        if self.encoding.codec == "lossless":
            strictness *= min(1, int(np.ptp(self.copy)) / FULL_CONTRAST)
        resampling = min(self.excess / (patch.detail + ROUNDING), RESAMPLING) if self.is_resized else 0
        step = max(STRIP_PIXELS // columns // BLOCK, 4) * BLOCK
        for top in range(0, rows, step):
            planes = self._planes((0, max(top - BLOCK, 0), columns, min(top + step + BLOCK, rows)))
            if np.array_equal(planes.simulated, planes.copy):
                continue
            if difference := planes.local_difference(strictness, resampling, is_exact):
                return difference
            if self._is_edited(planes) or planes.has_other_noise(SAME_NOISE if self._is_known else STAND_IN_NOISE):
                return "content"
            sums.append(planes.sums())
        return self._overall_difference(measure(sums), strictness * ROUNDING / 2) if sums else None

    def _is_thrifty(self) -> bool:
        """Whether the copy's encoder rounds towards zero, which the simulation does not."""
        coefficients = self._coefficients(self._planes(self._patch))
        return coefficients is not None and coefficients.round_towards_zero()

    def _is_edited(self, planes: Planes) -> bool:
        if (coefficients := self._coefficients(planes)) is None:
            return False
        source_table = None if self.earlier_quality else self._source_table
        return not (coefficients.round_to_nearest(source_table) or coefficients.round_towards_zero())

    def _coefficients(self, planes: Planes) -> Coefficients | None:
        """Only for a JPEG of the source's size is it known what its encoder was given."""
        if self.is_resized or not self.encoding.tables:
            return None
        given, simulated, copy = planes.lumas
        if self.earlier_quality:
            given = luma(through_jpeg(planes.resized, quality=self.earlier_quality))
        return Coefficients(given, simulated, copy, self.encoding.tables[0])

    def is_identical(self) -> bool:
        """Whether the source, saved again, gives every pixel of the copy."""
        if quantisers := self.encoding.quantisers:
            is_opaque = self.copy.shape[2] == 3  # the colours of others were blended with grey
            return is_opaque and any(is_webp_of(whole, self.copy, quantisers) for whole in self._wholes())
        return self._is_known and any(np.array_equal(self._compress(whole), self.copy) for whole in self._wholes())

    def _wholes(self) -> Iterator[np.ndarray]:
        """The source at the copy's size, by each resizer: a featureless patch does not tell which one was used."""
        rows, columns = self.copy.shape[:2]
        yield self._resize(whole := (0, 0, columns, rows))
        if self.is_resized:
            for resizers in (usual_resizers, rarer_resizers):
                yield from (resize(whole) for resize in resizers(self.source, columns, rows))

    def has_ghost(self) -> bool:
        """Whether the source already bears the copy's JPEG artefacts, and so came after it (Farid 2009)."""
        if self.encoding.codec != "jpeg" or min((on_grid := self._resize(self._patch)).shape[:2]) <= BLOCK:
            return False
        parts = on_grid[:-OFF_GRID, :-OFF_GRID], on_grid[OFF_GRID:, OFF_GRID:]
        on, off = (cv2.norm(luma(self._compress(part)), luma(part)) for part in parts)
        return on < GHOST * off

    def _overall_difference(self, errors: Errors, rounding: float) -> Difference | None:
        slack = NOISE_SLACK if self._is_known or self.is_resized else STAND_IN_SLACK
        if errors.real > slack * errors.simulated + RESAMPLING * errors.detail * self.is_resized + rounding:
            return "content"
        least, most = RESIZED_DETAIL if self.is_resized else SAME_DETAIL
        expected = errors.simulated_detail if self._is_known else errors.detail
        lost = 0 if self._is_known else errors.real  # a codec removes no more detail than it errs by
        if (
            np.hypot(errors.real_detail, lost) < least * expected - rounding
            or errors.real_detail > most * expected + rounding
        ):
            return "sharpness"
        is_blind = not (self._is_known or self._is_source_known or self.is_resized)
        return "content" if is_blind and errors.own**2 > OWN_NOISE * errors.real**2 else None

    def _best_resizer(self, resizers: Iterable[Resizer]) -> Resizer:
        """Each is compared after compression, which by itself would favour a softer one."""
        best, least = self._resize, np.inf
        for resize in resizers:
            made = self._compress(resize(self._patch)) if self._is_known else resize(self._patch)
            if (error := cv2.norm(luma(made), luma(cut(self.copy, self._patch)))) < least:
                best, least = resize, error
            if not least:
                break
        return best

    def _planes(self, bounds: Bounds) -> Planes:
        resized = self._resize(bounds)
        return Planes(resized, self._compress(resized), cut(self.copy, bounds))


def _on_grey(pixels: np.ndarray) -> np.ndarray:
    """Colour counts as far as it is seen. The opacity stays as a fourth channel."""
    if pixels.shape[2] == 3:
        return np.ascontiguousarray(pixels)
    colour = np.rint(128 + (pixels[..., :3] - np.float32(128)) * (pixels[..., 3:] / np.float32(255)))
    return np.dstack([colour.astype(np.uint8), pixels[..., 3]])


def _as_stored(pixels: np.ndarray, orientation: int) -> np.ndarray:
    flip_x, flip_y, swap, _ = ORIENTATIONS.get(orientation, UPRIGHT)
    pixels = cv2.transpose(pixels) if swap else pixels
    return cv2.flip(pixels, -1 if flip_x and flip_y else int(flip_x)) if flip_x or flip_y else pixels


def _busiest(pixels: np.ndarray) -> Bounds:
    """The patch with most edges, which tells filters apart best."""
    sample = pixels[::4, ::4, 1].astype(np.float32)
    edges = cv2.boxFilter(
        abs(cv2.Laplacian(sample, -1)), -1, (PATCH // 4,) * 2, None, (0, 0), False, cv2.BORDER_CONSTANT
    )
    on_grid = edges[:: BLOCK // 4, :: BLOCK // 4]
    top, left = (BLOCK * int(place) for place in np.unravel_index(on_grid.argmax(), on_grid.shape))
    return left, top, min(left + PATCH, pixels.shape[1]), min(top + PATCH, pixels.shape[0])
