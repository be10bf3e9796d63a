"""What a classifier's `predict` calls a sample that it rejects."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from echosphere.arrays import Array
from echosphere.errors import InputError

FOR_TEXT, FOR_NUMBERS = "unknown", -1


def with_unknown(classes: Sequence[Any], unknown: Any) -> Array:
    """The classes, then `unknown` or, if that is None, the default for labels of their kind."""
    text = not classes or isinstance(classes[0], str)
    if unknown is None:
        unknown = FOR_TEXT if text else FOR_NUMBERS
    if unknown in classes:
        raise InputError(f"{unknown!r} is a class, so it cannot be unknown_label too")
    return np.array([*classes, unknown], object if isinstance(unknown, str) != text else None)
