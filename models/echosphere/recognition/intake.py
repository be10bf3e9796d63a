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
from echosphere.profiles.detection import Targets, find_targets
from echosphere.profiles.resampling import fit_window, resample
from echosphere.recognition.metadata import Report, cell_metres_of, refuse
from echosphere.recognition.model.state import Model

_BLOCK_VALUES = 1 << 18
_SAME_SIZE = 1e-3
# For a model that has no length yet, the windows are searched as if it had this one, or shorter.
_TRIAL_CELLS = 256
_ROOM = 1.5  # of the length that is then chosen, over that of the longest targets
_ENOUGH_WINDOWS = 32  # to tell how long targets are
_LEAST_WINDOW = 512  # cells; shorter echoes are taken as they are


class Taught(NamedTuple):
    """Checked magnitudes to learn from, and what the model knows of its radar once it has."""

    magnitudes: Float32s
    cell_metres: float | None
    window_cells: int | None


def conformed(model: Model, profiles: ArrayLike, cell_metres: Any) -> ArrayLike:
    """`profiles` as the model takes them."""
    if (cell_metres is None and model.window_cells is None) or model.cells is None:
        return profiles
    rows = as_rows(profiles, longest=MAX_WINDOW_CELLS)
    lengths = lengths_of(rows, cell_metres, model.cell_metres, _required(model, rows))
    return _to_length(rows, lengths, model.cells)


def taught(
    model: Model, profiles: ArrayLike, cell_metres: Any = None, detect: bool = False
) -> Taught:
    size, cells, window = model.cell_metres, model.cells, model.window_cells
    plain = cell_metres is None and not detect and window is None
    rows = as_rows(profiles, cells) if plain else as_rows(profiles, longest=MAX_WINDOW_CELLS)
    if not len(rows):
        raise InputError("no profiles were given")
    if plain and cells is not None:
        return Taught(magnitudes(rows), size, window)
    declared = cell_metres_of(cell_metres, len(rows))
    if size is None and model.bank is None and not np.isnan(declared).all():
        size = float(declared[~np.isnan(declared)][0])
    lengths = lengths_of(rows, declared, size, None if detect else _required(model, rows))
    if detect:
        cut = _one_target_each(rows, lengths, cells or _length_for(rows, lengths)[0])
        return Taught(magnitudes(cut), size, window)
    if cells is None:
        cells = min(int(lengths[0]), MAX_CELLS + 1)
        if shorter := _length_in_background(rows, lengths):
            cells, window = shorter, cells if cells <= MAX_CELLS else None
    return Taught(magnitudes(as_rows(_to_length(rows, lengths, cells))), size, window)


def faults_of(
    model: Model, profiles: ArrayLike, cell_metres: Any, detect: bool, report: Report
) -> Array:
    """Report each row that would be refused. A fault of them all is raised. Returns the rows."""
    plain = cell_metres is None and not detect and model.window_cells is None
    longest = MAX_WINDOW_CELLS if detect or (model.cells and not plain) else MAX_CELLS
    rows = as_rows(profiles, model.cells if plain else None, longest)
    for row, cause in profile_faults(rows, detect).items():
        report(InputError(cause, row))
    if not plain:
        cells = None if detect else _required(model, rows)
        lengths_of(rows, cell_metres, model.cell_metres, cells, report)
    return rows


def _required(model: Model, rows: Array) -> int | None:
    """The length that rows need if they declare no cell size."""
    return rows.shape[1] if rows.shape[1] == model.cells else model.window_cells or model.cells


def detected(model: Model, rows: Array, cell_metres: Any) -> Targets:
    """The targets in each window, with `cell` and `length` in the window's own cells."""
    cells = model.cells or min(_TRIAL_CELLS, rows.shape[1])
    return _targets(rows, lengths_of(rows, cell_metres, model.cell_metres, None), cells)


def lengths_of(
    rows: Array, cell_metres: Any, size: float | None, cells: int | None, report: Report = refuse
) -> Int64s:
    """Each row's length in cells of `size`. One that cannot be resampled must have `cells`."""
    if isinstance(cell_metres, np.ndarray) and cell_metres.shape == (len(rows),) == (1,):
        cell_metres = cell_metres.item()
    if report is refuse and len(rows) and isinstance(cell_metres, float | None):
        return np.full(len(rows), _one_length(rows.shape[1], cell_metres, size, cells))
    return _lengths(
        rows.shape[1], cell_metres_of(cell_metres, len(rows), report), size, cells, report
    )


