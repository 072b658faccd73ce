"""How much work each effort spends on each stage."""

from typing import NamedTuple

from retrieval.results import Effort

LONG_LIST = 20  # a larger `top` asks for the weak matches too
GROWTH = 0.25


class Look(NamedTuple):
    """One vote, and the walk down its leaders."""

    probes: int  # cells for each feature
    patience: float  # failures in a row that end the walk
    growth: float = 0  # more probes, as a share, for each doubling of a large index: smaller cells miss more


class Expansion(NamedTuple):
    rounds: int
    lenders: int  # in each round
    features: int  # of each lender
    look: Look


class Plan(NamedTuple):
    first: Look
    mirror: Look
    expansion: Expansion = Expansion(0, 0, 0, Look(0, 0))
    # These are for a query that has no sure answer yet:
    deeper: Look | None = None
    tilts: int = 0
    tilted: Look = Look(probes=6, patience=1)
    near_misses: int = 0
    thrifty: bool = True  # after a sure answer, pass over the images that have far fewer votes, at chance level
    exhaustive: bool = False  # take every look, answered or not


_NORMAL = Plan(Look(8, 2), Look(3, 0.25), Expansion(3, 2, 800, Look(4, 1)), Look(16, 6, GROWTH), tilts=2, near_misses=2)
_PLANS = {
    "fast": Plan(Look(8, 2), Look(2, 0.25)),
    "normal": _NORMAL,
    "thorough": Plan(
        Look(48, 30, GROWTH), Look(16, 6), Expansion(6, 16, 2000, Look(16, 30)), None, 10, Look(16, 6), 8, False, True
    ),
}
_FOR_LONG_LISTS = {
    "normal": _NORMAL._replace(
        first=Look(24, 12, GROWTH), expansion=Expansion(5, 12, 1600, Look(10, 12, GROWTH)), deeper=None, thrifty=False
    )
}


def plan_for(effort: Effort, top: int = 1) -> Plan:
    return _FOR_LONG_LISTS.get(effort, _PLANS[effort]) if top > LONG_LIST else _PLANS[effort]
