"""CSV and other delimited text, read a block of lines at a time."""

import re
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain, islice, zip_longest
from pathlib import Path

import numpy as np

from echosphere.arrays import Array
from echosphere.errors import InputError, LimitError
from echosphere.files.options import ReadOptions
from echosphere.files.spreadsheet import csv_field
from echosphere.files.tables.blocks import MAX_COLUMNS, Block, Table, check_length, rows_per_block
from echosphere.files.tables.columns import plan_columns
from echosphere.files.text.layout import (
    Notation,
    Row,
    find_notation,
    first_data_row,
    split_header,
)
from echosphere.files.text.parser import Line, LineParser

_SAMPLE_LINES = 200
_SAMPLE_CHARACTERS = 1 << 14
_MAX_LINE_CHARACTERS = 1 << 26
_MOST_LINES_IN_A_FIELD = 50
_OPENS_QUOTE = re.compile(r'(^|[,;|\t])"[^"]*(""[^"]*)*$')
_TOTALS = re.compile(r"\W*((grand )?totals?|sum|mean|average|合计|总计)\W*[\d,;|\t]", re.IGNORECASE)
_NOT_BLANK = re.compile(r'[^\s,;|"\x1a]')


def text_table(path: Path, files: ExitStack, options: ReadOptions, cells: int | None) -> Table:
    source = _Lines(path, files, options)
    lines = iter(source)
    head = _head(lines)
    if not head:
        raise InputError("the file is empty")
    notation = find_notation([text for _, text in head], options)
    is_one_column = len(head) > 1 and all(len(notation.split(t)) == 1 for _, t in head[-3:])
    way = options.profiles_in or ("columns" if is_one_column else "rows")
    notes, unit = {"profiles": f"the {way} of the table ({notation})"}, "line"
    if way == "columns":
        lines, notation = _transposed(chain(head, lines), notation)
        head, unit = _head(lines), "column"
    if (separators := head[-1][1].count(notation.separator)) > MAX_COLUMNS * 16:
        check_length(separators + 1)

    names, rows = split_header(_split(head, notation), notation, options.header, unit)
    if not rows:
        raise InputError("there are no profiles below the header")
    width = len(names) if names else max(len(fields) for _, fields in rows)
    if names is None:
        _refuse_uneven(rows, notation, unit)
    check_length(width, MAX_COLUMNS)
    sample, text = _sample(rows, width, notation)
    columns = plan_columns(sample, options, cells, names=names, text=text)
    check_length(len(columns.cells), MAX_COLUMNS)
    if rows[0][0] > head[0][0]:
        notes["profiles"] += f", from {unit} {rows[0][0]}"

    # Files joined end to end repeat their header.
    header = [text for number, text in head if number < rows[0][0]]
    data = (line for line in chain(head, lines) if line[0] >= rows[0][0] and line[1] not in header)
    parser = LineParser(notation, columns, width, unit, bool(sample[:, columns.cells].imag.any()))

    def blocks() -> Iterator[Block]:
        while block := list(islice(data, rows_per_block(4 * width))):
            if _TOTALS.match(block[-1][1][:64]):
                raise InputError(f"{unit} {block[-1][0]} looks like totals, not an echo: delete it")
            yield Block(*parser.parse(block), source.progress())

    classes = columns.classes() if "labels" in columns.roles else None
    return Table(blocks(), notes | columns.notes(), classes)


class _Lines:
    """The lines that hold anything."""

    def __init__(self, path: Path, files: ExitStack, options: ReadOptions) -> None:
        try:
            self._stream = files.enter_context(path.open(encoding=options.encoding))
        except LookupError:
            raise InputError(f"--encoding {options.encoding}: no such text encoding") from None
        self._skipped = options.skip_lines
        self._size, self._read = path.stat().st_size, 0

    def __iter__(self) -> Iterator[Line]:
        texts = iter(lambda: self._stream.readline(_MAX_LINE_CHARACTERS), "")
        numbered = enumerate(texts, 1)
        for number, text in numbered:
            if '"' in text and text.count('"') % 2 and _OPENS_QUOTE.search(text):
                for _, more in islice(numbered, _MOST_LINES_IN_A_FIELD):
                    text = text.rstrip("\n") + " " + more
                    if more.count('"') % 2:
                        break
                else:
                    raise InputError(f"line {number} opens a quotation mark and never closes it")
            self._read += len(text)
            if len(text) >= _MAX_LINE_CHARACTERS:
                raise LimitError(f"line {number} has over {_MAX_LINE_CHARACTERS:,} characters")
            if number > self._skipped and _NOT_BLANK.search(text):
                yield number, text.rstrip("\n")

    def progress(self) -> float:
        return self._read / max(self._size, self._read)


def _head(lines: Iterator[Line]) -> list[Line]:
    head: list[Line] = []
    size = 0
    for line in islice(lines, _SAMPLE_LINES):
        head.append(line)
        size += len(line[1])
        if size > _SAMPLE_CHARACTERS and sum(len(t) > len(line[1]) / 4 for _, t in head) >= 8:
            break
    return head


def _split(lines: list[Line], notation: Notation) -> list[Row]:
    return [(number, fields) for number, text in lines if (fields := notation.split(text))]


def _transposed(lines: Iterator[Line], notation: Notation) -> tuple[Iterator[Line], Notation]:
    rows = _split(list(lines), notation)
    start = first_data_row(rows[:_SAMPLE_LINES], notation)
    width = len(rows[start][1])
    # Above a single column, a title cannot be told from a label.
    table = [row for _, row in rows[:start] if len(row) == width > 1] + [r for _, r in rows[start:]]
    texts = ("\t".join(map(_quoted, column)) for column in zip_longest(*table, fillvalue=""))
    turned = (line for line in enumerate(texts) if _NOT_BLANK.search(line[1]))
    return turned, replace(notation, separator="\t")


def _quoted(field: str) -> str:
    return csv_field(field) if '"' in field or "\t" in field else field


def _refuse_uneven(rows: list[Row], notation: Notation, unit: str) -> None:
    """Without a header, only a column of text may be missing from the end of a row."""
    shortest, longest = (pick(rows, key=lambda row: len(row[1])) for pick in (min, max))
    if any(notation.number(field) is not None for field in longest[1][len(shortest[1]) :]):
        raise InputError(
            f"{unit} {shortest[0]} has {len(shortest[1])} values and {unit} {longest[0]} has "
            f"{len(longest[1])}. If lines above the table hold numbers, add --skip-lines"
        )


def _sample(rows: list[Row], width: int, notation: Notation) -> tuple[Array, list[int]]:
    """The first rows as numbers, and the columns that hold text or nothing."""
    fields = [(row + [""] * width)[:width] for _, row in rows]
    values = [[notation.number(field) for field in row] for row in fields]
    numeric = np.array([[value is not None for value in row] for row in values])
    worded = (~numeric & (np.array(fields, object) != "")).any(axis=0)
    # A stray word among the cells is a fault, to be reported with its line. A column at either
    # end may hold labels of which only some look like numbers.
    inner = np.flatnonzero(numeric.all(axis=0))
    is_text = ~numeric.any(axis=0) | (worded & (numeric.mean(axis=0) <= 0.5))
    if len(inner):
        is_text[inner[0] : inner[-1]] &= ~numeric[:, inner[0] : inner[-1]].any(axis=0)
    sample = np.array([[np.nan if v is None else v for v in row] for row in values], complex)
    return sample, np.flatnonzero(is_text).tolist()
