"""The table among the lines of a text file or the rows of a sheet: its header and its numbers."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from statistics import median_low
from typing import Any, NamedTuple

import numpy as np

from echosphere.arrays import Array
from echosphere.errors import InputError
from echosphere.files.options import OptionError, ReadOptions, flag
from echosphere.files.tables.axes import quantity, steps_evenly
from echosphere.files.tables.blocks import MAX_COLUMNS, Request, check_length, rows_per_block
from echosphere.files.tables.names import NUMBER
from echosphere.files.tables.numbers import spelling_of, text_of
from echosphere.files.tables.roles import usual_role
from echosphere.files.text.delimited import Fields, Line, separator_of
from echosphere.files.text.totals import Piece, is_summary, refusal, without_totals
from echosphere.limits import MIN_CELLS

_HEAD_LINES = 200
_HEAD_SIZE, _LARGEST_HEAD = 1 << 14, 1 << 21
# A spreadsheet's errors, such as #N/A, are no remarks.
_REMARK = re.compile(r"\s*(?!#(N/A|DIV/|VALUE|REF|NUM|NAME))([#%!]|END( \w+){0,3}\W*$)")
_NUMBERED_NAME = re.compile(r"#\d+[,;|\t ]")
_UNIT = re.compile(r"[(\[].*|-*|[kcmµn]?[mvws]|.?hz|db\w*|deg(rees)?|rad(ians)?|°|a\.?u\.?", re.I)


class Row(NamedTuple):
    line: int
    cells: list[Any]  # without empty ones at the end
    numbers: list[complex | None]
    found: int  # how many are numbers


class Grid:
    """What the first lines settle. `unit` is what messages call a line.

    `names` and `units` are empty if there is no header. `rows` are the first rows of data, `sample`
    their numbers with NaN for the rest, and `text` lists the columns that hold words or nothing.
    """

    def __init__(self, lines: Iterator[Line], options: ReadOptions, unit: str = "line") -> None:
        self.options, self.unit, self.notes = options, unit, {"profiles": ""}
        self._will_turn = options.profiles_in == "columns" and unit == "line"
        if not (head := _head(lines)):
            raise InputError("the file is empty")
        self.separator = separator_of(head, options) if isinstance(head[0][1], str) else ""
        width = head[-1][1].count(self.separator) + 1 if self.separator else 0
        if width > MAX_COLUMNS * (4 if self.separator == " " else 1):  # spaces may be padding
            check_length(width, Request(options))
        split = split_lines(head, self.separator)
        self.spelling = spelling_of(chain(*split[:-6:-1]), options.decimal, self.separator == ",")
        rows = [self._row(line[0], cells) for line, cells in zip(head, split, strict=True)]
        # Among words, such as classes, `#3` is one more. Among numbers it is a remark.
        self._has_names = all(row.numbers[0] is None for row in rows[-5:])
        marked = {number for number, content, _ in head if self._is_remark(content)}
        # A remark may be the header, but not if it is a row that was put aside.
        rows = [r for r in rows if r.line not in marked or r.found < 2 or _is_axis(r)]
        start = _first_data_row([0 if r.line in marked else r.found for r in rows], rows)
        self.above, rows = rows[:start], rows[start:]
        self.names, self.units = self._header(rows)
        self._top = [content for number, content, _ in head if number < rows[0].line]
        self.lines = self._data(chain(head, lines), rows[0].line)
        data = {n for n, content, _ in head if n not in marked and content not in self._top}
        rows = [row for row in rows if row.line in data]
        self.rows = [row for row in rows if not any(map(is_summary, row.cells[:4]))] or rows
        self.width = len(self.names) or max(len(row.cells) for row in self.rows)
        self._take_sample()

    def _row(self, line: int, cells: list[Any]) -> Row:
        numbers = list(map(self.spelling.number, cells))
        return Row(line, cells, numbers, len(numbers) - numbers.count(None))

    def _is_remark(self, content: Any) -> bool:
        text = content if isinstance(content, str) else ",".join(map(str, content[:4]))
        return bool(_REMARK.match(text)) and not (self._has_names and _NUMBERED_NAME.match(text))

    def _data(self, lines: Iterator[Line], first: int) -> Iterator[Line]:
        """Files joined end to end repeat their header, and instruments close theirs with END."""
        remarks = 0
        for line in lines:
            if line[0] >= first and line[1] not in self._top:
                if not self._is_remark(line[1]):
                    yield line
                else:
                    remarks += 1
                    self.notes["remarks"] = f"{remarks:,} below the top, the last on line {line[0]}"

    def _header(self, rows: list[Row]) -> tuple[list[str], list[str]]:
        """The names of the columns and their units. A header of numbers is taken out of `rows`."""
        # With profiles in columns, the option speaks of the table as it is once turned.
        header = None if self._will_turn else self.options.header
        width = median_low(len(row.cells) for row in rows)
        above = [[*map(text_of, row.cells)] for row in self.above]
        wide = [at for at, row in enumerate(above) if len(row) >= max(min(2, width), width - 1)]
        # Above a single column, a line such as `Gain 20 dB` is a title and names no unit.
        wide = [at for at in wide if width > 1 or not NUMBER.search("".join(above[at]))]
        if header is False or not (wide or header or self._numbers_the_cells(rows)):
            return [], []
        if not wide:
            self.above.append(rows.pop(0))
            above, wide = [*above, [*map(text_of, self.above[-1].cells)]], [len(above)]
        if not rows:
            raise InputError("there are no profiles below the header")
        at = wide[-2] if wide[1:] and _are_units(above[wide[-1]], above[wide[-2]]) else wide[-1]
        names, units = above[at], [*above[at + 1 :], []][0]
        if self.separator == " ":  # `# Range (m)` is one name
            names = re.sub(r"^[#%!]\0|\0(?=[(\[])", " ", "\0".join(names)).split("\0")
        if len(names) < width:
            cause = f"line {self.above[at].line} names {len(names)} of {width} columns"
            raise OptionError(cause, "no-header; and give columns by number")
        units = [unit if _UNIT.fullmatch(unit) else "" for unit in units] + [""] * len(names)
        first = names[0] if _NUMBERED_NAME.match(f"{names[0]},") else names[0].lstrip("#%! ")
        return [first, *names[1:]], units[: len(names)]

    def _numbers_the_cells(self, rows: list[Row]) -> bool:
        """Whether the first row is a header such as `label,0,1,2` or `class,0.0,0.3,0.6`."""
        first, names = rows[0], [*map(text_of, rows[0].cells[:8] + rows[0].cells[8:][-8:])]
        values = [number.real for number in first.numbers if number is not None]
        # pandas numbers even a few columns, and does so without a decimal mark.
        is_short = len(values) > 1 and [*filter(None, names)] == [*map(str, range(len(values)))]
        if len(rows) < 2 or not (is_short or _is_axis(first)) or _is_axis(rows[1]):
            return False
        counts = values[0] in (0, 1) and values[-1] - values[0] == len(values) - 1
        is_header = counts or any(not n or usual_role(n) or quantity(n) for n in names)
        if not is_header and not self._will_turn:
            cause = f"{self.unit} {first.line} steps evenly from {values[0]:g} to {values[-1]:g}"
            raise OptionError(cause, "header; if it is a range axis", "no-header; if a profile")
        return is_header

    def _take_sample(self) -> None:
        usual = median_low(len(row.cells) for row in self.rows)
        for row in self.rows:
            # Without a header, only words may be missing from the end of a row.
            extra = any(n is not None for n in row.numbers[usual:]) or 2 * len(row.cells) < usual
            # In a table that is to be turned, a row of words holds the labels or the like.
            is_stray = not row.found and not self._will_turn
            if is_stray or len(row.cells) > self.width or (extra and not self.names):
                raise self._uneven(row.line, len(row.cells) if row.found else 0, usual)
        found = [row.numbers + [None] * (self.width - len(row.cells)) for row in self.rows]
        self.sample = np.array(
            found, complex if any(complex in map(type, r) for r in found) else float
        )
        numeric = np.array([[number is not None for number in row] for row in found])
        # A stray word among the cells is a fault, to be reported with its line. A column at either
        # end may hold labels of which only some look like numbers.
        inner = np.flatnonzero(numeric.all(axis=0)).tolist() or [0]
        counts = numeric.sum(axis=0)
        self.text = [
            at
            for at in np.flatnonzero(2 * counts <= len(found)).tolist()
            if not counts[at] or (not inner[0] < at < inner[-1] and self._has_words(at))
        ]

    def _has_words(self, column: int) -> bool:
        return any(text and self.spelling.number(text) is None for text in self.column(column))

    def column(self, column: int) -> list[str]:
        return [text_of(row.cells[column]) if column < len(row.cells) else "" for row in self.rows]

    def pieces(self, cells: list[int]) -> Iterator[Piece]:
        """The numbers in these columns, and the other cells, for a block of rows at a time."""
        flags, order = np.isin(np.arange(self.width), cells), np.argsort(np.argsort(cells))
        order_of_cells = slice(None) if cells == sorted(cells) else order

        def converted() -> Iterator[Piece]:
            # Text is converted fastest in pieces that stay in the processor's cache.
            while lines := list(islice(self.lines, rows_per_block(8 * self.width))):
                piece = self._quickly(lines, flags) or self._cell_by_cell(lines, flags)
                yield piece._replace(numbers=piece.numbers[:, order_of_cells])

        return without_totals(converted(), self.options.totals, self.unit)

    def _quickly(self, lines: list[Line], flags: Array) -> Piece | None:
        with suppress(ValueError):
            if self.separator:
                fields, is_complex = Fields(lines, self.separator), np.iscomplexobj(self.sample)
                numbers, others = fields.table(flags, self.spelling.mark, is_complex)
                if not any(others[:, (~flags).sum() :].flat):
                    return Piece([line[0] for line in lines], numbers, others, lines[-1][2])
        return None

    def _cell_by_cell(self, lines: list[Line], flags: Array) -> Piece:
        cells, others = np.flatnonzero(flags).tolist(), np.flatnonzero(~flags).tolist()
        kept, numbers, texts = [], [], []
        for (line, *_), row in zip(lines, split_lines(lines, self.separator), strict=True):
            whole = row + [""] * (self.width - len(row))
            found = [self.spelling.number(whole[column]) for column in cells]
            if None not in found and len(row) <= self.width:
                kept.append(line)
                numbers.append(np.array(found))
                texts.append([whole[column] for column in others])
            elif title := next(filter(is_summary, row), None):
                if self.options.totals != "skip":
                    raise refusal(f"{self.unit} {line}", title)
            elif not cells[-1] < len(row) <= self.width:
                raise self._uneven(line, len(row), self.width)
            else:
                column = cells[found.index(None)]
                place = (
                    f"{self.unit} {line}, {'column' if self.unit == 'line' else 'value'} {column}"
                )
                cell = text_of(row[column])[:40]
                may_be_label = column in (cells[0], cells[-1]) and not self.names
                remedy = "label-columns N; for labels" * may_be_label
                remedy = "decimal point" if cell.replace(",", "").isdigit() else remedy
                cause = f"{cell!r} is not a number" if cell else "it is empty"
                raise OptionError(f"{place}: {cause}", remedy * bool(cell))
        others_of_rows = np.array(texts, object).reshape(len(kept), len(others))
        return Piece(kept, np.reshape(numbers, (-1, len(cells))), others_of_rows, lines[-1][2])

    def _uneven(self, line: int, length: int, width: int) -> InputError:
        return InputError(
            f"{self.unit} {line} has {length or 'no'} values, and the table has {width}: the lines "
            f"differ in kind. Mend it, or add {flag('skip-lines N')} if it is above the table. "
            "From an instrument's log, pick out the profiles and pass them as arrays or as .npy"
        )


def split_lines(lines: Sequence[Line], separator: str) -> list[list[Any]]:
    """Each line's cells, without empty ones at its end. With no separator it has them already."""
    rows = Fields(lines, separator).rows() if separator else [list(line[1]) for line in lines]
    for row in rows:
        while len(row) > 1 and not str(row[-1]).strip():
            row.pop()
    return rows


