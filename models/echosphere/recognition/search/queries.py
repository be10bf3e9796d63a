"""Echoes made ready for the search of a bank."""

from typing import NamedTuple

import numpy as np

from echosphere.arrays import Array, Float32s, Float64s, Int32s
from echosphere.kernels.jit import compiled, inlined
from echosphere.profiles.noise import noise_power
from echosphere.recognition.search.packing import HALF_SPAN, MIDDLE_ASPECT, Packed


class Queries(NamedTuple):
    features: Float32s
    snr_db: Float32s
    floors: Float32s
    hints: Float32s  # NaN searches all aspects
    tolerance: float
    left_out: Int32s  # (echoes, any) places that calibration hides from each echo

    def take(self, rows: Array) -> "Queries":
        columns = self.features[rows], self.snr_db[rows], self.floors[rows], self.hints[rows]
        left_out = self.left_out[rows] if len(self.left_out) else self.left_out
        return Queries(*columns, self.tolerance, left_out)


@inlined
def is_near(table: Float64s, frame: int, hint: float, tolerance: float) -> bool:
    turn = abs(table[frame, MIDDLE_ASPECT] - hint)
    reach = table[frame, HALF_SPAN] + tolerance
    return not (turn > reach) & (360 - turn > reach)


@compiled
def finish(bank: Packed, queries: Queries, curve: Float64s, classes: int) -> None:
    """Set each echo's floor from its SNR, and drop the hints that narrow nothing."""
    for row in range(len(queries.floors)):
        noise, above = noise_power(np.float64(queries.snr_db[row])), 1
        while above < curve.shape[1] and curve[0, above] < noise:
            above += 1
        floor = curve[1, above - 1]
        if above < curve.shape[1]:
            share = (noise - curve[0, above - 1]) / (curve[0, above] - curve[0, above - 1])
            floor += share * (curve[1, above] - floor)
        queries.floors[row] = floor ** (bank.power / 2) if floor > 0 else 0
        # A hint at an aspect that no class has been seen from cannot narrow anything.
        frame = 0
        while frame < bank.starts[classes]:
            if is_near(bank.table, frame, queries.hints[row], queries.tolerance):
                break
            frame += 1
        else:
            queries.hints[row] = np.nan
