"""Excel and OpenDocument workbooks, whose typed cells calamine reads."""

from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import python_calamine as calamine

from echosphere.errors import InputError
from echosphere.files.options import OptionError
from echosphere.files.tables.blocks import Request, Table
from echosphere.files.tables.numbers import Spelling
from echosphere.files.tables.roles import NameNotFound
from echosphere.files.text.delimited import Line
from echosphere.files.text.table import text_table
from echosphere.limits import MIN_CELLS


def workbook_tables(path: Path, files: ExitStack, request: Request) -> Iterator[Table]:
    options = request.options
    sheets = open_sheets(path, files, options.sheet)
    names = [name for name, sheet in sheets.items() if _has_profiles(sheet)] or [*sheets][:1]
    if len(names) > 1 and options.class_per != "sheet":
        cause = f"the profiles could be on any of the sheets {', '.join(names)}"
        raise OptionError(cause, "sheet NAME", "class-per sheet; if each is one class")
    for name in names:
        try:
            table = text_table(sheet_lines(sheets[name], options.skip_lines), request)
        except InputError as error:
            error.cause = f"sheet {name}: {error.cause}"
            raise
        table.notes["sheet"] = ", ".join(names)
        if others := [other for other in sheets if other not in names]:
            table.notes["other sheets"] = ", ".join(others)
        yield replace(table, label=name if options.class_per == "sheet" else None)


def open_sheets(path: Path, files: ExitStack, name: str | None) -> dict[str, Any]:
    """The sheet of that name, or else all that can be seen."""
    book = files.enter_context(calamine.CalamineWorkbook.from_path(path))
    sheets = [s for s in book.sheets_metadata if s.typ == calamine.SheetTypeEnum.WorkSheet]
    seen = [s.name for s in sheets if s.visible == calamine.SheetVisibleEnum.Visible]
    names = [s.name for s in sheets if s.name.casefold() == name.casefold()] if name else seen
    if not names:
        raise NameNotFound("sheet", name or "", f"The sheets are {', '.join(book.sheet_names)}")
    has_merges = path.suffix.lower() != ".ods"
    return {each: book.get_sheet_by_name(each, load_merged_cells=has_merges) for each in names}


def _has_profiles(sheet: calamine.CalamineSheet) -> bool:
    """A sheet of remarks or settings holds too few numbers to be mistaken for the data."""
    numbers = map(Spelling().number, chain.from_iterable(sheet.iter_rows() if sheet.height else ()))
    return any(islice((True for each in numbers if each is not None), 2 * MIN_CELLS - 1, None))


def sheet_lines(sheet: calamine.CalamineSheet, skipped: int = 0) -> Iterator[Line]:
    """The rows that hold anything. A cell merged down a column holds for each of its rows."""
    rows: list[list[Any]] = sheet.to_python(skip_empty_area=False)
    with suppress(calamine.MergedCellsNotSupported):  # as in OpenDocument
        for (top, left), (bottom, right) in sheet.merged_cell_ranges or ():
            for row in rows[top + 1 : bottom + 1] if left == right < len(rows[0]) else ():
                row[left] = rows[top][left]
    for number, row in enumerate(rows[skipped:], skipped + 1):
        if any(str(cell).strip() for cell in row):
            yield number, row, number / len(rows)
