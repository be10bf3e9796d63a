"""A text file or a sheet as a table of echoes."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, zip_longest

import numpy as np

from echosphere.files.options import NOTHING, OptionError
from echosphere.files.tables.axes import header_axis
from echosphere.files.tables.blocks import MAX_COLUMNS, Block, Request, Table, check_length
from echosphere.files.tables.columns import plan_columns
from echosphere.files.tables.roles import open_roles, usual_role
from echosphere.files.text.delimited import SEPARATORS, Line
from echosphere.files.text.grid import Grid, split_lines
from echosphere.files.text.sweeps import are_numbered, refuse_rows_of_cells, sweeps_table

_CLOCK = re.compile(r"\d{1,4}[-/.]\d\d?[-/.]\d{2,4}\b|\d\d?:\d\d")


def text_table(lines: Iterator[Line], request: Request) -> Table:
    options = request.options
    grid, way = Grid(lines, options), options.profiles_in or ("rows" if request.vectors else None)
    # A second file with a label for each column shows the direction, unless it fits the rows too.
    is_counted = grid.width == request.count and not grid.text
    if not way and (grid.width == 1 or (is_counted and not any(map(usual_role, grid.names)))):
        held = list(grid.lines)
        grid.lines = iter(held)
        way = "columns" if len(held) not in (grid.width, grid.width - 1) else None
        request = request.with_options(profiles_in=way)
    name = next((key for key in SEPARATORS if SEPARATORS[key] == grid.separator), grid.separator)
    form = f" ({name}-separated{', decimal comma' * (grid.spelling.mark == ',')})" * bool(name)
    found = f"the {way or 'rows'} of the table{form}, from line {grid.rows[0].line}"
    if way != "rows" and not request.vectors and (sweeps := sweeps_table(grid, request)):
        return sweeps
    if not (way or options.label_columns or options.skip_columns):
        refuse_rows_of_cells(grid)
    if way == "columns":
        decimal = options.decimal or ("comma" if grid.spelling.mark == "," else "point")
        grid = Grid(_turned(grid), replace(options, decimal=decimal), "column")
    grid.notes["profiles"] = found
    return _rows(grid, request)


def _rows(grid: Grid, request: Request) -> Table:
    options, names = request.options, grid.names
    check_length(grid.width, request, MAX_COLUMNS)
    if "labels" in open_roles(options, ()) and len(grid.text) == 1:
        [column] = grid.text
        texts, is_said = grid.column(column), options.track_column or options.skip_columns
        if grid.unit == "column" and column == 0 and not (names and usual_role(names[0])):
            if are_numbered(texts):
                options = replace(options, labels=NOTHING)
            elif names:
                options = replace(options, label_columns="0")
        elif not (names or is_said) and all(map(_CLOCK.match, texts)):
            cause, keep = f"column {column} holds dates or times", f"label-columns {column}"
            raise OptionError(cause, f"skip-columns {column}", f"{keep}; if they are classes")
    columns = plan_columns(grid.sample, replace(request, options=options), names, grid.text)
    check_length(len(columns.cells), request, MAX_COLUMNS)
    # With one number to a row, a damaged row or a wrong separator would pass for a title.
    if len(columns.cells) == 1 and len(grid.above) > bool(names):
        cause = f"what stands above line {grid.rows[0].line} could be titles, or damaged rows"
        raise OptionError(cause, "skip-lines N; for titles", "separator CHAR")
    others, pair = (
        np.setdiff1d(np.arange(grid.width), columns.cells, assume_unique=True),
        columns.pair,
    )

    def blocks() -> Iterator[Block]:
        for _, numbers, cells, progress in grid.pieces(columns.cells):
            roles = {role: cells[:, others.searchsorted(at)] for role, at in columns.roles.items()}
            yield numbers[:, ::2] + 1j * numbers[:, 1::2] if pair else numbers, roles, progress

    def units(held: list[int]) -> str:
        return " ".join(grid.units[column] for column in held if names).rstrip()

    grid.notes |= columns.notes
    for role, held in columns.roles.items():
        grid.notes[role] = f"{grid.notes[role]} {units(held[:1])}".strip()
    first = columns.cells[: len(columns.cells) // columns.channels]
    titles = [names[column] for column in first[:: 2 if pair else 1] if names]
    title, axes = " ".join([*titles[:1], units(columns.cells[:1])]), header_axis(titles, names)
    is_shown = options.profiles_in or columns.roles or axes or "cell" in title.casefold()
    polar = f"{pair.polar} {units(columns.cells[:2])}".strip() if pair and pair.polar else ""
    classes = [names[column] for column in columns.roles.get("labels", ()) if names]
    are_named = classes and len(set(classes) - {""}) == len(classes)
    table = Table(blocks(), grid.notes, title, axes, not is_shown, polar, channels=columns.channels)
    return replace(table, classes=classes) if are_named else table


def _turned(grid: Grid) -> Iterator[Line]:
    """The columns as lines, each with its titles."""
    titles = [row.cells for row in grid.above if len(row.cells) == grid.width > 1]
    rows = chain(titles, split_lines(list(grid.lines), grid.separator))
    for number, cells in enumerate(zip_longest(*rows, fillvalue="")):
        if any(cell != "" for cell in cells):
            yield number, cells, min(1, (number + 1) / grid.width)
