"""Names for the array types that pass between modules."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Bools = NDArray[np.bool_]
Float32s = NDArray[np.float32]
Float64s = NDArray[np.float64]
Int32s = NDArray[np.int32]
Int64s = NDArray[np.int64]


def unknowns(count: int) -> Float32s:
    """NaN `count` times. For one echo this takes a third of the time of `np.full`."""
    values = np.empty(count, np.float32)
    values.fill(np.nan)
    return values
