"""Cells that were never measured get the background beside them, so that they tell nothing."""

import numpy as np

from echosphere.arrays import Float32s
from echosphere.kernels.jit import lean

_FLANKS = 12  # to a profile


@lean
def flanks_of(profile: Float32s, first: int, count: int, longest: int) -> tuple[int, float, float]:
    """The length of the stretches before and after a circular gap, and their mean powers."""
    cells, before, after = len(profile), 0.0, 0.0
    length = max(min(cells // _FLANKS, longest), 1)
    for away in range(length):
        before += np.float64(profile[(first - 1 - away) % cells]) ** 2
        after += np.float64(profile[(first + count + away) % cells]) ** 2
    return length, before / length, after / length


@lean
def fill_gap(profile: Float32s, first: int, count: int) -> None:
    """Repeat the quieter flank, which keeps its roughness and so the echo's SNR."""
    length, before, after = flanks_of(profile, first, count, (len(profile) - count) // 4)
    source = first - length if before < after else first + count
    for at in range(count):
        profile[(first + at) % len(profile)] = profile[(source + at % length) % len(profile)]
