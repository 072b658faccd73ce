"""The third stage: from votes to the images that are worth verifying, in order."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

CHANCE_RANK = 30  # the votes at this rank are taken as the level of chance
STANDS_OUT = 1.5  # times that level


class Shortlisted(NamedTuple):
    slot: int
    votes: float
    stands_out: bool


def most_voted(votes: np.ndarray, tiebreaks: np.ndarray, count: int) -> list[int]:
    """Slots, best first. Content breaks ties, so the order of adding makes no difference."""
    slots = np.flatnonzero(votes)
    if len(slots) > count:
        slots = slots[votes[slots] >= np.partition(votes[slots], -count)[-count]]
    return slots[np.lexsort((tiebreaks[slots], -votes[slots]))][:count].tolist()


def shortlist(votes: np.ndarray, tiebreaks: np.ndarray, lead: float = 0) -> Iterator[Shortlisted]:
    """The images that have over `lead` times the votes of chance. They are sorted only as far as they are read."""
    slots, done = most_voted(votes, tiebreaks, 2 * CHANCE_RANK), 0
    chance = votes[slots[CHANCE_RANK]] if len(slots) > CHANCE_RANK else 0
    while done < len(slots):
        for slot in slots[done:]:
            if votes[slot] <= lead * chance:
                return
            yield Shortlisted(slot, votes[slot], votes[slot] > STANDS_OUT * chance)
        slots, done = most_voted(votes, tiebreaks, 8 * len(slots)), len(slots)
