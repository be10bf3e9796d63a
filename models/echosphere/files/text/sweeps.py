"""Tables with a row for each cell or frequency, and a named column for each sweep."""

import re
from collections.abc import Sequence

import numpy as np

from echosphere.arrays import Array
from echosphere.files.arrays.variables import Variable, unpack
from echosphere.files.options import OptionError, ReadOptions
from echosphere.files.tables.axes import LOWEST_CARRIER, quantity, steps_evenly
from echosphere.files.tables.blocks import Request
from echosphere.files.tables.names import NUMBER, series_of
from echosphere.files.tables.parts import pairs_of
from echosphere.files.tables.roles import usual_role
from echosphere.limits import MIN_CELLS

# In the names of a series of columns, the first can only count echoes. The second may mean cells.
_SWEEPS = re.compile("sweep|pulse|frame|chirp|shot|burst|脉冲")
_ECHOES = re.compile(f"{_SWEEPS.pattern}|echo|profile|hrrp|scan|look|trace|trial|take|run|meas")
_CELLS = re.compile("cell|bin|gate|range|距离")
_INDEX = re.compile(
    r"|unnamed.*|index|idx|n|no\.?|#|(range.?)?(bin|cell|gate|sample|point)s?", re.I
)
_S_PARAMETER = re.compile(r"(?<![a-z])s\d\d(?!\d)", re.IGNORECASE)
_LEVEL = re.compile(r"\b(amp(litude)?|mag(nitude)?|power|level|intensity|rcs|db[a-z]*)\b", re.I)


def names_sweeps(names: Sequence[str], sample: Array, request: Request) -> bool:
    """Whether a header over nothing but numbers has a column for each sweep, not for each cell."""
    axes, options = _axes(names, sample), request.options
    others = [name for column, name in enumerate(names) if column not in axes]
    series = " ".join(key for key, columns in series_of(others).items() if len(columns) > 1)
    pairs = pairs_of(others)
    if options.profiles_in == "columns":
        # Titles that repeat, or that share no stem, are classes.
        is_numbered = series and len(set(others)) == len(others)
        are_levels = len(others) == 1 or all(map(_LEVEL.search, others))
        return bool(options.variable or pairs or is_numbered or are_levels)
    if _CELLS.search(series) or len(others) == request.cells or any(map(usual_role, others)):
        return False
    scales = [names[axis] for axis in axes if quantity(names[axis]) in ("range", "frequency")]
    is_narrow = len(others) - len(pairs) < MIN_CELLS <= len(sample)
    if is_narrow or (scales and (_ECHOES.search(series) or _S_PARAMETER.search(others[0]))):
        return True
    if scales or _SWEEPS.search(series):
        sign = f"column {scales[0]!r} steps like an axis" if scales else f"it has {others[-1]!r}"
        raise OptionError(
            f"{sign}, so each column may be a profile: add --profiles-in columns, or else "
            "--profiles-in rows"
        )
    return False


def _axes(names: Sequence[str], numbers: Array) -> list[int]:
    """The columns that number the rows, or give their range or frequency."""

    def is_axis(column: int) -> bool:
        name, values = names[column], numbers[:, column]
        if quantity(name):
            return len(values) > 2 and len(set(np.sign(np.diff(values.real))) - {0}) == 1
        leads_a_few = column == 0 and len(names) < MIN_CELLS
        return bool(leads_a_few or _INDEX.fullmatch(name)) and steps_evenly(values, 0.3)

    # Only a few columns at either end are tried, and a lone column is a profile.
    ends = sorted({*range(len(names))[:3], *range(len(names))[-3:]})
    return list(filter(is_axis, ends))[: len(names) - 1]


def unnamed_sweep(sample: Array, options: ReadOptions) -> list[str] | None:
    """Names for two or three bare columns, where the numbers and the options settle them."""
    has_axis, width = steps_evenly(sample[:, 0], 0.3), sample.shape[1]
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
    columns = [(name, numbers[:, at]) for at, name in enumerate(names) if at not in axes]
    if (pairs := pairs_of([name for name, _ in columns])) and options.variable not in names:
        parts = [(stem, columns[p.first], columns[p.second], p) for stem, p in pairs.items()]
        columns = [(stem or f"{a[0]}+{b[0]}", p.join(a[1], b[1])) for stem, a, b, p in parts]
    titles = [name for name, _ in columns]
    sweeps = any(map(_ECHOES.search, series_of(titles)))
    parameters = {found[0].upper() for found in map(_S_PARAMETER.search, titles) if found}
    if len(parameters) == len(titles) and not sweeps:
        columns = [
            (found[0].upper(), v) for name, v in columns if (found := _S_PARAMETER.search(name))
        ]
    elif len(columns) > 1 and not options.variable:
        if not sweeps and not options.profiles_in:
            raise OptionError(
                f"the profiles could be any of the columns {', '.join(titles)}: add --variable "
                "NAME for one of them, or --profiles-in columns for all"
            )
        # Beside numbered sweeps, a column without a number is their mean or the like.
        kept = [at for at, t in enumerate(titles) if not sweeps or NUMBER.search(t)]
        if len(series := list(series_of(titles).values())) == 1 and len(series[0]) == len(kept):
            kept = series[0]
        matrix = np.stack([columns[at][1] for at in kept], axis=1)
        name = f"{titles[kept[0]]} to {titles[kept[-1]]}".replace(".", ",")
        columns = [(name, matrix), *(columns[at] for at in set(range(len(titles))) - set(kept))]
    columns += [
        (names[at].replace(".", ""), numbers[:, at].real) for at in axes if quantity(names[at])
    ]
    return [variable for name, values in columns for variable in unpack(name, values)]
