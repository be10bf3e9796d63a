import numpy as np
import pytest
from scipy.linalg import eigh, null_space, orth, subspace_angles
from scipy.spatial.distance import cdist
from sklearn.datasets import load_wine, make_blobs, make_circles
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import scale

from echosphere import InputError
from echosphere.features import CKFD, KDDA, KFDA, KLMDA, LMDA

FAINT = 1e-10  # regularization that changes nothing


@pytest.fixture(scope="module")
def wine():
    X, y = load_wine(return_X_y=True)
    return scale(X), y


def assert_same_features(ours, theirs, atol=1e-5):
    """Equal but for each column's sign."""
    np.testing.assert_allclose(ours * np.sign((ours * theirs).sum(axis=0)), theirs, atol=atol)


def scatters(X, y):
    means = np.array([X[y == label].mean(axis=0) for label in y])
    return np.cov((X - means).T, bias=True), np.cov(means.T, bias=True)


@pytest.mark.parametrize("kernel", [{"kernel": "linear"}, {"kernel": "poly", "degree": 1}])
def test_linear_kfda_is_lda(wine, kernel):
    ours = KFDA(regularization=FAINT, **kernel).fit_transform(*wine)
    assert_same_features(ours, LinearDiscriminantAnalysis(solver="eigen").fit_transform(*wine))


@pytest.mark.parametrize("method", [KFDA, KDDA, CKFD, KLMDA])
def test_a_quadratic_kernel_equals_explicit_products(wine, method):
    X, y = wine[0][:, :4], wine[1]
    first, second = np.triu_indices(4)
    products = X[:, first] * X[:, second] * np.where(first == second, 1, np.sqrt(2))
    ours = method(kernel="poly", degree=2, gamma=1.0).fit(X[::2], y[::2]).transform(X[1::2])
    explicit = method(kernel="linear").fit(products[::2], y[::2]).transform(products[1::2])
    assert_same_features(ours, explicit)


def test_kdda_is_lda_within_the_span_of_the_class_means(wine):
    X, y = wine
    projected = X @ orth(scatters(X, y)[1], rcond=1e-9)
    expected = LinearDiscriminantAnalysis(solver="eigen").fit_transform(projected, y)
    assert_same_features(KDDA(kernel="linear", regularization=FAINT).fit_transform(X, y), expected)


def test_ckfd_finds_both_kinds_of_direction():
    X, y = np.random.default_rng(0).normal(size=(18, 30)), np.arange(18) % 3
    model = CKFD(kernel="linear", regularization=FAINT, fusion=2.0).fit(X, y)
    regular, irregular = np.split(model.components_, [model.n_regular_], axis=1)
    within, between = scatters(X, y)
    inside, null = orth(within, rcond=1e-9), null_space(within, rcond=1e-9)
    fisher = eigh(inside.T @ between @ inside, inside.T @ within @ inside)[1][:, -2:]
    assert subspace_angles(regular, inside @ fisher).max() < 1e-6
    assert subspace_angles(irregular, null @ eigh(null.T @ between @ null)[1][:, -2:]).max() < 1e-6
    variances = model.transform(X).var(axis=0)
    assert [variances[:2].sum(), variances[2:].sum()] == pytest.approx([4.0, 1.0])


def test_lmda_matches_a_plain_loop(wine):
    X, y = wine
    within, between = np.zeros((2, 13, 13))
    for row, order in enumerate(cdist(X, X).argsort(axis=1)[:, 1:]):
        for scatter, side in ((within, y[order] == y[row]), (between, y[order] != y[row])):
            gap = X[row] - X[order[side][:3]].mean(axis=0)
            scatter += np.outer(gap, gap) / len(X)
    ratios, directions = eigh(between, within)
    model = LMDA(n_neighbors=3, n_components=6, regularization=FAINT).fit(X, y)
    np.testing.assert_allclose(model.ratios_, ratios[:-7:-1], rtol=1e-6)
    assert_same_features(model.transform(X), X @ directions[:, :-7:-1])


def test_lmda_sees_clumps_that_lda_cannot():
    corners, clump = make_blobs(600, centers=[[4, 4], [-4, -4], [4, -4], [-4, 4]], random_state=0)
    X, y = np.hstack([corners, np.random.default_rng(0).normal(size=(600, 6)) * 2]), clump // 2

    def accuracy(extractor):
        pipeline = make_pipeline(extractor, KNeighborsClassifier(1))
        return pipeline.fit(X[:400], y[:400]).score(X[400:], y[400:])

    assert accuracy(LMDA(n_components=2)) > 0.98 > 0.85 > accuracy(LinearDiscriminantAnalysis())


@pytest.mark.parametrize("method", [KFDA, KDDA, CKFD, KLMDA])
def test_a_small_basis_still_parts_the_rings(method):
    X, y = make_circles(600, factor=0.3, noise=0.05, random_state=0)
    pipeline = make_pipeline(method(max_basis=30), KNeighborsClassifier(1)).fit(X[:400], y[:400])
    assert len(pipeline[0].basis_) <= 30
    assert pipeline.score(X[400:], y[400:]) > 0.98


@pytest.mark.parametrize("method", [KFDA, KDDA, CKFD, LMDA, KLMDA])
def test_classes_without_spread(method):
    X, y = np.repeat(np.eye(3), [1, 3, 2], axis=0), np.repeat([0, 1, 2], [1, 3, 2])
    features = method().fit_transform(X, y)
    np.testing.assert_array_equal(cdist(features, features) < 1e-3, y[:, None] == y)
    with pytest.raises(InputError, match="all samples are the same"):
        method().fit(np.ones((6, 3)), y)
