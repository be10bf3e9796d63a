from functools import cache

import numpy as np
import pytest

from echosphere import Recognizer
from echosphere.errors import InputError, LimitError
from echosphere.profiles.simulator import Simulator

RADAR = Simulator(classes=6, cells=128, channels=2)
KNOWN = RADAR.echoes(1500)


@cache
def trained():
    return Recognizer(cell_metres=RADAR.cell_metres).fit(
        KNOWN.profiles, KNOWN.labels, KNOWN.aspects
    )


def test_two_polarisations_make_far_fewer_errors_than_one():
    test = RADAR.echoes(800, snr_db=1, seed=1)
    one = Recognizer().fit(KNOWN.profiles[:, :1], KNOWN.labels, KNOWN.aspects)
    errors = 1 - one.score(test.profiles[:, 0], test.labels)
    assert (one.channels, trained().channels) == (1, 2) and 0.1 < errors < 0.4
    assert 1 - trained().score(test.profiles, test.labels) < 2 / 3 * errors


def test_channels_share_one_gain_and_one_shift():
    asked = RADAR.echoes(100, seed=1).profiles
    usual = trained().recognize(asked)
    moved = trained().recognize(7 * np.roll(asked, 41, axis=2))
    np.testing.assert_allclose(moved.score, usual.score, atol=0.02)
    apart = np.stack([asked[:, 0], np.roll(asked[:, 1], 12, axis=1)], axis=1)
    for changed in (apart, asked * [[1], [10]]):
        assert trained().recognize(changed).rejected.mean() > 0.9 > 0.1 > usual.rejected.mean()


def test_a_wrong_number_of_channels_is_named():
    asked = KNOWN.profiles[:3]
    for wrong, count in (
        (asked.reshape(3, -1), "1 channel,"),
        (np.tile(asked, (1, 2, 1)), "4 channels"),
    ):
        with pytest.raises(InputError, match=f"has {count}.* the model's have 2"):
            trained().copy().partial_fit(wrong, "new")
        assert list(trained().find_faults(wrong)) == [0, 1, 2]
    with pytest.raises(LimitError, match="17 channels; 1 to 16"):
        Recognizer().fit(np.ones((2, 17, 8)), "a")


def test_a_dead_channel_does_no_harm():
    test, dead = RADAR.echoes(200, seed=1), np.array([[1], [0]])
    model = Recognizer().fit(KNOWN.profiles * dead, KNOWN.labels, KNOWN.aspects)
    found = model.recognize(test.profiles * dead)
    assert np.mean(found.nearest == test.labels) > 0.97 and found.rejected.mean() < 0.1


def test_the_life_of_a_model_with_channels():
    model, flights = trained().copy(), RADAR.tracks(6, 8, seed=1)
    other = RADAR.echoes(120, seed=2)
    model.calibrate(other.profiles, other.labels).partial_fit(flights.profiles[:1], "other")
    model = Recognizer.from_bytes(model.restore(trained()).to_bytes())
    assert model.samples().magnitudes.shape[1:] == (2, 128) and model.describe()["channels"] == 2
    found = model.recognize(flights.profiles, tracks=flights.tracks)
    assert (found.track_nearest[-6:] == flights.labels[-6:]).all()
    spoilt = np.abs(flights.profiles[0])
    spoilt[1, 3:9] = spoilt.max() / 2
    why = model.explain(spoilt)
    assert np.shape(why["stored"]) == np.shape(model.nearest_profile(spoilt)[1]) == (2, 128)
    assert why["cells"][0]["channel"] == 1 and 3 <= why["cells"][0]["cell"] < 9


def test_channels_are_cut_out_and_resampled_together():
    test = RADAR.echoes(60, seed=1)
    windows = np.random.default_rng(0).rayleigh(0.01, (60, 2, 1024))
    rms = np.sqrt(np.mean(np.abs(test.profiles) ** 2, axis=(1, 2), keepdims=True))
    windows[:, :, 500:628] = np.hypot(windows[:, :, 500:628], np.abs(test.profiles) / rms)
    found = trained().detect(windows)
    assert found.profiles.shape == (60, 2, 128)
    assert np.mean(found.decisions.nearest == test.labels) > 0.95
    assert trained().score(windows, test.labels, cell_metres=RADAR.cell_metres) > 0.95
    finer = Simulator(classes=6, cells=192, channels=2)
    test = finer.echoes(60, seed=1)
    assert trained().score(test.profiles, test.labels, cell_metres=finer.cell_metres) > 0.9
