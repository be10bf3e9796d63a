"""Class names in the order in which people read them."""

import re
from collections.abc import Iterable

_NUMBER = re.compile(r"((?:^-)?[0-9]+(?:\.[0-9]+)?)")


def in_order(labels: Iterable[str]) -> list[str]:
    """The distinct labels, sorted with the numbers in them compared as numbers.

    >>> in_order(["10", "T72", "2", "T8", "-1", "2"])
    ['-1', '2', '10', 'T8', 'T72']
    """

    def key(label: str) -> tuple[list[float | str], str]:
        parts = enumerate(_NUMBER.split(label))
        return [float(part) if place % 2 else part for place, part in parts], label

    return sorted(set(map(str, labels)), key=key)
