"""Finding the profiles, their direction and their labels among a file's variables."""

from collections.abc import Iterator
from dataclasses import replace
from math import prod

import numpy as np

from echosphere.errors import InputError
from echosphere.files.arrays.variables import Variable, listing
from echosphere.files.options import NOTHING, ReadOptions
from echosphere.files.tables.blocks import MAX_COLUMNS, Block, Table, check_length, rows_per_block
from echosphere.files.tables.columns import Columns, plan_columns
from echosphere.files.tables.roles import ROLES, NameNotFound, Role, choose, is_whole, usual_role
from echosphere.limits import MAX_CLASSES, MIN_CELLS

_SAMPLE_ROWS = 256


def array_table(
    variables: list[Variable], options: ReadOptions, cells: int | None, whole: bool
) -> Table:
    """`cells` is the length that a model expects, if any. `whole` asks for a single block."""
    profiles = _profiles(variables, options.variable)
    others = [variable for variable in variables if variable is not profiles]
    named: dict[Role, Variable] = {
        role: _named(variables, name, role)
        for role in ROLES
        if (name := getattr(options, role)) not in (None, NOTHING)
    }
    usual = [variable for variable in others if _usual_role(variable)]
    shape = profiles.shape if len(profiles.shape) == 2 else (1, *profiles.shape)
    axis = _axis(profiles, [*named.values()] or usual, options, cells)
    count, width = shape[axis or 0], shape[1 - (axis or 0)]

    by_number = replace(options, labels=NOTHING, aspects=None, tracks=None, ids=None, snr=None)
    if axis is not None:
        check_length(width, MAX_COLUMNS)
    columns = plan_columns(profiles.rows(count, 0, _SAMPLE_ROWS, axis or 0), by_number, cells)
    if axis is None:
        also = ", and --values frequency for frequency samples" * (profiles.kind == "complex")
        raise InputError(
            f"{profiles.name} is {count} × {width}, and nothing says which way its profiles run: "
            f"add --profiles-in rows ({count} profiles of {width} cells) or --profiles-in columns "
            f"({width} of {count}){also}. The file holds {listing(variables)}"
        )

    for role in ROLES:
        settled = role in columns.roles or (role == "labels" and options.label is not None)
        if getattr(options, role) is None and not settled:
            named |= _usual_companion(role, usual, count)
    for role, variable in named.items():
        if not _fits(variable, role, count):
            raise InputError(
                f"{variable} does not match the {count:,} profiles of {profiles.name}: check "
                f"--profiles-in, or add --{role} with another name or none"
            )
    notes = {"profiles": f"the {('rows', 'columns')[axis]} of {profiles}", **columns.notes()}
    notes |= {role: str(variable) for role, variable in named.items()}
    if unused := [variable for variable in others if variable not in named.values()]:
        notes["also holds"] = listing(unused)
    step = count if whole else rows_per_block(width)
    return Table(_blocks(profiles, count, step, axis, columns, named), notes)


def _blocks(
    profiles: Variable,
    count: int,
    step: int,
    axis: int,
    columns: Columns,
    companions: dict[Role, Variable],
) -> Iterator[Block]:
    for start in range(0, count, step):
        rows = profiles.rows(count, start, start + step, axis)
        roles = {role: rows[:, held] for role, held in columns.roles.items()}
        for role, variable in companions.items():
            # Square one-hot labels run the way the profiles do.
            way = axis if variable.shape == (count, count) else None
            once = not variable.shape
            values = variable.rows(1 if once else count, start, start + step, way)
            roles[role] = np.repeat(values, len(rows), axis=0) if once else values
        numbers = rows if len(columns.cells) == rows.shape[1] else rows[:, columns.cells]
        yield Block(numbers, roles, (start + len(rows)) / count)


