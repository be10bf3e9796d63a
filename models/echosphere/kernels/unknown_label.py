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
    return label_array([*classes, unknown])


def label_array(labels: Sequence[Any]) -> Array:
    """NumPy would turn a number into text if any other label were text."""
    mixed = len({isinstance(label, str) for label in labels}) > 1
    return np.array(labels, object if mixed else None)
