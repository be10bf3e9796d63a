"""Lines of text to numbers, by a fast route for plain blocks and a thorough one for any other."""

import struct
from contextlib import suppress

import numpy as np
import orjson

from echosphere.arrays import Array
from echosphere.errors import InputError
from echosphere.files.tables.columns import Columns
from echosphere.files.tables.roles import Role
from echosphere.files.text.layout import Notation

# A line's number, from one, and its text.
Line = tuple[int, str]


class LineParser:
    """`unit` is what messages call a line: a column, if the table was turned on its side."""

    def __init__(
        self, notation: Notation, columns: Columns, width: int, unit: str, is_complex: bool
    ) -> None:
        self._notation, self._width, self._unit = notation, width, unit
        self._cells, self._roles, self._is_complex = columns.cells, columns.roles, is_complex
        self._before, self._after = self._cells[0], width - 1 - self._cells[-1]
        in_one_run = self._cells == list(range(self._cells[0], self._cells[-1] + 1))
        self._can_peel = in_one_run and notation.separator != " "
        self._others = sorted(set(range(width)) - set(self._cells))
        self._last_cell = max(self._cells)

    def parse(self, lines: list[Line]) -> tuple[Array, dict[Role, Array]]:
        """The cells (lines, cells), and the text of each role (lines, columns)."""
        cells, others = zip(*map(self._separate, lines), strict=True)
        try:
            numbers = self._plain_numbers([self._with_commas(text) for text in cells])
        except ValueError:
            numbers = np.array(list(map(self._any_numbers, lines)))
        places = {r: list(map(self._others.index, held)) for r, held in self._roles.items()}
        return numbers.astype(complex, copy=False) if self._is_complex else numbers, {
            role: np.array([[fields[place].strip() for place in held] for fields in others], str)
            for role, held in places.items()
        }

    def _separate(self, line: Line) -> tuple[str, list[str]]:
        """The cells, still as one text, and the other fields."""
        separator, text = self._notation.separator, line[1]
        if self._can_peel and '"' not in text:
            *before, rest = text.split(separator, self._before)
            cells, *after = rest.rsplit(separator, self._after)
            if cells.count(separator) == len(self._cells) - 1:
                return cells, before + after
        fields = self._fields(line)
        cells = separator.join([fields[column] for column in self._cells])
        return cells, [fields[column] for column in self._others]

    def _fields(self, line: Line) -> list[str]:
        fields = self._notation.split(line[1])
        if not self._last_cell < len(fields) <= self._width:
            raise InputError(
                f"{self._unit} {line[0]} has {len(fields)} values, and the table has {self._width}"
            )
        return fields + [""] * (self._width - len(fields))

    def _with_commas(self, cells: str) -> str:
        separator, decimal_comma = self._notation.separator, self._notation.decimal_comma
        if separator == "," and not decimal_comma:
            return cells
        if separator == "," or ("." if decimal_comma else ",") in cells:
            raise ValueError("the marks cannot simply be replaced")
        return cells.replace(",", ".").replace(separator, ",")

    def _plain_numbers(self, rows: list[str]) -> Array:
        shape = (len(rows), len(self._cells))
        if self._is_complex:
            rows = [row.replace("i", "j") for row in rows]
        elif not any("u" in row or "s" in row for row in rows):  # JSON's true and false
            # As JSON arrays, numbers parse several times faster than through np.loadtxt.
            pack = struct.Struct(f"{shape[1]}d").pack
            with suppress(orjson.JSONDecodeError, struct.error):
                packed = [pack(*orjson.loads(f"[{row}]")) for row in rows]
                return np.frombuffer(b"".join(packed)).reshape(shape)
        dtype = complex if self._is_complex else float
        return np.loadtxt(rows, dtype, delimiter=",", comments=None).reshape(shape)

    def _any_numbers(self, line: Line) -> Array:
        fields = self._fields(line)
        values = [self._notation.number(fields[column]) for column in self._cells]
        if None in values:
            column = self._cells[values.index(None)]
            place = f"column {column}" if self._unit == "line" else f"value {column}"
            found = f"{fields[column][:40]!r} is not a number" if fields[column] else "it is empty"
            hint = ". If that column holds labels, add --label-columns"
            at_an_end = fields[column] and column in (self._cells[0], self._cells[-1])
            raise InputError(f"{self._unit} {line[0]}, {place}: {found}{hint if at_an_end else ''}")
        return np.array(values)