def _named(variables: list[Variable], name: str, option: str) -> Variable:
    wanted = name.strip("/").replace("/", ".")
    found = [v for v in variables if v.name == wanted] or [
        v for v in variables if f".{v.name}".casefold().endswith(f".{wanted}".casefold())
    ]
    if not found:
        raise NameNotFound(option, name, f"The file holds {listing(variables)}")
    if len(found) > 1:
        raise InputError(f"--{option} {name} could be any of {listing(found)}")
    if found[0].fetch is None:
        raise InputError(f"--{option} {name}: it holds {found[0].kind}")
    return found[0]


def _profiles(variables: list[Variable], name: str | None) -> Variable:
    if name is not None:
        found = [_named(variables, name, "variable")]
    else:
        found = [v for v in variables if v.is_numeric and max(v.shape, default=0) >= MIN_CELLS]
        found = [v for v in found if not _usual_role(v)] or found
        found = [v for v in found if len(v.shape) > 1] or found
        found = [v for v in found if v.name.casefold() == "profiles"] or found
    if len(found) != 1:
        trouble = "several variables could be" if found else "no variable looks like"
        raise InputError(
            f"{trouble} the profiles: add --variable NAME. The file holds {listing(variables)}"
        )
    if not prod(found[0].shape):
        raise InputError(f"{found[0]} holds no profiles")
    if not found[0].is_numeric or len(found[0].shape) not in (1, 2):
        raise InputError(
            f"{found[0]} is not a matrix of numbers with one profile in each row or column. "
            f"Reshape it, or add --variable NAME. The file holds {listing(variables)}"
        )
    return found[0]


def _usual_role(variable: Variable) -> Role | None:
    role = usual_role(variable.name.rpartition(".")[2])
    if role in (None, "aspects") or not variable.is_numeric or not prod(variable.shape):
        return role if variable.fetch else None
    # A `y` of fractions is a position or a signal, not a label.
    longest = max(variable.shape, default=1)
    sample = variable.rows(longest, 0, _SAMPLE_ROWS)
    return role if is_whole(np.nan_to_num(sample)) else None


def _axis(
    profiles: Variable, companions: list[Variable], options: ReadOptions, cells: int | None
) -> int | None:
    """The axis along which one profile follows another, or None if nothing shows it."""
    shape = profiles.shape
    if len(shape) == 1:
        return 0
    if options.profiles_in:
        return int(options.profiles_in == "columns")
    if options.label_columns or options.aspect_column or options.track_column:
        return 0
    matched = [axis for axis in (0, 1) if any(shape[axis] in v.shape for v in companions)]
    if len(matched) == 1:
        return matched[0]
    if not profiles.either_way:
        return 0
    possible = [axis for axis in (0, 1) if MIN_CELLS <= shape[1 - axis] <= MAX_COLUMNS]
    possible = [axis for axis in possible if shape[1 - axis] == cells] or possible or [0]
    return possible[0] if len(possible) == 1 else None


def _fits(variable: Variable, role: Role, count: int) -> bool:
    """Whether it has one value for all the profiles, one for each, or one-hot labels for each."""
    shape = variable.shape
    per_profile = prod(shape) // count
    one_hot = role == "labels" and variable.is_numeric and 1 < per_profile <= MAX_CLASSES
    return shape in ((), (count,)) or (one_hot and len(shape) <= 2 and count in (*shape, 1))


def _usual_companion(role: Role, usual: list[Variable], count: int) -> dict[Role, Variable]:
    candidates = {v.name: v for v in usual if _usual_role(v) == role}
    fitting = [name for name, v in candidates.items() if _fits(v, role, count)]
    if role == "ids":
        fitting = [name for name in fitting if candidates[name].shape]
    # Labels of the wrong length are a fault to report. `classes` may just list the class names.
    misfits = [name for name in candidates if name.casefold() in (role, role[:-1])]
    name = choose(role, fitting or (misfits if role != "ids" else []))
    return {} if name is None else {role: candidates[name]}
