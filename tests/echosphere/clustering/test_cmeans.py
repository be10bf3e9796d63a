import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs, make_circles
from sklearn.metrics import adjusted_rand_score, silhouette_score
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.neighbors import NearestCentroid

from echosphere import InputError
from echosphere.clustering import (
    AdaptiveFuzzyKernelCMeans,
    FuzzyKernelCMeans,
    KernelCMeans,
    KernelCMeansClassifier,
)


@pytest.mark.parametrize(("samples", "offset"), [(300, 0.0), (2000, 0.0), (300, 1e8)])
def test_the_linear_kernel_gives_k_means(samples, offset):
    X, _ = make_blobs(samples, 4, centers=5, cluster_std=1.5, random_state=1)
    ours = KernelCMeans(kernel="linear", n_clusters=5).fit(X + offset)
    theirs = KMeans(5, n_init=10, tol=0, random_state=0).fit(X)
    assert adjusted_rand_score(ours.labels_, theirs.labels_) == 1
    assert ours.inertia_ == pytest.approx(theirs.inertia_)
    distances = ours.squared_distances(X + offset).min(axis=1)
    np.testing.assert_allclose(distances, theirs.transform(X).min(axis=1) ** 2, atol=1e-5)


def test_the_linear_kernel_gives_bezdeks_fuzzy_c_means():
    X, y = make_blobs(200, centers=3, cluster_std=1.5, random_state=2)
    memberships = np.eye(3)[y]
    for _ in range(300):
        centres = (memberships**2).T @ X / (memberships**2).sum(axis=0)[:, None]
        memberships = 1 / cdist(X, centres, "sqeuclidean")
        memberships /= memberships.sum(axis=1, keepdims=True)
    ours = FuzzyKernelCMeans(kernel="linear", n_clusters=3, fuzziness=2).fit(X)
    np.testing.assert_allclose(np.sort(ours.memberships_), np.sort(memberships), atol=1e-3)
    np.testing.assert_allclose(ours.memberships(X), ours.memberships_, atol=1e-9)


@pytest.mark.parametrize("method", [KernelCMeans, FuzzyKernelCMeans])
def test_the_chosen_width_parts_two_rings(method):
    X, y = make_circles(300, factor=0.25, noise=0.05, random_state=0)
    assert adjusted_rand_score(y, method(n_clusters=2).fit_predict(X)) == 1


def test_the_default_fuzziness_keeps_centres_apart_in_many_dimensions():
    X, y = make_blobs(300, 200, centers=4, cluster_std=12, random_state=0)
    customary = FuzzyKernelCMeans(n_clusters=4, fuzziness=2).fit(X)
    chosen = FuzzyKernelCMeans(n_clusters=4).fit(X)
    assert customary.memberships_.max() < 0.26
    assert chosen.memberships_.max(axis=1).mean() > 0.7
    assert adjusted_rand_score(y, chosen.labels_) > 0.98


@pytest.mark.parametrize("groups", [2, 4, 7])
def test_the_number_of_clusters_is_found(groups):
    X, y = make_blobs(210, centers=10 * np.eye(groups, 12), random_state=groups)
    model = AdaptiveFuzzyKernelCMeans(kernel="linear").fit(X)
    assert model.n_clusters_ == groups
    assert model.validity_ == pytest.approx(silhouette_score(X, y))
    assert AdaptiveFuzzyKernelCMeans().fit(X).n_clusters_ == groups


@pytest.mark.parametrize("method", [KernelCMeans, FuzzyKernelCMeans, AdaptiveFuzzyKernelCMeans])
def test_a_precomputed_kernel_gives_the_same_clusters(method):
    X, probes = np.split(make_blobs(200, 3, centers=8, random_state=0)[0], [150])
    direct = method(gamma=0.05).fit(X)
    given = method(kernel="precomputed").fit(rbf_kernel(X, gamma=0.05))
    assert adjusted_rand_score(given.labels_, direct.labels_) == 1
    predicted = given.predict(rbf_kernel(probes, X, gamma=0.05))
    assert adjusted_rand_score(predicted, direct.predict(probes)) == 1
    with pytest.raises(InputError, match="square and symmetric"):
        given.fit(X)


@pytest.mark.parametrize("X", [[[1.0]], [[1.0], [2.0]], [[1.0]] * 6, [[1.0], [2.0]] * 4])
def test_few_or_equal_samples(X):
    labels = AdaptiveFuzzyKernelCMeans().fit_predict(X)
    np.testing.assert_array_equal(labels[:, None] == labels, np.equal(X, np.transpose(X)))


@pytest.mark.parametrize("fuzzy", [False, True])
def test_the_classifier_is_nearest_centroid_with_one_cluster_and_better_with_two(fuzzy):
    X, clump = make_blobs(400, centers=[[5, 5], [-4, -4], [4, -5], [-4, 4]], random_state=0)
    y = clump // 2
    one = KernelCMeansClassifier(kernel="linear", n_clusters=1, fuzzy=fuzzy).fit(X, y)
    np.testing.assert_array_equal(one.predict(X), NearestCentroid().fit(X, y).predict(X))
    assert KernelCMeansClassifier(n_clusters=2, fuzzy=fuzzy).fit(X, y).score(X, y) == 1
