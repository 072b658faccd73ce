import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import least_squares
from skimage.transform import estimate_transform

from retrieval.errors import ArgumentError, FitError
from retrieval.geometry import fit_affine, fit_homography, fit_line, fit_similarity, residuals, transform_points

SIMILARITY = np.array([[0.8, -0.6, 30], [0.6, 0.8, -20], [0, 0, 1]])
AFFINE = np.array([[-1.2, 0.3, 900], [0.1, 0.7, 15], [0, 0, 1]])
HOMOGRAPHY = np.array([[-0.9, 0.2, 700], [0.1, 1.1, 15], [9e-4, -2e-4, 1]])
FITS = [(fit_similarity, SIMILARITY, 2), (fit_affine, AFFINE, 3), (fit_homography, HOMOGRAPHY, 4)]


def noisy(truth):
    rng = np.random.default_rng(0)
    source = rng.uniform(0, 800, (60, 2))
    return source, rng.normal(transform_points(truth, source), 3)


@pytest.mark.parametrize(("fit", "truth", "minimum"), FITS)
@settings(derandomize=True, deadline=None, max_examples=40)
@given(seed=st.integers(0, 999), extra=st.integers(0, 30), unit=st.sampled_from([1e-6, 1, 1e6]), far=st.booleans())
def test_exact_pairs_are_fitted_in_any_unit_and_far_from_the_origin(fit, truth, minimum, seed, extra, unit, far):
    source = np.random.default_rng(seed).uniform(0, 800, (minimum + extra, 2))
    source, target = (source + far * 1e6) * unit, (transform_points(truth, source) + far * 1e6) * unit
    assert residuals(fit(source, target), source, target).max() < 1e-3 * unit


def test_similarity_equals_scikit_image():
    source, target = noisy(SIMILARITY)
    np.testing.assert_allclose(fit_similarity(source, target), estimate_transform("similarity", source, target).params)


def test_affine_equals_lstsq():
    source, target = noisy(AFFINE)
    expected = np.linalg.lstsq(np.column_stack([source, np.ones(len(source))]), target)[0].T
    np.testing.assert_allclose(fit_affine(source, target)[:2], expected)


def test_homography_has_the_least_squared_residuals():
    source, target = noisy(HOMOGRAPHY)

    def errors(entries):
        return (transform_points(np.append(entries, 1).reshape(3, 3), source) - target).ravel()

    least = 2 * least_squares(errors, HOMOGRAPHY.ravel()[:8], x_scale="jac").cost
    assert (residuals(fit_homography(source, target), source, target) ** 2).sum() == pytest.approx(least, rel=1e-6)


@pytest.mark.parametrize(("fit", "truth", "minimum"), FITS)
def test_degenerate_input_is_refused(fit, truth, minimum):
    source, target = noisy(truth)
    repeated, line = np.full_like(source, 0.1), source[:, :1] * [0.3, 0.7] + 5
    cases = [(source[:n], target[:n]) for n in range(minimum)] + [(repeated, target), (source, repeated)]
    for pair in cases + ([] if fit is fit_similarity else [(line, target), (source, line)]):
        with pytest.raises(FitError):
            fit(*pair)
    for pair in [(source * [1, np.nan], target), (source, target[1:]), (source[:, 0], target[:, 0]), ("a", "b")]:
        with pytest.raises(ArgumentError):
            fit(*pair)


def test_three_of_four_points_on_a_line_give_no_homography():
    points = [[0, 0], [1, 1], [2, 2], [5, 0]]
    for target in (points, [[0, 0], [1, 0], [1, 1], [0, 1]]):
        with pytest.raises(FitError):
            fit_homography(points, target)


def test_line_follows_the_principal_axis():
    points = np.random.default_rng(0).normal(size=(50, 2)) @ [[3, 2], [0, 0.5]] + [4, 9]
    along = np.linalg.svd(points - points.mean(0))[2][0]
    line = fit_line(points)
    assert line.slope == pytest.approx(along[1] / along[0])
    assert line.intercept == pytest.approx(points[:, 1].mean() - line.slope * points[:, 0].mean())


def test_vertical_and_degenerate_lines():
    line = fit_line([[2, 0], [2, 5]])
    assert line.slope == np.inf
    assert line.residuals([[5, 1]]) == [3]
    for points in (np.empty((0, 2)), [[1, 1]], [[0.1, 0.1]] * 7):
        with pytest.raises(FitError):
            fit_line(points)