def _head(lines: Iterator[Line]) -> list[Line]:
    """Enough lines to reach below any titles and remarks, and few if they are long."""
    head, sizes = [], []
    for line in islice(lines, _HEAD_LINES):
        head.append(line)
        sizes.append(0 if _REMARK.match(str(line[1][:9])) else len(line[1]))
        few = 3 if sum(sizes) > _LARGEST_HEAD else 10
        if sum(sizes) > _HEAD_SIZE and sum(4 * size > max(sizes) for size in sizes) >= few:
            break
    return head


def _first_data_row(counts: list[int], rows: list[Row]) -> int:
    """`counts` has the numbers in each row. Titles and a header of names lie above the result."""
    if not any(counts):
        cause = "its first lines hold no rows of numbers, except in remarks after #, % or !"
        raise OptionError(cause, "skip-lines N", "separator CHAR", "encoding NAME")
    usual = median_low([*filter(None, counts)][-8:])
    start = next(at for at, count in enumerate(counts) if count >= min(MIN_CELLS, usual))
    # A damaged or short row of numbers just above is data too, and must not pass for a title.
    fewest = min(MIN_CELLS, (usual + 1) // 2)
    while start and counts[start - 1] >= min(fewest, len(rows[start - 1].cells)):
        start -= 1
    return start


def _is_axis(row: Row) -> bool:
    values = np.array([number for number in row.numbers if number is not None])
    return len(values) >= MIN_CELLS and steps_evenly(values, 0.3)


def _are_units(last: list[str], before: list[str]) -> bool:
    """Whether of two rows above the numbers it is the first that names the columns."""
    named = [
        any(usual_role(n) or quantity(n) for n in row[:8] + row[-8:]) for row in (before, last)
    ]
    return named == [True, False] or all(map(_UNIT.fullmatch, last))
