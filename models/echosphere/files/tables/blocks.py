"""What every file format hands to the reader."""

from collections.abc import Iterator
from dataclasses import dataclass

from echosphere.arrays import Array
from echosphere.errors import LimitError
from echosphere.files.tables.roles import Role
from echosphere.limits import MAX_CELLS, MIN_CELLS

_VALUES_PER_BLOCK = 1 << 20
_MAX_ROWS_PER_BLOCK = 8_192
# A cell may be written as two numbers, beside one-hot labels and other columns.
MAX_COLUMNS = 3 * MAX_CELLS


@dataclass(frozen=True)
class Block:
    """Numbers (echoes, cells), each role's values (echoes, columns), and the share read so far."""

    numbers: Array
    roles: dict[Role, Array]
    progress: float


@dataclass(frozen=True)
class Table:
    """`notes` tells the user where each thing was found; `classes` names one-hot columns."""

    blocks: Iterator[Block]
    notes: dict[str, str]
    classes: list[str] | None = None


def rows_per_block(width: int) -> int:
    return min(_MAX_ROWS_PER_BLOCK, max(1, _VALUES_PER_BLOCK // width))


def check_length(cells: int, most: int = MAX_CELLS) -> None:
    if not MIN_CELLS <= cells <= most:
        raise LimitError(
            f"read this way a profile has {cells:,} cells, and it needs {MIN_CELLS} to "
            f"{MAX_CELLS:,}. If the profiles run the other way, say so with --profiles-in "
            "columns or --profiles-in rows"
        )
