"""From raw echoes to decisions in one compiled call, for the default rule without tracks.

It runs the same steps as the pipeline. Calling them one by one would cost more than they take.
"""

from typing import Any

import numpy as np

from echosphere.arrays import Array, Bools, Float32s, Int32s
from echosphere.kernels.jit import as_int, compiled
from echosphere.profiles.checks import as_float32, mark_faults
from echosphere.recognition.decisions import Decisions
from echosphere.recognition.model.state import Model
from echosphere.recognition.rejection.p_values import fill_verdicts
from echosphere.recognition.search.features import fill_features
from echosphere.recognition.search.ranking import FIRST_SECTOR, LEAST_RANKS, RANKS, fill_matches

MOST_ECHOES = 64  # beyond this the calls cost nothing, and blocks keep memory bounded
_NO_HINTS = np.full(MOST_ECHOES, np.nan, np.float32)


def decide(model: Model, rows: Array, hints: Float32s | None) -> Decisions | None:
    """None if a profile is unusable, which the pipeline then explains."""
    count, hints = len(rows), _NO_HINTS if hints is None else hints
    nearest, rejected = np.empty(count, np.int32), np.empty(count, bool)
    values = np.empty((6, count), np.float32)
    if not _decide(as_float32(rows), hints, nearest, rejected, values, *model.plain):
        return None
    state = model.version, model.calibration.kind, model.classes
    return Decisions(*state, nearest, rejected, values[0], values[1], values[2], values[5])


@compiled
def _decide(
    profiles: Float32s,
    hints: Float32s,
    nearest: Int32s,
    rejected: Bools,
    values: Float32s,
    length: int,
    exponent: float,
    bank: Any,
    standard: Any,
) -> bool:
    count, snr_db = len(profiles), values[5]
    if mark_faults(profiles, np.empty(count, np.int8)):
        return False
    snr_db[:] = np.nan
    features = np.empty((count, length), np.float32)
    fill_features(profiles, exponent, bank[3], features, snr_db)
    matches = np.empty((count, RANKS, FIRST_SECTOR), np.float32)
    fill_matches(bank, features, snr_db, hints, as_int(LEAST_RANKS), matches)
    classes, scores = np.empty((count, 0), np.int32), np.empty((count, 0), np.float32)
    fill_verdicts(matches, snr_db, standard, nearest, rejected, values, classes, scores)
    return True
