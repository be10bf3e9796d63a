"""A wider search for the echoes that need one.

Sketches are compared at the centroid alone. That is enough for a clear echo, but noise moves a
faint echo's centroid, and in a close call one missed sample can change the answer.
"""

from collections.abc import Callable

import numpy as np

from echosphere.arrays import Array, Float32s
from echosphere.kernels.jit import compiled
from echosphere.recognition.search.class_score import Matches, copy_match
from echosphere.recognition.search.packing import Packed
from echosphere.recognition.search.queries import Queries

_FAINT_BELOW_DB = 7.5
_CLOSE_LEAD = 0.3  # of the best class's fit over the second's
# Shift steps to each side at which the search is repeated.
_FAINT_STEPS, _CLOSE_STEPS = 3, 1


def search_around(bank: Packed, queries: Queries, search: Callable[[Queries], Matches]) -> Matches:
    """`search`, repeated to either side for doubtful echoes, which keep their best result."""
    matches = search(queries)
    shifts = np.empty(len(queries.snr_db), np.int64)
    if not _mark_doubts(matches.fits, queries.snr_db, bank.stride, shifts):
        return matches
    doubtful = np.flatnonzero(shifts)
    moved = queries.take(np.concatenate([doubtful, doubtful]))
    _shift(moved.features, bank.cells, np.concatenate([shifts[doubtful], -shifts[doubtful]]))
    _keep_better(matches, search(moved), doubtful)
    return matches


@compiled
def _mark_doubts(fits: Float32s, snr_db: Float32s, stride: int, shifts: Array) -> bool:
    found = False
    for row in range(len(shifts)):
        close = fits.shape[1] > 1 and fits[row, 0] - fits[row, 1] < _CLOSE_LEAD
        steps = _FAINT_STEPS if snr_db[row] < _FAINT_BELOW_DB else _CLOSE_STEPS if close else 0
        shifts[row] = steps * stride
        found |= shifts[row] != 0
    return found


@compiled
def _shift(features: Float32s, cells: int, shifts: Array) -> None:
    twice = np.empty(2 * cells, np.float32)
    for row in range(len(shifts)):
        for cell in range(cells):
            twice[cell] = twice[cells + cell] = features[row, cell]
        moved = twice[shifts[row] % cells :]
        for cell in range(cells):
            features[row, cell] = moved[cell]


@compiled
def _keep_better(matches: Matches, others: Matches, rows: Array) -> None:
    for other in range(len(others.fits)):
        row = rows[other % len(rows)]
        if others.fits[other, 0] > matches.fits[row, 0]:
            matches.explained[row] = others.explained[other]
            for rank in range(matches.fits.shape[1]):
                copy_match(others, other, rank, matches, row, rank)
