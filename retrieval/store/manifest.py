"""The record that counts what an index holds and lists its segments, and the rule for which of them to merge."""

import json
from dataclasses import dataclass, field
from typing import NamedTuple

from retrieval.store.layout import pack_json

ALL_CELLS = 1 << 24

TAIL_SLOTS = 256  # readers sort this many contents in a few milliseconds
BULK_GROWTH = 12.0  # a bulk run writes each feature under four times up to 100,000 images
TIDY_GROWTH = 1.125  # at rest, a segment is rewritten once the newer ones hold an eighth as much
TIDY_SEGMENTS = 3  # each one costs every probe a cache miss or two
DEAD_SHARE = 0.2  # of a segment may belong to removed images before it is rewritten


class Segment(NamedTuple):
    """The features of a range of slots, sorted by cell. It answers for all cells except during a merge."""

    number: int  # never used twice in a generation
    first_slot: int
    end_slot: int
    first_cell: int = 0  # rises while it is a merge's input
    end_cell: int = 0  # rises while it is a merge's output
    first_block: int = 0
    end_block: int = 0
    stored: int = 0  # features written to it
    live: int = 0  # features of the contents in its slots that are still there


@dataclass
class Manifest:
    """What an index holds. Segments are in the order of their slots; an unfinished merge's output comes last."""

    images: int = 0  # ids
    contents: int = 0  # slots in use, inner pictures included
    inner_pictures: int = 0
    parts: int = 0
    part_changes: int = 0  # rises whenever a part is added or removed
    id_changes: int = 0  # rises by one for each id that a commit writes or removes
    features: int = 0
    tombstones: int = 0
    tail_slot: int = 0  # contents from here on are in no segment yet
    next_slot: int = 0
    next_segment: int = 0
    segments: list[Segment] = field(default_factory=list)

    def pack(self) -> bytes:
        return pack_json(vars(self))

    @classmethod
    def unpack(cls, value: bytes) -> "Manifest":
        fields = json.loads(value)
        return cls(**fields | {"segments": [Segment(*row) for row in fields["segments"]]})

    def shape(self) -> list[tuple[int, ...]]:
        """What only sorting and merging change."""
        return [(self.tail_slot, self.next_segment), *((s.number, s.first_cell, s.end_cell) for s in self.segments)]

    def tail_is_due(self, at_any_length: bool = False) -> bool:
        return self.next_slot - self.tail_slot >= (1 if at_any_length else TAIL_SLOTS)

    def next_to_sort(self) -> tuple[int, int]:
        """The range of the tail's slots that one step makes a segment of."""
        return self.tail_slot, min(self.next_slot, self.tail_slot + 2 * TAIL_SLOTS)

    def is_merging(self) -> bool:
        return bool(self.segments) and self.segments[-1].end_cell < ALL_CELLS

    def merge_due(self, bulk: bool) -> tuple[list[Segment], Segment] | None:
        """The inputs and the output of the merge to go on with or to begin."""
        if self.is_merging():
            output = self.segments[-1]
            return [s for s in self.segments[:-1] if s.first_slot >= output.first_slot], output
        newer = sum(segment.live for segment in self.segments)
        for position, segment in enumerate(self.segments):
            inputs = self.segments[position:]
            outgrown = newer >= (BULK_GROWTH if bulk else TIDY_GROWTH) * segment.live
            crowded = not bulk and position >= TIDY_SEGMENTS - 1
            sparse = not bulk and segment.live < (1 - DEAD_SHARE) * segment.stored
            if sparse or (len(inputs) > 1 and (outgrown or crowded)):
                return inputs, Segment(self.next_segment, segment.first_slot, inputs[-1].end_slot)
            newer -= segment.live
        return None
