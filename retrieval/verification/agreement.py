"""How much of two pictures' overlap agrees, and how much of it contradicts."""

from math import log

import numpy as np

from retrieval.jit.kernels import kernel
from retrieval.verification.grid import (
    AREA,
    BLUE,
    EDGES,
    FEATURES,
    FLAT,
    LIGHT,
    LIGHT_SQUARED,
    LIGHTS,
    MATCHED,
    OTHER,
    RED,
    SHARED_EDGES,
    OverlapGrid,
)

NOISE = 4.0  # squared grey levels that mean nothing
FADING = 0.2  # squares, added to the weights of a mean: it fades to 0 where they amount to less than one
PARTS = "busy", "agreeing", "other"  # of the overlap: where both have texture, where features match, and where not
# A copy correlates at 0.99 where another shot reaches 0.9, so these are also given by how far they fall short of 1.
MISFITS = {
    f"{part} {name} misfit": f"{part} {name}" for part in ("agreeing", "busy") for name in ("light", "edges", "detail")
}
# What `_sum_parts` works out for each square, after the grid's own columns up to FLAT.
_COLOUR, _COLOURS, _LIGHT_GAP, _HUE_GAP, _TEXTURED, _DETAIL, _ONE_SIDED, _ANY_FLAT, _SUMS = FLAT, *range(15, 23)
_APPEARANCE = "share", "light", "edges", "colours", "detail", "hue gap", "light gap", "colourful"
_NAMES = [[f"{part} {name}" for name in (*_APPEARANCE, "textured", "one-sided", "flat")] for part in PARTS]


def _correlation(product: float, first: float, second: float, floor: float) -> float:
    return product / ((max(first, 0) + floor) * (max(second, 0) + floor)) ** 0.5


def resemblance(grid: OverlapGrid) -> float:
    """The correlation of the two miniatures' gradients over the whole overlap."""
    sums = (grid.squares[:, AREA] @ grid.squares).tolist()
    return _correlation(sums[SHARED_EDGES], sums[EDGES], sums[EDGES + OTHER], NOISE)


@kernel
def _sum_parts(squares: np.ndarray, noise: float, values: np.ndarray, sums: np.ndarray) -> tuple[float, ...]:
    """Add each square's values to the (parts, _SUMS) sums, by its area in each part. The totals are returned.

    A square is silent if both pictures have features there that find no partner, and clashes if its edges differ.
    """
    area = inliers = 1e-6
    total, most, best_rate, our_edges, their_edges = 1.0, 1.0, 0.0, 0.0, 0.0
    for square in squares:
        expected = max(min(square[FEATURES], square[FEATURES + OTHER]), square[MATCHED])
        area, inliers, total = area + square[AREA], inliers + square[MATCHED], total + expected
        most += max(square[FEATURES], square[FEATURES + OTHER])
        best_rate += square[MATCHED] * square[MATCHED] / (expected + 1)
        our_edges += square[EDGES] * square[AREA]
        their_edges += square[EDGES + OTHER] * square[AREA]
    best_rate /= inliers  # as found where the inliers are
    silent_area = silent_features = uneven = clashing = silent_clash = worst_clash = 0.0
    for square in squares:
        expected = max(min(square[FEATURES], square[FEATURES + OTHER]), square[MATCHED])
        support = min(square[MATCHED] / (0.4 * best_rate * expected + 0.5), 1.0)
        silence = (support - 1) * np.expm1(-best_rate / 3 * expected)
        ours = square[EDGES] / (square[EDGES] + noise + 0.05 * our_edges / area)
        theirs = square[EDGES + OTHER] / (square[EDGES + OTHER] + noise + 0.05 * their_edges / area)
        both = min(ours, theirs)
        detail = square[SHARED_EDGES] / np.sqrt((square[EDGES] + 1) * (square[EDGES + OTHER] + 1))
        clash = both * max(0.7 - detail, 0.0)
        silent_area, silent_features = silent_area + silence * square[AREA], silent_features + silence * expected
        uneven += abs(square[MATCHED] / (expected + 1) - inliers / total) * expected
        clashing, silent_clash = clashing + clash * square[AREA], silent_clash + clash * silence * square[AREA]
        worst_clash = max(worst_clash, clash * min(square[AREA], 1.0))

        red, other_red, blue, other_blue = square[RED], square[RED + OTHER], square[BLUE], square[BLUE + OTHER]
        for column in range(FLAT):
            values[column] = square[column]
        values[AREA], values[_COLOURS] = 1, red * other_red + blue * other_blue
        values[_COLOUR] = red * red + blue * blue
        values[_COLOUR + OTHER] = other_red * other_red + other_blue * other_blue
        values[_LIGHT_GAP] = abs(square[LIGHT] - square[LIGHT + OTHER])
        values[_HUE_GAP] = np.hypot(red - other_red, blue - other_blue)
        values[_TEXTURED], values[_DETAIL], values[_ONE_SIDED] = both, detail * both, abs(ours - theirs)
        values[_ANY_FLAT] = max(square[FLAT], square[FLAT + OTHER])
        for part, share in enumerate((both * both, support, 1 - support)):
            for column in range(_SUMS):
                sums[part, column] += share * square[AREA] * values[column]
    matching = inliers, total, most, best_rate, silent_features, uneven
    return matching + (area, silent_area, clashing, silent_clash, worst_clash)  # noqa: RUF005 (numba has no *)


