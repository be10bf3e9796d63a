import numpy as np
import pytest
from sklearn.datasets import make_circles
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.svm import SVC

from echosphere.svm import Separability


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly"])
def test_hull_distance_is_twice_the_hard_margin(kernel):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(900, 5))
    X = X[np.abs(X[:, 0]) > 0.2]
    y, settings = X[:, 0] > 0, {"gamma": 0.3, "degree": 2, "coef0": 1.0}
    svc = SVC(kernel=kernel, C=1e8, tol=1e-8, **settings).fit(X, y)
    K = pairwise_kernels(svc.support_vectors_, metric=kernel, filter_params=True, **settings)
    margin = 1 / np.sqrt(svc.dual_coef_[0] @ K @ svc.dual_coef_[0])
    test = Separability(kernel=kernel, **settings).fit(X, y)
    assert test.distances_[0, 1] == pytest.approx(2 * margin, rel=1e-4)
    assert test.separable_[0, 1]
    assert test.overlaps_[0, 1] == 0


def test_rings_are_separable_only_with_a_kernel():
    X, y = make_circles(200, factor=0.5, random_state=0)
    flat = Separability(kernel="linear").fit(X, y)
    assert not flat.separable_[0, 1]
    assert flat.overlaps_[0, 1] == pytest.approx(1.0)
    assert Separability(kernel="poly", degree=2).fit(X, y).separable_[0, 1]
    assert Separability().fit(X, y).separable_[0, 1]


@pytest.mark.parametrize("offset", [0.0, 1e8])
def test_overlap_on_a_line_worked_by_hand(offset):
    # Of a, {4, 6} is the largest part with mean 5; of b, {4, 6} too. That is half of each.
    X = np.array([[0, 2, 4, 6, 4, 6, 8, 10, 20, 21]], float).T + offset
    test = Separability(kernel="linear").fit(X, list("aaaabbbbcc"))
    np.testing.assert_allclose(test.overlaps_, [[1, 0.5, 0], [0.5, 1, 0], [0, 0, 1]], atol=1e-9)
    np.testing.assert_allclose(test.distances_, [[0, 0, 14], [0, 0, 10], [14, 10, 0]], atol=1e-4)


def test_one_shared_sample_defeats_even_the_gaussian_kernel():
    X = np.random.default_rng(1).normal(size=(40, 6))
    X[20] = X[0]
    test = Separability().fit(X, np.arange(40) < 20)
    assert not test.separable_[0, 1]
    assert test.overlaps_[0, 1] == pytest.approx(1 / 20)
