"""Which of two copies is more worth keeping."""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

from retrieval.grouping.comparison import traces
from retrieval.grouping.comparison.copies import SAME_ZOOM, Copies
from retrieval.grouping.comparison.surround import Surround
from retrieval.grouping.comparison.texture import Side, Textures
from retrieval.grouping.reasons import Ground

RESIZED = 1.001  # a smaller zoom is the error of the transform
SMALL_ZOOM = 1.18  # below this, compression can pass for enlargement
WORTH_A_CAPTION = 1.5  # times the resolution
SOFTER = 0.5  # the log of the power in the fine band that slight resampling takes
BLOCKIER = 0.3  # most edits change it by under 0.2, and hard compression by 0.3 to 0.7
HEAVIER = 1.3  # times the bytes
GREY, COLOURED = 0.7, 2.5  # levels of chroma's deviation


class Preference(NamedTuple):
    winner: int | None  # None leaves it to the files' ages
    ground: Ground | None
    is_sure: bool = True


UNDECIDED = Preference(None, None, is_sure=False)


def prefer(copies: Copies) -> Preference:
    return _by_extent(copies) or _by_overlays(copies) or _by_colour(copies) or _by_quality(copies)


def _only(answers: Iterable[bool]) -> int | None:
    """The side that says yes, if just one does."""
    first, second = answers
    return int(second) if first != second else None


def _by_extent(copies: Copies) -> Preference | None:
    if (whole := _only(surround is Surround.PHOTOGRAPH for surround in copies.surrounds)) is not None:
        return Preference(whole, Ground.WHOLE)
    plain = _only(surround is not Surround.BORDER for surround in copies.surrounds)
    return _unless_coarse(copies, plain, Ground.NO_BORDER)


def _by_overlays(copies: Copies) -> Preference | None:
    """Sure only if the quality agrees: a plain sticker has fewer edges than it hides, and a passer-by is no caption."""
    if (clean := _unless_coarse(copies, copies.clean_side(), Ground.CLEAN)) is None:
        return None
    better = _by_quality(copies)
    if better.winner == clean.winner:
        return clean._replace(is_sure=better.is_sure)
    return better if better.ground is Ground.SOURCE else clean._replace(is_sure=False)


def _by_colour(copies: Copies) -> Preference | None:
    colours = [float(copy.picture.chroma.std((0, 1)).max()) for copy in copies.sides]
    coloured = _only(colour > COLOURED for colour in colours) if min(colours) < GREY else None
    return _unless_coarse(copies, coloured, Ground.COLOUR)


def _unless_coarse(copies: Copies, side: int | None, ground: Ground) -> Preference | None:
    """An untouched thumbnail does not make up for the full picture with a caption."""
    is_fine_enough = side == copies.finer or copies.zoom < WORTH_A_CAPTION
    return Preference(side, ground) if side is not None and is_fine_enough else None


def _by_quality(copies: Copies) -> Preference:
    return _by_resolution(copies) if copies.zoom > SAME_ZOOM else _by_texture(copies)


def _by_resolution(copies: Copies) -> Preference:
    """In doubt the larger stays: to keep an enlargement wastes space, but to keep a reduction loses detail."""
    fine, coarse, doubt = copies.finer, 1 - copies.finer, Preference(copies.finer, Ground.PIXELS, is_sure=False)
    if _from_camera(copies) == fine:  # an enlargement has no EXIF that its source lacks; this spares most large files
        return Preference(fine, Ground.DETAIL)
    if (textures := copies.textures) is None:
        return doubt
    if traces.is_source(textures.coarse, textures.fine):
        return Preference(coarse, Ground.SOURCE)
    if traces.is_enlarged(textures, copies.zoom):
        return Preference(coarse, Ground.NOT_ENLARGED, is_sure=copies.zoom > SMALL_ZOOM)
    if textures.is_stepped or traces.is_weakened(textures) or traces.looks_grainy(textures.fine, textures.coarse):
        return doubt
    if traces.is_empty(textures, copies.zoom) and any(map(traces.looks_sharpened, (textures.coarse, textures.fine))):
        return doubt
    return Preference(fine, Ground.DETAIL)


