"""What the stages of a search hand on. A stage returns new findings, and edits none."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from retrieval.search.results import Kind
from retrieval.verification.overlap import Overlap
from retrieval.verification.verify import SURE

WELL_ALIGNED = 50  # inliers before guided matching; chance seldom gives over 35
UNLIKELY, HOPELESS = 0.2, 0.007  # confidences: below the first a lookalike, below the second not worth a retry


@dataclass(frozen=True, eq=False)
class ImageMatch:
    """A verdict on one stored image, for or against, without the features: a search may keep thousands."""

    size: tuple[int, int]
    shared: Overlap
    kind: Kind
    confidence: float
    strength: float  # orders verified images
    inliers: int
    unguided: int = 0  # inliers before guided matching
    is_novel: bool = True  # whether it has features that the query lacks
    via: int | None = None  # the slot of the match that it was found through
    chained: Overlap | None = None  # then the overlap by way of that match, which rests on more inliers
    is_inverted: bool = False
    is_piece: bool = False  # `shared` is only a part of the overlap, and the rest differs
    is_stamp: bool = False  # rejected, since only a logo or the like agrees
    may_repeat: bool = False  # whether some correspondences agree on a further place

    @property
    def verified(self) -> bool:
        return self.kind != "candidate"

    @property
    def is_direct(self) -> bool:
        """Whether the query's features, in their own tones, show that it matches as a whole."""
        return self.via is None and self.inliers > 0 and not (self.is_inverted or self.is_piece)

    @property
    def is_sure(self) -> bool:
        return self.confidence > SURE

    @property
    def is_lookalike(self) -> bool:
        """Rejected, though aligned so well that another viewpoint would show nothing new."""
        return self.is_stamp or (self.unguided > WELL_ALIGNED and self.confidence < UNLIKELY)

    @property
    def is_near_miss(self) -> bool:
        return not self.verified and self.confidence > HOPELESS and not (self.is_lookalike or self.is_inverted)

    def beats(self, other: "ImageMatch | None") -> bool:
        """Of two verdicts on one image, whether this is the one to keep."""
        return other is None or self._merit > other._merit

    @property
    def _merit(self) -> tuple[bool, bool, float]:
        is_exact = self.kind == "copy" or self.is_piece or self.is_stamp
        return self.verified, is_exact, self.strength if self.verified else self.confidence


@dataclass(frozen=True, eq=False)
class Findings:
    best: Mapping[int, ImageMatch] = field(default_factory=dict)  # the best verdict on each slot that has any
    votes: np.ndarray = field(default_factory=lambda: np.zeros(1, np.float32))  # each slot's most in any pass
    last_votes: float = 0  # those of the image that was verified last

    @cached_property
    def matches(self) -> dict[int, ImageMatch]:
        return {slot: match for slot, match in self.best.items() if match.verified}

    @cached_property
    def is_sure(self) -> bool:
        return any(match.is_sure for match in self.best.values())

    @property
    def near_misses(self) -> list[int]:
        """The nearest first."""
        slots = (slot for slot, match in self.best.items() if match.is_near_miss)
        return sorted(slots, key=lambda slot: -self.best[slot].confidence)

    def is_lookalike(self, slot: int) -> bool:
        return slot in self.best and self.best[slot].is_lookalike

    def merged(self, later: "Findings") -> "Findings":
        better = {slot: match for slot, match in later.best.items() if match.beats(self.best.get(slot))}
        return Findings(
            {**self.best, **better}, np.maximum(self.votes, later.votes), later.last_votes or self.last_votes
        )
