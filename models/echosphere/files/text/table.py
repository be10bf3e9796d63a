"""CSV and other delimited text, read a block of lines at a time."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice, zip_longest

import numpy as np

from echosphere.errors import InputError
from echosphere.files.arrays.table import sweep_table
from echosphere.files.options import OptionError
from echosphere.files.tables.axes import header_axis, quantity
from echosphere.files.tables.blocks import MAX_COLUMNS, Request, Table, check_length, rows_per_block
from echosphere.files.tables.columns import Columns, plan_columns
from echosphere.files.tables.roles import open_roles, usual_role
from echosphere.files.text.layout import (
    Notation,
    Row,
    find_notation,
    first_data_row,
    sample_of,
    split_header,
)
from echosphere.files.text.lines import NOT_BLANK, Line, quoted
from echosphere.files.text.parser import LineParser
from echosphere.files.text.sweeps import names_sweeps, sweep_variables, unnamed_sweep

_SAMPLE_LINES = 200
_SAMPLE_CHARACTERS = 1 << 14
_MOST_SAMPLE_CHARACTERS = 1 << 21
_REMARK = re.compile(r"\s*([#!%]|END\b)")
_CLOCK = re.compile(r"\d{1,4}[-/.]\d\d?[-/.]\d{2,4}\b|\d\d?:\d\d")


def text_table(lines: Iterator[Line], request: Request, notation: Notation | None = None) -> Table:
    """The table in some lines, whose notation is worked out unless it is given."""
    options, head = request.options, _head(lines)
    if not head:
        raise InputError("the file is empty")
    notation = notation or find_notation([line.text for line in head], options)
    if (separators := head[-1].text.count(notation.separator)) > MAX_COLUMNS * 4:
        check_length(separators + 1)
    is_one_column = len(head) > 1 and all(len(notation.split(t.text)) == 1 for t in head[-3:])
    way = options.profiles_in or ("columns" if is_one_column else None)
    # With profiles in columns, the options speak of the table as it is once turned.
    header, unit = (None, None) if way == "columns" else (options.header, "line")
    grid = _Grid(head, lines, notation, header, unit)
    if way != "rows" and (sweeps := _sweeps(grid, request)):
        return sweeps
    if way == "columns":
        lines = _turned(grid)
        turned = replace(notation, separator="\t")
        grid = _Grid(_head(lines), lines, turned, options.header, "column")
    table = _rows(grid, request)
    start = f", from line {grid.rows[0][0]}" * (way != "columns" and bool(grid.above))
    table.notes["profiles"] = f"the {way or 'rows'} of the table ({notation}){start}"
    return replace(table, rows_assumed=table.rows_assumed and way is None)


class _Grid:
    """The first rows of a table, as fields and as numbers, and the lines that follow them."""

    def __init__(
        self,
        head: list[Line],
        rest: Iterator[Line],
        notation: Notation,
        header: bool | None,
        unit: str | None,
    ) -> None:
        self.notation, self.unit, self._head, self._rest = notation, unit or "line", head, rest
        self.split = [(line.number, row) for line in head if (row := notation.split(line.text))]
        self.names, rows = split_header(self.split, notation, header, unit)
        if not rows:
            raise InputError("there are no profiles below the header")
        self.width = len(self.names) if self.names else max(len(fields) for _, fields in rows)
        texts = {line.number: line.text for line in head}
        self.above = [line.text for line in head if line.number < rows[0][0]]
        self.rows = [row for row in rows if self._is_data(texts[row[0]])] or rows
        self.sample, self.text = sample_of(self.rows, self.width, notation)

    def lines(self) -> Iterator[Line]:
        first, lines = self.rows[0][0], chain(self._head, self._rest)
        return (line for line in lines if line.number >= first and self._is_data(line.text))

    def _is_data(self, text: str) -> bool:
        """Files joined end to end repeat their header, and instruments close theirs with END."""
        if text in self.above:
            return False
        fields = self.notation.split(text) if _REMARK.match(text) else None
        return fields is None or sum(self.notation.are_numbers(fields)) > self.width // 2


def _rows(grid: _Grid, request: Request) -> Table:
    options, names, text = request.options, grid.names, grid.text
    if names is None:
        _refuse_uneven(grid.rows, grid.notation, grid.unit)
    check_length(grid.width, MAX_COLUMNS)
    if names is None and options.skip_columns is None:
        # A date or a time of day is no class.
        clocks = [
            c for c in text if all(_CLOCK.match("".join(row[c : c + 1])) for _, row in grid.rows)
        ]
        if clocks and not (options.label_columns or options.track_column):
            raise OptionError(
                f"column {clocks[0]} holds dates or times: add --skip-columns {clocks[0]}"
            )
    elif names and grid.unit == "column" and text == [0] and quantity(names[0]):
        # Beside an axis, titles that repeat are classes.
        repeats = len({row[0] for _, row in grid.rows}) < len(grid.rows)
        if repeats and not options.label_columns and "labels" in open_roles(options, ()):
            options = replace(options, label_columns="0")
    columns = plan_columns(grid.sample, options, request.cells, names=names, text=text)
    check_length(len(columns.cells), MAX_COLUMNS)
    blocks = LineParser(grid.notation, columns, grid.width, grid.unit).blocks(grid.lines())
    titles = [names[c] for c in columns.cells[:: 2 if columns.pair else 1]] if names else []
    axes = header_axis(titles, names[0]) if names else []
    assumed = not columns.roles and not axes and "cell" not in "".join(titles[:1]).casefold()
    return Table(blocks, {"profiles": ""} | columns.notes(), axes, assumed, columns.classes())


def _sweeps(grid: _Grid, request: Request) -> Table | None:
    """The table, if it has a named column for each sweep and no rows that need their titles."""
    options, header = request.options, grid.names or [""] * grid.width
    if (
        options.label_columns
        or options.aspect_column
        or options.track_column
        or options.skip_columns
    ):
        return None
    remarks = {
        c for c in grid.text if np.isnan(grid.sample[:, c]).all() and not quantity(header[c])
    }
    worded = [c for c in grid.text if any("".join(row[c : c + 1]) for _, row in grid.rows)]
    if any(
        not grid.names or usual_role(header[c]) or (c == 0 and not quantity(header[c]))
        for c in worded
    ):
        return None
    kept = [column for column in range(grid.width) if column not in remarks]
    sample = grid.sample[:, kept]
    names = [header[column] for column in kept] if grid.names else unnamed_sweep(sample, options)
    if not names or (grid.names and not names_sweeps(names, sample, request)):
        return None
    blocks = LineParser(grid.notation, Columns(kept, {}), grid.width, "line").blocks(grid.lines())
    numbers = np.concatenate([block.numbers for block in blocks])
    return sweep_table(sweep_variables(names, numbers, options), request)


def _head(lines: Iterator[Line]) -> list[Line]:
    head: list[Line] = []
    size = 0
    for line in islice(lines, _SAMPLE_LINES):
        head.append(line)
        size += len(line.text)
        enough = 3 if size > _MOST_SAMPLE_CHARACTERS else 10
        if (
            size > _SAMPLE_CHARACTERS
            and sum(len(t.text) > len(line.text) / 4 for t in head) >= enough
        ):
            break
    return head


def _turned(grid: _Grid) -> Iterator[Line]:
    """The columns as lines. They are joined a block at a time, as single fields take more room."""
    start = first_data_row(grid.split, grid.notation)
    width = len(grid.split[start][1])
    # Above a single column, a title cannot be told from a label.
    titles = [row for n, row in grid.split if n < grid.rows[0][0] and len(row) == width > 1]
    rows = chain(titles, (grid.notation.split(line.text) for line in grid.lines()))
    pieces, heights = [], []
    while block := list(islice(rows, max(16, rows_per_block(4 * width)))):
        columns = zip_longest(*block, fillvalue="")
        pieces.append([_joined(column) for column in columns])
        heights.append(len(block))
    count = max(map(len, pieces))
    for number in range(count):
        text = "\t".join(
            [
                p[number] if number < len(p) else "\t" * (h - 1)
                for p, h in zip(pieces, heights, strict=True)
            ]
        )
        if NOT_BLANK.search(text):
            yield Line(number, text, (number + 1) / count)


def _joined(fields: tuple[str, ...]) -> str:
    text = "\t".join(fields)
    is_plain = '"' not in text and text.count("\t") < len(fields)
    return text if is_plain else "\t".join(map(quoted, fields))


def _refuse_uneven(rows: list[Row], notation: Notation, unit: str) -> None:
    """Without a header, only a column of text may be missing from the end of a row."""
    shortest, longest = (pick(rows, key=lambda row: len(row[1])) for pick in (min, max))
    if any(notation.are_numbers(longest[1][len(shortest[1]) :])):
        raise OptionError(
            f"{unit} {shortest[0]} has {len(shortest[1])} values and {unit} {longest[0]} has "
            f"{len(longest[1])}. If lines above the table hold numbers, add --skip-lines"
        )
