import numpy as np
import pytest

from echosphere import InputError, Recognizer
from tests.support.aircraft import KNOWN, RADAR, STRANGER, echoes, trained


def calibrated(count=1000, **settings):
    return trained(**settings).calibrate(echoes(count, 3).profiles, echoes(count, 3).labels)


@pytest.mark.parametrize("rate", [0.01, 0.05, 0.2])
def test_a_measured_threshold_gives_the_rate_asked(rate):
    decisions = calibrated(false_reject_rate=rate).recognize(echoes(3000, 2).profiles)
    assert decisions.calibration == "measured"
    assert decisions.rejected.mean() == pytest.approx(rate, abs=0.1 * np.sqrt(rate))


def test_p_values_are_ranks_and_rise_with_the_score():
    decisions = calibrated(99).recognize(echoes(500, 2).profiles)
    np.testing.assert_allclose(decisions.p_value * 100, np.rint(decisions.p_value * 100), atol=1e-4)
    assert (np.diff(decisions.p_value[decisions.score.argsort()]) >= 0).all()
    assert (decisions.rejected == (decisions.p_value <= np.float32(0.05))).all()


def test_calibration_survives_a_rebuild_that_learns_its_own_echoes():
    model, own = calibrated(), echoes(1000, 3)
    decisions = model.partial_fit(own.profiles, own.labels, own.aspects).recognize(
        echoes(2000, 2).profiles
    )
    assert decisions.calibration == "measured"
    assert decisions.rejected.mean() < 0.08


@pytest.mark.parametrize(("snr_db", "given"), [(30, True), (10, True), (30, False), (15, False)])
def test_the_pulses_of_a_dwell_do_not_vouch_for_each_other(snr_db, given):
    labels, aspects = (
        np.repeat(KNOWN * 30, 20),
        np.repeat(np.random.default_rng(0).random(120) * 360, 20),
    )
    dwells = RADAR.echoes(len(labels), labels=labels, aspects=aspects, snr_db=snr_db)
    model = Recognizer().fit(dwells.profiles, labels, aspects if given else None)
    assert model.recognize(echoes(400, 2, snr_db=snr_db).profiles).rejected.mean() < 0.1


def test_too_few_or_foreign_echoes_are_refused():
    with pytest.raises(InputError, match="at least 19 echoes, not 18"):
        calibrated(18)
    with pytest.raises(InputError, match=f"row 0: .*not learned the class '{STRANGER}'"):
        trained().calibrate(echoes(30, 3, STRANGER).profiles, STRANGER)


def test_nothing_is_rejected_before_there_are_enough_scores_or_at_a_rate_of_zero():
    noise = np.random.default_rng(0).rayleigh(size=(50, 128))
    few = Recognizer().fit(echoes(18, 1).profiles, echoes(18, 1).labels)
    assert not few.recognize(noise).rejected.any()
    assert not trained(400, false_reject_rate=0).recognize(noise).rejected.any()


@pytest.mark.parametrize("given", [False, True])
@pytest.mark.parametrize("snr_db", [60.0, 15.0, 5.0])
def test_faint_and_very_clean_echoes_keep_the_rate(snr_db, given):
    fresh = echoes(1000, 2, snr_db=snr_db)
    decisions = calibrated().recognize(fresh.profiles, snr_db=snr_db if given else None)
    assert decisions.rejected.mean() < 0.1
    assert not given or (decisions.snr_db == snr_db).all()


def test_without_noise_handling_faint_echoes_are_rejected():
    assert (
        trained(noise="off").recognize(echoes(200, 2, snr_db=10.0).profiles).rejected.mean() > 0.9
    )


def test_a_model_trained_in_noise_knows_clean_echoes():
    noisy = echoes(2000, 1, snr_db=12.0)
    model = Recognizer().fit(noisy.profiles, noisy.labels, noisy.aspects)
    assert model.recognize(echoes(400, 2).profiles).rejected.mean() < 0.1
