"""How much work each effort spends on each stage."""

from math import log, log2
from typing import NamedTuple

from retrieval.extraction.fingerprint import MAX_FEATURES
from retrieval.search.results import Effort

SHORT_LIST, LONG_LIST = 10, 80  # between these values of `top`, the effort on weak matches grows
USUAL_FEATURES = 5_500_000  # of a few thousand images, the size that the plans are made for
# For each doubling beyond that, since a deeper forest misses more and more strangers get votes by chance.
CELL_GROWTH, PATIENCE_GROWTH = 1.5, 1.25


class Pass(NamedTuple):
    """One vote, and the verification of its shortlist."""

    probes: int  # cells for each feature
    patience: float  # failures in a row that end the verification
    growth: float = 0  # up to 1: how far it grows with a large index
    voters: int = MAX_FEATURES  # the most features that vote
    lead: float = 0  # an image is verified only if it has this many times the votes of chance
    cell_size: float = 80  # entries: the forest is walked just deep enough for this

    def grown(self, features: int) -> "Pass":
        """For an index with so many. Larger cells cost less than more of them, above all from a cold disk."""
        doublings = self.growth * log2(max(features / USUAL_FEATURES, 1))
        return self._replace(
            patience=self.patience * PATIENCE_GROWTH**doublings, cell_size=self.cell_size * CELL_GROWTH**doublings
        )


class Expansion(NamedTuple):
    rounds: int
    sources: int  # matches whose features vote, in each round
    near_misses: int  # that vote in their place, if there is none
    search: Pass


class Plan(NamedTuple):
    first: Pass
    mirror: Pass
    negative: Pass | None = Pass(2, 0.25, voters=250, lead=3)
    expansion: Expansion = Expansion(0, 0, 0, Pass(0, 0))
    # These are for a query that has no sure answer yet:
    deeper: Pass | None = None
    deeper_flipped: Pass | None = None  # for the mirror image, the negative, and both
    dark_part: bool = False
    tilts: int = 0
    tilted: Pass = Pass(probes=6, patience=1)
    near_misses: int = 0
    cliff: float = 0.15  # after a sure answer, votes at the level of chance and under this share of its own are skipped
    exhaustive: bool = False  # try every variant of the query, also after a sure answer


_FAST = Plan(first=Pass(4, 1.5), mirror=Pass(2, 0.25, voters=400))
_NORMAL = _FAST._replace(
    expansion=Expansion(rounds=2, sources=1, near_misses=0, search=Pass(3, 2, voters=500)),
    deeper=Pass(24, 6, growth=1),
    deeper_flipped=Pass(3, 0.5, lead=2),
    dark_part=True,
    tilts=2,
    near_misses=2,
)
_LONG = _NORMAL._replace(
    first=Pass(14, 6, growth=1),
    mirror=Pass(3, 1, voters=800),
    expansion=Expansion(rounds=6, sources=12, near_misses=2, search=Pass(10, 16, growth=1, voters=800)),
    cliff=0,
)
_THOROUGH = Plan(
    first=Pass(48, 30, growth=1),
    mirror=Pass(16, 6),
    expansion=Expansion(rounds=6, sources=16, near_misses=2, search=Pass(16, 30, voters=2000)),
    deeper_flipped=Pass(16, 6),
    dark_part=True,
    tilts=10,
    tilted=Pass(16, 6),
    near_misses=8,
    cliff=0,
    exhaustive=True,
)
# A reconstruction needs the weak neighbours too.
PAIR_LISTS = _FAST._replace(first=Pass(12, 4), negative=None, cliff=0)


def plan_for(effort: Effort, top: int = 1) -> Plan:
    if effort != "normal" or top <= SHORT_LIST:
        return {"fast": _FAST, "normal": _NORMAL, "thorough": _THOROUGH}[effort]
    share = min(log(top / SHORT_LIST) / log(LONG_LIST / SHORT_LIST), 1)

    def between(short: float, long: float) -> float:
        return short + share * (long - short)

    def pass_between(short: Pass, long: Pass) -> Pass:
        return long._replace(
            probes=round(between(short.probes, long.probes)),
            patience=between(short.patience, long.patience),
            growth=between(short.growth, long.growth),
            voters=round(between(short.voters, long.voters)),
        )

    short, long = _NORMAL.expansion, _LONG.expansion
    rounds, sources, near_misses = map(round, map(between, short[:3], long[:3]))
    return _NORMAL._replace(
        first=pass_between(_NORMAL.first, _LONG.first),
        mirror=pass_between(_NORMAL.mirror, _LONG.mirror),
        expansion=Expansion(rounds, sources, near_misses, pass_between(short.search, long.search)),
        cliff=between(_NORMAL.cliff, _LONG.cliff),
    )
