"""The forest that names a vector's cell: coarse k-means clusters, each split by a k-d tree in its own axes.

The upper levels of a tree are cut node by node. Each lower level has one cut for the whole tree, on an axis of its
own, which keeps a forest of millions of cells small and lets a modest sample train it.
"""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from retrieval.common.arguments import checked
from retrieval.common.arrays import as_points
from retrieval.errors import ArgumentError
from retrieval.jit.kernels import kernel, subroutine
from retrieval.jit.vectors import larger, least, read_vector, smaller, write_vector
from retrieval.neighbours.linear import linear_map, principal_axes

UPPER_LEVELS = 8
KMEANS_ROUNDS, KMEANS_POINTS_PER_TREE = 15, 800
TREE_COST = 0.2  # weighs a further cluster's extra squared distance against squared gaps to cuts
BATCH = 288  # points whose distances to every cluster are held at once: they stay in the second-level cache
SPENT = np.int32(0x7FFFFFFF)
LANES = 16  # keys that are read at once
_ALL_SPENT = np.full(LANES, SPENT)


class NearTrees(NamedTuple):
    """The k trees whose centres are nearest to each of n points, the nearest first."""

    trees: np.ndarray  # (n, k) int32
    costs: np.ndarray  # (n, k) float32


@checked
class Quantiser(NamedTuple):
    """A cell is `tree << depth | path`, so dropping its last bits gives the cell of a shallower forest."""

    centres: np.ndarray  # (trees, d) float32
    axes: np.ndarray  # (trees, depth, d) float32
    node_axes: np.ndarray  # (trees, 2 ** upper levels) uint8; the root is node 1, and n's children 2n and 2n + 1
    node_cuts: np.ndarray  # (trees, 2 ** upper levels) float32
    level_cuts: np.ndarray  # (trees, depth) float32

    @property
    def depth(self) -> int:
        return self.axes.shape[1]

    @classmethod
    def train(cls, points: ArrayLike, trees: int = 256, depth: int = 16, *, seed: int = 0) -> Self:
        """Fit `trees * 2 ** depth` cells of about equal shares within each tree to a sample of (n, d) points."""
        points = as_points(points, "points", dtype=np.float32)
        if not (1 <= trees <= len(points) and 1 <= depth <= points.shape[1] and trees << depth <= 1 << 31):
            raise ArgumentError("a quantiser needs a point per tree, a dimension per level, and at most 2**31 cells")
        centres = _kmeans(points, trees, np.random.default_rng(seed))
        owners = _nearest(points, centres)
        grown = [_grow_tree(points[owners == tree], depth) for tree in range(trees)]
        return cls(centres, *(np.array(part) for part in zip(*grown, strict=True)))

    def cells(self, points: ArrayLike) -> np.ndarray:
        """(n,) uint32: the deepest cell that holds each point."""
        return self.probe(points, 1)[:, 0]

    def probe(self, points: ArrayLike, probes: int, depth: int | None = None) -> np.ndarray:
        """(n, probes) uint32: the cells at `depth` most likely to hold each point's neighbours, its own first."""
        points = as_points(points, "points", self.centres.shape[1], dtype=np.float32)
        depth = self.depth if depth is None else depth
        if not (0 <= depth <= self.depth and 1 <= probes <= min(len(self.centres) << depth, 1024)):
            raise ArgumentError(f"give a depth up to {self.depth}, and from 1 to 1024 probes but no more than cells")
        return walk(self, points, near_trees(self, points, min(probes, len(self.centres))), probes, depth)


def near_trees(quantiser: Quantiser, points: np.ndarray, count: int) -> NearTrees:
    near = NearTrees(np.empty((len(points), count), np.int32), np.empty((len(points), count), np.float32))
    for rows, distances in _distances(points, quantiser.centres):
        keys = np.empty((count, LANES), np.int32)
        _choose_trees(distances, distances.view(np.int32), keys, near.trees[rows], near.costs[rows])
    return near


def walk(quantiser: Quantiser, points: np.ndarray, near: NearTrees, probes: int, depth: int) -> np.ndarray:
    """`Quantiser.probe` within some trees, which must have so many cells. It checks nothing."""
    out, size = np.empty((len(points), probes), np.uint32), near.trees.shape[1] + probes * depth + LANES
    queue = np.empty(size, np.int32), np.empty(size, np.float32), np.empty(size, np.int64)
    local = np.empty((near.trees.shape[1], quantiser.depth), np.float32)
    order = near.trees[:, 0].astype(np.uint16).argsort(kind="stable")  # a tree's axes then stay in the cache
    _best_bins_first(points, order, tuple(near), quantiser[1:], depth, queue, local, out)
    return out


