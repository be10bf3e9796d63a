import numpy as np
import pytest
from scipy import stats

from echosphere.errors import InputError, LimitError
from echosphere.profiles import simulator
from echosphere.profiles.simulator import Simulator, add_noise, add_sea_clutter
from echosphere.profiles.simulator_aircraft import design_aircraft, mismodel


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


def test_vv_shares_the_shift_and_gain_of_hh_but_not_its_shape():
    alone = Simulator(3).echoes(60, snr_db=np.inf).profiles
    hh, vv = Simulator(3, channels=2).echoes(60, snr_db=np.inf).profiles.swapaxes(0, 1)
    np.testing.assert_array_equal(hh, alone)
    hh, vv = np.abs(hh) ** 2, np.abs(vv) ** 2
    assert np.corrcoef(np.log(hh.sum(axis=1)), np.log(vv.sum(axis=1)))[0, 1] > 0.8
    assert 0.3 < np.median([np.corrcoef(pair)[0, 1] for pair in zip(hh, vv, strict=True)]) < 0.9


def test_channels_get_independent_noise_of_one_power():
    clean = np.ones((1, 2, 20_000)) * [[1.0], [7.0]]
    noise = (add_noise(clean, 10, np.random.default_rng(0)) - clean)[0]
    np.testing.assert_allclose((np.abs(noise) ** 2).mean(axis=1), 2.5, rtol=0.03)
    assert abs(np.corrcoef(noise)[0, 1]) < 0.03


def test_a_long_window_holds_its_aircraft_in_both_channels():
    made = Simulator(2, 64, channels=2).windows([1, 1], 512, snr_db=60)
    peaks = np.abs(made.profiles).argmax(axis=2)
    assert peaks.shape == (2, 2) and (np.abs(peaks - made.cell[:, None]) < 32).all()


def test_a_model_error_has_the_stated_size():
    rng = np.random.default_rng(0)
    true = design_aircraft(rng)
    models = [mismodel(true, 1.0, rng) for _ in range(200)]
    ratios = np.array([model.strength / true.strength for model in models])
    moved = np.std([model.forward - true.forward for model in models])
    measured = moved, np.log(ratios[ratios > 0]).std(), np.mean(ratios == 0)
    np.testing.assert_allclose(measured, [0.08, 0.25, 0.1], rtol=0.1)


def test_model_errors_follow_their_own_seed():
    true, first, again, other = (
        Simulator(model_error=error, error_seed=seed).echoes(4).profiles
        for error, seed in [(0, 0), (1, 0), (1, 0), (1, 1)]
    )
    np.testing.assert_array_equal(first, again)
    assert not np.allclose(first, true) and not np.allclose(first, other)


@pytest.mark.parametrize("setting", [{"channels": 3}, {"model_error": -1}, {"model_error": np.nan}])
def test_a_radar_that_cannot_be_simulated_is_refused(setting):
    with pytest.raises(LimitError, match=next(iter(setting))):
        Simulator(**setting)
