"""Inputs on which sphere solvers are known to fail."""

import numpy as np
import pytest
from sklearn.exceptions import NotFittedError

from echosphere import SVDD, IncrementalSVDD, InputError, memory
from echosphere.errors import LimitError
from echosphere.svdd.boundary import SIZE


def one_at_a_time(X, **settings):
    sphere = IncrementalSVDD(**settings)
    for row in np.asarray(X, float):
        sphere.partial_fit(row[None])
    return sphere


def all_at_once(X, **settings):
    return SVDD(**settings).fit(X)


@pytest.fixture(params=[all_at_once, one_at_a_time])
def fit(request):
    return request.param


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("gamma", [1e-3, 1.0, 50.0])
def test_samples_on_the_boundary_are_inside(fit, rng, gamma):
    X = rng.normal(size=(50, 256))
    X /= np.linalg.norm(X, axis=1, keepdims=True)
    assert (fit(X, gamma=gamma, C=1 / (0.01 * 50)).predict(X) == 1).all()


@pytest.mark.parametrize("kernel", ["rbf", "poly", "linear"])
@pytest.mark.parametrize("X", [[[1, 2]], [[1, 2], [3, 5]], [[1, 2]] * 5])
def test_one_two_or_equal_rows_are_accepted(fit, kernel, X):
    sphere = fit(X, kernel=kernel)
    assert (sphere.predict(X) == 1).all()
    assert sphere.predict([[9, -9]]) == -1


def test_c_below_one_over_n_counts_as_one_over_n(fit, rng):
    X = rng.normal(size=(30, 3))
    for count in (1, 2, 7, 20):
        np.testing.assert_allclose(fit(X[:count], gamma=0.3, C=0.05).dual_coef_, 1 / count)
    assert fit(X, gamma=0.3, C=0.05).dual_coef_.max() == pytest.approx(0.05)


def test_radius_without_a_free_support_vector_comes_from_the_bounds(fit):
    X = [[-2], [-1], [1], [2]]
    sphere = fit(X, kernel="linear", C=0.5)
    assert sphere.radius_**2 == pytest.approx((1 + 4) / 2)
    assert sphere.predict(X).tolist() == [-1, 1, 1, -1]
    assert SVDD(kernel="linear", nu=1).fit(X).radius_ == pytest.approx(1.0)


def test_a_support_vector_added_again_and_nudged(rng):
    X = rng.normal(size=(40, 3))
    sphere = one_at_a_time(X, gamma=0.5, C=0.1)
    again = np.vstack([X[sphere.support_] + shift for shift in (0.0, 1e-9, 0.0, -1e-9)])
    for row in again:
        sphere.partial_fit(row[None])
    both = SVDD(gamma=0.5, C=0.1).fit(np.vstack([X, again]))
    np.testing.assert_allclose(sphere.decision_function(X), both.decision_function(X), atol=1e-6)


@pytest.mark.parametrize("kernel", ["linear", "poly"])
def test_rows_of_unequal_norm(fit, rng, kernel):
    X = rng.normal(size=(60, 4)) * rng.uniform(0.1, 5, size=(60, 1))
    sphere = fit(X, kernel=kernel, gamma=0.1, degree=2, C=0.3)
    features = X if kernel == "linear" else 0.1 * np.einsum("ni,nj->nij", X, X).reshape(60, -1)
    centre = sphere.dual_coef_ @ features[sphere.support_]
    free = sphere.support_[sphere.dual_coef_ < 0.3 - 1e-9]
    assert len(free) > 0
    np.testing.assert_allclose(np.linalg.norm(features[free] - centre, axis=1), sphere.radius_)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_close_rows_far_from_the_origin(fit, rng, kernel):
    X, probes = np.split(rng.integers(0, 4, size=(50, 6)).astype(float), [30])
    near, far = (fit(X + shift, kernel=kernel, gamma=0.2, C=0.15) for shift in (0.0, 1e8))
    expected = near.decision_function(probes)
    np.testing.assert_allclose(far.decision_function(probes + 1e8), expected, atol=1e-8)


@pytest.mark.parametrize("kernel", ["linear", "poly"])
@pytest.mark.parametrize("place", [0, 10])
def test_a_forgotten_wild_sample_leaves_no_trace(rng, kernel, place):
    X = rng.normal(size=(30, 3))
    settings = {"kernel": kernel, "gamma": 0.3, "C": 0.3}
    sphere = one_at_a_time(np.insert(X, place, 1e8, axis=0), **settings).forget(place)
    expected = SVDD(**settings).fit(X).decision_function(X)
    np.testing.assert_allclose(sphere.decision_function(X), expected, atol=1e-6)


