"""Which classes are taken for which: the worst pairs, and a matrix that fits its page."""

from html import escape
from itertools import pairwise
from unicodedata import east_asian_width

import numpy as np

from echosphere.arrays import Array, Int64s
from echosphere.evaluation.report.markup import section, table, tag

# Past this, a count would be printed smaller than about four points.
_MOST_CLASSES = 50
# Up to this many, there is room to make every column as wide as the widest.
_FEW_CLASSES = 15
_MOST_PAIRS = 10
_LONGEST_NAME, _NAME_START, _BEFORE_DIFFERENCE = 16, 4, 3
# Generous widths in ems, from which the size of type that fits is worked out.
_LETTER, _DIGIT, _PADDING, _LEAST_COLUMN = 0.68, 0.64, 0.4, 1.5


def confusion_counts(classes: list[str], truth: Array, nearest: Array) -> Int64s:
    """(classes, classes), with a row for each true class and a column for each nearest one."""
    order = np.argsort(classes)
    places = order[np.searchsorted(classes, [truth, nearest.astype(str)], sorter=order)]
    counts = np.zeros((len(classes), len(classes)), np.int64)
    np.add.at(counts, tuple(places), 1)
    return counts


def confused_pairs(classes: list[str], counts: Int64s) -> str:
    """The section that lists the commonest errors."""
    errors = counts - np.diag(counts.diagonal())
    worst = np.argsort(-errors, axis=None, kind="stable")[: min(_MOST_PAIRS, (errors > 0).sum())]
    rows = [
        (classes[row], classes[column], f"{count:,}", f"{count / counts[row].sum():.1%}")
        for row, column, count in zip(
            *np.divmod(worst, len(classes)), errors.flat[worst], strict=True
        )
    ]
    if not rows:
        return section("Most confused pairs", "No echo was nearest to another class.", "")
    note = f"These make {errors.flat[worst].sum():,} of the {errors.sum():,} errors."
    head = "true class", "taken for", "echoes", "of the class"
    return section("Most confused pairs", note, table(head, rows, "list pairs"))


def confusion_matrix(classes: list[str], counts: Int64s) -> str:
    """The section with the matrix. Every row adds up to its total, however many classes."""
    wrong = counts.sum(axis=0) + counts.sum(axis=1) - 2 * counts.diagonal()
    shown = np.sort(np.argsort(-wrong, kind="stable")[:_MOST_CLASSES])
    names, totals = short_names(classes), counts.sum(axis=1)
    titles, cells = [names[place] for place in shown], counts[:, shown]
    note = "Each row is a true class, and each column the nearest one."
    if len(shown) < len(classes):
        titles, cells = [*titles, "all others"], np.c_[cells, totals - cells.sum(axis=1)]
        note += f" These are the {len(shown)} most confused of {len(classes):,} classes."
    rows = "".join(
        f"<tr>{tag('th', names[row], _hover(classes[row]))}"
        + "".join(_cell(n, totals[row], column == place) for column, n in enumerate(cells[row]))
        + f"<td>{totals[row]}</td></tr>"
        for place, row in enumerate(shown)
    )
    widths = [
        _LETTER * max(_width(names[row]) for row in shown) + 2 * _PADDING,
        *(_column(column) for column in (*cells[shown].T, totals)),
    ]
    if len(shown) <= _FEW_CLASSES:
        widths[1:] = [max(widths[1:])] * (len(widths) - 1)
    columns = "".join(f'<col style="width: {width:.2f}em">' for width in widths)
    head = "".join(f"<th>{tag('span', title)}</th>" for title in (*titles, "total"))
    matrix = (
        f'<div class="fit"><table class="confusion" style="--ems: {sum(widths):.2f}">{columns}'
        f"<thead><tr><td></td>{head}</tr></thead><tbody>{rows}</tbody></table></div>"
    )
    return section("Confusion matrix", note, matrix)


def short_names(names: list[str]) -> list[str]:
    """Names for the matrix. A long one keeps its start and the place where it first differs from
    the most similar other. If two still look alike, all are numbered in order.

    >>> short_names(["T72", "armoured-carrier-wheeled-early", "armoured-carrier-tracked-early"])
    ['T72', 'armo…er-wheeled…', 'armo…er-tracked…']
    """
    ordered = sorted(names)
    shared = [0, *(_shared_start(*pair) for pair in pairwise(ordered)), 0]
    differs_at = {name: max(shared[n : n + 2]) for n, name in enumerate(ordered)}
    short = [_shortened(name, differs_at[name]) for name in names]
    if len(set(short)) < len(short):
        return [f"{number}. {name}" for number, name in enumerate(short, 1)]
    return short


def _shared_start(first: str, second: str) -> int:
    differing = (n for n, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differing, len(first))


def _shortened(name: str, differs_at: int) -> str:
    if len(name) <= _LONGEST_NAME:
        return name
    if differs_at < _LONGEST_NAME - _BEFORE_DIFFERENCE:
        return name[: _LONGEST_NAME - 1] + "…"
    room = _LONGEST_NAME - _NAME_START - 1
    rest = name[min(differs_at - _BEFORE_DIFFERENCE, len(name) - room) :]
    return f"{name[:_NAME_START]}…{rest if len(rest) <= room else rest[: room - 1] + '…'}"


def _width(name: str) -> int:
    return sum(1 + (east_asian_width(letter) in "WF") for letter in name)


def _column(counts: Int64s) -> float:
    return max(_LEAST_COLUMN, _DIGIT * len(str(counts.max())) + _PADDING)


def _hover(text: str) -> str:
    return f' title="{escape(text)}"'


def _cell(count: int, total: int, is_right: bool) -> str:
    if not count:
        return '<td class="zero">·</td>'
    # The square root keeps a handful of errors visible beside a full diagonal.
    shade = f"{'31 95 191' if is_right else '217 72 15'} / {0.45 * (count / total) ** 0.5:.2f}"
    return tag("td", str(count), f' style="background: rgb({shade})"')
