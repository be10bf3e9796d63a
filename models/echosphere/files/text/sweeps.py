"""Tables with a row for each cell or frequency, and a column for each sweep."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from echosphere.arrays import Array
from echosphere.errors import InputError
from echosphere.files.arrays.table import side_by_side
from echosphere.files.arrays.variables import Variable, unpack
from echosphere.files.options import NOTHING, OptionError, flag
from echosphere.files.tables.axes import LOWEST_CARRIER, quantity, steps_evenly
from echosphere.files.tables.blocks import Request, Table
from echosphere.files.tables.names import (
    DECIBELS,
    DEGREES,
    ECHOES,
    NUMBER,
    RADIANS,
    SWEEPS,
    Pair,
    pairs_of,
    patterns_of,
    says,
    series_of,
)
from echosphere.files.tables.roles import named_roles, usual_role
from echosphere.files.text.grid import Grid
from echosphere.files.text.totals import Piece, without_totals
from echosphere.limits import MIN_CELLS

_UNITS = DECIBELS | {"log", "logmag"}, DEGREES, RADIANS
_CELLS = re.compile("cell|bin|gate|range|距离")
_INDEX = re.compile(r"(?i)|unnamed.*|index|idx|n|no\.?|#|(range.?)?(bin|cell|gate|sample|point)s?")
_S_PARAMETER = re.compile(r"(?<![a-z])s\d\d(?!\d)", re.IGNORECASE)
_LEVEL = re.compile(r"\b(amp(litude)?|mag(nitude)?|power|level|intensity|rcs|db[a-z]*)\b", re.I)


def sweeps_table(grid: Grid, request: Request) -> Table | None:
    """The table, if each column is a sweep or an axis, and no row says something of each sweep."""
    options, header = request.options, grid.names or [""] * grid.width
    by_number = {options.label_columns, options.aspect_column, options.track_column}
    worded = [c for c in grid.text if any(grid.column(c))]
    # A numbered sweep that holds words is a fault to report, and not a remark to leave out.
    aside = {c for c in grid.text if c not in worded or not NUMBER.search(header[c])}
    kept = [c for c in range(grid.width) if c not in aside or not np.isnan(grid.sample[:, c]).all()]
    if {*by_number, options.skip_columns} - {None, NOTHING} or not kept:
        return None
    if any(c <= kept[0] or not grid.names or usual_role(header[c]) for c in worded):
        return None
    if options.profiles_in and _names_its_rows(grid, kept[0], request):
        return None
    sample, titles = grid.sample[:, kept], [header[column] for column in kept]
    if options.profiles_in and not grid.names and np.isnan(sample[0]).any():
        return None  # titles of which many look like numbers
    if grid.names:
        names = [f"{header[c]} {grid.units[c].strip('-')}".strip() for c in kept]
        if options.profiles_in and not names[0] and steps_evenly(sample[:, 0], 0.3):
            names[0] = "frequency" if _in_hertz(sample) else "range"  # the index that pandas writes
    else:
        titles = names = _unnamed(sample, request)
    axes = _axes(names, sample, options.header) if names else []
    if not names or (grid.names and not (options.profiles_in or _are_sweeps(names, axes, request))):
        return None
    numbers = np.concatenate([piece.numbers for piece in grid.pieces(kept)])
    columns = _unstacked(names, numbers, axes)
    # Where sweeps lie below one another, a column may hold one value for each, such as an aspect.
    steady = np.flatnonzero((columns == columns[:, :1]).all(axis=(1, 2)) & (columns.shape[2] > 1))
    beside = [(names[at], columns[at, 0]) for at in steady]
    scales = [at for at in axes if quantity(names[at])]
    beside += [(names[at].replace(".", ""), columns[at, :, 0]) for at in scales]
    rest = np.setdiff1d(np.arange(len(names)), [*axes, *steady]).astype(int).tolist()
    found = _sweeps([names[at] for at in rest], [titles[at] for at in rest], columns[rest], request)
    found += [variable for name, values in beside for variable in unpack(name, values.real)]
    table = side_by_side(found, request, None if grid.names else options.skip_columns)
    return replace(table, notes=grid.notes | table.notes)


def _names_its_rows(grid: Grid, column: int, request: Request) -> bool:
    """Whether a first column such as `label, aspect, 0.0, 0.15` is the header of a turned table."""
    given = {name.casefold() for name in named_roles(request.options).values()}
    if any(usual_role(text) or text.casefold() in given for text in grid.column(column)):
        return True
    # A first profile may be of a class called `target`, but then it does not step evenly.
    title = grid.names[column] if grid.names else ""
    is_titled = usual_role(title) == "labels" or title.casefold() in given
    return is_titled and steps_evenly(grid.sample[:, column], 0.3)


def refuse_rows_of_cells(grid: Grid) -> None:
    """A first column that counts the cells would make each of them a class."""
    texts, names = grid.column(0), grid.names
    counted = " ".join(key for key, rows in series_of(texts).items() if len(rows) >= MIN_CELLS)
    # Under the title `label`, it is the classes beside that title which give it away.
    is_titled = names and usual_role(names[0]) == "labels"
    is_suspect = len(set(names)) < len(names) if is_titled else _CELLS.search(counted)
    if counted and is_suspect and len(set(texts)) == len(texts):
        cause = f"its first column has {texts[-2]!r} and {texts[-1]!r}, as if each row were a cell"
        raise OptionError(cause, "profiles-in columns", "profiles-in rows")


def _in_hertz(sample: Array) -> bool:
    return bool(sample[:, 0].real.max() >= LOWEST_CARRIER)


def _unnamed(sample: Array, request: Request) -> list[str]:
    """Names for bare columns, where the numbers and the options settle them."""
    options, (rows, width) = request.options, sample.shape
    has_axis = width > 1 and steps_evenly(sample[:, 0], 0.3)
    unsaid = "frequency" if _in_hertz(sample) else "range" * bool(options.header)
    axis = [unsaid] * bool(has_axis or (options.header and options.profiles_in and width > 1))
    if rows >= MIN_CELLS and width - len(axis) == 2 and request.in_parts:
        return [*axis, "real", "imaginary"]
    if rows >= MIN_CELLS and has_axis and width == 3 and not options.header:
        both = f"For two profiles, add {flag('profiles-in columns')} and {flag('header')}"
        parts = "values iq; for parts of range cells", "values iq-frequency; for those of a sweep"
        raise OptionError("it has an axis and two columns without names", *parts, then=both)
    if rows >= MIN_CELLS and has_axis and width == 2:
        return [*axis, "profile"]
    if not options.profiles_in or (has_axis and options.header is not True):
        return []
    return [*axis, *(f"profile {number}" for number in range(width - len(axis)))]


def _axes(names: Sequence[str], sample: Array, first_is_one: bool | None) -> list[int]:
    """The columns that number the rows, or give their range or frequency."""

    def is_axis(column: int) -> bool:
        name, values = names[column], sample[:, column]
        if quantity(name):
            return len(names) < MIN_CELLS or (len(values) > 2 and _is_one_way(values))
        leads = column == 0 and (first_is_one or len(names) < MIN_CELLS)
        return bool(leads or _INDEX.fullmatch(name)) and steps_evenly(values, 0.3)

    # Only a few columns at either end are tried, and a lone column is a profile.
    ends = sorted({*range(len(names))[:8], *range(len(names))[-8:]})
    return list(filter(is_axis, ends))[: len(names) - 1]


def _is_one_way(values: Array) -> bool:
    return len(set(np.sign(np.diff(values.real[np.isfinite(values)]))) - {0}) == 1


def _are_sweeps(names: Sequence[str], axes: list[int], request: Request) -> bool:
    """Whether a header over nothing but numbers has a column for each sweep, not for each cell."""
    others = [name for column, name in enumerate(names) if column not in axes]
    series = " ".join(key for key, columns in series_of(others).items() if len(columns) > 1)
    scales = [names[axis] for axis in axes if quantity(names[axis]) in ("range", "frequency")]
    is_narrow = len(others) - len(pairs_of(others)) < MIN_CELLS
    fits_a_model = len(others) == request.cells and not scales
    if _CELLS.search(series) or fits_a_model or any(map(usual_role, patterns_of(others))):
        return is_narrow and bool(scales)
    if is_narrow or (scales and (ECHOES.search(series) or _S_PARAMETER.search(others[0]))):
        return True
    if scales or SWEEPS.search(series):
        sign = f"column {scales[0]!r} steps like an axis" if scales else f"it has {others[-1]!r}"
        cause = f"{sign}, so each column may be a profile"
        raise OptionError(cause, "profiles-in columns", "profiles-in rows")
    return False


def are_numbered(titles: Sequence[str]) -> bool:
    """Whether titles such as `sweep_1` and `sweep_2` only tell columns apart."""
    all_differ = len(set(titles)) == len(titles)
    return all_differ and any(len(places) > 1 for places in series_of(titles).values())


def _unstacked(names: Sequence[str], numbers: Array, axes: list[int]) -> Array:
    """(columns, cells, sweeps). An axis that starts again shows several sweeps in one column."""
    scales = [axis for axis in axes if quantity(names[axis])]
    for axis in sorted(scales, key=lambda axis: quantity(names[axis]) != "frequency"):
        if not np.isfinite(values := numbers[:, axis].real).all():
            raise InputError(f"{names[axis]} is not finite", int(np.isfinite(values).argmin()))
        counts = np.unique_counts(values).counts
        if len(counts) >= MIN_CELLS and counts.min() == counts.max() > 1:
            order = np.argsort(values * np.sign(values[-1] - values[0] or 1), kind="stable")
            return numbers[order].T.reshape(len(names), len(counts), -1)
        if len(counts) >= MIN_CELLS and counts.max() > 1 and not _is_one_way(values):
            raise InputError(f"{names[axis]} starts again, but not for sweeps of equal length")
    return numbers.T[:, :, None]


def _sweeps(
    names: list[str], titles: list[str], columns: Array, request: Request
) -> list[Variable]:
    """Either one matrix (cells, sweeps) and perhaps its classes, or the columns to choose from."""
    options = request.options
    names = titles if options.variable in titles else names
    pairs = {} if options.variable in names else pairs_of(names)
    if not pairs and len(names) == 2 and request.in_parts:
        pairs = {"": Pair(0, 1)}
    if pairs:
        titles = names = [stem or f"{names[a]}+{names[b]}" for stem, (a, b, _) in pairs.items()]
        columns = np.array([columns[a] + 1j * columns[b] for a, b, _ in pairs.values()])
    polar = [pair.polar for pair in pairs.values()] or [""] * len(names)
    numbered = any(map(ECHOES.search, series := series_of(titles)))
    parameters = [found[0].upper() for found in map(_S_PARAMETER.search, titles) if found]
    are_parameters = len(set(parameters)) == len(titles) and not numbered
    if are_parameters or len(names) < 2 or options.variable:
        each = zip(parameters if are_parameters else names, names, columns, polar, strict=True)
        return [
            replace(next(unpack(name, values)), unit="dB" * says(full, DECIBELS), polar=parts)
            for name, full, values, parts in each
        ]
    may_be_parts = len(names) == 2 and np.isrealobj(columns)
    if not numbered and (
        not options.profiles_in or (may_be_parts and options.values == "frequency")
    ):
        cause = f"the profiles could be any of the columns {', '.join(titles)}"
        parts = "values iq; for real and imaginary parts" * may_be_parts
        every = "profiles-in columns; for all" * (not options.profiles_in)
        raise OptionError(cause, "variable NAME; for one", every, parts)
    # Beside numbered sweeps, a column without a number is their mean or the like.
    kept = [at for at, title in enumerate(titles) if not numbered or NUMBER.search(title)]
    are_classes = not (numbered or pairs or are_numbered(titles) or all(map(_LEVEL.search, titles)))
    if not are_classes:
        kept = next((places for places in series.values() if len(places) == len(kept)), kept)
    if len({polar[at] and tuple(says(polar[at], unit) for unit in _UNITS) for at in kept}) > 1:
        raise OptionError("its sweeps are not all in one unit", "variable NAME")
    kinds = patterns_of([names[at] for at in kept])
    if not (pairs or options.values) and len({says(kind, DECIBELS) for kind in kinds}) > 1:
        cause = "only some of its sweeps are named as decibels"
        raise OptionError(cause, "variable NAME", "values db; if all are", "values magnitude")
    rows = columns[kept].reshape(len(kept), -1)
    turned = Piece(kept, rows, np.array(titles, object)[kept, None], 1)
    [(_, numbers, labels, _)] = without_totals([turned], options.totals, "profile")
    matrix = numbers.reshape(-1, *columns.shape[1:]).swapaxes(0, 1).reshape(columns.shape[1], -1)
    name = f"{names[kept[0]]} to {names[kept[-1]]}".replace(".", ",")
    found = [replace(next(unpack(name, matrix)), polar=polar[kept[0]])]
    found += unpack("labels", labels.repeat(columns.shape[2]).astype(str)) if are_classes else ()
    unused = [titles[at] for at in sorted({*range(len(titles))} - {*kept})]
    return found + [Variable(f"column {title}", (), "not used") for title in unused]
