"""Probabilities, and the reason for each rejection."""

import numpy as np
import pytest

from echosphere import InputError, Recognizer
from echosphere.profiles.simulator import Simulator
from tests.support.aircraft import KNOWN, STRANGER, echoes, trained


def test_every_call_gives_the_same_probabilities_and_no_two_classes_tie():
    radar = Simulator(classes=30, cells=64)
    known, asked = radar.echoes(3000), radar.echoes(300, seed=1).profiles
    model = Recognizer().fit(known.profiles, np.unique(known.labels, return_inverse=True)[1])
    found, table = model.recognize(asked, top=30), model.predict_proba(asked)
    np.testing.assert_allclose(table.sum(axis=1), 1)
    assert (model.classes_[table.argmax(axis=1)] == found.nearest).all()
    np.testing.assert_allclose(found.probability, table.max(axis=1), rtol=1e-6)
    for listed, whole in (
        (found.top_probabilities, table),
        (found.top_scores, model.decision_function(asked)),
    ):
        np.testing.assert_array_equal(listed, np.take_along_axis(whole, found.top_labels, axis=1))
    assert np.mean((np.diff(found.top_probabilities) < 0).all(axis=1)) > 0.99
    assert model.recognize(asked, top=2).top_labels.tolist() == found.top_labels[:, :2].tolist()


def test_priors_follow_bayes_rule_and_leave_rejection_alone():
    model, asked = trained(400), echoes(300, 2, snr_db=8.0).profiles
    before, equal = model.recognize(asked), model.predict_proba(asked)
    model = Recognizer.from_bytes(model.configure(class_priors={KNOWN[1]: 0.85}).to_bytes())
    odds = equal * [0.05, 0.85, 0.05, 0.05]
    np.testing.assert_allclose(model.predict_proba(asked), odds / odds.sum(axis=1)[:, None])
    after = model.recognize(asked, tracks=np.arange(300))
    assert np.sum(after.nearest == KNOWN[1]) > np.sum(before.nearest == KNOWN[1])
    assert (after.track_nearest == after.nearest).all()
    assert after.rejected.tolist() == before.rejected.tolist()
    assert KNOWN[1] not in model.configure(class_priors={KNOWN[1]: 0}).recognize(asked).nearest


@pytest.mark.parametrize(
    ("priors", "cause"),
    [
        ({"nobody": 0.5}, "no class 'nobody'"),
        (dict.fromkeys(KNOWN, 0.3), "1.2"),
        ({KNOWN[0]: -1}, "0"),
    ],
)
def test_impossible_priors_are_refused(priors, cause):
    with pytest.raises(InputError, match=f"setting class_priors.*{cause}"):
        trained(400).configure(class_priors=priors)


def test_each_rejection_has_its_reason():
    known, decoy = echoes(3000, 1), np.linspace(1, 2, 128) ** 20
    front = known.aspects < 90
    model = Recognizer().fit(known.profiles[front], known.labels[front], known.aspects[front])
    model.learn_negatives(decoy)
    fresh, stranger = echoes(400, 2), echoes(400, 2, STRANGER)
    ahead, behind = fresh.aspects < 90, np.abs(fresh.aspects - 180) < 60
    for reason, least, profiles, hints in [
        (None, 0.9, fresh.profiles[ahead], fresh.aspects[ahead]),
        ("unlike", 0.6, stranger.profiles[ahead], stranger.aspects[ahead]),
        ("aspect_not_covered", 0.9, fresh.profiles[behind], fresh.aspects[behind]),
        ("too_noisy", 0.95, echoes(200, 2, snr_db=-20.0).profiles, None),
        ("negative", 1, decoy, None),
    ]:
        found = model.recognize(profiles, hints)
        assert np.mean(found.reason == reason) >= least, reason
        assert (found.rejected == found.reason.astype(bool)).all()
