"""From magnitudes to features: repaired, of unit signal power, and compressed."""

from typing import NamedTuple

import numpy as np

from echosphere.arrays import Float32s
from echosphere.kernels.jit import compiled, lean
from echosphere.profiles.gaps import fill_gap, flanks_of
from echosphere.profiles.noise import SEGMENTS, noise_in, noise_power, snr_in_db
from echosphere.profiles.steps import largest, raised, scale_to_peak, unroll
from echosphere.recognition.constants import GAP_FLANK, SPIKE_LEAD, SPIKE_RATIO, ZERO_SHARE

_F = np.float32


class Recipe(NamedTuple):
    exponent: float  # of power
    ground_db: float  # the SNR that a smooth background's own roughness reads as, or 0 without one
    smoothing: float
    pedestal: float
    channels: int
    slides: bool


@compiled
def fill_features(
    values: Float32s, recipe: Recipe, features: Float32s, snr_db: Float32s, log_powers: Float32s
) -> None:
    """`values` and `features` hold one channel after another, with one shift and gain for all.

    If the recipe slides, the peak goes to the middle cell, so nothing depends on where it was.
    """
    cells, length = values.shape[1] // recipe.channels, features.shape[1] // recipe.channels
    whole, work = np.empty(values.shape[1], np.float32), np.empty((3, SEGMENTS), np.float32)
    scaled, spare = np.empty(cells, np.float32), np.empty(cells, np.float32)
    wrapped, ground = np.empty((recipe.channels, cells + 2), np.float32), recipe.ground_db > 0
    for row in range(len(values)):
        overall, peak, mean, noise = scale_to_peak(values[row], whole), 0, 0.0, 0.0
        highest = largest(whole)
        while whole[peak] != highest:
            peak += 1
        for channel in range(recipe.channels):
            powers, zeros, hidden = wrapped[channel, 1:-1], 0, 0.0
            first = peak - cells // 2 if recipe.slides else 0
            unroll(whole[channel * cells : (channel + 1) * cells], first, scaled)
            for cell in range(cells):
                zeros += scaled[cell] == 0
            if zeros:
                hidden = _repair_zeros(scaled, zeros, whole, overall, recipe, spare, work)
            own = max(noise_in(scaled, ground, work), hidden)
            for cell in range(cells):
                powers[cell] = scaled[cell] * scaled[cell]
            mean += _repair_spike(wrapped[channel], own, recipe.pedestal, spare) / recipe.channels
            noise += own / recipe.channels
        if np.isnan(snr_db[row]):
            snr_db[row] = min(snr_in_db(mean, noise), recipe.ground_db if ground else np.inf)
        gain = _F((1 + noise_power(np.float64(snr_db[row]))) / mean)
        log_powers[row] = 2 * np.log(np.float64(abs(values[row, peak]))) - np.log(np.float64(gain))
        for channel in range(recipe.channels):
            into = features[row, channel * length : (channel + 1) * length]
            _compress(wrapped[channel], gain, recipe, into)


@lean
def _compress(wrapped: Float32s, gain: np.float32, recipe: Recipe, features: Float32s) -> None:
    powers, length, exponent = wrapped[1:-1], len(features), _F(recipe.exponent)
    side, pedestal = _F(recipe.smoothing), _F(recipe.pedestal)
    if length < len(powers):
        _decimate(powers, length)
    wrapped[0], wrapped[length + 1] = powers[length - 1], powers[0]
    for cell in range(length):
        middle = wrapped[cell + 1]
        power = middle + side * (wrapped[cell] + wrapped[cell + 2] - middle - middle)
        # The Box-Cox transform, which tends to the logarithm as the exponent falls.
        features[cell] = (raised(gain * power + pedestal, exponent) - _F(1)) / exponent


@lean
def _repair_zeros(
    scaled: Float32s,
    zeros: int,
    whole: Float32s,
    mean: float,
    recipe: Recipe,
    present: Float32s,
    work: Float32s,
) -> float:
    """One run of zeros in the background was blanked or padded, and is filled. Any others were too
    weak to record. Gives the power that is put in their place, which counts as noise."""
    cells, gaps, first, least = len(scaled), 0, 0, _F(1)
    for cell in range(cells):
        if scaled[cell] == 0 and scaled[cell - 1] > 0:
            gaps, first = gaps + 1, cell
    if gaps == 1 and cells - zeros >= SEGMENTS:
        unroll(scaled, first + zeros, present)
        flank = max(flanks_of(scaled, first, zeros, cells - zeros)[1:])
        noise = GAP_FLANK * noise_in(present[: cells - zeros], False, work)
        if recipe.ground_db > 0 or flank < min(noise, mean):
            fill_gap(scaled, first, zeros)
            return 0.0
    for value in whole:
        least = min(least, value) if value > 0 else least
    weak = _F(ZERO_SHARE * min(least, np.sqrt(mean)))
    for cell in range(cells):
        scaled[cell] = max(scaled[cell], weak)
    return float(weak * weak)


@lean
def _repair_spike(wrapped: Float32s, noise: float, pedestal: float, ratios: Float32s) -> float:
    """Level one cell that is far sharper than any other. Returns the mean power."""
    cells, energy = len(ratios), _F(0)
    wrapped[0], wrapped[-1] = wrapped[-2], wrapped[1]
    for cell in range(cells):
        energy += wrapped[cell + 1]
    # A cell is not sharp for having neighbours that are too faint to count.
    floor = _F(2 * noise + pedestal * energy / cells)
    for cell in range(cells):
        beside = wrapped[cell] if wrapped[cell] > wrapped[cell + 2] else wrapped[cell + 2]
        ratios[cell] = wrapped[cell + 1] / (beside + floor)
    sharpest, at = largest(ratios), 0
    if sharpest > SPIKE_RATIO:
        while ratios[at] != sharpest:
            at += 1
        ratios[at], spike = 0, wrapped[at + 1]
        # A point target is such a cell too, but then nothing else stands above the noise.
        if sharpest > largest(ratios) ** SPIKE_LEAD and energy - spike > floor * cells:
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
