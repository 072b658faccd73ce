"""How much work each effort spends on each stage."""

from typing import NamedTuple


class Look(NamedTuple):
    """One vote, and the walk down its leaders."""

    probes: int  # cells for each feature
    patience: float  # failures in a row that end the walk


class Plan(NamedTuple):
    first: Look
    mirror: Look
    deeper: Look | None = None  # this and the tilts are for a query that has no answer yet
    tilts: int = 0
    tilted: Look = Look(probes=8, patience=2)
    exhaustive: bool = False  # take every look, answered or not
    rounds: int = 0  # of expansion
    lenders: int = 0  # in each round


PLANS = {
    "fast": Plan(first=Look(8, 2), mirror=Look(2, 0.3)),
    "normal": Plan(first=Look(8, 2), mirror=Look(3, 0.3), deeper=Look(24, 12), tilts=2, rounds=4, lenders=8),
    "thorough": Plan(Look(48, 30), Look(16, 6), tilts=10, tilted=Look(16, 6), exhaustive=True, rounds=5, lenders=16),
}