def _appearance(sums: list[float], area: float) -> tuple[float, ...]:
    """In one part of the overlap: how alike the miniatures are, and of what kind. The order is that of _NAMES."""
    total = sums[AREA] + 1e-6
    m, trust = [value / total for value in sums], total / (total + FADING)
    spreads = (m[LIGHT_SQUARED + side] - m[LIGHT + side] ** 2 for side in (0, OTHER))
    colourful = [m[_COLOUR + side] - m[RED + side] ** 2 - m[BLUE + side] ** 2 for side in (0, OTHER)]
    colours = m[_COLOURS] - m[RED] * m[RED + OTHER] - m[BLUE] * m[BLUE + OTHER]
    return (
        total / area,
        trust * _correlation(m[LIGHTS] - m[LIGHT] * m[LIGHT + OTHER], next(spreads), next(spreads), NOISE),
        trust * _correlation(m[SHARED_EDGES], m[EDGES], m[EDGES + OTHER], NOISE),
        trust * _correlation(colours, colourful[0], colourful[1], 1),
        sums[_DETAIL] / (sums[_TEXTURED] + FADING),
        log(1 + trust * m[_HUE_GAP]),
        log(2 + trust * m[_LIGHT_GAP]),
        log(1 + max(min(colourful), 0)),
        trust * m[_TEXTURED],
        trust * m[_ONE_SIDED],
        trust * m[_ANY_FLAT],
    )


def agreement(grid: OverlapGrid) -> dict[str, float]:
    sums = np.zeros((len(PARTS), _SUMS))
    totals = _sum_parts(grid.squares, NOISE, np.empty(_SUMS), sums)
    inliers, total, most, best_rate, silent_features, uneven, area, silent_area, clashing, silent_clash, worst = totals
    expected = total - 1 + FADING
    measures = {
        "rate": log(inliers / total + 0.002),
        "best rate": log(best_rate + 0.002),
        "expected": log(total),
        "surplus": log(most / total + 0.1),
        "silent area": (silent_area / (area + FADING)) ** 0.5,
        "silent features": (silent_features / expected) ** 0.5,
        "uneven": uneven / expected / (best_rate + 0.01),
        "clashing area": (clashing / (area + FADING)) ** 0.5,
        "silent clash": (silent_clash / (area + FADING)) ** 0.5,
        "worst clash": worst,
        "resolution": log(grid.resolution),
        "beyond": log(grid.beyond + 0.003),
    }
    for names, part in zip(_NAMES, sums.tolist(), strict=True):
        measures.update(zip(names, _appearance(part, area), strict=True))
    return measures | {misfit: log(max(1 - measures[name], 0) + 0.003) for misfit, name in MISFITS.items()}
