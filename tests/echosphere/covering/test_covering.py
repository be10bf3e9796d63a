import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.model_selection import cross_val_score

from echosphere import InputError
from echosphere.covering import CoveringClassifier, KernelCoveringClassifier

SETTINGS = {"gamma": 0.3, "degree": 2, "coef0": 1.0}


def feature_distances(X, kernel):
    K = pairwise_kernels(X, metric=kernel, filter_params=True, **SETTINGS)
    return np.sqrt(np.maximum(np.diag(K)[:, None] - 2 * K + np.diag(K), 0))


@given(
    st.integers(0, 10**6),
    st.sampled_from(["rbf", "poly", "linear"]),
    st.sampled_from(["midway", "half"]),
)
def test_balls_are_pure_complete_and_greedy(seed, kernel, radius):
    X, y = make_blobs(70, 3, cluster_std=0.6, center_box=(-1, 1), random_state=seed)
    model = KernelCoveringClassifier(kernel=kernel, radius=radius, **SETTINGS).fit(X, y)
    distances, same = feature_distances(X, kernel), y[:, None] == y
    enemy = np.where(same, np.inf, distances).min(axis=1)
    friend = np.where(distances < enemy[:, None], distances, 0).max(axis=1)
    radii = (enemy + friend) / 2 if radius == "midway" else enemy / np.sqrt(2)
    holds, centres = distances <= radii[:, None], model.support_
    np.testing.assert_allclose(model.radii_, radii[centres], atol=1e-6)
    np.testing.assert_array_equal(model.ball_labels_, y[centres])
    assert not (holds & ~same).any()
    uncovered = np.ones(len(X), bool)
    for centre in centres:
        gains = (holds & uncovered).sum(axis=1)
        assert gains[centre] == gains[y == y[centre]].max() > 0
        uncovered &= ~holds[centre]
    assert not uncovered.any()
    nearness = distances[:, centres] - (radii[centres] if radius == "midway" else 0)
    np.testing.assert_array_equal(model.predict(X), y[centres][nearness.argmin(axis=1)])


@pytest.mark.parametrize("gamma", [1e-12, 1.0, 1e6])
def test_no_width_changes_midway_balls_or_breaks_the_training_set(gamma):
    X, y = make_blobs(200, cluster_std=3, random_state=0)
    model = KernelCoveringClassifier(gamma=gamma, reject=True).fit(X, y)
    np.testing.assert_array_equal(model.support_, CoveringClassifier().fit(X, y).support_)
    np.testing.assert_array_equal(model.predict(X), y)


@pytest.mark.parametrize("offset", [0.0, 0.1, 1e8])
@pytest.mark.parametrize("radius", ["midway", "half"])
def test_ties_on_a_grid_leave_no_sample_out(offset, radius):
    X = np.indices((9, 9)).reshape(2, -1).T + offset
    y = np.random.default_rng(0).random(81) < 0.2
    model = CoveringClassifier(radius=radius).fit(X, y)
    holds = cdist(X, model.centres_) <= model.radii_ + 1e-9
    assert (model.score_samples(X) >= 0).all()
    assert not (holds & (y[:, None] != model.ball_labels_)).any()


def test_a_sample_in_two_classes_gets_a_ball_of_no_size():
    X, y = [[0], [1], [5], [5], [9], [10]], [0, 0, 0, 1, 1, 1]
    model = CoveringClassifier().fit(X, y)
    assert model.radii_[np.isin(model.support_, [2, 3])].tolist() == [0, 0]
    assert model.predict([[0], [1], [9], [10]]).tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize(
    ("labels", "unknown", "expected"),
    [
        ("ab", None, "unknown"),
        ([3, 4], None, -1),
        ([3, 4], "none", "none"),
        (np.uint8([3, 4]), None, -1),
    ],
)
def test_outside_every_ball_is_rejected_if_asked(labels, unknown, expected):
    X, y = [[0.0], [4.0]], np.array(list(labels))
    model = CoveringClassifier(reject=True, unknown_label=unknown).fit(X, y)
    assert model.predict([[1.9], [5.9], [6.1]]).tolist() == [*y, expected]
    assert model.score_samples([[1.9], [6.1]]) == pytest.approx([0.1, -0.1])
    assert model.set_params(reject=False).predict([[6.1]]) == y[1]


def test_a_class_may_not_share_the_unknown_label():
    with pytest.raises(InputError, match="-1 is a class"):
        CoveringClassifier(reject=True).fit([[0], [1]], [-1, 1])


@pytest.mark.parametrize("radius", ["midway", "half"])
@pytest.mark.parametrize("kind", [CoveringClassifier, KernelCoveringClassifier])
def test_it_can_be_scored_by_the_area_under_the_roc_curve(kind, radius):
    X, y = make_blobs(200, centers=[[0, 0], [3, 0]], random_state=0)
    # Balanced accuracy is the area that the bare predictions have. Scores must rank better.
    graded, bare = (
        cross_val_score(kind(radius=radius), X, y, scoring=each, cv=2).mean()
        for each in ("roc_auc", "balanced_accuracy")
    )
    assert graded > bare > 0.8
