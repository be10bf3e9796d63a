"""How a text file is laid out: its separator, its decimal mark and where its table starts."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from statistics import median_low

import numpy as np

from echosphere.arrays import Array
from echosphere.files.options import OptionError, ReadOptions
from echosphere.files.tables.axes import quantity, steps_evenly
from echosphere.files.tables.roles import usual_role
from echosphere.files.text.lines import split
from echosphere.files.text.numbers import Spelling
from echosphere.limits import MIN_CELLS

SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "bar": "|", "space": " "}

_CHARACTERS_TRIED = 600
_COULD_BE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")

# A line's number, from one, and its fields.
Row = tuple[int, list[str]]


@dataclass(frozen=True)
class Notation(Spelling):
    separator: str = ","

    def split(self, text: str) -> list[str]:
        return split(text, self.separator)

    def values(self, fields: list[str]) -> Array:
        """Those of the fields that are numbers."""
        found = [
            f for f, is_number in zip(fields, self.are_numbers(fields), strict=True) if is_number
        ]
        return self.numbers("\n".join(found)) if found else np.empty(0)

    def __str__(self) -> str:
        names = {separator: name for name, separator in SEPARATORS.items()}
        comma = ", decimal comma" if self.decimal_comma else ""
        return f"{names.get(self.separator, self.separator)}-separated{comma}"


def find_notation(lines: list[str], options: ReadOptions) -> Notation:
    """The notation under which the most fields are numbers."""
    separators = [each for each in SEPARATORS.values() if any(each in line for line in lines)]
    if options.separator is not None:
        separators = [SEPARATORS.get(options.separator.replace(r"\t", "tab"), options.separator)]
        if len(separators[0]) != 1 or separators[0] in '"\r\n':
            raise OptionError(f"--separator takes one character or one of {', '.join(SEPARATORS)}")
    marks = (False, True) if options.decimal is None else (options.decimal == "comma",)
    tried = [line[:_CHARACTERS_TRIED] for line in lines[-5:]]

    def merit(notation: Notation) -> float:
        fields = [field for line in tried for field in notation.split(line)]
        # Spaces also occur inside labels and after other separators.
        return (0.45 if notation.separator == " " else 1) * sum(notation.are_numbers(fields))

    notation = max(
        (Notation(m, len(marks) == 1, s) for s in separators or "," for m in marks), key=merit
    )
    last = lines[-MIN_CELLS:]
    if options.separator is None and all(re.fullmatch(r"-?\d+,\d+", line) for line in last):
        raise OptionError(
            f"{last[-1]} may be one number or two: add --separator semicolon if the comma is a "
            "decimal mark, or else --separator comma"
        )
    if options.decimal is None:
        # The starts of lines can be all zeros, so whole lines settle the decimal mark.
        tried = lines[-3:]
        if notation.separator != "," or '"' in lines[-1]:
            notation = max(notation, replace(notation, decimal_comma=True), key=merit)
        if notation.separator != "," or notation.decimal_comma:
            _refuse_thousands([field for line in lines[-5:] for field in notation.split(line)])
    return notation


def _refuse_thousands(fields: list[str]) -> None:
    marked = [field for field in fields if re.fullmatch(r"-?\d+[.,]\d+", field)]
    plain = sum(re.fullmatch(r"-?[1-9]\d{0,2}", field) is not None for field in fields)
    if marked and plain > len(fields) / 8 and all(map(_COULD_BE_THOUSANDS.fullmatch, marked)):
        raise OptionError(
            f"{marked[0]} may have a decimal mark or a thousands separator: say which is the "
            "decimal mark with --decimal point or --decimal comma"
        )


def first_data_row(rows: list[Row], notation: Notation) -> int:
    """The index of the first row of numbers. Titles and a header of names lie above it."""

    def count(row: Row) -> int:
        return sum(notation.are_numbers(row[1][:64]))

    counts = [found for found in map(count, rows[-16:]) if found] or [
        *filter(None, map(count, rows))
    ]
    if not counts:
        raise OptionError(
            "it holds no rows of numbers. For an unusual text file, add --separator or --encoding"
        )
    usual = median_low(counts[-8:])
    start = next(n for n, row in enumerate(rows) if count(row) >= min(MIN_CELLS, usual))
    # A damaged or short row of numbers just above is data too, and must not pass for a title.
    fewest = min(MIN_CELLS, (usual + 1) // 2)
    while start and count(rows[start - 1]) >= min(fewest, len(rows[start - 1][1])):
        start -= 1
    return start


def split_header(
    rows: list[Row], notation: Notation, header: bool | None, unit: str | None
) -> tuple[list[str] | None, list[Row]]:
    """The names of the columns, if the table has them, and its rows of data.

    `unit` is what a message calls a line. With none, a doubtful header is taken for data.
    """
    start = first_data_row(rows, notation)
    width = Counter(len(fields) for _, fields in rows[start:]).most_common(1)[0][0]
    above = [row for row in rows[:start] if len(row[1]) >= max(2, width - 1)]
    if header is False:
        return None, rows[start:]
    if above:
        line, names = _names_among(above)
    elif header or _numbers_the_cells(rows[start:], notation, unit):
        (line, names), start = rows[start], start + 1
    else:
        return None, rows[start:]
    if notation.separator == " " and names[0] in ("#", "%", "!"):
        names = names[1:]
    if notation.separator == " " and len(names) > width:  # `Range (m)` is one name
        names = re.sub(r"\0(?=[(\[])", " ", "\0".join(names)).split("\0")
    if len(names) < width and unit:
        raise OptionError(
            f"line {line} names {len(names)} columns, and the rows below have {width}: name "
            "them all, or add --no-header and give columns by number"
        )
    return [names[0].lstrip("#%! "), *names[1:]] if len(names) >= width else None, rows[start:]


def _names_among(above: list[Row]) -> Row:
    """Of a row of names and a row of units, the names are the one with a `label` or a `range`."""
    for line, names in above[:-1]:
        if any(map(usual_role, names)) and not any(map(usual_role, above[-1][1])):
            return line, names
        if line == above[-2][0] and quantity(names[0]) and not quantity(above[-1][1][0]):
            return line, [f"{names[0]} {above[-1][1][0]}", *names[1:]]
    return above[-1]


def _numbers_the_cells(rows: list[Row], notation: Notation, unit: str | None) -> bool:
    """Whether the first row is a header such as `label,0,1,2` or `class,0.0,0.3,0.6`."""
    line, fields = rows[0]
    if len(rows) < 2 or len(fields) < 2:
        return False
    values = notation.values(fields).real
    # pandas numbers even a few columns, and does so without a decimal mark.
    is_short_count = 1 < len(values) < MIN_CELLS and [*filter(None, fields)] == [
        *map(str, range(len(values)))
    ]
    is_axis = len(values) >= MIN_CELLS and steps_evenly(values, 0.3)
    if not (is_short_count or is_axis):
        return False
    if steps_evenly(notation.values(rows[1][1]), 0.3):
        return False
    counts = values[0] in (0, 1) and values[-1] - values[0] == len(values) - 1
    if counts or any(not f or usual_role(f) or quantity(f) for f in fields[:8] + fields[-8:]):
        return True
    if unit is None:
        return False
    raise OptionError(
        f"{unit} {line} steps evenly from {values[0]:g} to {values[-1]:g}: add --header if it is "
        "a range axis, or --no-header if it is a profile"
    )


def sample_of(rows: list[Row], width: int, notation: Notation) -> tuple[Array, list[int]]:
    """The first rows as numbers, and the columns that hold text or nothing."""
    fields = [field for _, row in rows for field in (row + [""] * width)[:width]]
    numeric = np.reshape(notation.are_numbers(fields), (-1, width))
    grid = np.array(fields, object).reshape(-1, width)
    worded = (~numeric & (grid != "")).any(axis=0)
    # A stray word among the cells is a fault, to be reported with its line. A column at either
    # end may hold labels of which only some look like numbers.
    inner = np.flatnonzero(numeric.all(axis=0))
    is_text = ~numeric.any(axis=0) | (worded & (numeric.mean(axis=0) <= 0.5))
    if len(inner):
        is_text[inner[0] : inner[-1]] &= ~numeric[:, inner[0] : inner[-1]].any(axis=0)
    sample = notation.numbers("\n".join(np.where(numeric, grid, "nan").ravel().tolist()))
    return sample.reshape(-1, width), np.flatnonzero(is_text).tolist()
