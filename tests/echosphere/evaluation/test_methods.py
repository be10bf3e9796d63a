import numpy as np
import pytest
from sklearn.datasets import make_blobs
from sklearn.metrics import roc_auc_score

from echosphere.evaluation.methods import METHODS


@pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)
def test_every_method_names_known_classes_and_ranks_a_stranger_lower(method):
    X, codes = make_blobs(240, centers=8 * np.eye(4, 16), random_state=0)
    X, y = X.astype(np.float32), np.array(["a", "b", "c", "stranger"])[codes]
    known, train = codes < 3, np.arange(240) < 160
    model = method.build().fit(X[train & known], y[train & known])
    np.testing.assert_array_equal(model.predict(X[~train & known]), y[~train & known])
    if method.familiarity:
        assert roc_auc_score(known[~train], method.familiarity(model, X[~train])) > 0.9


@pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)
def test_every_method_takes_a_class_of_one_sample(method):
    X, y = make_blobs([9, 9, 1], centers=20 * np.eye(3, 16), random_state=0, shuffle=False)
    np.testing.assert_array_equal(method.build().fit(X, y).predict(X[:18]), y[:18])