def _by_texture(copies: Copies) -> Preference:
    """For copies of one resolution. More fine texture or more bytes prove nothing: every edit can add both."""
    camera, heavier = _from_camera(copies), _heavier(copies)
    if (textures := copies.textures) and (proof := _proof(copies, textures)):
        return proof
    if camera is not None:
        return Preference(camera, Ground.CAMERA)
    areas = [math.prod(copy.picture.size) for copy in copies.sides]
    if areas[copies.finer] > areas[1 - copies.finer] and copies.zoom > RESIZED:
        return Preference(copies.finer, Ground.PIXELS, is_sure=False)  # or guesses could lead down step by step
    if copies.have_same_pixels():
        return Preference(None, None) if heavier is None else Preference(1 - heavier, Ground.SMALLER)
    if textures is None:
        return UNDECIDED if heavier is None else Preference(heavier, Ground.BYTES, is_sure=False)
    return _guess(copies, textures)


def _proof(copies: Copies, textures: Textures) -> Preference | None:
    if (source := _side_that(traces.is_source, copies, textures)) is not None:
        return Preference(source, Ground.SOURCE)
    if (blurred := _side_that(traces.is_blurred, copies, textures)) is not None:
        return Preference(1 - blurred, Ground.DETAIL)
    worse = _side_that(traces.is_recompressed, copies, textures)
    if worse is not None and _is_lighter(copies, worse):
        return Preference(1 - worse, Ground.COMPRESSION)
    return None


def _guess(copies: Copies, textures: Textures) -> Preference:
    if (sharpened := _side_that(lambda side, _: traces.looks_sharpened(side), copies, textures)) is not None:
        return Preference(1 - sharpened, Ground.NOT_SHARPENED, is_sure=False)
    is_blocky = abs(textures.blockier) > BLOCKIER
    grainy = _side_that(traces.looks_grainy, copies, textures)
    # Hard compression takes noise out too, and in a camera's file the noise may be its own, which an editor took out.
    if grainy is not None and (
        not is_blocky or traces.is_pure_noise(textures.fine if grainy == copies.finer else textures.coarse)
    ):
        return UNDECIDED if copies.sides[grainy].picture.taken else Preference(1 - grainy, Ground.NO_GRAIN, False)
    if (worse := _side_that(traces.looks_recompressed, copies, textures)) is not None and _is_lighter(copies, worse):
        return Preference(1 - worse, Ground.COMPRESSION, is_sure=False)
    if is_blocky:
        return Preference(1 - copies.finer if textures.blockier > 0 else copies.finer, Ground.FEWER_BLOCKS, False)
    if (sharper := _side_that(lambda side, _: side.gain.fine > SOFTER, copies, textures)) is not None:
        return Preference(sharper, Ground.SHARPER, is_sure=False)
    heavier, unmeasured = _heavier(copies), _side_that(lambda side, _: not side.loss, copies, textures)
    if heavier is not None and unmeasured == 1 - heavier:  # such as a small WebP
        return Preference(heavier, Ground.BYTES, is_sure=False)
    return UNDECIDED


def _side_that(test: Callable[[Side, Side], bool], copies: Copies, textures: Textures) -> int | None:
    """The side that passes the test against the other, if just one does."""
    first, second = (textures.coarse, textures.fine) if copies.finer else (textures.fine, textures.coarse)
    return _only((test(first, second), test(second, first)))


def _from_camera(copies: Copies) -> int | None:
    return _only(bool(copy.picture.taken) for copy in copies.sides)


def _is_lighter(copies: Copies, side: int) -> bool:
    return copies.sides[side].size < copies.sides[1 - side].size


def _heavier(copies: Copies) -> int | None:
    first, second = (copy.size for copy in copies.sides)
    return _only((first > HEAVIER * second, second > HEAVIER * first))
