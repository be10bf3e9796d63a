import numpy as np
import pytest

from benchmarks.protocols import KNOWN_VEHICLES, vehicles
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


NOISE = np.random.default_rng(0).rayleigh(size=(200, 128))


@pytest.mark.parametrize("count", [1, 18])
def test_too_few_samples_give_no_p_value_but_still_reject_noise(count):
    known = echoes(count, 1)
    few = Recognizer().fit(known.profiles, known.labels)
    assert few.recognize(NOISE).rejected.all()
    own = few.recognize(known.profiles)
    assert np.isnan(own.p_value).all()
    assert not own.rejected.any()


def test_a_rate_of_zero_rejects_nothing():
    assert not trained(400, false_reject_rate=0).recognize(NOISE).rejected.any()


def test_a_rate_that_the_scores_cannot_support_gets_the_strictest_that_they_can():
    model = trained(400, false_reject_rate=0.0005)
    assert 1 / 401 <= model.describe()["supported_false_reject_rate"] < 1 / 300
    assert model.recognize(NOISE).rejected.all()
    assert model.recognize(echoes(1000, 2).profiles).rejected.mean() < 0.02
    assert model.recognize(echoes(200, 2, STRANGER).profiles).rejected.any()


@pytest.mark.parametrize("count", [400, 3000])
def test_an_estimated_threshold_is_near_the_rate_asked(count):
    assert 0.01 <= trained(count).recognize(echoes(3000, 2).profiles).rejected.mean() <= 0.1


def test_calibrating_on_the_training_echoes_is_refused_whatever_their_gain_and_shift():
    own = echoes(400, 1)
    with pytest.raises(InputError, match="calibration echoes are ones that the model has learned"):
        trained(400).calibrate(3 * np.roll(own.profiles, 5, axis=1), own.labels)


@pytest.mark.parametrize("label", KNOWN)
def test_calibrating_on_one_class_keeps_the_rate_of_all(label):
    model = trained().calibrate(echoes(300, 3, label).profiles, label)
    assert 0.01 <= model.recognize(echoes(2000, 2).profiles).rejected.mean() <= 0.1


def test_unrelated_classes_do_not_blunt_rejection(data_dir):
    train, test = vehicles("train").of(KNOWN_VEHICLES), vehicles("test")
    model = Recognizer().fit(train.profiles, train.labels, train.aspects)
    unknown = ~np.isin(test.labels, KNOWN_VEHICLES)
    before = model.recognize(test.profiles).rejected
    aircraft = echoes(4000, 1)
    model.partial_fit(aircraft.profiles, aircraft.labels, aircraft.aspects)
    after = model.recognize(test.profiles).rejected
    assert after[unknown].mean() > max(before[unknown].mean() - 0.15, 0.65)
    assert after[~unknown].mean() < 0.1
    assert model.recognize(echoes(500, 2).profiles).rejected.mean() < 0.1


def test_a_class_learned_in_noise_is_not_named_for_its_noise():
    known = echoes(3000, 1)
    faint = np.isin(known.labels, KNOWN[:2])[:, None]
    profiles = np.where(faint, echoes(3000, 1, snr_db=10.0).profiles, known.profiles)
    model = Recognizer().fit(profiles, known.labels, known.aspects)
    for snr_db in (30.0, 10.0):
        fresh = echoes(1000, 2, snr_db=snr_db)
        found = model.recognize(fresh.profiles)
        assert np.mean(found.nearest == fresh.labels) > 0.97
        assert found.rejected.mean() < 0.1


@pytest.mark.parametrize("given", [False, True])
@pytest.mark.parametrize("snr_db", [60.0, 15.0, 5.0])
def test_faint_and_very_clean_echoes_keep_the_rate(snr_db, given):
    fresh = echoes(1000, 2, snr_db=snr_db)
    decisions = calibrated().recognize(fresh.profiles, snr_db=snr_db if given else None)
    assert decisions.rejected.mean() < 0.1
    assert not given or (decisions.snr_db == snr_db).all()


@pytest.mark.parametrize("clutter_db", [20, 10])
def test_sea_clutter_keeps_the_rate_within_bounds(clutter_db):
    fresh = RADAR.echoes(1000, labels=KNOWN * 250, clutter_db=clutter_db, seed=2)
    assert trained().recognize(fresh.profiles).rejected.mean() < 0.15


def test_adapting_only_the_threshold_keeps_the_rate():
    model = trained(noise="threshold")
    assert model.recognize(echoes(500, 2, snr_db=10.0).profiles).rejected.mean() < 0.1
    assert model.recognize(NOISE).rejected.mean() > 0.9


def test_without_noise_handling_faint_echoes_are_rejected():
    assert (
        trained(noise="off").recognize(echoes(200, 2, snr_db=10.0).profiles).rejected.mean() > 0.9
    )


def test_a_model_trained_in_noise_knows_clean_echoes():
    noisy = echoes(2000, 1, snr_db=12.0)
    model = Recognizer().fit(noisy.profiles, noisy.labels, noisy.aspects)
    assert model.recognize(echoes(400, 2).profiles).rejected.mean() < 0.1
