import numpy as np
import pytest
from scipy import stats

from echosphere.errors import InputError
from echosphere.profiles import simulator
from echosphere.profiles.simulator import Simulator, add_noise, add_sea_clutter


@pytest.mark.parametrize("steps", [8, 100, 512])
def test_frequency_response_equals_the_direct_sum(steps):
    rng = np.random.default_rng(0)
    ranges, amplitudes = rng.uniform(0, 48, (3, 20)), rng.uniform(0, 1, (3, 20))
    light = 3e8
    hertz = light / 0.03 + np.arange(steps) * light / (2 * 48)
    direct = amplitudes[..., None] * np.exp(-4j * np.pi * hertz * ranges[..., None] / light)
    fast = simulator._frequency_response(ranges, amplitudes, steps)
    np.testing.assert_allclose(fast, direct.sum(axis=1), atol=1e-3)


def test_seeds_repeat_and_an_aircraft_does_not_depend_on_the_fleet():
    few = Simulator(2).echoes(5, labels="aircraft-01")
    many = Simulator(120).echoes(5, labels="aircraft-01")
    other = Simulator(2).echoes(5, labels="aircraft-01", seed=1)
    np.testing.assert_array_equal(few.profiles, many.profiles)
    assert not np.allclose(few.profiles, other.profiles)


@pytest.mark.parametrize("cells", [64, 250, 4096])
def test_an_aircraft_fills_a_third_to_a_half_of_the_window(cells):
    profiles = Simulator(8, cells).echoes(80, snr_db=np.inf).profiles
    assert profiles.shape == (80, cells) and profiles.dtype == np.complex64
    loud = np.abs(profiles) > 0.03 * np.abs(profiles).max(axis=1, keepdims=True)
    extent = 1 - (loud.argmax(axis=1) + loud[:, ::-1].argmax(axis=1)) / cells
    assert 0.33 < np.median(extent) < 0.5


def test_tracks_turn_steadily_and_keep_their_aircraft():
    echoes = Simulator(3).tracks(4, 6)
    assert len(set(echoes.tracks[:4])) == 4
    for track in set(echoes.tracks):
        rows = echoes.tracks == track
        turns = np.diff(np.unwrap(echoes.aspects[rows], period=360))
        assert len(set(echoes.labels[rows])) == 1
        assert np.allclose(turns, turns[0]) and 0.2 <= abs(turns[0]) <= 1.5


def test_noise_has_the_power_asked_for_each_row():
    clean = np.outer([1.0, 50.0], np.ones(20_000))
    noise = add_noise(clean, [20, 5], np.random.default_rng(0)) - clean
    snr = 10 * np.log10((clean**2).mean(axis=1) / (np.abs(noise) ** 2).mean(axis=1))
    np.testing.assert_allclose(snr, [20, 5], atol=0.1)


def test_sea_clutter_is_k_distributed():
    clean, shape = np.ones((40, 400)), 0.7
    clutter = add_sea_clutter(clean, 10, np.random.default_rng(0), shape) - clean
    power = np.abs(clutter[:, ::4].ravel()) ** 2 / 0.1
    rng = np.random.default_rng(1)
    expected = rng.gamma(shape, 1 / shape, 20_000) * rng.exponential(size=20_000)
    assert stats.ks_2samp(power, expected).pvalue > 0.01
    assert stats.kstest(power, "expon").pvalue < 1e-6


def test_an_unknown_aircraft_is_refused_by_name():
    with pytest.raises(InputError, match="glider"):
        Simulator().echoes(1, labels="glider")
