"""Echoes made ready for the search of a bank."""

from typing import NamedTuple

import numpy as np

from echosphere.arrays import Float32s, Float64s, Int32s
from echosphere.kernels.jit import compiled, inlined
from echosphere.profiles.noise import noise_floor
from echosphere.recognition.bank import Bank
from echosphere.recognition.geometry import features_of
from echosphere.recognition.packing import HALF_SPAN, MIDDLE_ASPECT, Packed

_NONE_LEFT_OUT = np.empty((0, 0), np.int32)


class Queries(NamedTuple):
    features: Float32s
    snr_db: Float32s
    floors: Float32s
    hints: Float32s  # NaN searches all aspects
    tolerance: float
    left_out: Int32s  # (echoes, any) places that calibration hides from each echo


def prepare(
    bank: Bank,
    magnitudes: Float32s,
    hints: Float32s | None = None,
    snr_db: Float32s | None = None,
    left_out: Int32s = _NONE_LEFT_OUT,
) -> Queries:
    settings = bank.space.settings
    features, snr = features_of(settings, magnitudes, snr_db)
    hints = np.full(len(snr), np.nan, np.float32) if hints is None else hints.copy()
    queries = Queries(features, snr, np.empty_like(snr), hints, settings.aspect_tolerance, left_out)
    _finish(bank.packed, queries, len(bank.labels))
    return queries


@inlined
def is_near(table: Float64s, frame: int, hint: float, tolerance: float) -> bool:
    turn = abs(table[frame, MIDDLE_ASPECT] - hint)
    reach = table[frame, HALF_SPAN] + tolerance
    return not (turn > reach) & (360 - turn > reach)


@compiled
def _finish(bank: Packed, queries: Queries, classes: int) -> None:
    for row in range(len(queries.floors)):
        # The noisier of the echo and the samples decides what can be compared.
        floor = noise_floor(np.float64(queries.snr_db[row]), bank.power)
        queries.floors[row] = max(floor, bank.floors[0]) if bank.floors[0] > 0 else 0
        # A hint at an aspect that no class has been seen from cannot narrow anything.
        frame = 0
        while frame < bank.starts[classes]:
            if is_near(bank.table, frame, queries.hints[row], queries.tolerance):
                break
            frame += 1
        else:
            queries.hints[row] = np.nan
