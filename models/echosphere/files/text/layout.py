"""How a text file is laid out: its separator, its decimal mark and where its table starts."""

import csv
import re
import unicodedata
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from statistics import median_low

import numpy as np

from echosphere.errors import InputError
from echosphere.files.options import ReadOptions
from echosphere.files.tables.roles import usual_role
from echosphere.limits import MIN_CELLS

SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "bar": "|", "space": " "}
SWAP_MARKS = str.maketrans(",.", ".,")

_CHARACTERS_TRIED = 600
_STARTS_LIKE_A_NUMBER = re.compile(r"[-+−(.\s]*(\d|(inf|nan)\s*[-+])", re.IGNORECASE)
_GROUPED = re.compile(r"-?[1-9]\d{0,2}([, ']\d{3})+(\.\d+)?")
_COULD_BE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")

# A line's number, from one, and its fields.
Row = tuple[int, list[str]]


@dataclass(frozen=True)
class Notation:
    separator: str
    decimal_comma: bool
    # Unless the user has named the decimal mark, 1,234 is not known to be a whole number.
    mark_is_certain: bool = False

    def split(self, line: str) -> list[str]:
        """The fields of a line, without padding and without empty ones at its end."""
        if self.separator == " ":
            line = line.replace("\t", " ").strip()
        fields = next(csv.reader([line], delimiter=self.separator, skipinitialspace=True), [])
        fields = [field.strip() for field in fields]
        while fields and not fields[-1]:
            fields.pop()
        return fields

    def number(self, field: str) -> complex | None:
        """The value of `1.5`, `1e3`, `-Inf`, `1+2i` or `(1+2j)`. None for anything else."""
        text = field.translate(SWAP_MARKS) if self.decimal_comma else field
        try:
            return float(text)
        except ValueError:
            # Among what this spares the work below is a lone j, which Python takes for a number.
            if not _STARTS_LIKE_A_NUMBER.match(text):
                return None
        text = unicodedata.normalize("NFKC", text)
        if _GROUPED.fullmatch(text) and (
            self.mark_is_certain or not re.fullmatch(r"[-\d,]+", text)
        ):
            return float(re.sub("[, ']", "", text))
        text = re.sub(r"\s*([-+−])\s*", r"\1", text).replace("−", "-").replace("+-", "-")
        try:
            value = complex(re.sub(r"(?<=[\d.])[iI]", "j", text))
        except ValueError:
            return None
        return value if value.imag else value.real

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
            raise InputError(f"--separator takes one character or one of {', '.join(SEPARATORS)}")
    marks = (False, True) if options.decimal is None else (options.decimal == "comma",)
    tried = [line[:_CHARACTERS_TRIED] for line in lines[-5:]]

    def merit(notation: Notation) -> float:
        fields = [field for line in tried for field in notation.split(line)]
        # Spaces also occur inside labels and after other separators.
        weight = 0.45 if notation.separator == " " else 1
        return weight * sum(notation.number(field) is not None for field in fields)

    notation = max(
        (Notation(s, m, len(marks) == 1) for s in separators or "," for m in marks), key=merit
    )
    last = lines[-MIN_CELLS:]
    if options.separator is None and all(re.fullmatch(r"-?\d+,\d+", line) for line in last):
        raise InputError(
            f"{last[-1]} may be one number or two: add --separator semicolon if the comma is a "
            "decimal mark, or else --separator comma"
        )
    if options.decimal is None:
        # The starts of lines can be all zeros, so whole lines settle the decimal mark.
        tried = lines[-3:]
        if notation.separator != "," or '"' in lines[-1]:
            notation = max(notation, Notation(notation.separator, True), key=merit)
        if notation.separator != "," or notation.decimal_comma:
            _refuse_thousands([field for line in lines[-5:] for field in notation.split(line)])
    return notation


def _refuse_thousands(fields: list[str]) -> None:
    marked = [field for field in fields if re.fullmatch(r"-?\d+[.,]\d+", field)]
    plain = sum(re.fullmatch(r"-?[1-9]\d{0,2}", field) is not None for field in fields)
    if marked and plain > len(fields) / 8 and all(map(_COULD_BE_THOUSANDS.fullmatch, marked)):
        raise InputError(
            f"{marked[0]} may have a decimal mark or a thousands separator: say which is the "
            "decimal mark with --decimal point or --decimal comma"
        )


def first_data_row(rows: list[Row], notation: Notation) -> int:
    """The index of the first row of numbers. Titles and a header of names lie above it."""
    counts = [sum(notation.number(field) is not None for field in row[:64]) for _, row in rows]
    if not any(counts):
        raise InputError(
            "it holds no rows of numbers. For an unusual text file, add --separator or --encoding"
        )
    enough = min(MIN_CELLS, (median_low([count for count in counts if count][-8:]) + 1) // 2)
    # A short row of nothing but numbers is damaged data, and must not pass for a title.
    return next(n for n, count in enumerate(counts) if count >= min(enough, len(rows[n][1])))


def split_header(
    rows: list[Row], notation: Notation, header: bool | None, unit: str
) -> tuple[list[str] | None, list[Row]]:
    """The names of the columns, if the table has them, and its rows of data."""
    start = first_data_row(rows, notation)
    width = Counter(len(fields) for _, fields in rows[start:]).most_common(1)[0][0]
    above = [row for row in rows[:start] if len(row[1]) >= width - 1 > 0]
    if header is False:
        return None, rows[start:]
    if above:
        # Of a row of names and a row of units, the names are the one with a `label`.
        line, names = next((r for r in above if any(map(usual_role, r[1]))), above[-1])
    elif header or _numbers_the_cells(rows[start:], notation, unit):
        (line, names), start = rows[start], start + 1
    else:
        return None, rows[start:]
    if notation.separator == " " and names[0] == "#":
        names = names[1:]
    if len(names) < width:
        raise InputError(
            f"line {line} names {len(names)} columns, and the rows below have {width}: name "
            "them all, or add --no-header and give columns by number"
        )
    return [names[0].removeprefix("#").strip(), *names[1:]], rows[start:]


def _numbers_the_cells(rows: list[Row], notation: Notation, unit: str) -> bool:
    """Whether the first row is a header such as `label,0,1,2` or `class,0.0,0.3,0.6`."""

    def axis(fields: list[str]) -> list[float] | None:
        values = [value.real for value in map(notation.number, fields) if value is not None]
        steps = np.array([after - before for before, after in pairwise(values)])
        even = len(values) >= MIN_CELLS and np.isfinite(steps).all() and steps.min() > 0
        return values if even and np.ptp(steps) < 0.5 * steps.mean() else None

    line, fields = rows[0]
    if len(rows) < 2 or (values := axis(fields)) is None or axis(rows[1][1]):
        return False
    counts = values[0] in (0, 1) and values[-1] - values[0] == len(values) - 1
    if counts or any(not field or usual_role(field) for field in fields):
        return True
    raise InputError(
        f"{unit} {line} rises evenly from {values[0]:g} to {values[-1]:g}: add --header if it is "
        "a range axis, or --no-header if it is a profile"
    )
