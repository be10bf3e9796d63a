"""What the reader asks of every file format, and what each hands back."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from echosphere.arrays import Array
from echosphere.errors import LimitError
from echosphere.files.options import ReadOptions, flag
from echosphere.files.tables.axes import Axis
from echosphere.files.tables.roles import Role
from echosphere.limits import MAX_WINDOW_CELLS, MIN_CELLS
from echosphere.recognition.settings import Reading

_VALUES_PER_BLOCK = 1 << 20
_MAX_ROWS_PER_BLOCK = 8_192
# A cell may be written as two numbers, beside one-hot labels and other columns.
MAX_COLUMNS = 3 * MAX_WINDOW_CELLS

# Numbers (echoes, cells) with any channels end to end, each role's values (echoes, columns), and
# the share read so far.
Block = tuple[Array, dict[Role, Array], float]


@dataclass(frozen=True)
class Request:
    """The options, and what else is known before a file is opened."""

    options: ReadOptions
    cells: int | None = None  # of a model's profiles
    windows: bool = False  # whether profiles may be far longer than that
    like: Reading | None = None  # of a model's training file
    channels: int | None = None  # of a model's profiles
    count: int | None = None  # of a second file's labels
    whole: bool = False  # whether to make as few blocks as possible

    def with_options(self, **changes: Any) -> Self:
        return replace(self, options=replace(self.options, **changes))

    @property
    def in_parts(self) -> bool:
        """Whether unnamed pairs of numbers are real and imaginary parts."""
        return "iq" in self._values

    @property
    def vectors(self) -> bool:
        """Whether the numbers are features, to which nothing that is known of profiles applies."""
        return self._values == "vector"

    @property
    def fewest_cells(self) -> int:
        return 1 if self.vectors else MIN_CELLS

    @property
    def _values(self) -> str:
        return self.options.values or (self.like.values if self.like else "")


@dataclass(frozen=True)
class Table:
    """Blocks of echoes, and what holds for all of them."""

    blocks: Iterator[Block]
    notes: dict[str, str]  # for the user: where each thing was found
    title: str  # of the profiles, which may give their unit
    axes: Sequence[Axis]
    rows_assumed: bool  # whether nothing shows which way the profiles run
    polar: str = ""  # the names of the magnitude and phase, if the numbers' two parts are those
    sweeps: int = 1  # profiles in each frame of a cube
    classes: list[str] | None = None  # the names of one-hot columns
    label: str | None = None  # of a variable or sheet that is one class
    channels: int = 1


def rows_per_block(width: int) -> int:
    return min(_MAX_ROWS_PER_BLOCK, max(1, _VALUES_PER_BLOCK // width))


def check_length(cells: int, request: Request, most: int = MAX_WINDOW_CELLS) -> None:
    if not request.fewest_cells <= cells <= most:
        raise LimitError(
            f"read this way a profile has {cells:,} cells, and it needs {request.fewest_cells} to "
            f"{MAX_WINDOW_CELLS:,}. If the profiles run the other way, say so with "
            f"{flag('profiles-in columns')} or {flag('profiles-in rows')}"
        )
