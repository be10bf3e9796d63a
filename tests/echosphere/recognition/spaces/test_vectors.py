import numpy as np
import pytest
from scipy.optimize import nnls
from scipy.spatial.distance import cdist
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsClassifier

from echosphere import Recognizer
from echosphere.errors import InputError
from echosphere.recognition.constants import VECTOR_REACH, VECTOR_TAIL


def blobs(count, seed, classes=5, length=6):
    centres = np.random.default_rng(0).normal(0, 1.6, (8, length))
    labels = np.arange(count) % classes
    return centres[labels] + np.random.default_rng(seed).normal(size=(count, length)), labels


def fitted(*data, **settings):
    return Recognizer(features="vector", **settings).fit(*data)


def test_vectors_do_as_well_as_the_nearest_neighbour():
    train, (asked, truth) = blobs(1000, 1), blobs(1600, 2, classes=8)
    found, peer, known = fitted(*train).recognize(asked), KNeighborsClassifier(1), truth < 5
    peer.fit(*train)
    assert np.mean((found.nearest == truth)[known]) >= peer.score(asked[known], truth[known])
    assert roc_auc_score(known, found.score) >= roc_auc_score(known, -peer.kneighbors(asked)[0])
    assert 0.02 < found.rejected[known].mean() < 0.09 and np.isnan(found.snr_db).all()


def test_the_odds_are_those_of_spheres_solved_afresh():
    (vectors, labels), asked = blobs(40, 1, classes=2, length=2), blobs(30, 2, 2, 2)[0]
    model = fitted(vectors[:20], labels[:20], duplicate_radius=0)
    for row in range(20, 40):
        model.partial_fit(vectors[row], labels[row])
    spacing = (cdist(vectors[:1], vectors[1:2]) ** 2 / model.distances(*vectors[:2])).item()

    def kernel(first, second):
        return (1 + cdist(first, second, "sqeuclidean") / spacing / VECTOR_REACH) ** -VECTOR_TAIL

    sums = []
    for own in (vectors[labels == 0], vectors[labels == 1]):
        # Over the boundary's kernel sum, a sphere's weights are the least of wᵀKw/2 − Σw, w ≥ 0.
        root = np.linalg.cholesky(kernel(own, own))
        sums.append(kernel(asked, own) @ nnls(root.T, np.linalg.solve(root, np.ones(20)))[0])
    lead = np.log(sums[1] / sums[0]) / VECTOR_TAIL
    ratios = model.decision_function(asked) / (2 * lead / np.hypot(lead, 2))
    np.testing.assert_allclose(ratios, np.median(ratios), rtol=2e-3)


@pytest.mark.parametrize("scale", [1e-20, 1e20])
def test_the_unit_does_not_matter(scale):
    (vectors, labels), asked = blobs(300, 1), blobs(100, 2)[0]
    found = fitted(scale * (vectors + 50), labels).recognize(scale * (asked + 50))
    usual = fitted(vectors, labels).recognize(asked)
    np.testing.assert_allclose(found.score, usual.score, atol=0.01)


def test_the_life_of_a_model_of_vectors():
    model, (new, labels) = fitted(*blobs(300, 1, length=2)), blobs(60, 2, length=2)
    model.partial_fit(new - 30, "far").partial_fit(np.zeros(2), 0).calibrate(new, labels)
    model = Recognizer.from_bytes(model.learn_negatives(new + 30).to_bytes())
    assert model.samples("far").magnitudes.max() < -20
    found = model.recognize([[-30, -30], [30, 30], [3e38, 0]])
    assert found.nearest[0] == "far" and found.reason[1] == "negative" and found.rejected[2]
    track = model.recognize(new[:9] - 30.1, tracks="t")
    assert track.track_state[-1] == "recognized"
    repeated = model.recognize(np.tile(new[0], (9, 1)), tracks="t").track_probability
    assert np.ptp(repeated) == 0
    why = model.explain([-30, -45])
    assert why["profile"] == [-30, -45] and why["cells"][0]["cell"] == 1 and why["snr_db"] is None
    assert why["cells"][0]["echo"] == -45
    assert list(model.find_faults(new[:3], cell_metres=[None, 1, None])) == [1]


def test_one_value_is_enough_and_a_hint_counts():
    values, labels = np.tile(np.linspace(-1, 1, 40), 2)[:, None], np.repeat(["a", "b"], 40)
    model = fitted(values, labels, np.repeat([0, 180], 40))
    assert model.recognize([[0.3], [0.3]], [5, 175]).nearest.tolist() == ["a", "b"]


@pytest.mark.parametrize("rule", ["cosine", "relative_distance", "dual_cloud"])
def test_the_other_rules_take_vectors_too(rule):
    train, test = blobs(300, 1), blobs(600, 2)
    peer = KNeighborsClassifier(1).fit(*train).score(*test)
    assert fitted(*train, rule=rule).score(*test) > peer - 0.03


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda model: model.recognize(np.ones(7)), "7 values, but the model's have 6"),
        (lambda model: model.recognize(np.full(6, np.nan)), "NaN"),
        (lambda model: model.recognize(np.ones(6) * 1j), "vectors are real"),
        (lambda model: model.recognize(np.ones(6), cell_metres=1), "no cell_metres"),
        (lambda model: model.detect(np.ones(6)), "cannot detect"),
        (lambda model: model.configure(features="profile"), "separate models"),
    ],
)
def test_what_makes_no_sense_for_vectors_is_refused(call, cause):
    with pytest.raises(InputError, match=cause):
        call(fitted(*blobs(50, 1)))
