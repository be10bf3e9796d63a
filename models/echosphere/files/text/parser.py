"""Lines of a table as blocks of cells and roles."""

import re
from collections.abc import Iterator
from itertools import islice

import numpy as np

from echosphere.arrays import Array
from echosphere.errors import InputError
from echosphere.files.options import OptionError
from echosphere.files.tables.blocks import Block, rows_per_block
from echosphere.files.tables.columns import Columns
from echosphere.files.text.layout import Notation
from echosphere.files.text.lines import Line

_TOTAL = r"(grand |sub-?)?totals?|sum|summe|gesamt|合计|总计|小计"
_SUMMARY = re.compile(
    rf"^\W*((?P<total>{_TOTAL})|mean|average|avg|平均值?)\W*$", re.IGNORECASE | re.MULTILINE
)


class LineParser:
    """`unit` is what messages call a line: a column, if the table was turned on its side."""

    def __init__(self, notation: Notation, columns: Columns, width: int, unit: str) -> None:
        self._notation, self._columns, self._width, self._unit = notation, columns, width, unit
        self._cells = cells = columns.cells
        self._others = sorted(set(range(width)) - set(cells))
        self._last_cell = max(cells)
        in_one_run = cells == list(range(cells[0], cells[-1] + 1))
        self._can_peel = in_one_run and notation.separator != " "
        self._sum: Array = np.zeros(len(cells))
        self._count, self._classes = 0, set[str]()

    def blocks(self, lines: Iterator[Line]) -> Iterator[Block]:
        places = {r: list(map(self._others.index, held)) for r, held in self._columns.roles.items()}
        while block := list(islice(lines, rows_per_block(4 * self._width))):
            cells, others = zip(*map(self._separate, block), strict=True)
            try:
                numbers = self._notation.numbers("\n".join(cells)).reshape(
                    len(block), len(self._cells)
                )
            except ValueError:
                raise self._fault(block) from None
            self._refuse_summaries(block, others, numbers)
            if pair := self._columns.pair:
                numbers = pair.join(numbers[:, 0::2], numbers[:, 1::2])
            roles = {
                role: np.array([[fields[at].strip() for at in held] for fields in others], str)
                for role, held in places.items()
            }
            yield Block(numbers, roles, block[-1].progress)

    def _separate(self, line: Line) -> tuple[str, list[str]]:
        """The cells as one text, a cell to a line, and the other fields."""
        separator = self._notation.separator
        if self._can_peel and '"' not in line.text:
            *before, rest = line.text.split(separator, self._cells[0])
            cells, *after = rest.rsplit(separator, self._width - 1 - self._last_cell)
            if cells.count(separator) == len(self._cells) - 1:
                return cells.replace(separator, "\n"), before + after
        fields = self._fields(line)
        return "\n".join([fields[c] for c in self._cells]), [fields[c] for c in self._others]

    def _fields(self, line: Line) -> list[str]:
        fields = self._notation.split(line.text)
        if not self._last_cell < len(fields) <= self._width:
            raise InputError(
                f"{self._unit} {line.number} has {len(fields)} values, and the table has "
                f"{self._width}"
            )
        return fields + [""] * (self._width - len(fields))

    def _fault(self, block: list[Line]) -> InputError:
        for line in block:
            fields = self._fields(line)
            sound = self._notation.are_numbers([fields[column] for column in self._cells])
            if not all(sound):
                column = self._cells[sound.index(False)]
                place = f"column {column}" if self._unit == "line" else f"value {column}"
                found = (
                    f"{fields[column][:40]!r} is not a number" if fields[column] else "it is empty"
                )
                at_an_end = bool(fields[column]) and column in (self._cells[0], self._cells[-1])
                hint = ". If that column holds labels, add --label-columns" * at_an_end
                return OptionError(f"{self._unit} {line.number}, {place}: {found}{hint}")
        return InputError(f"the numbers from {self._unit} {block[0].number} on cannot be read")

    def _refuse_summaries(
        self, block: list[Line], others: tuple[list[str], ...], numbers: Array
    ) -> None:
        """A row of sums or means is no echo. The numbers tell it from a class of the same name."""
        text = "\n".join({field for fields in others for field in fields})
        with np.errstate(all="ignore"):
            for title in _SUMMARY.finditer(text):
                rows = [row for row, fields in enumerate(others) if title[0] in fields]
                if not rows or title[0] in self._classes:
                    continue
                row, count = rows[0], self._count + rows[0]
                above = self._sum + numbers[:row].sum(axis=0)
                mean, share = above / count, count if title["total"] else 1
                miss = np.linalg.norm(numbers[row] / share - mean)
                adds_up = count > 1 and miss < 0.2 * np.linalg.norm(numbers[row - 1] - mean)
                if adds_up or (title["total"] and len(rows) == 1):
                    raise InputError(
                        f"{self._unit} {block[row].number} looks like totals or means of other "
                        f"rows ({title[0].strip()!r}), not an echo: delete it"
                    )
                self._classes.add(title[0])
            self._sum, self._count = self._sum + numbers.sum(axis=0), self._count + len(block)
