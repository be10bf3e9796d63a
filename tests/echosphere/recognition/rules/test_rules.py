"""Each rule on numbers small enough to work out by hand, and then in a live model."""

from types import SimpleNamespace
from typing import get_args

import numpy as np
import pytest
from scipy.stats import norm

from echosphere import SVDD, Recognizer
from echosphere.recognition.model.frame import SPHERE_WIDTH
from echosphere.recognition.rules.choice import RULES
from echosphere.recognition.rules.extended_space import Cloud, Membership, Mixture
from echosphere.recognition.settings import RuleName
from tests.support.aircraft import STRANGER, echoes, features_of, trained

# Class a has two frames and class b one. The echo is outside a's and inside or outside b's.
BANK = SimpleNamespace(classes={"a": SimpleNamespace(frames="12")})
BANK.classes["b"] = SimpleNamespace(frames="3")
RADII = np.array([0.2, 0.5, 0.8])
DISTANCES = np.array([[0.3, 0.9, 0.4], [0.3, 0.9, 1.0]])


def fits(rule, learned=None):
    return RULES[rule].fits(BANK, DISTANCES, RADII, learned or {})


def test_relative_distance():
    np.testing.assert_allclose(fits("relative_distance"), [[-1.5, -0.5], [-1.5, -1.25]])


def test_fuzzy():
    # Outside: ½ / (1 + 10·0.1) and ½ / (1 + 10·0.2). Inside: ½ + ½·(1 − 0.5) / (1 + 0.5).
    np.testing.assert_allclose(fits("fuzzy"), [[1 / 4, 2 / 3], [1 / 4, 1 / 6]])


def test_dual_space_prefers_the_class_whose_true_echoes_stray_that_far():
    found = fits("dual_membership", {"a": [0.5], "": [0.05]})
    np.testing.assert_allclose(found, [[-1 - 0.015, -0.005], [-1 - 0.015, -5 - 0.0125]])


def test_membership_model():
    assert Membership().fit(np.array([0.1, 0.2, 0.6])) == pytest.approx([0.3])


def test_cloud_model():
    # Mean 2, mean absolute deviation 1.6, variance 5.
    parameters = Cloud().fit(np.array([1.0, 1, 1, 1, 6]))
    assert parameters == pytest.approx([2, 1.6 * np.sqrt(np.pi / 2), np.sqrt(5 - 1.28 * np.pi)])
    drops = np.random.default_rng(0).normal(2.0, 0.4, 400_000)
    expected = [1, np.exp(-((5 - 2) ** 2) / (2 * drops**2)).mean()]
    found = np.exp(Cloud().log_membership(np.array([1.0, 5.0]), [2, 2.0, 0.4]))
    np.testing.assert_allclose(found, expected, atol=1e-3)


def test_mixture_model():
    rng = np.random.default_rng(0)
    parameters = Mixture().fit(np.r_[rng.normal(0.2, 0.02, 3000), rng.normal(0.6, 0.05, 1000)])
    points = np.array([0.2, 0.4, 0.65])
    expected = 0.75 * norm.sf(points, 0.2, 0.02) + 0.25 * norm.sf(points, 0.6, 0.05)
    np.testing.assert_allclose(
        np.exp(Mixture().log_membership(points, parameters)), expected, atol=0.02
    )


def test_relative_distance_in_a_model_is_that_of_svdd():
    known = echoes(24, 1)
    # Spectra are symmetric, so a shift hardly helps and the ordinary sphere is the oracle.
    settings = {"rule": "relative_distance", "features": "spectrum", "frame_degrees": 360}
    bank = Recognizer(**settings).fit(known.profiles, known.labels, known.aspects)._model.bank
    queries = features_of(bank, echoes(6, 2).profiles)
    costs = RULES["relative_distance"].match(bank, queries, None, {})["cost"][:, 0]
    space, gamma = bank.space, SPHERE_WIDTH / bank.basis.geometry.spacing
    asked = space.coordinates(space.points(queries, 0))
    spheres = [
        SVDD(gamma=gamma, C=1).fit(space.coordinates(frame.templates.points[0]))
        for _, frame in bank.frames()
    ]
    ratios = np.array([np.sqrt(-s.score_samples(asked)) / s.radius_ for s in spheres]).T
    assert (costs.argsort(axis=1) == ratios.argsort(axis=1)).all()
    shortened = costs / ratios
    assert 0.97 < shortened.min() <= np.median(shortened) <= shortened.max() < 1 + 1e-4
    assert np.median(shortened) > 0.998


def test_the_cosine_rule_on_single_samples_is_the_nearest_neighbour():
    known, asked = echoes(4, 1), echoes(20, 2).profiles
    model = Recognizer(rule="cosine", noise="off", exhaustive=True).fit(
        known.profiles, known.labels
    )
    bank = model._model.bank
    matches = RULES["cosine"].match(bank, features_of(bank, asked), None, {})
    np.testing.assert_allclose(matches["cost"], np.log(matches["distance"]), atol=1e-5)


@pytest.mark.parametrize("rule", get_args(RuleName))
def test_every_rule_learns_tracks_and_survives_saving(rule):
    model, taught = trained(600, rule=rule, noise="off"), echoes(200, 1, STRANGER)
    model.partial_fit(taught.profiles, taught.labels, taught.aspects)
    model.learn_negatives(np.linspace(1, 2, 128))
    fresh = echoes(100, 2, STRANGER)
    found = model.recognize(fresh.profiles, fresh.aspects, "t", top=2)
    assert np.mean(found.nearest == STRANGER) > 0.7
    assert found.rejected.mean() < 0.2
    assert found.track_nearest[-1] == STRANGER
    again = Recognizer.from_bytes(model.to_bytes()).recognize(fresh.profiles, fresh.aspects)
    np.testing.assert_allclose(again.score, found.score, rtol=1e-4, atol=1e-4)
