"""CSV and other delimited text, read a block of lines at a time."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice, zip_longest

import numpy as np

from echosphere.errors import InputError
from echosphere.files.arrays.table import sweep_table
from echosphere.files.options import NOTHING, OptionError, ReadOptions
from echosphere.files.tables.axes import header_axis, quantity
from echosphere.files.tables.blocks import MAX_COLUMNS, Request, Table, check_length, rows_per_block
from echosphere.files.tables.columns import Columns, plan_columns
from echosphere.files.tables.names import NUMBER, names_decibels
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
from echosphere.files.text.sweeps import are_numbered, names_sweeps, sweep_variables, unnamed_sweep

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

    def column(self, column: int) -> list[str]:
        return [row[column] if column < len(row) else "" for _, row in self.rows]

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
    if "labels" in open_roles(options, ()) and len(text) == 1:
        options = _with_text_settled(grid, options)
    columns = plan_columns(grid.sample, options, request.cells, names=names, text=text)
    check_length(len(columns.cells), MAX_COLUMNS)
    blocks = LineParser(grid.notation, columns, grid.width, grid.unit).blocks(grid.lines())
    titles = [names[c] for c in columns.cells[:: 2 if columns.pair else 1]] if names else []
    axes = header_axis(titles, names[0]) if names else []
    assumed = not columns.roles and not axes and "cell" not in "".join(titles[:1]).casefold()
    notes, in_decibels = {"profiles": ""} | columns.notes(), names_decibels("".join(titles[:1]))
    return Table(blocks, notes, axes, assumed, columns.classes(), in_decibels=in_decibels)


def _with_text_settled(grid: _Grid, options: ReadOptions) -> ReadOptions:
    """The options, once it is known whether the one column of text holds classes."""
    [column] = grid.text
    texts = grid.column(column)
    if grid.unit == "column" and column == 0 and not (grid.names and usual_role(grid.names[0])):
        # Beside an axis, only titles that repeat are classes.
        if grid.names and quantity(grid.names[0]) and len(set(texts)) < len(texts):
            return replace(options, label_columns="0")
        return replace(options, labels=NOTHING) if are_numbered(texts) else options
    if not (grid.names or options.track_column or options.skip_columns) and all(
        map(_CLOCK.match, texts)
    ):
        raise OptionError(f"column {column} holds dates or times: add --skip-columns {column}")
    return options


def _sweeps(grid: _Grid, request: Request) -> Table | None:
    """The table, if it has a named column for each sweep and no rows that need their titles."""
    options, header = request.options, grid.names or [""] * grid.width
    by_number = {options.label_columns, options.aspect_column, options.track_column}
    if {*by_number, options.skip_columns} - {None, NOTHING}:
        return None
    worded = [c for c in grid.text if any(grid.column(c)) and not quantity(header[c])]
    if any(column == 0 or not grid.names or usual_role(header[column]) for column in worded):
        return None
    # A numbered sweep that holds words is a fault to report, and not a remark to leave out.
    remarks = [c for c in grid.text if not any(grid.column(c))]
    remarks += [
        c for c in worded if not NUMBER.search(header[c]) and np.isnan(grid.sample[:, c]).all()
    ]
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
        few = 3 if size > _MOST_SAMPLE_CHARACTERS else 10
        if size > _SAMPLE_CHARACTERS and sum(4 * len(t.text) > len(line.text) for t in head) >= few:
            break
    return head


def _turned(grid: _Grid) -> Iterator[Line]:
    """The columns as lines. They are joined a block at a time, as single fields take more room."""
    start = first_data_row(grid.split, grid.notation)
    width = len(grid.split[start][1])
    # Above a single column, a title cannot be told from a label.
    titles = [row for n, row in grid.split if n < grid.rows[0][0] and len(row) == width > 1]
    rows = chain(titles, (grid.notation.split(line.text) for line in grid.lines()))
    pieces: list[list[str]] = []
    blanks = []
    while block := list(islice(rows, max(16, rows_per_block(4 * width)))):
        pieces.append(list(map(_joined, zip_longest(*block, fillvalue=""))))
        blanks.append("\t" * (len(block) - 1))
    count = max(map(len, pieces))
    for number, parts in enumerate(zip_longest(*pieces)):
        text = "\t".join([part or blank for part, blank in zip(parts, blanks, strict=True)])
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
