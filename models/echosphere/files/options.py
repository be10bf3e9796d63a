"""What a user can say about a file that the file cannot say itself."""

from dataclasses import dataclass
from typing import Literal

ProfilesIn = Literal["rows", "columns"]
Values = Literal["magnitude", "power", "db", "signed", "complex", "iq", "frequency"]
Decimal = Literal["point", "comma"]

# As the value of a name or a list of columns, this says that the file has no such thing.
NOTHING = "none"


@dataclass(frozen=True)
class ReadOptions:
    """Each field is the command-line option of that name. None leaves it to the file.

    Columns count from zero, or back from -1, and are written like "0,1,2" or "0-2".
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
