"""A file's variables as a table: which way the profiles run, and what goes with each."""

from collections.abc import Iterator
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np

from echosphere.files.arrays import choice
from echosphere.files.arrays.cubes import Cube, cell_axis, with_parts_joined, with_series_stacked
from echosphere.files.arrays.variables import Variable, listing
from echosphere.files.options import NOTHING, OptionError, flag
from echosphere.files.tables.axes import Axis, axis_of, names_a_step, quantity
from echosphere.files.tables.blocks import (
    MAX_COLUMNS,
    Block,
    Request,
    Table,
    check_length,
    rows_per_block,
)
from echosphere.files.tables.columns import plan_columns
from echosphere.files.tables.roles import Role, choose, named_roles, open_roles
from echosphere.limits import MAX_CELLS, MAX_CLASSES, MIN_CELLS

# A variable that only has the name of one of these is no reason to stop.
_OPTIONAL: tuple[Role, ...] = ("ids", "sensors")


def array_tables(variables: list[Variable], request: Request) -> Iterator[Table]:
    """One table, or one for each class."""
    variables, name = choice.with_complex(variables), request.options.variable
    if request.options.class_per != "variable":
        variables = variables if name else with_series_stacked(variables)
        yield _table(choice.find_profiles(variables, name), variables, request)
        return
    classes = list(choice.find_classes(variables, name))
    # Classes differ in their number of echoes, so the one length that all share is the cells.
    shared = set.intersection(*(set(profiles.shape) for _, profiles, _ in classes))
    request = replace(request, cells=shared.pop()) if len(shared) == 1 else request
    for label, profiles, others in classes:
        yield replace(_table(profiles, others, request), label=label)


def side_by_side(variables: list[Variable], request: Request, skip: str | None = NOTHING) -> Table:
    """The table of variables that stand side by side in columns, one row to a cell."""
    options = replace(request.options, profiles_in="columns", skip_columns=skip, cell_axis=None)
    profiles = choice.find_profiles(variables, options.variable)
    return _table(profiles, variables, replace(request, options=options), in_table=True)


def _table(
    stored: Variable, variables: list[Variable], request: Request, in_table: bool = False
) -> Table:
    options, others = request.options, [v for v in variables if v.fetch is not stored.fetch]
    profiles = with_parts_joined(stored) if request.in_parts and not in_table else stored
    vectors = [v for v in others if v.kind == "real" and len(v.shape) < 2 and 0 not in v.shape]
    vectors = [v for v in vectors if quantity(v.title) or names_a_step(v.title)]
    axes = [a for v in vectors if (a := axis_of(v.title, v.whole().ravel(), in_table))]
    given = {r: choice.named(variables, name, r) for r, name in named_roles(options).items()}
    usual = [(role, variable) for variable in others if (role := choice.role_of(variable))]
    readable = [role for role, variable in usual if variable.fetch]
    for role, variable in usual:
        if role in open_roles(options, [*_OPTIONAL, *readable]):
            cause = f"the {role} cannot be read: {variable.name} holds {variable.kind}"
            raise OptionError(cause, f"{role} none; to go on without them")
    sweeps, axis = 1, None
    if len(profiles.shape) > 2:
        along = cell_axis(
            profiles, options, [request.cells, *(a.length for a in axes if a.of_cells)]
        )
        cube, where = Cube(profiles, along), f"axis {along}"
        profiles, sweeps, axis = cube.profiles(), cube.sweeps, 0
        given = {role: cube.companion(v, role == "labels") for role, v in given.items()}
        usual = [(role, cube.companion(v, role == "labels")) for role, v in usual]
    else:
        axis = _direction(profiles, [*given.values()] or [v for _, v in usual], axes, request)
        where = "the columns" if axis or in_table else "the rows"
    shape = profiles.shape if len(profiles.shape) == 2 else (1, *profiles.shape)
    count, width = shape[axis or 0], shape[1 - (axis or 0)]

    is_unknown = axis is None and profiles.either_way
    if not is_unknown:
        check_length(width, MAX_COLUMNS)
    elsewhere: dict[str, Any] = dict.fromkeys(given, NOTHING)
    sample = profiles.rows(
        count, 0, min(choice.SAMPLE_ROWS, max(16, rows_per_block(width))), axis or 0
    )
    columns = plan_columns(sample, replace(request, options=replace(options, **elsewhere)))
    if is_unknown:
        also = f"For frequency samples, add {flag('values frequency')}. " * (
            stored.kind == "complex"
        )
        raise OptionError(
            f"{profiles.name} is {count} × {width}, and nothing says which way its profiles run",
            f"profiles-in rows; ({count} profiles of {width} cells)",
            f"profiles-in columns; ({width} of {count})",
            then=f"{also}The file holds {listing(variables)}",
        )

    for role in open_roles(options, columns.roles):
        given |= _usual_companion(
            role, choice.distinct(v for its, v in usual if its == role), count
        )
    for role, variable in given.items():
        if not _fits(variable, role, count):
            cause = f"{variable} does not match the {count:,} profiles of {profiles.name}"
            raise OptionError(cause, "profiles-in WAY", f"{role} NAME", f"{role} none")
    notes = {"profiles": f"{where} of {stored}", **columns.notes}
    notes |= {role: f"{variable} {variable.unit}".strip() for role, variable in given.items()}
    if unused := [v for v in others if v.name not in [each.name for each in given.values()]]:
        notes["also holds"] = listing(unused)
    step = count if request.whole else rows_per_block(width)

    def blocks() -> Iterator[Block]:
        for start in range(0, count, step):
            rows = profiles.rows(count, start, start + step, axis or 0)
            roles = {role: rows[:, held] for role, held in columns.roles.items()}
            for role, variable in given.items():
                # Square one-hot labels run the way the profiles do.
                way = axis or 0 if variable.shape == (count, count) else None
                values = variable.rows(count if variable.shape else 1, start, start + step, way)
                roles[role] = values if variable.shape else np.repeat(values, len(rows), axis=0)
            numbers = rows if len(columns.cells) == rows.shape[1] else rows[:, columns.cells]
            yield numbers, roles, (start + len(rows)) / count

    return Table(blocks(), notes, stored.title, axes, axis is None, stored.polar, sweeps=sweeps)


