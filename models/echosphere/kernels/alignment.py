"""Arrays laid out for vector loops."""

import math

import numpy as np

from echosphere.arrays import Array

LANES = 16  # fixed: the vector operations and the loops over them are written for sixteen
_LINE_BYTES = 64


def padded(cells: int) -> int:
    """`cells` rounded up to whole vectors."""
    return -(-cells // LANES) * LANES


def aligned_zeros(shape: tuple[int, ...], dtype: type[np.generic] = np.float32) -> Array:
    """Zeros that start on a cache line, as a load across two lines costs double."""
    raw = np.zeros(np.dtype(dtype).itemsize * math.prod(shape) + _LINE_BYTES, np.uint8)
    return np.ndarray(shape, dtype, raw, -raw.ctypes.data % _LINE_BYTES)
