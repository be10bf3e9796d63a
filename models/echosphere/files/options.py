"""What a user can say about a file that the file cannot say itself."""

from contextvars import ContextVar
from dataclasses import dataclass, fields
from math import inf
from os import PathLike
from typing import Literal, get_args, get_origin

from echosphere.errors import InputError

Values = Literal[
    "magnitude", "power", "db", "signed", "complex", "iq", "frequency", "iq-frequency", "vector"
]

# As the value of a name or a list of columns, this says that the file has no such thing.
NOTHING = "none"

# Set while a command runs, whose user needs to be told of flags and not of keywords.
ON_COMMAND_LINE = ContextVar("on_command_line", default=False)


@dataclass(frozen=True)
class ReadOptions:
    """How to read a file. None leaves it to the file.

    Each field is a command-line option, which `echosphere inspect --help` and the manual explain.

    >>> ReadOptions(variable="data.fp", values="frequency", skip_columns=0).skip_columns
    '0'
    """

    variable: str | None = None
    profiles_in: Literal["rows", "columns"] | None = None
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
    decimal: Literal["point", "comma"] | None = None
    header: bool | None = None
    skip_lines: int = 0
    encoding: str = "utf-8-sig"
    class_per: Literal["file", "prefix", "folder", "variable", "sheet"] | None = None
    cell_axis: int | None = None
    cell_metres: float | None = None
    sheet: str | None = None
    files: str | None = None
    times: str | None = None
    sensors: str | None = None
    taper: Literal["none", "hamming", "hann", "blackman"] | None = None
    reverse: bool | None = None
    magnitude_unit: Literal["linear", "db"] | None = None
    phase_unit: Literal["degrees", "radians"] | None = None
    totals: Literal["skip", "keep"] | None = None
    even_steps: bool = False
    channel_axis: int | None = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if isinstance(value, PathLike) or ("_column" in name and value is not None):
                object.__setattr__(self, name, str(value))
            if name in _CHOICES and value not in (None, *_CHOICES[name]):
                raise InputError(f"{name} is one of {_CHOICES[name]}, not {value!r}")
        if self.cell_metres is not None and not 0 < self.cell_metres < inf:
            raise InputError(f"{flag('cell-metres')} must be above zero, not {self.cell_metres}")


_KINDS = {field.name: (*get_args(field.type), field.type)[0] for field in fields(ReadOptions)}
_CHOICES = {name: get_args(kind) for name, kind in _KINDS.items() if get_origin(kind) is Literal}


def flag(option: str) -> str:
    """An option as this user types it: "values db" is `--values db`, or in Python `values="db"`."""
    if ON_COMMAND_LINE.get():
        return f"--{option}"
    name, _, value = option.partition(" ")
    keyword = name.removeprefix("no-").replace("-", "_")
    if _KINDS[keyword] is bool:
        return f"{keyword}={not name.startswith('no-')}"
    if not value or value.isupper():
        return f"{keyword}=..." if value else f"`{keyword}`"
    return f"{keyword}={value}" if _KINDS[keyword] in (int, float) else f'{keyword}="{value}"'


class OptionError(InputError):
    """A fault that an option settles. A remedy is the option and its use: "values db; for dB"."""

    def __init__(self, cause: str, *remedies: str, then: str = "", row: int | None = None) -> None:
        parts = (remedy.partition(";") for remedy in remedies if remedy)
        ways = ", or ".join(flag(option) + use for option, _, use in parts)
        super().__init__(cause + f": add {ways}" * bool(ways) + f". {then}" * bool(then), row)