def _direction(
    profiles: Variable, companions: list[Variable], axes: list[Axis], request: Request
) -> int | None:
    """The axis along which one profile follows another, or None if nothing shows it."""
    shape, options = profiles.shape, request.options
    if len(shape) == 1:
        return 0
    if options.profiles_in or options.cell_axis is not None:
        return int(options.profiles_in == "columns" or options.cell_axis in (0, -2))
    if options.label_columns or options.aspect_column or options.track_column:
        return 0
    counts = {request.count, *(length for variable in companions for length in variable.shape)}
    lengths = {axis.length for axis in axes if axis.of_cells}
    longest = MAX_COLUMNS if request.windows else 3 * MAX_CELLS
    signs = [
        [shape[axis] in counts for axis in (0, 1)],
        [shape[1 - axis] in lengths for axis in (0, 1)],
    ]
    if profiles.either_way:
        signs.append([shape[1 - axis] == request.cells and not request.windows for axis in (0, 1)])
        signs.append([MIN_CELLS <= shape[1 - axis] <= longest for axis in (0, 1)])
    return next((sign.index(True) for sign in signs if sum(sign) == 1), None)


def _fits(variable: Variable, role: Role, count: int) -> bool:
    """Whether it has one value for all the profiles, one for each, or one-hot labels for each."""
    shape = variable.shape
    one_hot = role == "labels" and variable.is_numeric and 1 < prod(shape) // count <= MAX_CLASSES
    return shape in ((), (count,)) or (one_hot and len(shape) <= 2 and count in (*shape, 1))


def _usual_companion(role: Role, usual: list[Variable], count: int) -> dict[Role, Variable]:
    candidates = {variable.name: variable for variable in usual if variable.fetch}
    fitting = [name for name, v in candidates.items() if _fits(v, role, count)]
    if role == "ids":
        fitting = [name for name in fitting if candidates[name].shape]
    # Labels of the wrong length are a fault to report. `classes` may just list the class names.
    misfits = [name for name in candidates if name.casefold() in (role, role[:-1])]
    name = choose(role, fitting or (misfits if role not in _OPTIONAL else []))
    return {} if name is None else {role: candidates[name]}
