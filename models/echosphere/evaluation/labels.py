"""Class names as people read them."""

import re
from collections.abc import Iterable, Sequence

_NUMBER = re.compile(r"((?:^-)?[0-9]+(?:\.[0-9]+)?)")


def named(labels: Sequence[str]) -> str:
    """Classes in a sentence, where a bare name such as 3 would read as a count.

    >>> named(["3"]), named(["3", "T72"])
    ('class "3"', 'classes "3", "T72"')
    """
    return f"class{'es' * (len(labels) != 1)} " + ", ".join(f'"{label}"' for label in labels)


def in_order(labels: Iterable[str]) -> list[str]:
    """The distinct labels, sorted with the numbers in them compared as numbers.

    >>> in_order(["10", "T72", "2", "T8", "-1", "2"])
    ['-1', '2', '10', 'T8', 'T72']
    """

    def key(label: str) -> tuple[list[float | str], str]:
        parts = enumerate(_NUMBER.split(label))
        return [float(part) if place % 2 else part for place, part in parts], label

    return sorted(set(map(str, labels)), key=key)