def test_no_drift_over_100_000_updates(rng):
    X, window, batch = rng.normal(size=(50_040, 3)), 40, 10
    sphere = IncrementalSVDD(gamma=0.5, C=0.06).fit(X[:window])
    for start in range(window, len(X), batch):
        sphere.partial_fit(X[start : start + batch])
        sphere.forget(np.arange(start - window, start - window + batch))
    expected = SVDD(gamma=0.5, C=0.06).fit(X[-window:]).decision_function(X[:200])
    np.testing.assert_allclose(sphere.decision_function(X[:200]), expected, atol=1e-9)
    assert len(sphere.sphere_.arrivals) < 3 * window


def test_a_damaged_factor_is_found_and_rebuilt(rng):
    X = rng.normal(size=(1000, 30))
    sphere = IncrementalSVDD(gamma=0.1, C=1.0).fit(X[:20])
    arrays = sphere.sphere_.arrays
    arrays.factor[0, : int(arrays.scalars[SIZE])] *= 1.001
    sphere.partial_fit(X[20:21])
    expected = SVDD(gamma=0.1, C=1.0).fit(X[:21]).decision_function(X)
    assert np.abs(sphere.decision_function(X) - expected).max() > 1e-8
    for arrival in range(21, 3000):
        sphere.partial_fit(X[[21 + arrival % 900]]).forget(arrival)
    np.testing.assert_allclose(sphere.decision_function(X), expected, atol=1e-10)


def test_earlier_samples_stay_known(rng):
    corners = 10.0 * np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    groups = [corner + rng.normal(size=(25, 2)) for corner in corners]
    sphere = IncrementalSVDD(gamma=0.1, C=1.0)
    sphere.partial_fit(np.vstack(groups[:2])).partial_fit(np.vstack(groups[2:]))
    assert (sphere.predict(np.vstack(groups)) == 1).all()
    assert sphere.predict([[5.0, 5.0]]) == -1


def test_forgetting_everything_and_starting_again(rng):
    X = rng.normal(size=(20, 2))
    sphere = IncrementalSVDD(gamma=1.0, C=0.3).fit(X[:10]).forget(range(10))
    with pytest.raises(NotFittedError, match="forgotten"):
        sphere.predict(X)
    sphere.partial_fit(X[10:])
    batch = SVDD(gamma=1.0, C=0.3).fit(X[10:])
    assert sphere.support_.tolist() == (batch.support_ + 10).tolist()
    assert sphere.radius_ == pytest.approx(batch.radius_)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda sphere: sphere.forget([3, 99]), "sample 99 is not held"),
        (lambda sphere: sphere.forget([0.5]), "integers"),
        (lambda sphere: sphere.partial_fit(np.array([[0.0, np.nan]])), "NaN"),
        (lambda sphere: sphere.partial_fit(np.zeros((1, 3))), "3 features"),
        (lambda sphere: sphere.partial_fit(np.array([[0, 0], [0, 1e200]])), "row 1.*overflow"),
        (lambda sphere: sphere.partial_fit(np.array([[0.0, 1e90]])), "polynomial kernel overflows"),
    ],
)
def test_bad_input_changes_nothing(rng, call, cause):
    X = rng.normal(size=(20, 2))
    sphere = IncrementalSVDD(kernel="poly", C=0.3).fit(X)
    before = sphere.decision_function(X)
    with pytest.raises(ValueError, match=cause):
        call(sphere)
    np.testing.assert_array_equal(sphere.decision_function(X), before)
    assert sphere.partial_fit(X[:1]).arrivals_.tolist() == list(range(21))


def test_an_update_too_large_for_memory_changes_nothing(rng, monkeypatch):
    X = rng.normal(size=(30_000, 20))
    sphere = IncrementalSVDD(gamma=0.5, C=0.3).fit(X[:20])
    monkeypatch.setattr(memory, "available_bytes", lambda: 0)
    with pytest.raises(LimitError, match="on its boundary"):
        sphere.partial_fit(X[20:])
    sphere.partial_fit(X[20:25])
    expected = SVDD(gamma=0.5, C=0.3).fit(X[:25]).decision_function(X[:50])
    np.testing.assert_allclose(sphere.decision_function(X[:50]), expected, atol=1e-9)
    assert sphere.arrivals_.tolist() == list(range(25))


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"kernel": "sigmoid"}, "not positive definite"),
        ({"kernel": "poly", "coef0": -1.0}, "not positive definite"),
        ({"kernel": "cubic"}, "kernel must be one of"),
        ({"gamma": -1.0}, "gamma must be a positive"),
        ({"C": 0.0}, "C must be a positive"),
        ({"nu": 1.5}, "nu must be"),
        ({"nu": 0.5, "C": 1.0}, "not both"),
    ],
)
def test_bad_settings_are_named(settings, cause):
    with pytest.raises(InputError, match=cause):
        SVDD(**settings).fit([[0.0], [1.0]])
