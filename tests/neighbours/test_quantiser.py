import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from retrieval import ArgumentError
from retrieval.neighbours import Quantiser, Sketcher
from retrieval.neighbours.linear import linear_map
from retrieval.neighbours.quantiser import TREE_COST, UPPER_LEVELS

POINTS = (np.random.default_rng(0).normal(size=(20_000, 14)) * np.linspace(2, 1, 14)).astype(np.float32)
QUANTISER = Quantiser.train(POINTS, trees=5, depth=10)


def cell_costs(point, depth):
    """What it costs to reach each cell: the plain recursion that the queue stands in for."""
    distances = ((QUANTISER.centres - point) ** 2).sum(1)

    def below(tree, node, level, cost):
        if level == depth:
            return [cost]
        upper = level < UPPER_LEVELS
        axis = QUANTISER.node_axes[tree, node] if upper else level
        cut = QUANTISER.node_cuts[tree, node] if upper else QUANTISER.level_cuts[tree, level]
        gap = float(QUANTISER.axes[tree, axis] @ point - cut)
        left, right = cost + max(gap, 0) ** 2, cost + min(gap, 0) ** 2
        return below(tree, 2 * node, level + 1, left) + below(tree, 2 * node + 1, level + 1, right)

    return np.concatenate([below(t, 1, 0, TREE_COST * (d - distances.min())) for t, d in enumerate(distances)])


@settings(max_examples=25)
@given(st.integers(0, 999), st.integers(0, 10), st.integers(1, 40))
def test_probes_are_the_cheapest_cells_in_order(row, depth, probes):
    costs = cell_costs(POINTS[row], depth)
    cells = QUANTISER.probe(POINTS[row : row + 1], min(probes, len(costs)), depth)[0]
    assert len(set(cells)) == len(cells)
    assert costs[cells] == pytest.approx(np.sort(costs)[: len(cells)], rel=1e-3, abs=1e-4)


@pytest.mark.parametrize("depth", [0, 3, 9])
def test_a_deep_cell_names_its_shallower_ones(depth):
    assert (QUANTISER.cells(POINTS) >> 10 - depth == QUANTISER.probe(POINTS, 3, depth)[:, 0]).all()


def test_cells_share_the_points_about_evenly():
    counts = np.bincount(QUANTISER.cells(POINTS) >> 5)
    assert len(counts) == 160 and counts.max() < 1.3 * counts.min()


def test_repeated_points_can_be_trained_on():
    quantiser = Quantiser.train(np.ones((50, 4)), trees=3, depth=4)
    assert len(set(quantiser.cells(np.ones((9, 4))))) == 1


@pytest.mark.parametrize(
    "call",
    [
        lambda: Quantiser.train(POINTS[:3], trees=5, depth=2),
        lambda: Quantiser.train(POINTS, trees=5, depth=15),
        lambda: QUANTISER.probe(POINTS, 6, depth=0),
        lambda: QUANTISER.cells(POINTS[:, :3]),
        lambda: Sketcher.train(POINTS, bits=100),
    ],
)
def test_impossible_requests_are_refused(call):
    with pytest.raises(ArgumentError):
        call()


@given(st.integers(0, 9), st.integers(1, 9), st.integers(1, 200))
def test_linear_map_is_a_matrix_product(rows, terms, columns):
    points, matrix, offset = POINTS[:rows, :terms], POINTS[:columns, :terms].T, POINTS[:columns, 0]
    assert np.allclose(linear_map(points, matrix, offset), points @ matrix + offset, atol=1e-4)


def test_hamming_distance_follows_the_angle():
    sketches = Sketcher.train(POINTS, bits=1024, whitening=0).sketch(POINTS[:100])
    units = POINTS[:100] / np.linalg.norm(POINTS[:100], axis=1, keepdims=True)
    shares = np.bitwise_count(sketches[:50] ^ sketches[50:]).sum(1) / 1024
    assert abs(shares - np.arccos((units[:50] * units[50:]).sum(1)) / np.pi).max() < 0.06
