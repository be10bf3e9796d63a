import numpy as np
import pytest

from echosphere import Recognizer
from echosphere.profiles.simulator import add_noise
from tests.support.aircraft import echoes, trained


@pytest.mark.parametrize("snr_db", [0, 10, 20, 30])
def test_the_snr_estimate_is_close(snr_db):
    estimates = trained(400).recognize(echoes(200, 4, snr_db=snr_db).profiles).snr_db
    assert abs(np.median(estimates) - snr_db) < 1


def on_ground(profiles):
    sizes = np.abs(profiles)
    return np.hypot(sizes, np.sqrt(np.mean(sizes**2, axis=1, keepdims=True)))


def test_a_smooth_background_is_not_taken_for_noise():
    assert trained(400).recognize(on_ground(echoes(50, 4).profiles)).snr_db.min() > 30


def test_noise_on_known_ground_is_told_from_the_ground():
    known = echoes(400, 1)
    model = Recognizer().fit(on_ground(known.profiles), known.labels, known.aspects)
    noisy = add_noise(on_ground(echoes(200, 4).profiles), 10, np.random.default_rng(0))
    assert np.median(model.recognize(noisy).snr_db) == pytest.approx(10, abs=1.5)


def blanked(profiles):
    return profiles * (np.arange(128) >= 8)


def spiked(profiles):
    return np.where(np.arange(128) == 3, profiles.max(axis=1, keepdims=True), profiles)


def quantised(profiles):
    return np.rint(63 * profiles / profiles.max(axis=1, keepdims=True))


@pytest.mark.parametrize("in_training", [False, True])
@pytest.mark.parametrize("ground", [np.abs, on_ground])
@pytest.mark.parametrize("harm", [blanked, spiked, quantised])
def test_damaged_cells_cost_little(harm, ground, in_training):
    known, fresh = echoes(1200, 1), echoes(400, 2)
    stored, asked = ground(known.profiles), ground(fresh.profiles)
    clean = Recognizer().fit(stored, known.labels, known.aspects)
    model = Recognizer().fit(harm(stored), known.labels, known.aspects) if in_training else clean
    found = model.recognize(asked if in_training else harm(asked))
    assert np.mean(found.nearest == fresh.labels) >= clean.score(asked, fresh.labels) - 0.02
    assert found.rejected.mean() <= 0.1


def test_point_targets_are_neither_spikes_nor_gaps():
    profiles = np.zeros((3, 64))
    profiles[:, 20], profiles[1, 26], profiles[2, 40] = 1, 0.37, 0.37
    noisy = add_noise(np.repeat(profiles, 40, axis=0), 25, np.random.default_rng(0))
    for rows, labels in (profiles, np.arange(3)), (noisy, np.repeat(np.arange(3), 40)):
        assert Recognizer().fit(rows, labels).score(np.roll(rows, 7, axis=1), labels) == 1
