"""Rows of sums or means, which a spreadsheet's user adds and which are no echoes."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from echosphere.arrays import Array
from echosphere.files.options import OptionError

_ROUNDING = 0.02
_TOTALS = r"(grand |sub-?)?totals?|sum|summe|gesamt|合计|总计|小计"
_SUMMARY = re.compile(rf"\W*((?P<total>{_TOTALS})|mean|average|avg|平均值?)\W*", re.IGNORECASE)


class Piece(NamedTuple):
    """Some rows: their lines' numbers, their cells, their other columns, and the share read."""

    lines: Sequence[int]
    numbers: Array
    others: Array
    progress: float


def is_summary(cell: Any) -> re.Match[str] | None:
    return _SUMMARY.fullmatch(cell) if isinstance(cell, str) else None


def refusal(place: str, title: str) -> OptionError:
    cause = f"{place} looks like totals or means ({title.strip()!r}), not an echo"
    return OptionError(cause, "totals skip; to leave such out", "totals keep; if it is a class")


def without_totals(pieces: Iterable[Piece], totals: str | None, unit: str) -> Iterator[Piece]:
    """A class may be called `Mean` or `Sum`, but then it does not add up, and a `Sum` recurs."""
    sums, count, seen, lone = 0, 0, Counter[str](), dict[str, int]()
    for piece in pieces:
        titles = set(filter(is_summary, set(piece.others.flat))) if totals != "keep" else set()
        is_title = np.isin(piece.others, np.array([*titles], object))
        for row, column in np.argwhere(is_title) if totals is None else ():
            title, line = piece.others[row, column], piece.lines[row]
            seen[title] += 1
            is_total = (found := is_summary(title)) and found["total"]
            lone |= {title: line} if is_total else {}
            if seen[title] == 1 and count + row > 1:
                mean = (sums + piece.numbers[:row].sum(axis=0)) / (count + row)
                miss = piece.numbers[row] / (count + row if is_total else 1) - mean
                if np.linalg.norm(miss) < _ROUNDING * np.linalg.norm(mean):
                    raise refusal(f"{unit} {line}", title)
        kept = ~is_title.any(axis=1) if totals == "skip" else slice(None)
        with np.errstate(all="ignore"):
            # Without a column for a title, there is nothing to compare the sums with.
            sums = sums + piece.numbers.sum(axis=0) if piece.others.size else 0
        count += len(piece.lines)
        if len(numbers := piece.numbers[kept]):
            yield piece._replace(numbers=numbers, others=piece.others[kept])
    for title, line in lone.items():
        if seen[title] == 1:
            raise refusal(f"{unit} {line}", title)
