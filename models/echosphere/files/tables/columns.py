"""Which columns of a table are range cells, and which say something about the echo."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from echosphere.arrays import Array
from echosphere.errors import InputError
from echosphere.files.options import NOTHING, ReadOptions
from echosphere.files.tables.roles import ROLES, NameNotFound, Role, choose, is_whole, usual_role
from echosphere.limits import MIN_CELLS

_NUMBER = re.compile(r"(?:(?<![^\W_])-)?\d+(?:[.,]\d+)?(?:e[-+]?\d+)?")
_ROWS_FOR_EVIDENCE = 3
_RANGE_AXIS = re.compile(r"range|dist|bin|cell|gate|freq|距离", re.IGNORECASE)


@dataclass(frozen=True)
class Columns:
    cells: list[int]
    roles: dict[Role, list[int]]
    names: Sequence[str] | None
    unused: list[int]

    def title(self, columns: list[int]) -> str:
        if self.names and len(columns) <= 4 and all(self.names[column] for column in columns):
            return ", ".join(repr(self.names[column]) for column in columns)
        return _spans(columns)

    def notes(self) -> dict[str, str]:
        parts: dict[str, list[int]] = {str(role): held for role, held in self.roles.items()}
        parts["not used"] = self.unused
        return {
            part: f"column{'s' * (len(columns) > 1)} {self.title(columns)}"
            for part, columns in parts.items()
            if columns
        }

    def classes(self) -> list[str] | None:
        """The names of one-hot label columns, where the header gives them."""
        names = [self.names[column] for column in self.roles["labels"]] if self.names else []
        return names if names and all(names) and len(set(names)) == len(names) else None


def plan_columns(
    sample: Array,
    options: ReadOptions,
    cells: int | None,
    *,
    names: Sequence[str] | None = None,
    text: Sequence[int] = (),
) -> Columns:
    """Plan from the first rows. `text` lists columns of text; `cells` is a model's, if known."""
    width = sample.shape[1]
    roles = _numbered_roles(options, width)
    skipped = _parse(options.skip_columns, "--skip-columns", width)
    taken = {*skipped, *(column for columns in roles.values() for column in columns)}
    free = [column for column in range(width) if column not in taken]
    if names is not None:
        roles |= _requested_roles(options, names)
        free = _without(free, *roles.values())
        series = _series(names, free, options)
        roles |= _usual_roles(options, names, _without(free, series), roles)
        free = _without(free, *roles.values())
        chosen = series or [
            c for c in _without(free, text) if names[c] and not usual_role(names[c])
        ]
    else:
        loose = [column for column in text if column in free]
        roles |= _text_as_labels(loose, options, roles)
        chosen = _without(free, text)
    # A header such as 0,1,2 or V1,V2,V3 says no more about its columns than none does.
    described = names is not None and "labels" in roles
    if options.skip_columns is None and len(chosen) != cells and not described:
        _refuse_counters(sample, chosen)
        _refuse_axes(sample, chosen)
    unused = _without(range(width), chosen, *roles.values())
    if names is not None and not roles and options.profiles_in is None and len(chosen) != cells:
        _refuse_range_axis(sample, names, _without(unused, skipped))
    return Columns(chosen, roles, names, unused)


def _without(columns: Iterable[int], *others: Sequence[int]) -> list[int]:
    gone = {column for other in others for column in other}
    return [column for column in columns if column not in gone]


def _is_open(role: Role, options: ReadOptions, roles: dict[Role, list[int]]) -> bool:
    given = role == "labels" and (options.label or options.label_columns)
    return role not in roles and getattr(options, role) is None and not given


def _numbered_roles(options: ReadOptions, width: int) -> dict[Role, list[int]]:
    roles: dict[Role, list[int]] = {
        "labels": _parse(options.label_columns, "--label-columns", width),
        "aspects": _parse(options.aspect_column, "--aspect-column", width),
        "tracks": _parse(options.track_column, "--track-column", width),
    }
    if len(roles["aspects"]) > 1 or len(roles["tracks"]) > 1:
        raise InputError("--aspect-column and --track-column each take one column")
    return {role: columns for role, columns in roles.items() if columns}


def _parse(numbers: str | None, option: str, width: int) -> list[int]:
    columns: list[int] = []
    for part in [] if numbers in (None, NOTHING) else str(numbers).split(","):
        span = re.fullmatch(r"\s*(-?\d{1,9})(?:-(\d{1,9}))?\s*", part)
        if not span:
            raise InputError(f"{option} takes column numbers like 0,1,2 or 0-2, not {numbers!r}")
        first, last = int(span[1]), int(span[2] or span[1])
        if not -width <= first <= last < width:
            raise InputError(f"{option} {numbers}: the columns are 0 to {width - 1}")
        columns += [column % width for column in range(first, last + 1)]
    return columns


def _spans(columns: list[int]) -> str:
    runs = [[c for _, c in run] for _, run in groupby(enumerate(columns), lambda p: p[1] - p[0])]
    return ",".join(f"{r[0]}-{r[-1]}" if len(r) > 3 else ",".join(map(str, r)) for r in runs)


