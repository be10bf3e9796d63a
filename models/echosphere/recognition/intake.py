"""From echoes as a radar gives them to profiles of a model's cell size and length."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from echosphere.arrays import Array, Float32s, Float64s, Int64s
from echosphere.blocks import row_blocks
from echosphere.errors import InputError, LimitError
from echosphere.limits import MAX_CELLS, MAX_RESAMPLING, MAX_WINDOW_CELLS, MIN_CELLS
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
from echosphere.recognition.settings import Settings

_BLOCK_VALUES = 1 << 18
_SAME_SIZE = 1e-3


def rows_of(model: Model, profiles: ArrayLike, cell_metres: Any, detect: bool = False) -> Array:
    """`profiles` as an array, of a length that the model can take or be brought to."""
    plain = model.settings.vectors or (cell_metres is None and not (detect or model.other_lengths))
    limits = (model.cells, MAX_CELLS) if plain else (None, MAX_WINDOW_CELLS)
    # Channels that were sent end to end are a wrong number of channels, not of cells.
    rows = _rows(model, profiles, *((None, MAX_WINDOW_CELLS) if len(model.shape) > 1 else limits))
    if (found := rows.shape[1] if rows.ndim == 3 else 1) != (model.channels or found) and len(rows):
        raise InputError(
            f"the echo has {found} channel{'s' * (found > 1)}, but the model's have "
            f"{model.channels}; profiles have the shape (echoes, channels, cells)",
            0,
        )
    if found > 1:
        _rows(model, rows, *limits)
    if not model.settings.slides:
        _check_in_place(model.settings, rows, detect)
    if model.cell_names and rows is not profiles:
        check_cell_names(model.cell_names, cell_names_of(profiles))
    return rows


def _rows(model: Model, profiles: ArrayLike, cells: int | None, longest: int) -> Array:
    if not model.settings.vectors:
        return as_rows(profiles, cells, longest, channels=True)
    rows = as_rows(profiles, None, MAX_CELLS, 1, channels=True)
    if cells not in (None, found := rows.shape[-1]) and len(rows):
        raise InputError(f"the vector has {found} values, but the model's have {cells}", 0)
    return rows


def _check_in_place(settings: Settings, rows: Array, detect: bool) -> None:
    if detect:
        setting = 'features="vector"' if settings.vectors else 'position="fixed"'
        raise InputError(f"a model with {setting} takes echoes as they are, and cannot detect")
    if settings.vectors and rows.dtype.kind == "c":
        raise InputError("vectors are real; put the real and imaginary parts side by side")


def conformed(model: Model, profiles: ArrayLike, cell_metres: Any = None) -> Array:
    """`profiles` at the model's cell size and length."""
    rows = rows_of(model, profiles, cell_metres)
    if model.cells is None or (cell_metres is None and rows.shape[-1] == model.cells):
        return _rows(model, rows, None, MAX_CELLS) if model.cells is None else rows
    return to_length(rows, lengths_of(model, rows, cell_metres), model.cells)


def faults_of(
    model: Model, profiles: ArrayLike, cell_metres: Any, detect: bool, report: Report
) -> Array:
    """Report each row that would be refused. A fault of them all is raised. Returns the rows."""
    rows = rows_of(model, profiles, cell_metres, detect)
    whole = rows if detect or model.cells else _rows(model, rows, None, MAX_CELLS)
    for row, cause in profile_faults(whole, detect, model.settings.vectors).items():
        report(InputError(cause, row))
    lengths_of(model, rows, cell_metres, detect, report)
    return rows


class _Grid(NamedTuple):
    cell_metres: float | None
    cells: int | None  # that a row must have unless it declares a size
    holds_samples: bool
    vectors: bool
    spanned: int | None  # the cells that every row must come to, if the position is fixed


def lengths_of(
    model: Model, rows: Array, cell_metres: Any, detect: bool = False, report: Report = refuse
) -> Int64s:
    """Each row's length in the model's cells. Only a window to be searched may have any length."""
    found = rows.shape[-1]
    known = detect or found == model.cells or found in model.other_lengths
    cells, spanned = (
        None if known else model.echo_cells,
        None if model.settings.slides else model.cells,
    )
    grid = _Grid(model.cell_metres, cells, model.bank is not None, model.settings.vectors, spanned)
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
    if grid.vectors:
        for row in np.flatnonzero(declared > 0).tolist():
            report(InputError("vectors have no cell_metres", row))
        return np.full(len(declared), found)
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
    if grid.spanned is not None:
        for row in np.flatnonzero(np.abs(lengths - grid.spanned) > 1).tolist():
            cause = f"{lengths[row]:g} of the model's cells, not its {grid.spanned}"
            report(InputError(f"the position is fixed, but the window spans {cause}", row))
        lengths[:] = grid.spanned
    return np.asarray(lengths, np.int64)


def resampled(rows: Array, lengths: Int64s, empty: bool) -> Iterator[tuple[Int64s, Float32s]]:
    """Row numbers and their magnitudes at their new length, a block at a time."""
    if len(rows) == 1:
        yield np.zeros(1, np.int64), resample(magnitudes(rows, 0, empty), int(lengths[0]))
        return
    for block in row_blocks(
        len(rows), max(rows.shape[-1], lengths.max(initial=0)), _BLOCK_VALUES, 1
    ):
        values, own = magnitudes(rows[block], block.start, empty), lengths[block]
        for length in dict.fromkeys(own.tolist()):
            alike = np.flatnonzero(own == length)
            some = values if len(alike) == len(own) else values[alike]
            yield block.start + alike, resample(some, length)


def to_length(rows: Array, lengths: Int64s, cells: int) -> Array:
    if rows.shape[-1] == cells and not np.count_nonzero(lengths - cells):
        return rows
    result = np.empty((*rows.shape[:-1], cells), np.float32)
    for numbers, values in resampled(rows, lengths, False):
        result[numbers] = fit_window(values, cells)
    return result
