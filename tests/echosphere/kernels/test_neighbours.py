import numpy as np
import pytest
from sklearn.metrics.pairwise import pairwise_kernels

from echosphere.kernels.functions import Kernel
from echosphere.kernels.neighbours import mutual_nearest


@pytest.mark.parametrize("name", ["rbf", "linear", "poly"])
@pytest.mark.parametrize("count", [1, 4, 100])
def test_both_ways_match_a_full_sort(name, count, monkeypatch):
    monkeypatch.setattr("echosphere.blocks._BLOCK_VALUES", 100)
    both = np.random.default_rng(0).normal(size=(70, 4))
    K = pairwise_kernels(both, metric=name, filter_params=True, gamma=0.1, degree=3, coef0=0)
    distances = (np.diag(K)[:, None] - 2 * K + np.diag(K))[:40, 40:]
    forward, backward = mutual_nearest(Kernel(name, 0.1), both[:40], both[40:], count)
    np.testing.assert_array_equal(forward, distances.argsort(axis=1)[:, :count])
    np.testing.assert_array_equal(backward, distances.T.argsort(axis=1)[:, :count])
