"""The second stage: each feature of the query votes for the images that hold its nearest neighbours.

Hamming embedding with multiple assignment (Jégou et al. 2008), and their correction for burstiness (2009).
"""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from retrieval.common.parallel import ordered_map
from retrieval.extraction.fingerprint import CELL_BITS
from retrieval.extraction.model import IndexModel
from retrieval.jit.kernels import kernel
from retrieval.neighbours.quantiser import NearTrees, walk
from retrieval.search.corpus import Corpus
from retrieval.search.plans import Pass
from retrieval.store.scan import SketchNeighbours
from retrieval.verification.features import NEAR_TREES, QueryFeatures

LARGE_INDEX = 30_000_000  # features. Beyond this the scan mostly waits for memory, and threads can wait side by side
MOST_THREADS = 4
# In a library of pages and screenshots, the cells of letters are hundreds of times too long, so a feature that repeats
# this often in the query does not vote. True lengths would be a surer guide, but they depend on removals and sharding.
COMMON, FEWEST_VOTERS = 16, 300


@dataclass(frozen=True, eq=False)
class Scope:
    """The images that one search runs over."""

    corpus: Corpus
    model: IndexModel
    allowed: np.ndarray | None = None  # (slots,) bool: those that may get votes, if not all
    threads: int = 1  # that may share the scan of a large index; the answer does not depend on it


def vote(scope: Scope, query: QueryFeatures, search: Pass, without: Collection[int] = ()) -> np.ndarray:
    """(slots,) float32. The slots `without` get no votes, and take no place among a feature's neighbours."""
    corpus, quantiser = scope.corpus, scope.model.quantiser
    allowed = corpus.feature_counts > 0
    if scope.allowed is not None:
        allowed &= scope.allowed
    allowed[list(without)] = False
    bits = round(np.log2(max(corpus.feature_total, 1) / search.cell_size))
    dropped = min(max(CELL_BITS - bits, 0), quantiser.depth)
    depth = quantiser.depth - dropped
    probes = min(search.probes, NEAR_TREES << depth)
    voters = query.best_rows(min(search.voters, max(int(np.count_nonzero(query.repeats < COMMON)), FEWEST_VOTERS)))
    voters = voters[query.trees[voters].argsort(kind="stable")]  # those of one tree read the same part of the tables

    def neighbours(rows: np.ndarray) -> SketchNeighbours:
        near = NearTrees(query.near_trees.take(rows, 0), query.tree_costs.take(rows, 0))
        cells = walk(quantiser, query.vectors.take(rows, 0), near, probes, depth)
        if query.cells is not None:  # a guessed descriptor can miss the cell that the true one is in
            own = query.cells[rows] >> dropped
            cells[:, -1] = np.where((cells == own[:, None]).any(1), cells[:, -1], own)
        sketches, masks = query.sketches.take(rows, 0), query.masks.take(rows, 0)
        return corpus.nearest(sketches, masks, cells << dropped, 1 << dropped, allowed)

    threads = min(scope.threads, MOST_THREADS) if corpus.feature_total > LARGE_INDEX else 1
    shares = [voters[len(voters) * i // threads : len(voters) * (i + 1) // threads] for i in range(threads)]
    found = SketchNeighbours.joined(list(ordered_map(neighbours, shares, threads)))
    return tally(found, query.weights[voters], corpus.feature_counts)


@kernel
def _add_votes(neighbours: tuple[np.ndarray, ...], weights: np.ndarray, scratch: np.ndarray, out: np.ndarray) -> None:
    """scratch: (slots, 2) int32 zeros, for the best and the sum of one feature's votes. out: (slots,) float32."""
    edges, starts, slots, distances = neighbours
    for row in range(len(edges)):
        for k in range(starts[row], starts[row + 1]):
            slot, lead = np.uint32(slots[k]), np.int64(edges[row]) - np.int64(distances[k])
            scratch[slot, 0] = max(scratch[slot, 0], lead * lead)
            scratch[slot, 1] += lead * lead
        for k in range(starts[row], starts[row + 1]):
            slot = np.uint32(slots[k])
            best = np.float32(scratch[slot, 0])
            out[slot] += weights[row] * best * best / np.float32(max(scratch[slot, 1], 1))
            scratch[slot, 0] = scratch[slot, 1] = 0


def tally(neighbours: SketchNeighbours, weights: np.ndarray, feature_counts: np.ndarray) -> np.ndarray:
    """(slots,) float32. A feature gives each image one vote, a smaller one if it is like several features there."""
    votes = np.zeros(len(feature_counts), np.float32)
    _add_votes(tuple(neighbours), weights, np.zeros((len(votes), 2), np.int32), votes)
    return votes / np.sqrt(feature_counts + np.float32(100))
