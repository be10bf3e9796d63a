"""What the reader asks of every file format, and what each hands back."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from echosphere.arrays import Array
from echosphere.errors import LimitError
from echosphere.files.options import ReadOptions, as_typed
from echosphere.files.tables.axes import Axis
from echosphere.files.tables.roles import Role
from echosphere.limits import MAX_WINDOW_CELLS, MIN_CELLS

_VALUES_PER_BLOCK = 1 << 20
_MAX_ROWS_PER_BLOCK = 8_192
# A cell may be written as two numbers, beside one-hot labels and other columns.
MAX_COLUMNS = 3 * MAX_WINDOW_CELLS


@dataclass(frozen=True)
class Request:
    """The options, and what else is known before a file is opened.

    `cells` is the length of a model's profiles, and `count` that of a second file's labels.
    `windows` says that profiles may be far longer. `whole` asks for as few blocks as possible.
    """

    options: ReadOptions
    cells: int | None = None
    count: int | None = None
    windows: bool = False
    whole: bool = False


@dataclass(frozen=True)
class Block:
    """Numbers (echoes, cells), each role's values (echoes, columns), and the share read so far."""

    numbers: Array
    roles: dict[Role, Array]
    progress: float


@dataclass(frozen=True)
class Table:
    """Blocks of echoes, and what holds for all of them.

    `notes` tells the user where each thing was found. `classes` names one-hot columns, and `label`
    is the name of a variable or sheet that is one class. `rows_assumed` says that nothing in the
    file shows which way its profiles run. `sweeps` counts the profiles in each frame of a cube.
    `in_decibels` says that the name of the profiles gives that unit.
    """

    blocks: Iterator[Block]
    notes: dict[str, str]
    axes: Sequence[Axis] = ()
    rows_assumed: bool = False
    classes: list[str] | None = None
    label: str | None = None
    sweeps: int = 1
    in_decibels: bool = False


def rows_per_block(width: int) -> int:
    return min(_MAX_ROWS_PER_BLOCK, max(1, _VALUES_PER_BLOCK // width))


def check_length(cells: int, most: int = MAX_WINDOW_CELLS) -> None:
    if not MIN_CELLS <= cells <= most:
        remedy = "say so with --profiles-in columns or --profiles-in rows"
        raise LimitError(
            f"read this way a profile has {cells:,} cells, and it needs {MIN_CELLS} to "
            f"{MAX_WINDOW_CELLS:,}. If the profiles run the other way, {as_typed(remedy)}"
        )
