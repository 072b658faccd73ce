"""The scan of the sketch tables: the stored features that are nearest to a query's."""

from typing import NamedTuple

import numpy as np

from retrieval.extraction.sketches import hamming_in_lanes, sketch_in_row
from retrieval.jit.instructions import bytes_at_most, lowest_bit, popcount, prefetch
from retrieval.jit.kernels import kernel, subroutine
from retrieval.jit.vectors import converted, evens_and_odds, load_vector, smaller, write_vector
from retrieval.store.blocks import OWNER_BYTES, SKETCH_BYTES, SLOT_SHIFT, WINDOW
from retrieval.store.tables import Spans

# Distances count the trusted bits that differ, of about 81.
NEIGHBOURS = 48  # a vote says how much nearer an image is than the neighbour of this rank
FAR = 24  # about one unrelated feature in 150 is nearer
NEAR = 4  # always worth a vote, so that a crowd of copies cannot silence itself
EXCLUDED = 255
CACHE_LINE = 64  # bytes
STRIDE = 64  # distances compared at once
SPANS_AHEAD, ENTRIES_AHEAD = 10, 512  # the scan waits on memory, not on arithmetic
_WINDOW_WORDS = 2 * WINDOW


class SketchNeighbours(NamedTuple):
    """Rows `starts[i]:starts[i + 1]` are the stored features nearer to query feature i than `edges[i]`."""

    edges: np.ndarray  # (n,) uint8
    starts: np.ndarray  # (n + 1,) int64
    slots: np.ndarray  # (m,) int32
    distances: np.ndarray  # (m,) uint8

    @staticmethod
    def joined(parts: "list[SketchNeighbours]") -> "SketchNeighbours":
        """Those of several runs of query features, one after another."""
        if len(parts) == 1:
            return parts[0]
        edges, starts, slots, distances = zip(*parts, strict=True)
        ends = np.concatenate([[0], *map(np.diff, starts)]).cumsum()
        return SketchNeighbours(np.concatenate(edges), ends, np.concatenate(slots), np.concatenate(distances))


@subroutine
def find_edge(distances: np.ndarray, count: int, highest: int) -> int:
    """The distance of the neighbour of rank NEIGHBOURS, by bisection: no branch depends on a single distance.

    The array must have room for STRIDE more, which are set to EXCLUDED.
    """
    for i in range(STRIDE):
        distances[count + i] = EXCLUDED
    edge = NEAR
    while edge < highest:
        middle, nearer = (edge + highest + 1) // 2, 0
        for start in range(0, count, STRIDE):
            nearer += popcount(bytes_at_most(np.int64(distances.ctypes.data) + start, np.uint8(middle - 1)))
        edge, highest = (middle, highest) if nearer < NEIGHBOURS else (edge, middle - 1)
    return edge


@subroutine
def _prefetch_window(sketches: int, owners: int) -> None:
    for offset in range(0, WINDOW * SKETCH_BYTES, CACHE_LINE):
        prefetch(sketches + offset)
    prefetch(owners)


@subroutine
def _list_within(distances: np.ndarray, count: int, reach: int, places: np.ndarray) -> int:
    """Write the place of each distance that is no greater than `reach`, and count them."""
    kept = 0
    for start in range(0, count, STRIDE):
        within = bytes_at_most(np.int64(distances.ctypes.data) + start, np.uint8(reach))
        while within:
            places[kept] = start + lowest_bit(within)
            kept, within = kept + 1, within & (within - np.uint64(1))
    return kept


@kernel
def _scan(
    sketches: np.ndarray,
    masks: np.ndarray,
    runs: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    allowed: np.ndarray,
    scratch: tuple[np.ndarray, ...],
    begin: int,
    out: tuple[np.ndarray, ...],
) -> int:
    """Fill `out`, the arrays of SketchNeighbours, from feature `begin` on. Returns the first feature that did not fit.

    `runs` are the store's spans, with one start for each feature. Slots from disk are checked against `allowed`.
    """
    (firsts, addresses, owners, lengths), (edges, starts, out_slots, out_distances) = runs, out
    distances, owned, places = scratch
    for row in range(begin, len(sketches)):
        sketch, mask, count = sketch_in_row(sketches, row), sketch_in_row(masks, row), 0
        for span in range(firsts[row], firsts[row + 1]):
            ahead = smaller(span + SPANS_AHEAD, len(lengths) - 1)
            for i in range(0, smaller(lengths[ahead], ENTRIES_AHEAD) + 3, WINDOW):  # a run may begin mid-line
                _prefetch_window(addresses[ahead] + SKETCH_BYTES * i, owners[ahead] + OWNER_BYTES * i)
            for i in range(0, lengths[span], WINDOW):
                others = evens_and_odds(load_vector(np.uint64, addresses[span] + SKETCH_BYTES * i, _WINDOW_WORDS))
                write_vector(distances, count + i, converted(hamming_in_lanes(sketch, others, mask), np.uint8))
                write_vector(owned, count + i, load_vector(np.uint32, owners[span] + OWNER_BYTES * i, WINDOW))
            count += lengths[span]
        # Only the few entries that matter are checked, unless one of those proves to be excluded.
        reach, kept, struck = find_edge(distances, count, FAR), 0, True
        edge = reach
        while struck:
            kept, struck = _list_within(distances, count, reach, places), False
            for k in range(kept):
                slot = owned[places[k]] >> SLOT_SHIFT
                if slot >= len(allowed) or not allowed[slot]:
                    distances[places[k]], struck = EXCLUDED, True
            if struck:
                edge = find_edge(distances, count, FAR)
                struck, reach = edge > reach, FAR
        at = starts[row]
        if at + kept > len(out_slots):
            return row
        for k in range(kept):
            out_slots[at], out_distances[at] = owned[places[k]] >> SLOT_SHIFT, distances[places[k]]
            at += distances[places[k]] < edge
        edges[row], starts[row + 1] = edge, at
    return len(sketches)


def scan(spans: Spans, probes: int, sketches: np.ndarray, masks: np.ndarray, allowed: np.ndarray) -> SketchNeighbours:
    """The neighbours of n features, each of which has `probes` of the spans' probes in turn."""
    count = len(sketches)
    firsts = np.ascontiguousarray(spans.starts[::probes])
    longest = np.diff(np.concatenate([[0], np.cumsum(spans.lengths)])[firsts]).max(initial=0) + STRIDE
    scratch = np.empty(longest, np.uint8), np.empty(longest, np.uint32), np.empty(longest, np.uint32)
    room, done = 2 * NEIGHBOURS * (count + 1), 0
    out = SketchNeighbours(np.empty(count, "u1"), np.zeros(count + 1, "i8"), np.empty(room, "i4"), np.empty(room, "u1"))
    runs = firsts, spans.sketches, spans.owners, spans.lengths
    while (done := _scan(sketches, masks, runs, allowed, scratch, done, tuple(out))) < count:
        out = out._replace(slots=np.tile(out.slots, 2), distances=np.tile(out.distances, 2))
    return out._replace(slots=out.slots[: out.starts[-1]], distances=out.distances[: out.starts[-1]])
