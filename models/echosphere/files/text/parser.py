"""Lines of a table as blocks of cells and roles."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import numpy as np

from echosphere.arrays import Array
from echosphere.errors import InputError
from echosphere.files.options import OptionError
from echosphere.files.tables.blocks import Block, rows_per_block
from echosphere.files.tables.columns import Columns
from echosphere.files.text.layout import Notation
from echosphere.files.text.lines import Line

_PIECES_IN_A_BLOCK = 8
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
        pieces = self._pieces(lines)
        while found := list(islice(pieces, _PIECES_IN_A_BLOCK)):
            roles = {r: np.concatenate([each.roles[r] for each in found]) for r in found[0].roles}
            yield Block(np.concatenate([each.numbers for each in found]), roles, found[-1].progress)

    def _pieces(self, lines: Iterator[Line]) -> Iterator[Block]:
        """Text is converted fastest in pieces that stay in the processor's cache."""
        places = {r: list(map(self._others.index, held)) for r, held in self._columns.roles.items()}
        rows = -(-rows_per_block(4 * self._width) // _PIECES_IN_A_BLOCK)
        while piece := list(islice(lines, rows)):
            numbers, others = self._parse(piece)
            self._refuse_summaries(piece, others, numbers)
            if pair := self._columns.pair:
                numbers = pair.join(numbers[:, 0::2], numbers[:, 1::2])
            roles = {
                role: np.array([[fields[at].strip() for fields in others] for at in held], str).T
                for role, held in places.items()
            }
            yield Block(numbers, roles, piece[-1].progress)

    def _parse(self, lines: list[Line]) -> tuple[Array, list[list[str]]]:
        """The cells (lines, cells), and the other fields of each line."""
        notation, separator, count = self._notation, self._notation.separator, len(self._cells)
        if self._can_peel and not any('"' in line.text for line in lines):
            # The other fields come off both ends, and the cells stay one text.
            heads = [line.text.split(separator, self._cells[0]) for line in lines]
            after = self._width - 1 - self._last_cell
            tails = [head.pop().rsplit(separator, after) for head in heads]
            cells = [tail.pop(0) for tail in tails]
            others = [head + tail for head, tail in zip(heads, tails, strict=True)]
            with suppress(ValueError):
                return notation.plain_rows(cells, separator, count), others
            if all(text.count(separator) == count - 1 for text in cells):
                return self._numbers("\n".join(cells).replace(separator, "\n"), lines), others
        rows = list(map(self._fields, lines))
        text = "\n".join([fields[column] for fields in rows for column in self._cells])
        return self._numbers(text, lines), [[row[c] for c in self._others] for row in rows]

    def _numbers(self, text: str, lines: list[Line]) -> Array:
        try:
            return self._notation.numbers(text).reshape(len(lines), len(self._cells))
        except ValueError:
            raise self._fault(lines) from None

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

    def _refuse_summaries(self, block: list[Line], others: list[list[str]], numbers: Array) -> None:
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
