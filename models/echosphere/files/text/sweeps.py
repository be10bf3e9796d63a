"""Tables with a row for each cell or frequency, and a named column for each sweep."""

import re
from collections.abc import Sequence

import numpy as np

from echosphere.arrays import Array
from echosphere.files.arrays.variables import Variable, unpack
from echosphere.files.options import OptionError, ReadOptions
from echosphere.files.tables.axes import LOWEST_CARRIER, quantity, steps_evenly
from echosphere.files.tables.blocks import Request
from echosphere.files.tables.names import ECHOES, NUMBER, SWEEPS, series_of
from echosphere.files.tables.parts import pairs_of
from echosphere.files.tables.roles import usual_role
from echosphere.limits import MIN_CELLS

_CELLS = re.compile("cell|bin|gate|range|距离")
_INDEX = re.compile(
    r"|unnamed.*|index|idx|n|no\.?|#|(range.?)?(bin|cell|gate|sample|point)s?", re.I
)
_S_PARAMETER = re.compile(r"(?<![a-z])s\d\d(?!\d)", re.IGNORECASE)
_LEVEL = re.compile(r"\b(amp(litude)?|mag(nitude)?|power|level|intensity|rcs|db[a-z]*)\b", re.I)

# A name, and its values (cells, sweeps).
Column = tuple[str, Array]


def names_sweeps(names: Sequence[str], sample: Array, request: Request) -> bool:
    """Whether a header over nothing but numbers has a column for each sweep, not for each cell."""
    axes, options = _axes(names, sample), request.options
    others = [name for column, name in enumerate(names) if column not in axes]
    series = " ".join(key for key, columns in series_of(others).items() if len(columns) > 1)
    pairs = pairs_of(others)
    scales = [names[axis] for axis in axes if quantity(names[axis]) in ("range", "frequency")]
    is_narrow = len(others) - len(pairs) < MIN_CELLS <= len(sample)
    if options.profiles_in == "columns":
        # Titles that repeat, or that share no stem, are classes.
        are_levels = len(others) == 1 or all(map(_LEVEL.search, others))
        are_parts = len(others) == 2 and (
            "iq" in (options.values or "") or "frequency" in map(quantity, scales)
        )
        return bool(options.variable or pairs or are_numbered(others) or are_levels or are_parts)
    if is_narrow and scales:
        return True
    fits_a_model = len(others) == request.cells and not scales
    if _CELLS.search(series) or fits_a_model or any(map(usual_role, others)):
        return False
    if is_narrow or (scales and (ECHOES.search(series) or _S_PARAMETER.search(others[0]))):
        return True
    if scales or SWEEPS.search(series):
        sign = f"column {scales[0]!r} steps like an axis" if scales else f"it has {others[-1]!r}"
        raise OptionError(
            f"{sign}, so each column may be a profile: add --profiles-in columns, or else "
            "--profiles-in rows"
        )
    return False


def are_numbered(titles: Sequence[str]) -> bool:
    """Whether titles such as `sweep_1` and `sweep_2` only tell columns apart."""
    all_differ = len(set(titles)) == len(titles)
    return all_differ and any(len(places) > 1 for places in series_of(titles).values())


def _axes(names: Sequence[str], numbers: Array) -> list[int]:
    """The columns that number the rows, or give their range or frequency."""

    def is_axis(column: int) -> bool:
        name, values = names[column], numbers[:, column]
        if quantity(name):
            return len(names) < MIN_CELLS or (len(values) > 2 and _is_one_way(values))
        leads_a_few = column == 0 and len(names) < MIN_CELLS
        return bool(leads_a_few or _INDEX.fullmatch(name)) and steps_evenly(values, 0.3)

    # Only a few columns at either end are tried, and a lone column is a profile.
    ends = sorted({*range(len(names))[:3], *range(len(names))[-3:]})
    return list(filter(is_axis, ends))[: len(names) - 1]


def _is_one_way(values: Array) -> bool:
    return len(set(np.sign(np.diff(values.real))) - {0}) == 1


