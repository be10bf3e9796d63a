import numpy as np
import pytest
from sklearn.datasets import make_blobs
from sklearn.svm import SVC

from echosphere.features import ContractedSVM, contract


def moved(X, y, delta):
    return (1 - delta) * X + delta * np.array([X[y == label].mean(axis=0) for label in y])


@pytest.fixture
def blobs():
    return make_blobs([30, 50, 20], n_features=3, cluster_std=4, random_state=0)


@pytest.mark.parametrize("delta", [0.0, 0.3, 1.0])
def test_the_contracted_matrix_is_that_of_moved_features(blobs, delta):
    X, y = blobs
    np.testing.assert_allclose(
        contract(X @ X.T, y, delta), moved(X, y, delta) @ moved(X, y, delta).T
    )


def test_only_the_training_side_is_contracted(blobs):
    X, y = blobs
    ours = ContractedSVM(kernel="linear", delta=0.4, C=1.0).fit(X, y)
    svc = SVC(kernel="linear").fit(moved(X, y, 0.4), y)
    np.testing.assert_allclose(ours.decision_function(X), svc.decision_function(X), atol=0.01)


def test_geometry_makes_the_class_balls_just_touch():
    # Means 0 and 3, radii 2 and 4: (1 − δ)(2 + 4) = 3.
    model = ContractedSVM(kernel="linear", delta="geometry")
    assert model.fit([[-2], [2], [-1], [7]], [0, 0, 1, 1]).delta_ == pytest.approx(0.5)
    assert model.fit([[-2], [2], [9], [11]], [0, 0, 1, 1]).delta_ == 0.0


def test_cross_validation_contracts_when_the_means_say_it_all():
    X, y = make_blobs(90, centers=np.eye(2, 40) * 2.2, random_state=0)
    fresh = make_blobs(4000, centers=np.eye(2, 40) * 2.2, random_state=1)
    chosen = ContractedSVM(kernel="linear").fit(X, y)
    assert chosen.delta_ > 0
    assert chosen.score(*fresh) > SVC(kernel="linear", C=10).fit(X, y).score(*fresh)
