from dataclasses import replace

import numpy as np
import pytest
from scipy.integrate import dblquad
from scipy.stats import multivariate_normal

from retrieval.errors import ArgumentError
from retrieval.matching import (
    AnisotropicRootSift,
    Direct,
    Distribution,
    Exponential,
    Gaussian,
    GeneratorSet,
    HarrisNcc,
    HybridRootSift,
    IsotropicRootSift,
    PowerLaw,
    max_prob,
    tyler,
)


def covariance(n):
    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(n, n)))[0]
    variances = np.geomspace(1, 10, n)
    return turn * (variances / variances.mean()) @ turn.T


def models(n):
    spreads = (Gaussian(), Exponential(), PowerLaw())
    points = [kind(spread, scale=3, centre=5) for kind in (GeneratorSet, Direct) for spread in spreads]
    shaped = [kind(covariance=covariance(n)) for kind in (AnisotropicRootSift, HybridRootSift)]
    return [*points, HarrisNcc(), IsotropicRootSift(), *shaped]


def name(model):
    return f"{type(model).__name__}-{getattr(model, 'points', '')}"


def test_the_gaussian_pair_is_jointly_gaussian():
    model = GeneratorSet(chi=0.5, scale=2, centre=0)
    a, b, _ = model.sample(1, 1)
    joint = multivariate_normal(cov=[[5, 4], [4, 5]]).logpdf([a[0, 0], b[0, 0]])
    alone = multivariate_normal(cov=5).logpdf([a[0, 0], b[0, 0]]).sum()
    assert model.log_ratios(a, b)[0, 0] == pytest.approx(joint - alone)


@pytest.mark.parametrize("kind", [IsotropicRootSift, AnisotropicRootSift, HybridRootSift])
def test_unit_length_densities_equal_the_integral_over_both_lengths(kind):
    signal = np.eye(3) if kind is IsotropicRootSift else covariance(3)
    total = signal + 0.25 * (np.eye(3) if kind is HybridRootSift else signal)
    model = kind(chi=0.5) if kind is IsotropicRootSift else kind(chi=0.5, covariance=signal)
    a, b, _ = model.sample(2, 3)

    def integral(u, v, shared):
        precision = np.linalg.inv(np.block([[total, shared], [shared, total]]))

        def density(r, s):
            x = np.concatenate([r * u, s * v])
            return (r * s) ** 2 * np.exp(-x @ precision @ x / 2)

        return dblquad(density, 0, 12, 0, 12, epsrel=1e-5)[0] * np.linalg.det(precision) ** 0.5

    expected = [np.log(integral(a[0], v, signal) / integral(a[0], v, 0 * signal)) for v in b]
    np.testing.assert_allclose(model.log_ratios(a, b)[0], expected, atol=1e-4)


@pytest.mark.parametrize("n", [1, 2, 3, 128, 1000])
@pytest.mark.parametrize("blur", [1e-5, 0.05, 1])
def test_the_numerical_blur_equals_the_gaussians_closed_form(n, blur):
    radii = Gaussian().radius(np.linspace(0.001, 0.999, 50), n) * np.hypot(1, blur)
    numerical = Distribution.log_blurred(Gaussian(), radii, blur, n)
    np.testing.assert_allclose(numerical, Gaussian().log_blurred(radii, blur, n), atol=1e-3, rtol=1e-5)


@pytest.mark.parametrize("model", models(3), ids=name)
def test_densities_agree_with_samples(model):
    # Among true pairs, ratios in any range are as common as among unrelated pairs weighted by their ratio.
    model = replace(model, chi=0.6)
    a, b, pairs = model.sample(2500, 3)
    ratios, edges = model.log_ratios(a, b), [-np.inf, 0, 1, 2, 3]
    true = np.histogram(ratios[tuple(pairs.T)], edges)[0] / len(pairs)
    weighted = np.histogram(ratios[ratios < 3], edges, weights=np.exp(ratios[ratios < 3]))[0] / ratios.size
    np.testing.assert_allclose(true, weighted, atol=0.035)


@pytest.mark.parametrize("model", models(16), ids=name)
@pytest.mark.parametrize("chi", [0.02, 0.3])
def test_noise_and_outliers_are_estimated_from_the_sets_alone(model, chi):
    truth = replace(model, chi=chi, outlier_rate=0.3)
    sample = truth.sample((250, 200), 16)
    blank = type(model)(model.points) if hasattr(model, "points") else type(model)()
    fitted = blank.fit(sample.a, sample.b)
    assert fitted.chi == pytest.approx(chi, rel=0.2)
    assert fitted.outlier_rate == pytest.approx(0.3, abs=0.1)
    assert sample.hits(max_prob(sample.a, sample.b, fitted).pairs) > 0.9 * len(sample.pairs)


def test_samples_are_seeded_and_have_the_stated_form():
    a, b, pairs = HarrisNcc(chi=0.1, outlier_rate=0.5).sample((400, 300), 9, seed=3)
    assert (a.shape, b.shape) == ((400, 9), (300, 9))
    assert len(pairs) == pytest.approx(150, abs=25)
    np.testing.assert_allclose([b.sum(1), (b * b).sum(1) - 1], 0, atol=1e-12)
    assert np.array_equal(a, HarrisNcc(chi=0.1, outlier_rate=0.5).sample((400, 300), 9, seed=3).a)


def test_tyler_finds_the_covariance_and_survives_few_points():
    points = np.random.default_rng(0).multivariate_normal(np.zeros(5), covariance(5), 20_000)
    np.testing.assert_allclose(tyler(points, shrinkage=0), covariance(5), atol=0.05)
    assert np.linalg.eigvalsh(tyler(points[:2])).min() > 0.1


@pytest.mark.parametrize(
    "call",
    [
        lambda: GeneratorSet(chi=0),
        lambda: GeneratorSet(outlier_rate=1),
        lambda: GeneratorSet(scale=-1),
        lambda: GeneratorSet("gaussian"),
        lambda: PowerLaw(0),
        lambda: Direct().sample(3, 2),
        lambda: Direct(chi=1, centre=[1, 2, 3]).sample(3, 2),
        lambda: HybridRootSift(chi=1).sample(3, 2),
        lambda: HybridRootSift(chi=1, covariance=-np.eye(2)).sample(3, 2),
        lambda: IsotropicRootSift().fit(np.zeros((2, 3)), np.eye(3)),
        lambda: tyler(np.eye(3)[:2], shrinkage=0),
    ],
)
def test_bad_parameters(call):
    with pytest.raises(ArgumentError):
        call()
