"""What the textures of two copies show of how one was made from the other. Ratios of power are natural logs."""

from retrieval.grouping.comparison.texture import Side, Textures

# A source gives errors from 0 up, unless both are JPEGs on one grid: then both errors are low, and about equal.
INHERITED, INHERITED_LEAD, NOT_INHERITED = -0.8, 0.7, -0.2
COMPRESSED = 1.0  # compression alone gives errors of 0 to 0.8 in the broader bands
UNCOMPRESSED, LOOSELY_COMPRESSED = -0.5, 1.3  # the extremes, as when the source was itself compressed
MORE_LOSS = 1.3  # times
BLURRED = 1.8  # a blur of one pixel takes over 3 from the fine band; sharpening adds up to 1.5
# Sharpening lifts the middle band almost as far as the fine one. Resampling and blur take 3 times as much from that.
SHARPENED, SHARPENING_SLOPE = 0.25, 2.8
FAINTEST_GRAIN = 6  # squared grey levels
EVEN, VERY_EVEN = 0.2, 0.45  # grain gives 0.2 to 1; other edits change textured tiles most, and seldom give over 0.1
WHITE = 0.6  # compression gives slopes near -1, and a strong blur 1 or more
# An enlargement is weaker in the finest band, but so is the source of an aliased reduction. It must also be empty
# beyond the smaller picture's limit, or hold only noise there. Photographs give -1 to -2.5, less at a small zoom.
WEAKENED, EMPTY, EMPTY_AT_DOUBLE, RESIDUE = -0.2, -2.6, -2.9, 0.5
FAITHFUL = 0.85  # coherence. Aliasing leaves under 0.8
DOUBLE = 1.8  # the zoom from which the finer picture can fill the band beyond


def is_source(side: Side, other: Side) -> bool:
    """Whether the other carries this one's JPEG artefacts, which proves that it was made from this one."""
    return _fine_error(side) < min(INHERITED, _fine_error(other) - INHERITED_LEAD) and _loses_more(side, other)


def is_recompressed(side: Side, other: Side) -> bool:
    """Whether this one is the other, less what its own harder compression loses."""
    is_explained = _is_only_compressed(side) and _fine_error(side) > NOT_INHERITED
    return is_explained and looks_recompressed(side, other) and other.error.middle > COMPRESSED


def looks_recompressed(side: Side, other: Side) -> bool:
    """Compression shows least in the broad band, where every other edit shows too."""
    is_explained = UNCOMPRESSED < side.error.broad < min(other.error.broad, LOOSELY_COMPRESSED)
    return is_explained and abs(side.gain.middle) < SHARPENED and _loses_more(side, other)


def is_blurred(side: Side, other: Side) -> bool:
    """Grain on a very smooth picture lifts the same bands."""
    return side.gain.fine < -BLURRED and side.gain.middle < -SHARPENED and not is_pure_noise(other)


def looks_sharpened(side: Side) -> bool:
    """So does the source of a slightly softened copy."""
    return side.gain.middle > max(SHARPENED, side.gain.fine / SHARPENING_SLOPE) and side.gain.fine < BLURRED


def looks_grainy(side: Side, other: Side) -> bool:
    """So does a noisy photograph beside its denoised copy."""
    is_noisier = side.grain > max(FAINTEST_GRAIN, other.grain) and side.evenness > EVEN and side.slope > -WHITE
    return is_noisier and not _is_only_compressed(other) and not is_blurred(other, side)


def is_pure_noise(side: Side) -> bool:
    """Whether what it has over the other is alike in all tiles and bands."""
    return side.evenness > VERY_EVEN and abs(side.slope) < WHITE


def is_empty(textures: Textures, zoom: float) -> bool:
    """Whether the finer picture has nothing that the coarser one could not hold."""
    return textures.beyond < (EMPTY if zoom < DOUBLE else EMPTY_AT_DOUBLE) or textures.residue < RESIDUE


def is_weakened(textures: Textures) -> bool:
    """Whether the finer picture has less of the finest detail that both can hold."""
    is_retouched = looks_sharpened(textures.coarse) or looks_grainy(textures.coarse, textures.fine)
    return textures.fine.gain.finest < WEAKENED and not is_retouched


def is_enlarged(textures: Textures, zoom: float) -> bool:
    if is_source(textures.coarse, textures.fine):
        return True
    is_faithful = textures.coarse.coherence > FAITHFUL or is_blurred(textures.fine, textures.coarse)
    return is_weakened(textures) and (textures.is_stepped or (is_faithful and is_empty(textures, zoom)))


def _fine_error(side: Side) -> float:
    return (side.error.fine + side.error.finest) / 2


def _loses_more(side: Side, other: Side) -> bool:
    return side.loss > MORE_LOSS * other.loss


def _is_only_compressed(side: Side) -> bool:
    return side.loss > 0 and max(side.error.broad, side.error.middle) < COMPRESSED
