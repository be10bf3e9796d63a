"""A file's variables as a table: its profiles, its axes, and what goes with each profile."""

from collections.abc import Iterator
from dataclasses import replace

from echosphere.files.arrays import choice
from echosphere.files.arrays.channels import channel_axis, with_channels
from echosphere.files.arrays.frames import Frames, cube_cell_axis, matrix_cell_axis
from echosphere.files.arrays.joining import with_complex, with_parts_joined, with_series_stacked
from echosphere.files.arrays.variables import Variable, listing
from echosphere.files.options import NOTHING, OptionError, flag
from echosphere.files.tables import blocks
from echosphere.files.tables.axes import axis_of, names_a_step, quantity
from echosphere.files.tables.blocks import Block, Request, Table
from echosphere.files.tables.columns import plan_columns
from echosphere.files.tables.roles import Role, choose, named_roles, open_roles, remedies

# A variable that only has the name of one of these is no reason to stop.
_OPTIONAL: tuple[Role, ...] = ("ids", "sensors")


def array_tables(variables: list[Variable], request: Request) -> Iterator[Table]:
    """One table, or one for each class."""
    variables, name = with_complex(variables), request.options.variable
    if request.options.class_per != "variable":
        variables = variables if name else with_series_stacked(variables)
        yield _table(
            choice.find_profiles(variables, name, request.fewest_cells), variables, request
        )
        return
    classes = list(choice.find_classes(variables, name))
    # Classes differ in their number of echoes, so the one length that all share is the cells.
    shared = set.intersection(*(set(profiles.shape) for _, profiles, _ in classes))
    request = replace(request, cells=shared.pop()) if len(shared) == 1 else request
    for label, profiles, others in classes:
        yield replace(_table(profiles, others, request), label=label)


def side_by_side(variables: list[Variable], request: Request, skip: str | None = NOTHING) -> Table:
    """The table of variables that stand side by side in columns, one row to a cell."""
    request = request.with_options(profiles_in="columns", skip_columns=skip)
    profiles = choice.find_profiles(variables, request.options.variable)
    return _table(profiles, variables, request, in_table=True)


def _table(
    stored: Variable, variables: list[Variable], request: Request, in_table: bool = False
) -> Table:
    options, own = request.options, stored.name.split(",") if stored.channels > 1 else []
    others = [v for v in variables if v.fetch is not stored.fetch and v.name not in own]
    across = channel_axis(stored, others, request)
    is_split = across is not None and stored.stored_shape[across] > 1
    profiles = with_channels(stored, across) if across is not None and is_split else stored
    profiles = with_parts_joined(profiles) if request.in_parts and not in_table else profiles
    channels = profiles.channels
    vectors = [v for v in others if v.kind == "real" and len(v.shape) < 2 and 0 not in v.shape]
    vectors = [v for v in vectors if quantity(v.title) or names_a_step(v.title)]
    axes = [a for v in vectors if (a := axis_of(v.title, v.whole().ravel(), in_table))]
    given = {r: choice.named(variables, name, r) for r, name in named_roles(options).items()}
    usual = _usual(others, request)

    lengths, rank = [a.length for a in axes if a.length and a.of_cells], len(profiles.shape)
    known = [*given.values()] or [variable for each in usual.values() for variable in each]
    counts = {request.count, *(length for variable in known for length in variable.shape)}
    if rank > 2 or (channels > 1 and options.cell_axis is not None):
        axis: int | None = cube_cell_axis(profiles, lengths, request)
    else:
        axis = matrix_cell_axis(profiles, counts, lengths, request)
    frames = Frames(profiles, 1 if axis is None else axis)
    is_unknown = axis is None and profiles.either_way
    if not is_unknown:
        blocks.check_length(frames.cells, request, blocks.MAX_COLUMNS)
    step = blocks.rows_per_block(channels * frames.cells)
    sample = frames.profiles(0, -(-min(choice.SAMPLE_ROWS, max(16, step)) // frames.sweeps))
    # Columns of labels are worth naming first, as they also show which way the profiles run.
    columns = plan_columns(
        sample[::channels], request.with_options(**dict.fromkeys(map(str, given), NOTHING))
    )
    if is_unknown:
        count, width = profiles.shape
        also = f"For frequency samples, add {flag('values frequency')}. "
        raise OptionError(
            f"{profiles.name} is {count} × {width}, and nothing says which way its profiles run",
            f"profiles-in rows; ({count} profiles of {width} cells)",
            f"profiles-in columns; ({width} of {count})",
            then=also * (stored.kind == "complex") + f"The file holds {listing(variables)}",
        )

    for role in open_roles(options, columns.roles):
        given |= _fitting(role, usual.get(role, []), frames)
    companions = {}
    for role, variable in given.items():
        if (rows := frames.companion(variable, role)) is None:
            cause = f"{variable} does not match the {frames.echoes:,} profiles of {profiles.name}"
            raise OptionError(cause, "profiles-in WAY", *remedies(role))
        companions[role] = rows
    way = "columns" if in_table or (axis, rank) == (0, 2) else "rows"
    notes = {"profiles": f"{f'axis {axis}' if rank > 2 else f'the {way}'} of {stored}"}
    if is_split:
        notes = {"profiles": str(stored), "channels": f"axis {across}"}
    notes |= columns.notes | {role: f"{v} {v.unit}".strip() for role, v in given.items()}
    if unused := [v for v in others if v not in given.values() and v.name != "channel_axis"]:
        notes["also holds"] = listing(unused)
    step = frames.count if request.whole else max(1, step // frames.sweeps)

    def read() -> Iterator[Block]:
        for start in range(0, frames.count, step):
            rows = frames.profiles(start, stop := min(start + step, frames.count))
            roles = {role: rows[::channels, held] for role, held in columns.roles.items()}
            roles |= {role: values(start, stop) for role, values in companions.items()}
            numbers = rows if len(columns.cells) == frames.cells else rows[:, columns.cells]
            yield numbers.reshape(len(rows) // channels, -1), roles, stop / frames.count

    table = Table(read(), notes, stored.title, axes, axis is None, stored.polar, frames.sweeps)
    return replace(table, channels=channels)


def _usual(variables: list[Variable], request: Request) -> dict[Role, list[Variable]]:
    """The variables that can be read, by the role that their names usually have."""
    named = [(role, variable) for variable in variables if (role := choice.role_of(variable))]
    usual = {role: [v for its, v in named if its == role and v.fetch] for role, _ in named}
    for role, variable in named:
        if not usual[role] and role in open_roles(request.options, _OPTIONAL):
            cause = f"the {role} cannot be read: {variable.name} holds {variable.kind}"
            raise OptionError(cause, *remedies(role))
    return usual


def _fitting(role: Role, usual: list[Variable], frames: Frames) -> dict[Role, Variable]:
    # One id for all the echoes is the file's own.
    candidates = {v.name: v for v in choice.distinct(usual) if v.shape or role != "ids"}
    fitting = [name for name, v in candidates.items() if frames.companion(v, role)]
    # Labels of the wrong length are a fault to report. `classes` may just list the class names.
    misfits = [name for name in candidates if name.casefold() in (role, role[:-1])]
    name = choose(role, fitting or (misfits if role not in _OPTIONAL else []))
    return {} if name is None else {role: candidates[name]}