def _requested_roles(options: ReadOptions, names: Sequence[str]) -> dict[Role, list[int]]:
    folded = [name.casefold() for name in names]
    roles: dict[Role, list[int]] = {}
    for role in ROLES:
        if (name := getattr(options, role)) in (None, NOTHING):
            continue
        if name.casefold() not in folded:
            shown = [*names[:6], "...", *names[-4:]] if len(names) > 10 else names
            raise NameNotFound(role, name, f"The header has {', '.join(shown)}")
        roles[role] = [folded.index(name.casefold())]
    return roles


def _series(names: Sequence[str], free: list[int], options: ReadOptions) -> list[int]:
    """The columns whose names differ only in a number, such as cell_0 to cell_255."""
    by_pattern: dict[str, list[int]] = {}
    for column in free:
        pattern = re.sub(r"[\W_]", "", _NUMBER.sub("0", names[column].casefold()))
        if "0" in pattern and not (usual_role(names[column]) == "labels" and pattern != "y0"):
            by_pattern.setdefault(pattern, []).append(column)

    def numbers(column: int) -> list[float]:
        return [float(n.replace(",", ".")) for n in _NUMBER.findall(names[column].casefold())]

    # Some programs sort columns by name, which puts cell_10 before cell_2.
    series = [sorted(each, key=numbers) for each in by_pattern.values() if len(each) >= MIN_CELLS]
    if len(series) == 2 and options.values == "iq" and len(series[0]) == len(series[1]):
        return [column for pair in zip(*series, strict=True) for column in pair]
    if len(series) > 1:
        listed = " and ".join(f"{names[s[0]]} to {names[s[-1]]}" for s in series[:4])
        raise InputError(
            f"the header has several series of columns, {listed}: add --values iq if they are "
            "real and imaginary parts, or name the others with --label-columns or --skip-columns"
        )
    return series[0] if series else []


def _usual_roles(
    options: ReadOptions, names: Sequence[str], free: list[int], known: dict[Role, list[int]]
) -> dict[Role, list[int]]:
    usual = {column: usual_role(names[column]) for column in free}
    roles: dict[Role, list[int]] = {}
    for role in (role for role in ROLES if _is_open(role, options, known)):
        columns = [column for column in free if usual[column] == role]
        if role == "labels" and columns and all(names[c][-1].isdigit() for c in columns):
            roles[role] = columns
        elif name := choose(role, [names[column] for column in columns]):
            roles[role] = [names.index(name)]
    return roles


def _text_as_labels(
    text: list[int], options: ReadOptions, roles: dict[Role, list[int]]
) -> dict[Role, list[int]]:
    for role in ROLES:
        if (name := getattr(options, role)) not in (None, NOTHING):
            raise NameNotFound(role, name, "There is no header, so give columns by number")
    if not text or not _is_open("labels", options, roles):
        return {}
    if len(text) > 1:
        raise InputError(
            f"columns {_spans(text)} hold text and there is no header: say which is which with "
            "--label-columns, --track-column or --skip-columns"
        )
    return {"labels": text}


def _refuse_counters(sample: Array, cells: list[int]) -> None:
    """Whole numbers at either end of rows of fractions are labels or counters, not cells."""
    if len(sample) < _ROWS_FOR_EVIDENCE:
        return
    suspects: list[int] = []
    for inward in (cells, cells[::-1]):
        count = next((n for n, c in enumerate(inward) if not is_whole(sample[:, c])), 0)
        if sample[:, inward[:count]].any():
            suspects += sorted(inward[:count])
    if suspects:
        one_hot = len(suspects) > 1 and np.isin(sample[:, suspects], (0, 1)).all()
        numbers = _spans(suspects)
        raise InputError(
            f"column{'s' * (len(suspects) > 1)} {numbers} "
            f"{'look like one-hot labels' if one_hot else 'may be labels or a counter'}, with only "
            f"whole numbers: add --label-columns {numbers} or --skip-columns {numbers}, or "
            "--skip-columns none if these are range cells"
        )


def _steps_evenly(column: Array) -> bool:
    """Whether the steps are equal, but for the rounding of printed numbers."""
    if len(column) < MIN_CELLS or not np.isfinite(column).all() or column.imag.any():
        return False
    steps = np.diff(column.real.astype(np.float64))
    return bool(np.ptp(steps) < 0.1 * abs(steps.mean()))


def _refuse_axes(sample: Array, cells: list[int]) -> None:
    """A time, aspect or range beside the cells would outweigh them, or pass for a scatterer."""
    if len(cells) <= MIN_CELLS:
        return
    for column, inner in ((cells[0], cells[2]), (cells[-1], cells[-3])):
        # Noiseless cells can drift evenly too, but then so do their neighbours.
        if _steps_evenly(sample[:, column]) and not _steps_evenly(sample[:, inner]):
            raise InputError(
                f"column {column} changes in even steps, like a time, an aspect or a range axis: "
                f"add --skip-columns {column} or --aspect-column {column}, or --skip-columns none "
                "if it is a range cell. For text with a range axis beside one profile in each "
                "column, add --profiles-in columns --header"
            )


def _refuse_range_axis(sample: Array, names: Sequence[str], unused: list[int]) -> None:
    for column in unused:
        if _RANGE_AXIS.search(names[column]) and _steps_evenly(sample[:, column]):
            raise InputError(
                f"column {names[column]!r} changes in even steps: add --profiles-in columns "
                "--header if it is a range axis beside one profile in each column, or else "
                "--profiles-in rows"
            )