def _distances(points: np.ndarray, centres: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    """Batches of rows, each with its squared distances: a column for each point, filled up to a multiple of LANES."""
    terms = np.column_stack([-2 * centres, np.einsum("ij,ij->i", centres, centres)])
    for start in range(0, len(points), BATCH):
        batch = points[start : start + BATCH]
        columns = np.ones((terms.shape[1], -(-len(batch) // LANES) * LANES), np.float32)
        columns[:-1, : len(batch)] = batch.T
        yield slice(start, start + BATCH), linear_map(terms, columns, np.einsum("ij,ij->j", columns[:-1], columns[:-1]))


def _nearest(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    return np.concatenate([distances.argmin(0) for _, distances in _distances(points, centres)])[: len(points)]


def _kmeans(points: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    sample = points[rng.choice(len(points), min(len(points), count * KMEANS_POINTS_PER_TREE), replace=False)]
    centres = sample[:count].copy()
    for _ in range(KMEANS_ROUNDS):
        owners = _nearest(sample, centres)
        for cluster in np.unique(owners):
            centres[cluster] = sample[owners == cluster].mean(0)
    return centres


def _grow_tree(points: np.ndarray, depth: int) -> tuple[np.ndarray, ...]:
    """One tree's rows of `axes`, `node_axes`, `node_cuts` and `level_cuts`."""
    axes = np.ascontiguousarray(principal_axes(points)[1][:, :depth].T, np.float32)
    local, upper = points @ axes.T, min(depth, UPPER_LEVELS)
    node_axes, node_cuts = np.zeros(1 << upper, np.uint8), np.zeros(1 << upper, np.float32)
    level_cuts = np.median(local, axis=0) if len(points) else np.zeros(depth, np.float32)
    held = {1: local[:, :upper]}
    for node in range(1, 1 << upper):
        here = held.pop(node)
        axis = node_axes[node] = here.var(0).argmax() if len(here) > 1 else node.bit_length() - 1
        node_cuts[node] = np.median(here[:, axis]) if len(here) > 1 else level_cuts[axis]
        right = here[:, axis] > node_cuts[node]
        held[2 * node], held[2 * node + 1] = here[~right], here[right]
    return axes, node_axes, node_cuts, level_cuts


@subroutine
def _key(cost: float, slot: int, mask: int) -> np.int32:
    """A cost's bits, which order as integers, with the last few replaced by its place in the queue."""
    return np.int32(np.float32(cost).view(np.int32) & ~mask | slot)


@subroutine
def _mask_for(slots: int) -> int:
    mask = 1
    while mask < slots:
        mask = 2 * mask + 1
    return mask


@subroutine
def _cheapest(keys: np.ndarray, count: int) -> np.int32:
    """At these lengths a scan of vectors beats a heap. LANES spent keys must follow the last."""
    lanes = read_vector(keys, 0, LANES)
    for first in range(LANES, count, LANES):
        lanes = smaller(lanes, read_vector(keys, first, LANES))
    return least(lanes)


@kernel
def _choose_trees(
    distances: np.ndarray, bits: np.ndarray, keys: np.ndarray, trees: np.ndarray, costs: np.ndarray
) -> None:
    """Fill the arrays of NearTrees by insertion sort, for LANES points at once and without a branch.

    distances: (trees, points), and the same as int32. keys: (k, LANES) scratch.
    """
    mask = _mask_for(len(bits) - 1)
    for first in range(0, len(trees), LANES):
        for k in range(len(keys)):
            write_vector(keys, k * LANES, read_vector(_ALL_SPENT, 0, LANES))
        for tree in range(len(bits)):
            moving = (read_vector(bits, tree * bits.shape[1] + first, LANES) & ~mask) + tree
            for k in range(len(keys)):
                held = read_vector(keys, k * LANES, LANES)
                write_vector(keys, k * LANES, smaller(held, moving))
                moving = larger(held, moving)
        for row in range(first, smaller(first + LANES, len(trees))):
            for k in range(len(keys)):
                trees[row, k] = keys[k, row - first] & mask
                gap = distances[trees[row, k], row] - distances[trees[row, 0], row]
                costs[row, k] = larger(np.float32(TREE_COST) * gap, 0)


@kernel
def _best_bins_first(
    points: np.ndarray,
    order: np.ndarray,
    near: tuple[np.ndarray, ...],
    forest: tuple[np.ndarray, ...],
    depth: int,
    queue: tuple[np.ndarray, ...],
    local: np.ndarray,
    out: np.ndarray,
) -> None:
    """Walk each point's near trees from one queue of unexplored branches (Beis and Lowe 1997).

    local: scratch for the point in each of those trees' axes. out: (n, probes) cells.
    """
    (trees, tree_costs), (axes, node_axes, node_cuts, level_cuts), (keys, costs, branches) = near, forest, queue
    mask = _mask_for(len(keys))
    for row in order:
        for first in range(0, len(keys) - LANES + 1, LANES):
            write_vector(keys, first, read_vector(_ALL_SPENT, 0, LANES))
        count = trees.shape[1]
        for k in range(count):
            keys[k], costs[k], branches[k] = _key(tree_costs[row, k], k, mask), tree_costs[row, k], k << 32 | 1
        for probe in range(out.shape[1]):
            slot = _cheapest(keys, count) & mask
            keys[slot], cost, k, node = SPENT, costs[slot], branches[slot] >> 32, branches[slot] & 0xFFFFFFFF
            tree, level = trees[row, k], 0
            if node == 1:
                for axis in range(smaller(axes.shape[1], max(depth, UPPER_LEVELS))):
                    total = np.float32(0)
                    for i in range(points.shape[1]):
                        total += axes[tree, axis, i] * points[row, i]
                    local[k, axis] = total
            while node >> level > 1:
                level += 1
            for below in range(level, depth):
                if below < UPPER_LEVELS:
                    gap = local[k, node_axes[tree, node]] - node_cuts[tree, node]
                else:
                    gap = local[k, below] - level_cuts[tree, below]
                node = 2 * node + (gap > 0)
                costs[count], branches[count] = cost + gap * gap, k << 32 | node ^ 1
                keys[count] = _key(costs[count], count, mask)
                count += 1
            out[row, probe] = (tree - 1 << depth) + node
