import numpy as np
import pytest
from sklearn.datasets import load_digits, make_blobs, make_moons
from sklearn.metrics import recall_score
from sklearn.model_selection import cross_val_predict
from sklearn.svm import SVC

from echosphere.folds import folds
from echosphere.kernels.functions import NAMES, Kernel
from echosphere.svm import KNNISVM, KNNSVM, HierarchicalSVM, ImbalancedSVM, machine


@pytest.fixture(scope="module")
def digits():
    X, y = load_digits(return_X_y=True)
    X, y = X[y < 5] / 16, y[y < 5]
    return X[::2], y[::2], X[1::2]


def recall_mean(y, predicted):
    return np.sqrt(recall_score(y, predicted, average=None).prod())


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize("whole_matrix", [0, 10_000])
def test_a_machine_scores_as_svc_does(digits, name, classes, whole_matrix, monkeypatch):
    monkeypatch.setattr(machine, "_WHOLE_MATRIX_SAMPLES", whole_matrix)
    X, y, probes = digits
    X, y = X[y < classes], y[y < classes]
    ours = machine.Machine.fit(Kernel(name, 0.03), X, y, 2.0, tol=1e-9)
    svc = SVC(kernel=name, gamma=0.03, C=2.0, tol=1e-9).fit(X, y)
    np.testing.assert_allclose(ours.scores(probes), svc.decision_function(probes), atol=1e-5)


def test_knn_svm_with_every_neighbour_is_svc(digits):
    X, y, probes = digits
    ours, svc = KNNSVM(gamma=0.1, n_neighbors=len(X)).fit(X, y), SVC(gamma=0.1, C=10).fit(X, y)
    np.testing.assert_allclose(
        ours.decision_function(probes), svc.decision_function(probes), atol=0.01
    )


def test_knn_svm_trains_on_few_samples_and_finds_the_same_plane(monkeypatch):
    X, y = make_blobs(2000, centers=[[0, 0], [9, 1]], random_state=0)
    svc = SVC(kernel="linear", C=10).fit(X, y)
    sizes, fit = [], SVC.fit
    monkeypatch.setattr(SVC, "fit", lambda svc, X, y: sizes.append(len(y)) or fit(svc, X, y))
    ours = KNNSVM(kernel="linear").fit(X, y)
    assert sum(sizes) < 40
    assert set(ours.support_) == set(svc.support_)


def test_knn_svm_is_not_misled_where_classes_overlap():
    X, y = make_moons(2000, noise=0.25, random_state=0)
    ours, svc = KNNSVM(gamma=5).fit(X[:1000], y[:1000]), SVC(gamma=5, C=10).fit(X[:1000], y[:1000])
    assert ours.score(X[1000:], y[1000:]) >= svc.score(X[1000:], y[1000:]) - 0.01


@pytest.mark.parametrize("by_class", [False, True])
def test_knn_isvm_ends_where_svc_does(digits, by_class):
    X, y, probes = digits
    order = np.argsort(y, kind="stable") if by_class else np.arange(len(y))
    model = KNNISVM().partial_fit(X[order[:1]], y[order[:1]])
    assert set(model.predict(probes)) == {y[order[0]]}
    for rows in np.array_split(order[1:], 12):
        model.partial_fit(X[rows], y[rows])
    svc = SVC(gamma=model.machine_.kernel.gamma, C=10).fit(X, y)
    assert model.fitted_at_ < len(X) - 100
    assert np.mean(model.predict(probes) == svc.predict(probes)) >= 0.99


def test_knn_isvm_refuses_a_bad_update_whole(digits):
    X, y, probes = digits
    model = KNNISVM().fit(X, y)
    before = model.decision_function(probes)
    with pytest.raises(ValueError, match="string and number"):
        model.partial_fit(X[:2], ["0", "1"])
    with pytest.raises(ValueError, match="label 7 is not among"):
        model.partial_fit(X[:2], [0, 7], classes=range(5))
    np.testing.assert_array_equal(model.decision_function(probes), before)
    assert len(model.samples_) == len(X)


def test_the_tree_joins_near_classes_and_its_forks_are_svcs():
    X, y = make_blobs(400, centers=[[0, 0], [20, 0], [0, 3], [20, 4]], random_state=0)
    tree = HierarchicalSVM(kernel="linear").fit(X, y)
    assert tree.children_.tolist() == [[0, 2], [1, 3], [4, 5]]

    def fork(rows, labels):
        return SVC(kernel="linear", C=10).fit(X[rows], labels[rows]).predict(X)

    right = y % 2 == 1
    expected = np.where(fork(slice(None), right), fork(right, y), fork(~right, y))
    np.testing.assert_array_equal(tree.predict(X), expected)


def rare_class(seed, scale):
    centres = [[0, 0], [1.8, 0]]
    return make_blobs([300 * scale, 15 * scale], centers=centres, random_state=seed)


def test_tuning_finds_the_rare_class_that_svc_ignores():
    train, (X, y) = rare_class(0, 1), rare_class(1, 20)
    plain, tuned = (recall_mean(y, m.fit(*train).predict(X)) for m in (SVC(), ImbalancedSVM()))
    # The best possible rule has both recalls at Φ(0.9) = 0.816.
    assert tuned > 0.76 > 0.6 > plain


def test_the_tuned_score_is_scikit_learns_for_those_penalties():
    X, y = rare_class(0, 1)
    model = ImbalancedSVM().fit(X, y)
    svc = SVC(gamma=model.gamma_, class_weight=dict(enumerate(model.penalties_)))
    predicted = cross_val_predict(svc, X, y, cv=folds(y, 3))
    assert model.best_score_ == pytest.approx(recall_mean(y, predicted), abs=0.005)
    np.testing.assert_allclose(
        model.decision_function(X), svc.fit(X, y).decision_function(X), atol=0.01
    )
