"""Rows of sums or means, which a spreadsheet's user adds and which are no echoes."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np

from echosphere.arrays import Array
from echosphere.files.options import OptionError

_TITLES = r"(grand |sub-?)?totals?|sum|summe|gesamt|mean|average|avg|合计|总计|小计|平均值?"
_SUMMARY = re.compile(rf"\W*({_TITLES})\W*", re.IGNORECASE)


class Piece(NamedTuple):
    """Some rows: their lines' numbers, their cells, their other columns, and the share read."""

    lines: Sequence[int]
    numbers: Array
    others: Array
    progress: float


def is_summary(cell: Any) -> bool:
    return isinstance(cell, str) and bool(_SUMMARY.fullmatch(cell))


def refusal(place: str, title: str) -> OptionError:
    cause = f"{place} looks like totals or means ({title.strip()!r}), not an echo"
    return OptionError(cause, "totals skip; to leave such out", "totals keep; if it is a class")


def without_totals(pieces: Iterable[Piece], totals: str | None, unit: str) -> Iterator[Piece]:
    """Totals have two echoes or more between them. A title that recurs sooner is a class."""
    done, first_line, last_row, classes = 0, dict[str, int](), dict[str, int](), set[str]()
    for piece, following in pairwise(chain(pieces, [None])):
        assert piece
        titles = set(filter(is_summary, set(piece.others.flat))) if totals != "keep" else set()
        is_title = np.isin(piece.others, np.array([*titles - classes], object))
        for row, column in np.argwhere(is_title) if totals is None else ():
            first_line.setdefault(title := piece.others[row, column], piece.lines[row])
            if title in last_row and 0 < done + row - last_row[title] <= 2:
                classes.add(title)
            last_row[title] = done + row
        done += len(piece.lines)
        # Totals mostly come last, and are then never handed out.
        if following is None and (lone := [title for title in first_line if title not in classes]):
            raise refusal(f"{unit} {first_line[lone[0]]}", lone[0])
        kept = ~is_title.any(axis=1) if totals == "skip" else slice(None)
        if len(numbers := piece.numbers[kept]):
            yield piece._replace(numbers=numbers, others=piece.others[kept])
