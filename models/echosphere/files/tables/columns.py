"""Which columns of a table are range cells, and which say something about the echo."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from echosphere.arrays import Array
from echosphere.errors import InputError
from echosphere.files.options import NOTHING, OptionError, flag
from echosphere.files.tables.blocks import Request
from echosphere.files.tables.names import Pair, numbers_in, pairs_of, series_of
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

_BY_NUMBER: dict[Role, str] = {
    "labels": "label-columns",
    "aspects": "aspect-column",
    "tracks": "track-column",
}


@dataclass(frozen=True)
class Columns:
    """With a `pair`, the cells are its two parts in turn."""

    cells: list[int]
    roles: dict[Role, list[int]]
    notes: dict[str, str]
    pair: Pair | None


def plan_columns(
    sample: Array, request: Request, names: Sequence[str] = (), text: Sequence[int] = ()
) -> Columns:
    """Plan from the first rows, the header if there is one, and the columns that hold text."""
    options, width = request.options, sample.shape[1]
    roles = {r: at for r, option in _BY_NUMBER.items() if (at := _listed(request, option, width))}
    folded = [name.casefold() for name in names]
    for role, name in named_roles(options).items():
        if name.casefold() not in folded:
            shown = ", ".join([*names[:6], "...", *names[-4:]] if len(names) > 10 else names)
            holds = f"The header has {shown}" if names else "With no header, give columns by number"
            raise NameNotFound(role, name, holds)
        roles[role] = [folded.index(name.casefold())]
    free = _without(range(width), _listed(request, "skip-columns", width), *roles.values())
    cells, pair = _series(names, free, request) if names else ([], None)
    usual = {column: usual_role(names[column]) for column in _without(free, cells) if names}
    for role in open_roles(options, roles):
        held = [column for column in usual if usual[column] == role]
        if role == "labels" and not names:
            held = [column for column in text if column in free]
            if len(held) > 1:
                cause = f"columns {spans(held)} hold text and there is no header"
                raise OptionError(cause, "label-columns N", "track-column N", "skip-columns N")
        elif role != "labels" or not all(names[column][-1].isdigit() for column in held):
            chosen = choose(role, [names[column] for column in held])
            held = [names.index(chosen)] if chosen else []
        roles |= {role: held} if held else {}
    # A header such as 0,1,2 or V1,V2,V3 says no more about its columns than none does.
    described = cells and ("labels" in roles or pair)
    cells = cells or [c for c in _without(free, text) if not names or (names[c] and not usual[c])]
    if options.skip_columns is None and len(cells) != request.cells and not described:
        refuse_other_columns(sample, cells)
    notes: dict[str, str] = {}
    for part, held in [
        *roles.items(),
        ("not used", _without(range(width), cells, *roles.values())),
    ]:
        titles = [repr(names[column]) for column in held[:5] if names and names[column]]
        title = ", ".join(titles) if len(titles) == len(held) < 5 else spans(held)
        notes |= {part: f"column{'s' * (len(held) > 1)} {title}"} if held else {}
    return Columns(cells, roles, notes, pair)


def _without(columns: Iterable[int], *others: Sequence[int]) -> list[int]:
    gone = {column for other in others for column in other}
    return [column for column in columns if column not in gone]


def _listed(request: Request, option: str, width: int) -> list[int]:
    given, columns = getattr(request.options, option.replace("-", "_")), list[int]()
    for part in [] if given in (None, NOTHING) else given.split(","):
        if not (span := re.fullmatch(r"\s*(-?\d{1,9})(?:-(\d{1,9}))?\s*", part)):
            raise InputError(
                f"{flag(option)} takes column numbers like 0,1,2 or 0-2, not {given!r}"
            )
        first, last = int(span[1]), int(span[2] or span[1])
        if not -width <= first <= last < width:
            raise InputError(f"{flag(f'{option} {given}')}: the columns are 0 to {width - 1}")
        columns += [column % width for column in range(first, last + 1)]
    if len(columns) > 1 and option.endswith("column"):
        raise InputError(f"{flag(option)} takes one column")
    return columns


def _series(
    names: Sequence[str], free: list[int], request: Request
) -> tuple[list[int], Pair | None]:
    """The columns whose names differ only in a number, such as cell_0 to cell_255."""
    pairs = pairs_of([names[column] for column in free])
    stems = sorted(filter(numbers_in, pairs), key=numbers_in)
    if len(stems) >= MIN_CELLS:
        return [free[at] for stem in stems for at in pairs[stem][:2]], pairs[stems[0]]
    series = [
        columns
        for pattern, columns in series_of(names, free).items()
        if len(columns) >= MIN_CELLS and (pattern == "y0" or not usual_role(names[columns[0]]))
    ]
    if len(series) == 2 and request.in_parts and len(series[0]) == len(series[1]):
        return [column for pair in zip(*series, strict=True) for column in pair], Pair(0, 1)
    if len(series) > 1:
        listed = " and ".join(f"{names[s[0]]} to {names[s[-1]]}" for s in series[:4])
        cause = f"the header has several series of columns, {listed}"
        raise OptionError(cause, "values iq; for real and imaginary parts", "skip-columns N")
    return series[0] if series else [], None
