"""From magnitudes to features: repaired, of unit signal power, and compressed."""

from typing import Any, NamedTuple

import numpy as np

from echosphere.arrays import Float32s, unknowns
from echosphere.kernels.jit import compiled, lean
from echosphere.profiles.checks import read_only
from echosphere.profiles.noise import SEGMENTS, noise_in, noise_power, snr_in_db
from echosphere.profiles.preprocess import spectra_of
from echosphere.profiles.steps import largest, raised, scale_to_peak, unroll
from echosphere.recognition.constants import Constants

_F = np.float32
_FAINTEST = 0.002  # of the mean power; a cell is not sharp for having fainter neighbours
_FLANK = 3  # cells beside a gap that give its level


class Recipe(NamedTuple):
    length: int  # of the features; less than the profile's if that is oversampled
    exponent: float  # of power
    spectrum: bool
    constants: Constants


def features_of(
    recipe: Recipe, magnitudes: Float32s, snr_db: Float32s | None = None
) -> tuple[Float32s, Float32s]:
    """Features (echoes, length) of checked magnitudes, and each echo's SNR.

    The SNR is estimated where `snr_db` has NaN.
    """
    count = len(magnitudes)
    snr = unknowns(count) if snr_db is None else snr_db.copy()
    features = np.empty((count, recipe.length), np.float32)
    fill_features(read_only(magnitudes), recipe.exponent, recipe.constants[:], features, snr)
    if recipe.spectrum:
        fill_features(spectra_of(magnitudes), recipe.exponent, recipe.constants[:], features, snr)
    return features, snr


@compiled
def compressed(power: float, exponent: float) -> np.float32:
    """The Box-Cox transform, which tends to the logarithm as the exponent falls."""
    return (raised(_F(power), _F(exponent)) - _F(1)) * _F(1 / exponent)


@compiled
def fill_features(
    values: Float32s, exponent: float, plain: Any, features: Float32s, snr_db: Float32s
) -> None:
    constants = Constants(*plain)
    cells, length = values.shape[1], features.shape[1]
    scaled, spare = np.empty(cells, np.float32), np.empty(cells, np.float32)
    wrapped, work = np.empty(cells + 2, np.float32), np.empty((3, SEGMENTS), np.float32)
    powers, side = wrapped[1:-1], _F(constants.speckle_smoothing)
    pedestal, ground = _F(constants.pedestal), constants.ground_db > 0
    for row in range(len(values)):
        mean, zeros, peak = scale_to_peak(values[row], spare), 0, 0
        # From here on nothing depends on where in the window the target was.
        highest = largest(spare)
        while spare[peak] != highest:
            peak += 1
        unroll(spare, peak - cells // 2, scaled)
        for cell in range(cells):
            powers[cell] = scaled[cell] * scaled[cell]
            zeros += scaled[cell] == 0
        if zeros and constants.fills_gaps:
            noise = _repair_zeros(scaled, powers, mean, ground, spare, work)
        else:
            noise = noise_in(scaled, ground, work)
        mean = _repair_spike(wrapped, noise, constants, spare)
        if np.isnan(snr_db[row]):
            snr_db[row] = min(snr_in_db(mean, noise), constants.ground_db if ground else np.inf)
        gain = _F((1 + noise_power(np.float64(snr_db[row]))) / mean)
        if length < cells:
            _decimate(powers, length)
        wrapped[0], wrapped[length + 1] = powers[length - 1], powers[0]
        for cell in range(length):
            middle = wrapped[cell + 1]
            power = middle + side * (wrapped[cell] + wrapped[cell + 2] - middle - middle)
            power = raised(gain * power + pedestal, _F(exponent))
            features[row, cell] = (power - _F(1)) * _F(1 / exponent)


@lean
def _repair_zeros(
    scaled: Float32s,
    powers: Float32s,
    mean: float,
    ground: bool,
    present: Float32s,
    work: Float32s,
) -> float:
    """Fill blanked or padded cells from their flanks, and give the noise of the others.

    Zeros among whole steps of a coarse converter are real readings, and its step is noise.
    """
    cells, count, step, last = len(scaled), 0, _F(1), 0
    for cell in range(cells):
        if scaled[cell] > 0:
            present[count], last = scaled[cell], cell
            count += 1
            step = min(step, scaled[cell])
    for parts in range(1, 4):  # the least value need not be a single step
        off_grid = _F(0)
        for value in present[:count]:
            off_grid = max(off_grid, abs(value / step * parts - np.rint(value / step * parts)))
        if off_grid < 0.02 and 1e-3 < step / parts < 0.25:
            return max(noise_in(scaled, ground, work), float(step / parts) ** 2 / 2)
    seen = 0
    for cell in range(cells):
        if scaled[cell] == 0:
            continue
        if (cell - last - 1) % cells:
            before = after = 0.0
            for step_away in range(_FLANK):
                before += present[(seen - 1 - step_away) % count] ** 2 / _FLANK
                after += present[(seen + step_away) % count] ** 2 / _FLANK
            level = min(before, after, mean)
            for at in range((cell - last - 1) % cells):
                powers[(last + 1 + at) % cells] = level
        seen, last = seen + 1, cell
    return noise_in(present[:count], ground, work) if count >= SEGMENTS else 0.0


@lean
def _repair_spike(wrapped: Float32s, noise: float, constants: Constants, ratios: Float32s) -> float:
    """Level one cell that is far sharper than any other. Returns the mean power."""
    cells, energy = len(ratios), _F(0)
    wrapped[0], wrapped[-1] = wrapped[-2], wrapped[1]
    for cell in range(cells):
        energy += wrapped[cell + 1]
    floor = _F(2 * noise + _FAINTEST * energy / cells)
    for cell in range(cells):
        beside = wrapped[cell] if wrapped[cell] > wrapped[cell + 2] else wrapped[cell + 2]
        ratios[cell] = wrapped[cell + 1] / (beside + floor)
    sharpest, at = largest(ratios), 0
    if sharpest > constants.spike_ratio:
        while ratios[at] != sharpest:
            at += 1
        ratios[at], spike, second = 0, wrapped[at + 1], _F(0)
        second = largest(ratios)
        # A point target is such a cell too, but then nothing else stands above the noise.
        if sharpest > second**2.5 and energy - spike - 2 * noise * cells > spike / 100:
            wrapped[at + 1] = (wrapped[at] + wrapped[at + 2]) / 2
            energy += wrapped[at + 1] - spike
    return float(energy / cells)


@lean
def _decimate(powers: Float32s, length: int) -> None:
    for cell in range(length):
        run, summed = powers[cell * len(powers) // length : (cell + 1) * len(powers) // length], 0.0
        for at in range(len(run)):
            summed += run[at]
        powers[cell] = summed / len(run)
