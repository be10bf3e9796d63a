"""Pulses that differ by speckle alone are aligned and averaged, in a frame and along a track."""

import numpy as np

from echosphere.arrays import Float32s, Int64s
from echosphere.kernels.jit import compiled, lean
from echosphere.profiles.steps import copy, unroll
from echosphere.recognition.constants import Constants
from echosphere.recognition.search.templates import FLOOR, Shaping, centre_of, level_of

_F = np.float32
REACH = 4  # cells to each side by which a pulse is moved to fit
NEW, JOINS, REPEATS = range(3)


@lean
def compare_pulse(
    features: Float32s,
    mean: Float32s,
    pulses: float,
    shaping: Shaping,
    snr_db: float,
    constants: Constants,
    wrapped: Float32s,
) -> tuple[int, int]:
    """Whether an echo is NEW, JOINS or REPEATS the dwell whose centred `mean` has these pulses.

    `wrapped` is 2 × REACH longer than the features. The aligned echo is left in it, from the
    cell that is returned.
    """
    length, level = len(features), min(level_of(snr_db), len(shaping.levels) - 1)
    floor = shaping.levels[level, FLOOR]
    unroll(
        features, int(np.rint(centre_of(features, shaping, level))) - length // 2 - REACH, wrapped
    )
    if not pulses:
        return NEW, REACH
    least, best = _F(np.inf), REACH
    for first in range(2 * REACH + 1):
        moved, summed, squares = wrapped[first:], _F(0), _F(0)
        for cell in range(length):
            own = moved[cell] if moved[cell] > floor else floor
            difference = own - (mean[cell] if mean[cell] > floor else floor)
            summed, squares = summed + difference, squares + difference * difference
        if squares - summed * summed / length < least:
            least, best = squares - summed * summed / length, first
    speckle, cells = speckle_in(wrapped[REACH - 1 : REACH + length + 1], floor)
    if least <= constants.repeat_share * speckle:
        return REPEATS, best
    speckled = speckle > constants.least_speckle * cells
    allowance = constants.speckle_allowance if speckled else constants.smooth_allowance
    return (JOINS, best) if least <= allowance * speckle * (1 + 1 / pulses) else (NEW, REACH)


@compiled
def speckle_in(features: Float32s, floor: np.float32) -> tuple[float, float]:
    """Speckle's summed variance, by the curvature between the target's cells, and their count."""
    rough, cells = _F(0), _F(1)
    for cell in range(len(features) - 2):
        inside = (features[cell] > floor) & (features[cell + 2] > floor)
        curve = features[cell] + features[cell + 2] - _F(2) * features[cell + 1]
        rough, cells = rough + (curve * curve if inside else _F(0)), cells + _F(inside)
    return float(rough / 3), float(cells)


@lean
def add_pulse(aligned: Float32s, mean: Float32s, pulses: float) -> None:
    """`pulses` counts this one."""
    for cell in range(len(mean)):
        mean[cell] += (aligned[cell] - mean[cell]) * _F(1 / pulses)


@compiled
def group_dwells(
    features: Float32s,
    snr_db: Float32s,
    positions: Float32s,
    shaping: Shaping,
    constants: Constants,
    means: Float32s,
    dwells: Int64s,
) -> int:
    """Average the rows whose `positions` are within one of each other. Returns how many means.

    `dwells` gets each row's number in `means`.
    """
    count, length = features.shape
    wrapped, found = np.empty(length + 2 * REACH, np.float32), 0
    dwells[:] = -1
    for seed in range(count):
        if dwells[seed] >= 0:
            continue
        mean, pulses = means[found], 0.0
        for row in range(seed, count):
            if dwells[row] >= 0 or (row > seed and not abs(positions[row] - positions[seed]) < 1):
                continue
            kind, first = compare_pulse(
                features[row], mean, pulses, shaping, snr_db[row], constants, wrapped
            )
            if row == seed:
                copy(wrapped[first : first + length], mean)
            elif kind == NEW:
                continue
            dwells[row], pulses = found, pulses + 1
            add_pulse(wrapped[first:], mean, pulses)
        found += 1
    return found
