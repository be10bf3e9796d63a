"""From echoes as a radar gives them to profiles of a model's cell size and length."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from echosphere.arrays import Array, Float32s, Float64s, Int64s
from echosphere.blocks import row_blocks
from echosphere.errors import InputError, LimitError
from echosphere.limits import MAX_RESAMPLING, MAX_WINDOW_CELLS, MIN_CELLS
from echosphere.profiles.checks import as_rows, magnitudes, profile_faults
from echosphere.profiles.resampling import fit_window, resample
from echosphere.recognition.metadata import (
    Report,
    cell_metres_of,
    cell_names_of,
    check_cell_names,
    refuse,
)
from echosphere.recognition.model.state import Model

_BLOCK_VALUES = 1 << 18
_SAME_SIZE = 1e-3


def rows_of(model: Model, profiles: ArrayLike, cell_metres: Any, detect: bool = False) -> Array:
    """`profiles` as an array, of a length that the model can take or be brought to."""
    plain = cell_metres is None and not detect and not model.other_lengths
    rows = as_rows(profiles, model.cells) if plain else as_rows(profiles, None, MAX_WINDOW_CELLS)
    if model.cell_names and rows is not profiles:
        check_cell_names(model.cell_names, cell_names_of(profiles))
    return rows


def conformed(model: Model, profiles: ArrayLike, cell_metres: Any = None) -> Array:
    """`profiles` at the model's cell size and length."""
    rows = rows_of(model, profiles, cell_metres)
    if model.cells is None or (cell_metres is None and rows.shape[1] == model.cells):
        return as_rows(rows) if model.cells is None else rows
    return to_length(rows, lengths_of(model, rows, cell_metres), model.cells)


def faults_of(
    model: Model, profiles: ArrayLike, cell_metres: Any, detect: bool, report: Report
) -> Array:
    """Report each row that would be refused. A fault of them all is raised. Returns the rows."""
    rows = rows_of(model, profiles, cell_metres, detect)
    for row, cause in profile_faults(
        rows if detect or model.cells else as_rows(rows), detect
    ).items():
        report(InputError(cause, row))
    lengths_of(model, rows, cell_metres, detect, report)
    return rows


class _Grid(NamedTuple):
    cell_metres: float | None
    cells: int | None  # that a row must have unless it declares a size
    holds_samples: bool


def lengths_of(
    model: Model, rows: Array, cell_metres: Any, detect: bool = False, report: Report = refuse
) -> Int64s:
    """Each row's length in the model's cells. Only a window to be searched may have any length."""
    found = rows.shape[1]
    known = detect or found == model.cells or found in model.other_lengths
    grid = _Grid(model.cell_metres, None if known else model.echo_cells, model.bank is not None)
    if isinstance(cell_metres, np.ndarray) and cell_metres.shape == (len(rows),) == (1,):
        cell_metres = cell_metres.item()
    if report is refuse and len(rows) and isinstance(cell_metres, float | None):
        return np.full(len(rows), _one_length(found, cell_metres, grid))
    return _lengths(found, cell_metres_of(cell_metres, len(rows), report), grid, report)


@lru_cache(maxsize=256)
def _one_length(found: int, cell_metres: float | None, grid: _Grid) -> int:
    """A radar declares the same size with every echo, and checking it costs half a decision."""
    return int(_lengths(found, cell_metres_of(cell_metres, 1), grid, refuse)[0])


def _lengths(found: int, declared: Float64s, grid: _Grid, report: Report) -> Int64s:
    size, cells = grid.cell_metres, grid.cells
    for row in np.flatnonzero(declared > 0).tolist() if size is None and grid.holds_samples else ():
        cause = (
            f"the echo has cells of {declared[row]:g} m, but the model's cell size is not known; "
            "set cell_metres on the model, to the size that it was trained at"
        )
        report(InputError(cause, row))
    ratios: Float64s = declared / (size or np.nan)
    if cells is not None:
        remedy = "give its cell_metres" if size else "set cell_metres on the model and on the echo"
        cause = f"the profile has {found} cells, but the model's have {cells}; {remedy}"
        for row in np.flatnonzero(np.isnan(ratios)).tolist():
            report(InputError(f"{cause} to have it resampled", row))
        if cells > MAX_RESAMPLING * found:
            cause = f"{found} cells are too few to stand for the model's {cells}"
            for row in range(len(declared)):
                report(LimitError(cause, row))
    ratios = np.where(np.abs(ratios - 1) > _SAME_SIZE, ratios, 1)
    lengths = np.rint(found * ratios)
    unusable = (np.maximum(ratios, 1 / ratios) > MAX_RESAMPLING) | (lengths < MIN_CELLS)
    for row in np.flatnonzero(unusable | (lengths > MAX_WINDOW_CELLS)).tolist():
        cause = (
            f"{found} cells of {declared[row]:g} m cannot be resampled to the model's {size:g} m: "
            f"sizes may differ {MAX_RESAMPLING}-fold, and give {MIN_CELLS} to {MAX_WINDOW_CELLS} "
            "cells"
        )
        report(LimitError(cause, row))
    return np.asarray(lengths, np.int64)


def resampled(rows: Array, lengths: Int64s, empty: bool) -> Iterator[tuple[Int64s, Float32s]]:
    """Row numbers and their magnitudes at their new length, a block at a time."""
    if len(rows) == 1:
        yield np.zeros(1, np.int64), resample(magnitudes(rows, 0, empty), int(lengths[0]))
        return
    for block in row_blocks(
        len(rows), max(rows.shape[1], lengths.max(initial=0)), _BLOCK_VALUES, 1
    ):
        values, own = magnitudes(rows[block], block.start, empty), lengths[block]
        for length in dict.fromkeys(own.tolist()):
            alike = np.flatnonzero(own == length)
            some = values if len(alike) == len(own) else values[alike]
            yield block.start + alike, resample(some, length)


def to_length(rows: Array, lengths: Int64s, cells: int) -> Array:
    if rows.shape[1] == cells and not np.count_nonzero(lengths - cells):
        return rows
    result = np.empty((len(rows), cells), np.float32)
    for numbers, values in resampled(rows, lengths, False):
        result[numbers] = fit_window(values, cells)
    return result
