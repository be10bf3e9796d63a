import json

import numpy as np
import pytest

from echosphere import InputError, Recognizer
from echosphere.profiles.simulator import Simulator
from tests.support.aircraft import KNOWN, STRANGER, echoes, trained


def test_an_explanation_names_the_sample_and_the_cells_that_were_changed():
    model = trained(400)
    held = model.samples(KNOWN[2])
    profile = np.roll(held.magnitudes[5], 9) * 3
    weakest = int(np.convolve(profile, np.ones(5), "valid").argmin()) + 2
    profile[weakest - 1 : weakest + 2] = np.array([0.15, 0.3, 0.15]) * profile.max()
    why = json.loads(json.dumps(model.explain(profile), allow_nan=False))
    decided = model.recognize(profile)
    assert why["nearest"] == why["classes"][0]["label"] == why["frame"]["label"] == KNOWN[2]
    assert why["score"] == pytest.approx(decided.score[0], rel=1e-5)
    assert why["rejected"] == decided.rejected[0] == (why["score"] < why["threshold"])
    assert why["samples"][0]["id"] == held.ids[5]
    assert why["frame"]["aspects"][0] - 1e-3 <= held.aspects[5] <= why["frame"]["aspects"][1] + 1e-3
    assert why["cells"][0]["cell"] == weakest
    assert why["cells"][0]["echo_db"] == pytest.approx(20 * np.log10(0.3), abs=0.1)
    np.testing.assert_allclose(
        *np.delete([why["profile"], why["stored"]], weakest + np.arange(-1, 2), 1), atol=1e-5
    )


def test_an_explanation_does_not_blame_a_spike_that_the_scorer_levelled():
    model, profile = trained(), np.abs(echoes(1, 2).profiles[0])
    clean, spike = (
        model.explain(profile),
        int(np.convolve(profile, np.ones(5), "valid").argmin()) + 2,
    )
    profile[spike] = 3 * profile.max()
    why = model.explain(profile)
    assert why["score"] == pytest.approx(clean["score"], abs=0.1)
    assert why["samples"][0]["id"] == clean["samples"][0]["id"]
    assert why["cells"][0]["cell"] == clean["cells"][0]["cell"]
    assert spike not in [each["cell"] for each in why["cells"]]


@pytest.mark.parametrize("rule", ["blend", "fuzzy"])
def test_an_explanation_shows_the_frame_at_which_the_echo_was_decided(rule):
    model, new = trained(400, rule=rule), echoes(20, 2, snr_db=15)
    for profile, hint in zip(new.profiles, [None, 100] * 10, strict=True):
        why, decided = model.explain(profile, hint), model.recognize(profile, hint).aspect[0]
        assert why["classes"][0]["aspect"] == pytest.approx(decided, abs=1e-2)
        assert abs((np.mean(why["frame"]["aspects"]) - decided + 180) % 360 - 180) < 20


def test_a_textbook_rule_is_explained_among_more_classes_than_the_search_lists():
    known = Simulator(classes=12, cells=64).echoes(360, aspects=20)
    model = Recognizer(rule="relative_distance").fit(known.profiles, known.labels, known.aspects)
    model.learn_negatives(np.linspace(1, 2, 64))
    for profile in Simulator(classes=12, cells=64).echoes(10).profiles:
        why = model.explain(profile, 20)
        assert why["samples"][0]["id"] in model.samples(why["nearest"]).ids
        assert len(why["classes"]) == 5
        assert why["negative_distance"] > 0


def test_an_explanation_has_one_shape_whatever_the_model_holds():
    profile = echoes(1, 2, STRANGER).profiles[0]
    empty, full = Recognizer().explain(profile), trained(400).learn_negatives(profile)
    why = full.explain(profile, 40)
    assert empty.keys() == why.keys()
    assert (why["label"], why["negative_distance"]) == (None, pytest.approx(0, abs=1e-3))
    with pytest.raises(InputError, match="one profile"):
        full.explain(echoes(2, 2).profiles)


def test_the_trade_foretells_what_a_rate_does_to_unknown_targets():
    model, unknowns = trained(800), echoes(300, 2, STRANGER).profiles
    measured, guessed = (model.rejection_trade([0.2, 0.02], each) for each in (unknowns, None))
    for row in measured:
        tuned = model.copy().configure(false_reject_rate=row["false_reject_rate"])
        rejected = tuned.recognize(unknowns).rejected.mean()
        assert row["unknown_rejected"] == pytest.approx(rejected, abs=0.01)
    assert 0.02 < guessed[0]["unknown_rejected"] < guessed[1]["unknown_rejected"]
    assert {row["unknown_rejected"] for row in Recognizer().rejection_trade()} == {None}
