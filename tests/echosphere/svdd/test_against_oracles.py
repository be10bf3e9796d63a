import numpy as np
import pytest
import quadprog
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.svm import OneClassSVM

from echosphere import SVDD, IncrementalSVDD
from echosphere.svdd.classifier import SVDDClassifier
from echosphere.svdd.dense import is_dense
from echosphere.svdd.path import move_to

AGREEMENT = 1e-6
KERNELS = {
    "rbf": {"kernel": "rbf", "gamma": 0.4},
    "poly": {"kernel": "poly", "gamma": 0.2, "degree": 3, "coef0": 1.0},
    "linear": {"kernel": "linear"},
}


def gram(X, Y, kernel, **settings):
    return pairwise_kernels(X, Y, metric=kernel, **settings)


def quadprog_alpha(K, C):
    n = len(K)
    constraints = np.hstack([np.ones((n, 1)), np.eye(n), -np.eye(n)])
    bounds = np.r_[1.0, np.zeros(n), np.full(n, -C)]
    # quadprog needs a definite matrix. A pull towards the last answer gives one, and fades away.
    pull, alpha = 1e-4, np.zeros(n)
    for _ in range(6):
        linear = np.diag(K) + pull * alpha
        alpha = quadprog.solve_qp(2 * K + pull * np.eye(n), linear, constraints, bounds, 1)[0]
    return alpha


def squared_distances(probes, X, alpha, settings):
    own = np.diag(gram(probes, probes, **settings))
    return own - 2 * gram(probes, X, **settings) @ alpha + alpha @ gram(X, X, **settings) @ alpha


def churn(sphere, X, rng):
    """Add all of X in small batches, forgetting at random on the way. Yields the rows held."""
    held, arrived = [], 0
    while arrived < len(X):
        batch = range(arrived, min(arrived + rng.integers(1, 4), len(X)))
        sphere.partial_fit(X[batch])
        held, arrived = held + list(batch), batch.stop
        if len(held) > 3 and rng.random() < 0.4:
            gone = rng.choice(held, rng.integers(1, 3), replace=False)
            sphere.forget(gone)
            held = [row for row in held if row not in gone]
        yield held


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("C", [0.05, 0.13, 1.0])
@pytest.mark.parametrize("cells", [2, 12])
def test_adds_and_removes_match_batch_and_a_qp_solver(kernel, C, cells):
    rng = np.random.default_rng(cells)
    X, probes = np.split(rng.normal(size=(120, cells)) * 2 / np.sqrt(cells), [100])
    settings = KERNELS[kernel]
    sphere = IncrementalSVDD(C=C, **settings)
    for held in churn(sphere, X, rng):
        batch = SVDD(C=C, **settings).fit(X[held])
        for method in ("score_samples", "decision_function"):
            ours, theirs = getattr(sphere, method)(probes), getattr(batch, method)(probes)
            np.testing.assert_allclose(ours, theirs, atol=AGREEMENT, rtol=0)
    alpha = quadprog_alpha(gram(X[held], X[held], **settings), C)
    expected = squared_distances(probes, X[held], alpha, settings)
    np.testing.assert_allclose(-sphere.score_samples(probes), expected, atol=AGREEMENT, rtol=0)
    assert sphere.arrivals_.tolist() == held
    assert sphere.dual_coef_.sum() == pytest.approx(1.0, abs=1e-12)
    np.testing.assert_array_equal(sphere.support_vectors_, X[sphere.support_])


@pytest.mark.parametrize("C", [0.021, 0.13, 1.0])
def test_gaussian_sphere_is_the_one_class_svm(C):
    rng = np.random.default_rng(1)
    X, probes = np.split(rng.normal(size=(220, 5)), [200])
    sphere = IncrementalSVDD(gamma=0.2, C=C)
    *_, held = churn(sphere, X, rng)
    peer = OneClassSVM(gamma=0.2, nu=1 / (C * len(held)), tol=1e-10).fit(X[held])
    # The peer's α are ours over C, and R² − d² is twice its margin.
    expected = 2 * C * peer.decision_function(probes)
    np.testing.assert_allclose(sphere.decision_function(probes), expected, atol=AGREEMENT, rtol=0)


@pytest.mark.parametrize("C", [0.01, 0.15, 1.0])
def test_move_to_reaches_the_optimum_over_any_rows(C):
    rng = np.random.default_rng(2)
    X = rng.normal(size=(30, 3))
    K = gram(X, X, **KERNELS["rbf"])
    alpha, held = np.zeros(30), np.zeros(30, bool)
    for wanted in [*(rng.random((20, 30)) < 0.6), np.arange(30) < 15, np.arange(30) >= 15]:
        squared_radius = move_to(K, alpha, held, wanted, C)
        held, count = wanted, wanted.sum()
        expected = np.zeros(30)
        expected[held] = 1 / count if C * count <= 1 else quadprog_alpha(K[held][:, held], C)
        np.testing.assert_allclose(alpha, expected, atol=AGREEMENT)
        nearest_support = (1 - 2 * K @ expected + expected @ K @ expected)[expected > 1e-9].min()
        assert squared_radius == pytest.approx(nearest_support, abs=AGREEMENT)
    assert move_to(K, alpha, held, np.zeros(30, bool), C) == 0.0
    assert not alpha.any()


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("jitter", [0.0, 1e-12, 1e-9, 1e-6, 1e-3])
def test_optimality_holds_on_a_grid_full_of_ties(kernel, jitter):
    rng = np.random.default_rng(3)
    X = rng.integers(-2, 3, size=(150, 2)) + jitter * rng.normal(size=(150, 2))
    sphere = IncrementalSVDD(C=0.125, **KERNELS[kernel])
    for held in churn(sphere, X, rng):
        alpha = np.zeros(len(X))
        alpha[sphere.support_] = sphere.dual_coef_
        limit = max(0.125, 1 / len(held))
        margins = sphere.radius_**2 - squared_distances(X, X, alpha, KERNELS[kernel])
        assert alpha.sum() == pytest.approx(1.0, abs=1e-10)
        assert alpha.max() <= limit + 1e-10
        assert (margins[held][alpha[held] < limit - 1e-10] > -1e-8).all()
        assert (margins[alpha > 1e-10] < 1e-8).all()


@pytest.mark.parametrize("C", [0.003, 1.0])
def test_a_dense_batch_sphere_matches_the_path(C):
    X, probes = np.split(np.random.default_rng(4).normal(size=(700, 10)), [650])
    batch, path = SVDD(gamma=0.4, C=C).fit(X), IncrementalSVDD(gamma=0.4, C=C).fit(X)
    assert is_dense(batch.ball_.kernel, X, C)
    np.testing.assert_allclose(batch.decision_function(probes), path.decision_function(probes))
    np.testing.assert_array_equal(batch.predict(X), path.predict(X))


def test_the_classifier_takes_the_least_relative_distance():
    # Balls [−1, 1] and [4, 12]. At 2, d/R is 2 against 1.5, though the first is nearer.
    model = SVDDClassifier(kernel="linear").fit([[-1], [1], [4], [12]], list("aabb"))
    assert model.predict([[1.5], [2.0]]).tolist() == ["a", "b"]
    assert model.score_samples([[2.0]]) == pytest.approx(-(1.5**2))