def unnamed_sweep(sample: Array, options: ReadOptions) -> list[str] | None:
    """Names for up to three bare columns, where the numbers and the options settle them."""
    has_axis, width = steps_evenly(sample[:, 0], 0.3), sample.shape[1]
    if width == 1 and not options.header:
        return ["profile"]
    if len(sample) < MIN_CELLS or width > 3:
        return None
    axis = ["frequency" if sample[0, 0].real >= LOWEST_CARRIER else "axis"] * has_axis
    if width - has_axis == 2 and "iq" in (options.values or ""):
        return [*axis, "real", "imaginary"]
    if width == 3 and has_axis and not options.header:
        raise OptionError(
            "it has an axis and two columns without names: add --values iq if they are real and "
            "imaginary range cells, --values iq-frequency if they are a frequency sweep, or "
            "--profiles-in columns and --header if they are two profiles"
        )
    return [*axis, "profile"] if width == 2 and has_axis else None


def sweep_variables(names: Sequence[str], numbers: Array, options: ReadOptions) -> list[Variable]:
    """The axes, and either a matrix (cells, sweeps) or the columns to choose from."""
    axes = _axes(names, numbers)
    every = list(zip(names, _unstacked(names, numbers, axes), strict=True))
    # Where sweeps lie below one another, a column may hold one value for each, such as an aspect.
    beside = [
        (name, values[0])
        for name, values in every
        if values.shape[1] > 1 and (values == values[0]).all()
    ]
    aside = {*axes, *(names.index(name) for name, _ in beside)}
    columns = [each for at, each in enumerate(every) if at not in aside]
    beside += [
        (names[at].replace(".", ""), every[at][1][:, 0].real) for at in axes if quantity(names[at])
    ]
    if options.variable not in names:
        columns = _with_parts_joined(columns, options)
    titles = [name for name, _ in columns]
    numbered = any(map(ECHOES.search, series := series_of(titles)))
    parameters = [found[0].upper() for found in map(_S_PARAMETER.search, titles) if found]
    if len(set(parameters)) == len(titles) and not numbered:
        columns = [(name, values) for name, (_, values) in zip(parameters, columns, strict=True)]
    elif len(columns) > 1 and not options.variable:
        if not numbered and not options.profiles_in:
            parts = ", or --values iq if they are real and imaginary parts" * (len(columns) == 2)
            raise OptionError(
                f"the profiles could be any of the columns {', '.join(titles)}: add --variable "
                f"NAME for one of them, --profiles-in columns for all{parts}"
            )
        # Beside numbered sweeps, a column without a number is their mean or the like.
        kept = [at for at, title in enumerate(titles) if not numbered or NUMBER.search(title)]
        kept = next((places for places in series.values() if len(places) == len(kept)), kept)
        beside += [(titles[at], columns[at][1][:, 0]) for at in set(range(len(titles))) - set(kept)]
        name = f"{titles[kept[0]]} to {titles[kept[-1]]}".replace(".", ",")
        columns = [(name, np.hstack([columns[at][1] for at in kept]))]
    return [variable for name, values in columns + beside for variable in unpack(name, values)]


def _unstacked(names: Sequence[str], numbers: Array, axes: list[int]) -> Array:
    """(columns, cells, sweeps). An axis that starts again shows several sweeps in one column."""
    scales = [axis for axis in axes if quantity(names[axis])]
    for axis in sorted(scales, key=lambda axis: quantity(names[axis]) != "frequency"):
        values = numbers[:, axis].real
        counts = np.unique_counts(values).counts
        if len(counts) < MIN_CELLS or counts.max() == 1:
            continue
        if counts.min() == counts.max():
            return numbers[np.argsort(values, kind="stable")].T.reshape(len(names), len(counts), -1)
        if not _is_one_way(values):
            raise OptionError(f"{names[axis]} starts again, but not for sweeps of equal length")
    return numbers.T[:, :, None]


def _with_parts_joined(columns: list[Column], options: ReadOptions) -> list[Column]:
    pairs = pairs_of([name for name, _ in columns])
    if not pairs and len(columns) == 2 and "iq" in (options.values or ""):
        pairs = pairs_of(["real", "imaginary"])
    parts = [
        (stem, columns[pair.first], columns[pair.second], pair) for stem, pair in pairs.items()
    ]
    return [(stem or f"{a[0]}+{b[0]}", p.join(a[1], b[1])) for stem, a, b, p in parts] or columns
