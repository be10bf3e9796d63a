"""Excel and OpenDocument workbooks, read by calamine. A sheet is understood as a CSV file is."""

from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any

import orjson
from python_calamine import (
    CalamineSheet,
    CalamineWorkbook,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from echosphere.errors import InputError
from echosphere.files.options import OptionError, ReadOptions
from echosphere.files.tables.blocks import Request, Table
from echosphere.files.tables.roles import NameNotFound
from echosphere.files.text.layout import Notation
from echosphere.files.text.lines import NOT_BLANK, Line, quoted
from echosphere.files.text.table import text_table
from echosphere.limits import MIN_CELLS


def workbook_tables(path: Path, files: ExitStack, request: Request) -> Iterator[Table]:
    options = request.options
    sheets = open_sheets(path, files, options.sheet)
    # A sheet of remarks or settings holds too few numbers to be mistaken for the data.
    tables = [sheet for sheet in sheets if _has_profiles(sheet)] or sheets[:1]
    if len(tables) > 1 and options.class_per != "sheet":
        raise OptionError(
            f"the profiles could be on any of the sheets {', '.join(s.name for s in tables)}: add "
            "--sheet NAME, or --class-per sheet if each is one class"
        )
    for sheet in tables:
        try:
            table = text_table(sheet_lines(sheet, options), request, Notation())
        except InputError as error:
            error.cause = f"sheet {sheet.name}: {error.cause}"
            raise
        table.notes["profiles"] = table.notes["profiles"].replace(
            f"the table ({Notation()})", "the sheet"
        )
        table.notes["sheet"] = ", ".join(each.name for each in tables)
        if others := [each.name for each in sheets if each not in tables]:
            table.notes["other sheets"] = ", ".join(others)
        yield replace(table, label=sheet.name if options.class_per == "sheet" else None)


def open_sheets(path: Path, files: ExitStack, name: str | None) -> list[CalamineSheet]:
    """The sheet of that name, or else all that can be seen."""
    book = files.enter_context(CalamineWorkbook.from_path(path))
    names = [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet
        and (
            sheet.name.casefold() == name.casefold()
            if name
            else sheet.visible == SheetVisibleEnum.Visible
        )
    ]
    if not names:
        raise NameNotFound("sheet", name or "", f"The sheets are {', '.join(book.sheet_names)}")
    has_merges = path.suffix.lower() != ".ods"
    return [book.get_sheet_by_name(each, load_merged_cells=has_merges) for each in names]


def _has_profiles(sheet: CalamineSheet) -> bool:
    count = 0
    for row in sheet.iter_rows() if sheet.height else ():
        count += sum(isinstance(cell, int | float) for cell in row)
        if count >= 2 * MIN_CELLS:
            return True
    return False


def sheet_lines(sheet: CalamineSheet, options: ReadOptions) -> Iterator[Line]:
    """Each row as a line of CSV. A cell merged down a column holds for each of its rows."""
    rows: list[list[Any]] = sheet.to_python(skip_empty_area=False)
    with suppress(MergedCellsNotSupported):  # as in OpenDocument
        for (top, left), (bottom, right) in sheet.merged_cell_ranges or ():
            for row in rows[top + 1 : bottom + 1] if left == right < len(rows[0]) else ():
                row[left] = rows[top][left]
    for number, row in enumerate(rows, 1):
        text = ",".join([_fields(kind, list(run)) for kind, run in groupby(row, type)])
        if number > options.skip_lines and NOT_BLANK.search(text):
            yield Line(number, text, number / len(rows))


def _fields(kind: type, cells: list[Any]) -> str:
    if kind is float:
        # A workbook has no integers, and class 3 must not become "3.0".
        return (orjson.dumps(cells).decode()[1:-1] + ",").replace(".0,", ",")[:-1]
    return ",".join(quoted(" ".join(str(cell).splitlines())) for cell in cells)
