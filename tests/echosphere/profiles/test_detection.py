import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from echosphere.profiles.detection import find_targets
from echosphere.profiles.simulator import Simulator
from echosphere.profiles.simulator_noise import background


def noise(windows, cells=1024, clutter_db=None):
    return np.abs(background((windows, cells), np.random.default_rng(0), 0, clutter_db))


@pytest.mark.parametrize(
    "windows",
    [
        noise(500),
        noise(500) * np.float32(1e30),
        noise(500, clutter_db=-20),
        noise(500) * np.logspace(1, 0, 1024, dtype=np.float32),
        noise(500) * np.repeat(np.float32([1, 10]), 512),
        noise(500) * np.repeat(np.float32([0, 1]), 512),
        np.zeros((1, 1024), np.float32),
    ],
    ids=["noise", "loud", "sea", "slope", "edge", "blanked", "zeros"],
)
def test_backgrounds_give_under_one_false_detection_in_fifty_windows(windows):
    assert len(find_targets(windows, 128).row) < len(windows) / 50


@pytest.mark.parametrize("snr_db", [10, 30, 60])
def test_each_aircraft_is_found_once(snr_db):
    scene = Simulator(4, 128).windows([0, 1, 2, 3] * 10, 1024, snr_db=snr_db)
    found = find_targets(np.abs(scene.profiles), 128)
    assert found.row.tolist() == scene.row.tolist()
    assert np.abs(found.cell - scene.cell).max() < 48


def test_a_cut_out_keeps_the_noise_around_a_target_and_puts_more_in_its_neighbours_place():
    window = noise(1)
    window[0, 300:331], window[0, 370:391] = 100, 50
    found = find_targets(window, 128)
    assert found.cell.tolist() == [315, 380]
    first, own = found.profiles[0], window[0, 315 - 64 : 315 + 64]
    np.testing.assert_array_equal(first[:100], own[:100])
    assert 0 < first[own == 50].min() < first[own == 50].max() < 5


def test_a_target_across_the_wrap_is_one_target():
    window = noise(1)
    window[0, :11] = window[0, -10:] = 100
    assert find_targets(window, 128).cell.tolist() == [0]


@given(st.integers(8, 700), st.integers(8, 200), st.integers(0, 2**32 - 1))
def test_any_window_gives_usable_profiles_made_of_its_own_cells(size, cells, seed):
    rng = np.random.default_rng(seed)
    levels = np.repeat(rng.choice([0, 1, 1, 1e3], (3, size)), rng.integers(1, 60), axis=1)[:, :size]
    windows = (levels * rng.random((3, size))).astype(np.float32)
    found = find_targets(windows, cells)
    assert ((found.cell >= 0) & (found.cell < size)).all()
    for row, profile in zip(found.row, found.profiles, strict=True):
        assert profile.any()
        assert np.isin(profile[profile > 0], windows[row]).all()