@lru_cache(maxsize=256)
def _one_length(
    found: int, cell_metres: float | None, size: float | None, cells: int | None
) -> int:
    """A radar declares the same size with every echo, and checking it costs half a decision."""
    return int(_lengths(found, cell_metres_of(cell_metres, 1), size, cells, refuse)[0])


def _lengths(
    found: int, declared: Float64s, size: float | None, cells: int | None, report: Report
) -> Int64s:
    ratios: Float64s = declared / (size or np.nan)
    if cells is not None and found != cells:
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


def _resampled(rows: Array, lengths: Int64s, empty: bool) -> Iterator[tuple[Int64s, Float32s]]:
    """Row numbers and their magnitudes at their new length, a block at a time."""
    if len(rows) == 1:
        yield np.zeros(1, np.int64), resample(magnitudes(rows, 0, empty), int(lengths[0]))
        return
    for block in row_blocks(len(rows), max(rows.shape[1], lengths.max()), _BLOCK_VALUES, 1):
        values, own = magnitudes(rows[block], block.start, empty), lengths[block]
        for length in dict.fromkeys(own.tolist()):
            alike = np.flatnonzero(own == length)
            some = values if len(alike) == len(own) else values[alike]
            yield block.start + alike, resample(some, length)


def _to_length(rows: Array, lengths: Int64s, cells: int) -> Array:
    if rows.shape[1] == cells and not np.count_nonzero(lengths - cells):
        return rows
    result = np.empty((len(rows), cells), np.float32)
    for numbers, values in _resampled(rows, lengths, False) if len(rows) else ():
        result[numbers] = fit_window(values, cells)
    return result


def _targets(rows: Array, lengths: Int64s, cells: int) -> Targets:
    none = np.empty(0, np.int64)
    parts = [Targets(none, none, none, np.empty((0, cells), np.float32))]
    for numbers, values in _resampled(rows, lengths, True) if len(rows) else ():
        row, cell, length, profiles = find_targets(values, cells)
        if values.shape[1] != rows.shape[1]:
            scaled = np.rint(np.array([cell, length]) * rows.shape[1] / values.shape[1])
            cell, length = scaled.astype(np.int64)
        parts.append(Targets(numbers[row], cell % rows.shape[1], length, profiles))
    if len(parts) == 2:
        return parts[1]
    columns = [np.concatenate(column) for column in zip(*parts, strict=True)]
    order = columns[0].argsort(kind="stable")
    return Targets._make(column[order] for column in columns)


def _one_target_each(rows: Array, lengths: Int64s, cells: int) -> Float32s:
    """The strongest target of each window."""
    found = _targets(rows, lengths, cells)
    if len(missing := np.setdiff1d(np.arange(len(rows)), found.row)):
        cause = f"no target stands out in this window, nor in {len(missing) - 1} more"
        raise InputError(cause.removesuffix(", nor in 0 more"), int(missing[0]))
    order = np.lexsort((-found.profiles.max(axis=1), found.row))
    return found.profiles[order[np.unique(found.row, return_index=True)[1]]]


def _length_for(rows: Array, lengths: Int64s) -> tuple[int, float]:
    """A length that holds these targets with room to spare, and the share of rows with just one."""
    some = np.linspace(0, len(rows) - 1, min(len(rows), 256)).astype(np.int64)
    for block in row_blocks(len(rows), rows.shape[1], least_rows=1):
        magnitudes(rows[block], block.start, True)  # so that a fault is reported with its own row
    rows, lengths = rows[some], lengths[some]
    most = int(min(lengths.min(), MAX_CELLS))
    cells = min(_TRIAL_CELLS, most)
    # A few windows may all show a target from its narrow side.
    room = _ROOM if len(rows) >= _ENOUGH_WINDOWS else 2 * _ROOM
    while True:
        found = _targets(rows, lengths, cells)
        extents = found.length * lengths[found.row] / rows.shape[1]
        needed = room * np.quantile(extents, 0.98) if len(extents) else cells
        if needed <= cells or cells == most:
            single = np.count_nonzero(np.bincount(found.row) == 1) / len(rows)
            return min(32 * int(np.ceil(needed / 32)), most), single
        cells = min(2 * cells, most)


def _length_in_background(rows: Array, lengths: Int64s) -> int | None:
    """A profile length, if the rows are plainly long windows with one small target in each.

    Compared whole, such windows differ mostly in their noise.
    """
    if len(rows) < _ENOUGH_WINDOWS or lengths.min() < _LEAST_WINDOW:
        return None
    cells, single = _length_for(rows, lengths)
    return cells if single >= 0.95 and 3 * cells <= lengths.min() else None
