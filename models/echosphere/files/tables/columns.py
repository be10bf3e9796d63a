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

_WRITTEN_CHANNEL = re.compile(r"\0(channel[ _]?\d+)[ _]?cell[ _]?0(?=\0)", re.IGNORECASE)
_BY_NUMBER: dict[Role, str] = {
    "labels": "label-columns",
    "aspects": "aspect-column",
    "tracks": "track-column",
}


@dataclass(frozen=True)
class Columns:
    """With a `pair`, the cells are its two parts in turn. Channels follow one another."""

    cells: list[int]
    roles: dict[Role, list[int]]
    notes: dict[str, str]
    pair: Pair | None
    channels: int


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
    # A vector's features need not be named alike.
    series = _channels(names, free, request) if names and not request.vectors else [([], None)]
    cells, pair = [column for columns, _ in series for column in columns], series[0][1]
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
    if request.vectors and "y" in folded:  # a coordinate, unless it was taken for the labels
        usual[folded.index("y")] = "labels" if roles.get("labels") == [folded.index("y")] else None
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
    return Columns(cells, roles, notes, pair, len(series))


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


def _channels(
    names: Sequence[str], free: list[int], request: Request
) -> list[tuple[list[int], Pair | None]]:
    """A series for each channel: those that `variable` lists, such as `hh,vv`, or else the one."""
    written = sorted(_WRITTEN_CHANNEL.findall("\0".join(["", *names, ""])), key=numbers_in)
    listed = request.options.variable or ""
    series = []
    for stem in listed.split(",") if "," in listed else written:
        # The stem must end where a word or a number does: `ch1` does not begin `ch10_0`.
        own = re.compile(rf"{re.escape(stem.strip())}(?!(?<=\d)\d|(?<=[a-z])[a-z])", re.IGNORECASE)
        series.append(_series(names, [at for at in free if own.match(names[at])], request))
        if not series[-1][0]:
            raise InputError(f"no series of columns has names that start with {stem!r}")
    if len({(len(columns), pair is None) for columns, pair in series}) > 1:
        raise InputError("the channels differ in their number of columns")
    return series or [_series(names, free, request)]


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
        parts, channels = "values iq; for real and imaginary parts", "variable A,B; for channels"
        raise OptionError(cause, parts, channels, "skip-columns N")
    return series[0] if series else [], None
