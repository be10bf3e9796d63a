import numpy as np
import pytest

from echosphere.errors import InputError
from echosphere.profiles.preprocess import preprocess
from tests.support.aircraft import echoes


def plain_preprocess(profile, power):
    size = np.abs(profile).astype(float)
    weights = size**2 / (size + np.sqrt(np.mean(size**2)))
    turn = np.angle(weights @ np.exp(2j * np.pi * np.arange(len(size)) / len(size)))
    centred = np.roll(size, len(size) // 2 - round(turn / (2 * np.pi) * len(size))) ** power
    return centred / np.linalg.norm(centred)


@pytest.mark.parametrize("power", [0.05, 0.3, 1, 2])
@pytest.mark.parametrize("cells", [128, 101])
def test_equals_the_plain_formula(power, cells):
    profiles = echoes(50, 3).profiles[:, :cells]
    expected = [plain_preprocess(profile, power) for profile in profiles]
    np.testing.assert_allclose(preprocess(profiles, power), expected, rtol=1e-5, atol=1e-9)


@pytest.mark.parametrize("gain", [1e-30, 7.0, 1e30])
@pytest.mark.parametrize("spectrum", [False, True])
def test_shift_and_gain_make_no_difference(gain, spectrum):
    profiles = np.abs(echoes(20, 3).profiles)
    moved = np.roll(profiles, 77, axis=1) * gain
    np.testing.assert_allclose(
        preprocess(moved, spectrum=spectrum), preprocess(profiles, spectrum=spectrum), atol=1e-4
    )


def test_a_single_bright_cell_among_zeros_stays_finite():
    assert preprocess(np.eye(16)[3]).argmax() == 8
    assert np.isfinite(preprocess(np.eye(16), power=2)).all()


def test_a_power_of_zero_is_refused():
    with pytest.raises(InputError, match="power"):
        preprocess(np.ones(16), power=0)
