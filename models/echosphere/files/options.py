"""What a user can say about a file that the file cannot say itself."""

import re
from contextvars import ContextVar
from dataclasses import dataclass
from math import inf
from os import PathLike
from typing import Literal, get_args

from echosphere.errors import InputError

ProfilesIn = Literal["rows", "columns"]
Values = Literal["magnitude", "power", "db", "signed", "complex", "iq", "frequency", "iq-frequency"]
Decimal = Literal["point", "comma"]
ClassPer = Literal["file", "prefix", "variable", "sheet"]

# As the value of a name or a list of columns, this says that the file has no such thing.
NOTHING = "none"

# Set while a command runs, whose user needs to be told of flags and not of keywords.
ON_COMMAND_LINE = ContextVar("on_command_line", default=False)

_CHOICES = {"profiles_in": ProfilesIn, "values": Values, "decimal": Decimal, "class_per": ClassPer}
_WORDS = "|".join(word for choices in _CHOICES.values() for word in get_args(choices))
_FLAG = re.compile(
    r"(?<![^\s(])--([a-z]+(?:-[a-z]+)*)"
    rf"(?: ({_WORDS}|{NOTHING}|semicolon|[A-Z]+(?::[A-Z]+)?|-?\d+(?:[-,.]\d+)*)(?![\w-]))?"
)


@dataclass(frozen=True)
class ReadOptions:
    """How to read a file. Each field is also a command-line option, and None leaves it to the file.

    Parameters
    ----------
    variable
        The variable, column or S-parameter with the profiles, such as "data.fp" or "S11".
    profiles_in, cell_axis
        Whether each row or each column is a profile; or which axis of a cube, from 0, is range.
    values
        What the numbers are, such as "db", or "frequency" for stepped-frequency samples.
    label
        One class for every echo.
    labels, aspects, tracks, ids, snr, times
        A variable or a named column, a second file ("y.csv" or "truth.mat:az"), or "none".
    class_per
        What gives each class its name: a file, the prefix before its number, a variable or a sheet.
    radians
        Whether the aspects are in radians.
    label_columns, aspect_column, track_column, skip_columns
        Columns from 0, or back from -1, written like "0,1,2" or "0-2".
    cell_metres
        The size of a range cell, in place of what the file says.
    sheet, files
        The sheet of a workbook, and a pattern such as "*.csv" for the files of a folder.
    separator, decimal, header, skip_lines, encoding
        The layout of a text file.

    Examples
    --------
    >>> ReadOptions(variable="data.fp", values="frequency").values
    'frequency'
    """

    variable: str | None = None
    profiles_in: ProfilesIn | None = None
    values: Values | None = None
    label: str | None = None
    labels: str | None = None
    aspects: str | None = None
    tracks: str | None = None
    ids: str | None = None
    snr: str | None = None
    radians: bool = False
    label_columns: str | None = None
    aspect_column: str | None = None
    track_column: str | None = None
    skip_columns: str | None = None
    separator: str | None = None
    decimal: Decimal | None = None
    header: bool | None = None
    skip_lines: int = 0
    encoding: str = "utf-8-sig"
    class_per: ClassPer | None = None
    cell_axis: int | None = None
    cell_metres: float | None = None
    sheet: str | None = None
    files: str | None = None
    times: str | None = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if isinstance(value, PathLike) or ("_column" in name and value is not None):
                object.__setattr__(self, name, str(value))
            if name in _CHOICES and value not in (None, *get_args(_CHOICES[name])):
                raise InputError(f"{name} is one of {get_args(_CHOICES[name])}, not {value!r}")
        if self.cell_metres is not None and not 0 < self.cell_metres < inf:
            raise OptionError(f"--cell-metres must be above zero, not {self.cell_metres}")


class OptionError(InputError):
    """A fault whose remedy is an option. Write it as a flag: Python's callers see the keyword."""

    def __init__(self, cause: str, row: int | None = None) -> None:
        super().__init__(as_typed(cause), row)


def as_typed(text: str) -> str:
    """`text` with its flags as this user types them: in Python, `--values db` is `values="db"`."""

    def keyword(flag: re.Match[str]) -> str:
        name, value = flag[1].replace("-", "_"), flag[2]
        if name in ("header", "no_header"):
            return f"header={name == 'header'}"
        if value is None:
            return f"`{name}`"
        if value.isupper():
            return f"{name}=..."
        is_number = name in ("cell_axis", "cell_metres", "skip_lines")
        return f"{name}={value}" if is_number else f'{name}="{value}"'

    return text if ON_COMMAND_LINE.get() else _FLAG.sub(keyword, text)
