from itertools import permutations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.special import softmax

from retrieval import matching
from retrieval.errors import ArgumentError
from retrieval.matching import GeneratorSet, bipartite, greedy, max_expect, max_prob, pair_probabilities, posterior

quick = settings(derandomize=True, deadline=None, max_examples=40)
sizes, seeds = st.tuples(st.integers(1, 6), st.integers(1, 6)), st.integers(0, 999)
KINDS = [GeneratorSet, matching.Direct, matching.HarrisNcc, matching.IsotropicRootSift]


def assignments(rows, columns):
    """Every assignment, as a stack of tables of 0 and 1."""
    if rows > columns:
        return assignments(columns, rows).transpose(0, 2, 1)
    return np.eye(columns)[list(permutations(range(columns), rows))]


def totals(table):
    return (assignments(*table.shape) * table).sum((1, 2))


def total(table, matches):
    assert len(set(matches.pairs[:, 0])) == len(set(matches.pairs[:, 1])) == min(table.shape)
    assert (np.diff(matches.scores) <= 0).all()
    return table[tuple(matches.pairs.T)].sum()


def summed_over_assignments(log_weights):
    return np.tensordot(softmax(totals(log_weights)), assignments(*log_weights.shape), 1)


@quick
@given(sizes, seeds, st.booleans(), st.sampled_from([2, 20]))
def test_bipartite_equals_brute_force(size, seed, squared, dimensions):
    a, b, _ = GeneratorSet(chi=1).sample(size, dimensions, seed)
    table = cdist(a, b) ** (1 + squared)
    assert total(table, bipartite(a, b, squared=squared)) == pytest.approx(totals(table).min())


@quick
@given(sizes, seeds, st.sampled_from([0.1, 3, 1e4]))
def test_probabilities_equal_brute_force_however_far_apart_the_weights(size, seed, spread):
    rng = np.random.default_rng(seed)
    log_weights = spread * rng.integers(-2, 3, size) + rng.normal(size=size)
    np.testing.assert_allclose(pair_probabilities(log_weights), summed_over_assignments(log_weights), atol=1e-9)


@pytest.mark.parametrize("kind", KINDS)
@quick
@given(sizes, seeds, st.sampled_from([0, 0.3]))
def test_max_prob_and_max_expect_equal_brute_force(kind, size, seed, rate):
    model = kind(chi=0.6, outlier_rate=rate)
    a, b, _ = model.sample(size, 3, seed)
    true = (1 - rate) * np.exp(model.log_ratios(a, b))
    log_weights = np.log(true + rate)
    assert total(log_weights, max_prob(a, b, model)) == pytest.approx(totals(log_weights).max())
    chances = summed_over_assignments(log_weights) * true / (true + rate)
    found = max_expect(a, b, model)
    assert total(chances, found) == pytest.approx(totals(chances).max())
    np.testing.assert_allclose(found.scores, chances[tuple(found.pairs.T)], atol=1e-9)
    np.testing.assert_allclose(posterior(a, b, model), chances, atol=1e-9)
    np.testing.assert_allclose(posterior(a, b, model, block=6), chances, atol=1e-9)


def test_max_prob_is_least_squared_distance_for_equal_gaussian_sets():
    model = GeneratorSet(chi=0.4, outlier_rate=0)
    a, b, _ = model.sample(80, 3)
    assert sorted(max_prob(a, b, model).pairs.tolist()) == sorted(bipartite(a, b, squared=True).pairs.tolist())


def test_posteriors_predict_the_hits():
    model = GeneratorSet(chi=0.3, outlier_rate=0.25, scale=1, centre=0)
    samples = [model.sample((6, 8), 2, seed) for seed in range(500)]
    found = [max_expect(sample.a, sample.b, model) for sample in samples]
    hits = sum(sample.hits(matches.pairs) for sample, matches in zip(samples, found, strict=True))
    assert sum(matches.scores.sum() for matches in found) == pytest.approx(hits, rel=0.05)


def test_twenty_points_are_solved_exactly():
    model = GeneratorSet(chi=0.3, outlier_rate=0)
    chances = posterior(*model.sample(20, 2)[:2], model)
    np.testing.assert_allclose([chances.sum(0), chances.sum(1)], 1)


def test_blocks_take_large_sets_about_as_well_as_max_prob():
    model = GeneratorSet(chi=0.15, outlier_rate=0.1)
    sample = model.sample((300, 280), 4)
    hits = sample.hits(max_expect(sample.a, sample.b, model, block=10).pairs)
    assert hits >= 0.95 * sample.hits(max_prob(sample.a, sample.b, model).pairs) > 100


@quick
@given(st.integers(1, 50), st.integers(2, 50), st.sampled_from([2, 20]), st.sampled_from([0.8, 0.95, None]))
def test_greedy_equals_brute_force(count_a, count_b, dimensions, ratio):
    a, b, _ = GeneratorSet(chi=0.5).sample((count_a, count_b), dimensions)
    table = cdist(a, b)
    passed = [(i, row.argmin()) for i, row in enumerate(table) if row.min() < (ratio or 2) * np.sort(row)[1]]
    assert sorted(map(tuple, greedy(a, b, ratio=ratio, unique=False).pairs)) == passed
    best = [pair for pair in passed if table[pair] == min(table[other] for other in passed if other[1] == pair[1])]
    assert sorted(map(tuple, greedy(a, b, ratio=ratio).pairs)) == best


def test_greedy_drops_a_point_with_two_equal_partners():
    assert len(greedy([[1, 1]], [[1, 1], [1, 1]]).pairs) == 0


@pytest.mark.parametrize("method", [greedy, bipartite, max_prob, max_expect])
def test_small_and_bad_sets(method):
    points = np.eye(3)
    assert method(points[:0], points).pairs.shape == method(points, points[:0]).pairs.shape == (0, 2)
    assert method(points[:1], points[:1]).pairs.tolist() == [[0, 0]]
    assert sorted(method(points, points[::-1]).pairs.tolist()) == [[0, 2], [1, 1], [2, 0]]
    for other in (points[:, :2], points * np.nan, points[0]):
        with pytest.raises(ArgumentError):
            method(points, other)


def test_limits():
    for method, first, second in [
        (max_expect, 25, 25),
        (max_expect, 20, 40),
        (bipartite, 5001, 5000),
        (max_prob, 6000, 6000),
    ]:
        with pytest.raises(ArgumentError, match=f"{first:,}"):
            method(np.ones((first, 2)), np.ones((second, 2)))
