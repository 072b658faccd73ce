import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from retrieval.errors import ArgumentError
from retrieval.neighbours import KDForest, KDTree, hamming_nearest, nearest

SEARCHES = {
    "tree": lambda points, queries, k: KDTree(points, leaf_size=3).search(queries, k),
    "forest": lambda points, queries, k: KDForest(points, trees=3, leaf_size=3).search(queries, k, checks=10**6),
    "exhaustive": lambda points, queries, k: nearest(queries, points, k),
}
CLOUDS = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "ties": lambda rng, shape: rng.integers(0, 3, shape) / 10,
    "one point": lambda rng, shape: np.full(shape, 0.1),
    "heavy tails": lambda rng, shape: rng.standard_cauchy(shape) ** 3,
    "far away": lambda rng, shape: 1e7 + rng.integers(0, 50, shape),
}


@pytest.mark.parametrize("search", SEARCHES)
@settings(derandomize=True, deadline=None, max_examples=120)
@given(st.sampled_from(list(CLOUDS)), st.integers(1, 700), st.integers(1, 40), st.integers(1, 6), st.integers(0, 99))
def test_searches_equal_brute_force(search, cloud, count, dimensions, k, seed):
    both = CLOUDS[cloud](np.random.default_rng(seed), (count + 9, dimensions)).astype(np.float32)
    points, queries, k = both[:count], both[count - 1 :], min(k, count)
    found, table = SEARCHES[search](points, queries, k), cdist(queries, points)
    precision = 1e-5 if search == "forest" else 1e-12
    np.testing.assert_allclose(found.distances, np.sort(table)[:, :k], precision)
    np.testing.assert_allclose(found.distances, np.take_along_axis(table, found.indices, 1), precision)
    assert all(len(set(row)) == k for row in found.indices)


def test_the_forests_recall_grows_with_its_budget():
    rng = np.random.default_rng(0)
    both = rng.normal(size=(20_200, 64)) * 0.85 ** np.arange(64) @ np.linalg.qr(rng.normal(size=(64, 64)))[0]
    points, queries = both[200:], both[:200]
    forest, truth = KDForest(points), nearest(queries, points).indices
    few, many = ((forest.search(queries, checks=checks).indices == truth).mean() for checks in (32, 1024))
    assert few < 0.8
    assert many > 0.95


@pytest.mark.parametrize("kind", [KDTree, KDForest])
def test_later_changes_to_the_points_do_not_reach_the_index(kind):
    points = np.eye(3, dtype=np.float32 if kind is KDForest else np.float64)
    index = kind(points)
    points[:] = 0
    assert index.search([[0, 1, 0]]).distances == [[0]]


@pytest.mark.parametrize("search", SEARCHES.values())
def test_bad_input(search):
    points = np.eye(3)
    assert search(points, points[:0], 2).indices.shape == (0, 2)
    bad = [(points, points, 4), (points, points, 0), (points[:0], points, 1), (points, points[:, :2], 1)]
    for call in [*bad, (points * np.nan, points, 1), (points, points * 1e200, 1), (points, points[0], 1)]:
        with pytest.raises(ArgumentError):
            search(*call)


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.integers(1, 5), st.integers(4, 2500), st.integers(1, 4))
def test_hamming_search_equals_brute_force(words, count, k):
    both = np.random.default_rng(count).integers(0, 2**64, (count + 5, words), np.uint64)
    table = np.bitwise_count(both[count:, None] ^ both[:count]).sum(2)
    found = hamming_nearest(both[count:], both[:count], k)
    assert np.array_equal(found.indices, np.argsort(table, kind="stable")[:, :k])
    assert np.array_equal(found.distances, np.sort(table)[:, :k])


def test_hamming_search_takes_only_sketches_of_one_length():
    sketches = np.zeros((3, 2), np.uint64)
    for queries in (sketches[:, :1], sketches.astype(float), sketches[0]):
        with pytest.raises(ArgumentError):
            hamming_nearest(queries, sketches)
