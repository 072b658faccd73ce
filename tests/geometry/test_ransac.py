import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from retrieval.errors import ArgumentError, FitError
from retrieval.geometry import Model, fit_affine, ransac, residuals, transform_points

TRUTHS = {
    "similarity": [[0.8, -0.6, 30], [0.6, 0.8, -20], [0, 0, 1]],
    "affine": [[-1.2, 0.3, 900], [0.1, 0.7, 15], [0, 0, 1]],
    "homography": [[-0.9, 0.2, 700], [0.1, 1.1, 15], [6e-4, -2e-4, 1]],
}


def planted(name, seed=0, inliers=60, outliers=140, noise=0.5):
    rng = np.random.default_rng(seed)
    source = rng.uniform(0, 800, (inliers + outliers, 2))
    target = rng.normal(transform_points(TRUTHS[name], source), noise)
    target[inliers:] = rng.uniform(0, 800, (outliers, 2))
    return source, target


@pytest.mark.parametrize("name", TRUTHS)
@settings(derandomize=True, deadline=None, max_examples=50)
@given(seed=st.integers(0, 2**70))
def test_a_planted_transform_is_found_among_outliers(name, seed):
    source, target = planted(name, seed)
    found = ransac(name, source, target, tolerance=3, seed=seed)
    assert residuals(found.model, source[:60], transform_points(TRUTHS[name], source[:60])).mean() < 0.5
    assert found.inliers[:60].all()
    assert np.array_equal(found.inliers, residuals(found.model, source, target) < 3)


def test_the_result_is_the_least_squares_fit_of_its_inliers():
    source, target = planted("affine")
    found = ransac("affine", source, target, tolerance=3)
    np.testing.assert_allclose(found.model, fit_affine(source[found.inliers], target[found.inliers]))


def test_a_users_model_takes_the_same_course_as_the_built_in_one():
    data = planted("affine")
    own = ransac(Model(3, fit_affine, residuals), *data, tolerance=3, seed=5)
    built_in = ransac("affine", *data, tolerance=3, seed=5)
    assert own.trials == built_in.trials
    np.testing.assert_allclose(own.model, built_in.model)


def test_a_users_model_may_decline_samples_and_give_signed_residuals():
    values = np.array([5, 5.1, 4.9, 5, -40, np.nan, 70])
    model = Model(1, lambda rows: None if rows[0] < 0 else rows.mean(), lambda mean, rows: rows - mean)
    found = ransac(model, values, tolerance=0.5)
    assert found.model == pytest.approx(5)
    assert found.inliers.tolist() == [True] * 4 + [False] * 3


def test_line():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 100, 100)
    points = np.column_stack([x, np.where(np.arange(100) < 40, rng.normal(2 * x + 1, 0.2), rng.uniform(0, 200, 100))])
    line = ransac("line", points, tolerance=0.5).model
    assert (line.slope, line.intercept) == pytest.approx((2, 1), abs=0.2)


def test_it_stops_as_soon_as_it_is_confident():
    assert ransac("homography", *planted("homography", outliers=0, noise=0), tolerance=3).trials == 1
    half = ransac("homography", *planted("homography", outliers=60), tolerance=3, confidence=0.99)
    assert half.trials == np.ceil(np.log(0.01) / np.log(1 - 0.5**4))


def test_a_minimal_set_is_enough():
    assert ransac("homography", *planted("homography", inliers=4, outliers=0), tolerance=3).inliers.all()


def test_rows_that_are_not_finite_are_outliers():
    source, target = planted("homography", outliers=20)
    source[0, 0], target[1, 1], target[2, 0] = np.nan, np.inf, 1e300
    inliers = ransac("homography", source, target, tolerance=3).inliers
    assert not inliers[:3].any()
    assert inliers[3:60].all()


def test_failure_is_explicit():
    source, target = planted("homography", inliers=0)
    line = source[:, :1] * [1, 2]
    for data in [
        (source, target),
        (source[:3], target[:3]),
        (line, line),
        (source * 0, target),
        (source * np.nan,) * 2,
    ]:
        with pytest.raises(FitError):
            ransac("homography", *data, tolerance=1)
    with pytest.raises(FitError, match="100 are needed"):
        ransac("affine", *planted("affine"), tolerance=3, min_inliers=100)


@pytest.mark.parametrize(
    "options", [{"tolerance": 0}, {"tolerance": np.nan}, {"confidence": 1}, {"max_trials": 0}, {"seed": -1}]
)
def test_bad_options(options):
    with pytest.raises(ArgumentError):
        ransac("affine", *planted("affine"), **{"tolerance": 3} | options)


def test_bad_calls():
    source, target = planted("affine")
    short = Model(3, fit_affine, lambda *_: [0.0])
    for call in [("circle", source), ("line", source, target), ("affine", source), (short, source, target), (short,)]:
        with pytest.raises(ArgumentError):
            ransac(*call, tolerance=3)
