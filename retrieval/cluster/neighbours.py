"""Each feature's nearest neighbours among all shards, from its nearest in each."""

from collections.abc import Sequence

import numpy as np

from retrieval.jit.kernels import kernel
from retrieval.store.scan import STRIDE, SketchNeighbours, find_edge


@kernel
def _keep_nearest(
    firsts: np.ndarray, slots: np.ndarray, distances: np.ndarray, out: tuple[np.ndarray, ...], nearby: np.ndarray
) -> None:
    """Fill `out`, the arrays of SketchNeighbours, whose edges come in as the least of the shards' edges.

    Shard s gave feature i the rows `firsts[s, i]:firsts[s, i + 1]`. `nearby` has room for any feature's distances.
    """
    edges, starts, out_slots, out_distances = out
    for row in range(len(edges)):
        count = 0
        for shard in range(len(firsts)):
            for k in range(firsts[shard, row], firsts[shard, row + 1]):
                nearby[count] = distances[k]
                count += 1
        edge, at = find_edge(nearby, count, int(edges[row])), starts[row]
        for shard in range(len(firsts)):
            for k in range(firsts[shard, row], firsts[shard, row + 1]):
                if distances[k] < edge:
                    out_slots[at], out_distances[at] = slots[k], distances[k]
                    at += 1
        edges[row], starts[row + 1] = edge, at


def merge_neighbours(parts: Sequence[SketchNeighbours], offsets: np.ndarray) -> SketchNeighbours:
    """What one scan of all the shards would give, with `offsets[s]` added to shard s's slots.

    It is exact: the common edge is no farther than any shard's own, and each reported everything nearer than that.
    """
    bases = np.cumsum([0, *(len(part.slots) for part in parts)])
    firsts = np.stack([part.starts + bases[shard] for shard, part in enumerate(parts)])
    slots = np.concatenate([part.slots + np.int32(offsets[shard]) for shard, part in enumerate(parts)])
    distances = np.concatenate([part.distances for part in parts])
    edges = np.min([part.edges for part in parts], axis=0)
    out = SketchNeighbours(edges, np.zeros(len(edges) + 1, np.int64), np.empty_like(slots), np.empty_like(distances))
    _keep_nearest(firsts, slots, distances, tuple(out), np.empty(len(distances) + STRIDE, np.uint8))
    return out._replace(slots=out.slots[: out.starts[-1]], distances=out.distances[: out.starts[-1]])
