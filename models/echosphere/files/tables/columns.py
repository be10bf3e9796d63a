"""Which columns of a table are range cells, and which say something about the echo."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from echosphere.arrays import Array
from echosphere.files.options import NOTHING, OptionError, ReadOptions
from echosphere.files.tables.names import numbers_in, series_of
from echosphere.files.tables.parts import Pair, pairs_of
from echosphere.files.tables.roles import (
    NameNotFound,
    Role,
    choose,
    named_roles,
    open_roles,
    usual_role,
)
from echosphere.files.tables.suspects import refuse_other_columns, spans
from echosphere.limits import MIN_CELLS


@dataclass(frozen=True)
class Columns:
    """With a `pair`, the cells are its two parts in turn."""

    cells: list[int]
    roles: dict[Role, list[int]]
    names: Sequence[str] | None = None
    unused: Sequence[int] = ()
    pair: Pair | None = None

    def title(self, columns: Sequence[int]) -> str:
        if self.names and len(columns) <= 4 and all(self.names[column] for column in columns):
            return ", ".join(repr(self.names[column]) for column in columns)
        return spans(list(columns))

    def notes(self) -> dict[str, str]:
        return {
            part: f"column{'s' * (len(columns) > 1)} {self.title(columns)}"
            for part, columns in [*self.roles.items(), ("not used", self.unused)]
            if columns
        }

    def classes(self) -> list[str] | None:
        """The names of one-hot label columns, where the header gives them."""
        names = [self.names[c] for c in self.roles.get("labels", [])] if self.names else []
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
    width, pair, series = sample.shape[1], None, list[int]()
    roles = _numbered_roles(options, width) | _requested_roles(options, names)
    skipped = _parse(options.skip_columns, "--skip-columns", width)
    free = _without(range(width), skipped, *roles.values())
    if names is not None:
        series, pair = _series(names, free, options)
        roles |= _usual_roles(options, names, _without(free, series), roles)
        chosen = series or [
            c for c in _without(free, text) if names[c] and not usual_role(names[c])
        ]
    else:
        chosen, loose = _without(free, text), [column for column in text if column in free]
        if loose and "labels" in open_roles(options, roles):
            if len(loose) > 1:
                raise OptionError(
                    f"columns {spans(loose)} hold text and there is no header: say which is which "
                    "with --label-columns, --track-column or --skip-columns"
                )
            roles["labels"] = loose
    # A header such as 0,1,2 or V1,V2,V3 says no more about its columns than none does.
    described = series and names and ("labels" in roles or pair)
    if options.skip_columns is None and len(chosen) != cells and not described:
        refuse_other_columns(sample, chosen)
    return Columns(chosen, roles, names, _without(range(width), chosen, *roles.values()), pair)


def _without(columns: Iterable[int], *others: Sequence[int]) -> list[int]:
    gone = {column for other in others for column in other}
    return [column for column in columns if column not in gone]


def _numbered_roles(options: ReadOptions, width: int) -> dict[Role, list[int]]:
    roles: dict[Role, list[int]] = {
        "labels": _parse(options.label_columns, "--label-columns", width),
        "aspects": _parse(options.aspect_column, "--aspect-column", width),
        "tracks": _parse(options.track_column, "--track-column", width),
    }
    if len(roles["aspects"]) > 1 or len(roles["tracks"]) > 1:
        raise OptionError("--aspect-column and --track-column each take one column")
    return {role: columns for role, columns in roles.items() if columns}


def _parse(numbers: str | None, option: str, width: int) -> list[int]:
    columns: list[int] = []
    for part in [] if numbers in (None, NOTHING) else str(numbers).split(","):
        span = re.fullmatch(r"\s*(-?\d{1,9})(?:-(\d{1,9}))?\s*", part)
        if not span:
            raise OptionError(f"{option} takes column numbers like 0,1,2 or 0-2, not {numbers!r}")
        first, last = int(span[1]), int(span[2] or span[1])
        if not -width <= first <= last < width:
            raise OptionError(f"{option} {numbers}: the columns are 0 to {width - 1}")
        columns += [column % width for column in range(first, last + 1)]
    return columns


def _requested_roles(options: ReadOptions, names: Sequence[str] | None) -> dict[Role, list[int]]:
    roles: dict[Role, list[int]] = {}
    for role, name in named_roles(options).items():
        if names is None:
            raise NameNotFound(role, name, "There is no header, so give columns by number")
        if name.casefold() not in (folded := [each.casefold() for each in names]):
            shown = [*names[:6], "...", *names[-4:]] if len(names) > 10 else names
            raise NameNotFound(role, name, f"The header has {', '.join(shown)}")
        roles[role] = [folded.index(name.casefold())]
    return roles


def _series(
    names: Sequence[str], free: list[int], options: ReadOptions
) -> tuple[list[int], Pair | None]:
    """The columns whose names differ only in a number, such as cell_0 to cell_255."""
    pairs = pairs_of([names[column] for column in free])
    stems = sorted(filter(numbers_in, pairs), key=numbers_in)
    if len(stems) >= MIN_CELLS:
        parts = [free[at] for stem in stems for at in (pairs[stem].first, pairs[stem].second)]
        return parts, pairs[stems[0]]
    series = [
        columns
        for pattern, columns in series_of(names, free).items()
        if len(columns) >= MIN_CELLS and (pattern == "y0" or not usual_role(names[columns[0]]))
    ]
    if len(series) == 2 and "iq" in (options.values or "") and len(series[0]) == len(series[1]):
        return [column for pair in zip(*series, strict=True) for column in pair], None
    if len(series) > 1:
        listed = " and ".join(f"{names[s[0]]} to {names[s[-1]]}" for s in series[:4])
        raise OptionError(
            f"the header has several series of columns, {listed}: add --values iq if they are "
            "real and imaginary parts, or name the others with --label-columns or --skip-columns"
        )
    return series[0] if series else [], None


def _usual_roles(
    options: ReadOptions, names: Sequence[str], free: list[int], known: dict[Role, list[int]]
) -> dict[Role, list[int]]:
    usual = {column: usual_role(names[column]) for column in free}
    roles: dict[Role, list[int]] = {}
    for role in open_roles(options, known):
        columns = [column for column in free if usual[column] == role]
        if role == "labels" and columns and all(names[c][-1].isdigit() for c in columns):
            roles[role] = columns
        elif name := choose(role, [names[column] for column in columns]):
            roles[role] = [names.index(name)]
    return roles
