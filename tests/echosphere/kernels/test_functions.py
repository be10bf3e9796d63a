import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import pairwise_kernels

from echosphere.kernels.functions import NAMES, Kernel, distance_blocks


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr("echosphere.blocks._BLOCK_VALUES", 100)


@pytest.mark.parametrize("name", NAMES)
def test_kernels_match_scikit_learn(name):
    X, Y = np.split(np.random.default_rng(0).normal(size=(70, 5)), [50])
    settings = {"gamma": 0.3, "degree": 2, "coef0": 0.5}
    kernel = Kernel(name, **settings)
    K = pairwise_kernels(np.vstack([X, Y]), metric=name, filter_params=True, **settings)
    np.testing.assert_allclose(kernel.matrix(X, Y), K[:50, 50:])
    np.testing.assert_allclose(kernel.diagonal(X), np.diag(K)[:50])
    np.testing.assert_allclose(kernel.dot(X, Y, Y), K[:50, 50:] @ Y)
    if name != "sigmoid":
        distances = np.vstack([block for _, block in kernel.distance_blocks(X, Y)])
        expected = np.diag(K)[:50, None] - 2 * K[:50, 50:] + np.diag(K)[50:]
        np.testing.assert_allclose(distances, expected)


@pytest.mark.parametrize(("rough", "error"), [(False, 1e-11), (True, 1e-5)])
@pytest.mark.parametrize("exponent", [-130, 0, 130])
def test_close_rows_keep_their_distances_beside_far_ones(rough, error, exponent):
    rng = np.random.default_rng(1)
    X = rng.integers(0, 3, size=(40, 8)) + rng.choice([0.0, 1e8], size=(40, 1))
    X *= 2.0**exponent
    distances = np.vstack([block for _, block in distance_blocks(X, X, rough)])
    np.testing.assert_allclose(distances, cdist(X, X, "sqeuclidean"), rtol=error)


def test_the_symmetric_matrix_is_whole():
    X = np.random.default_rng(2).normal(size=(600, 3))
    expected = pairwise_kernels(X, metric="rbf", gamma=0.5)
    np.testing.assert_allclose(Kernel("rbf", 0.5).matrix(X), expected)
