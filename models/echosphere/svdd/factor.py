"""A Cholesky factor that gains or loses one row in O(s²).

`factor[:size, :size]` is upper triangular, with RᵀR the matrix, so that every inner loop runs
along a row. Each row of `carried` holds R⁻ᵀb for some b, and is kept so as R changes.
"""

import math

import numpy as np

from echosphere.arrays import Float64s
from echosphere.kernels.jit import compiled

# Inner loops count in unsigned integers: a signed index may wrap around, which stops vectorising.
_unsigned = np.uint64


@compiled
def solve_forward(factor: Float64s, size: int, vector: Float64s) -> None:
    """vector ← R⁻ᵀ vector."""
    for row in range(size):
        value = vector[row] / factor[row, row]
        vector[row] = value
        for column in range(_unsigned(row + 1), _unsigned(size)):
            vector[column] -= value * factor[row, column]


@compiled
def solve_backward(factor: Float64s, size: int, vector: Float64s) -> None:
    """vector ← R⁻¹ vector."""
    for row in range(size - 1, -1, -1):
        known = 0.0
        for column in range(_unsigned(row + 1), _unsigned(size)):
            known += factor[row, column] * vector[column]
        vector[row] = (vector[row] - known) / factor[row, row]


@compiled
def append_row(
    factor: Float64s, size: int, carried: Float64s, solved: Float64s, corner: float, ridge: float
) -> None:
    """Border the matrix with a column c and `corner + ridge`, given `solved` = R⁻ᵀc.

    carried[:, size] holds each b's new entry on the way in.
    """
    for row in range(size):
        factor[row, size] = solved[row]
        corner -= solved[row] * solved[row]
        carried[0, size] -= solved[row] * carried[0, row]
        carried[1, size] -= solved[row] * carried[1, row]
    pivot = math.sqrt(corner + ridge if corner > 0.0 else ridge)
    factor[size, size] = pivot
    carried[0, size] /= pivot
    carried[1, size] /= pivot


@compiled
def delete_row(factor: Float64s, size: int, carried: Float64s, place: int, spare: Float64s) -> None:
    """Strike out one row and column of the matrix. Givens rotations restore the triangle."""
    one = _unsigned(1)
    for row in range(place + 1):
        for column in range(_unsigned(place), _unsigned(size - 1)):
            factor[row, column] = factor[row, column + one]
    for column in range(_unsigned(place), _unsigned(size - 1)):
        spare[column] = factor[place, column]
    for row in range(place, size - 1):
        length = math.sqrt(spare[row] * spare[row] + factor[row + 1, row + 1] ** 2)
        cosine, sine = spare[row] / length, factor[row + 1, row + 1] / length
        for column in range(_unsigned(row), _unsigned(size - 1)):
            upper, lower = spare[column], factor[row + 1, column + one]
            factor[row, column] = cosine * upper + sine * lower
            spare[column] = cosine * lower - sine * upper
        for side in range(2):
            upper, lower = carried[side, row], carried[side, row + 1]
            carried[side, row] = cosine * upper + sine * lower
            carried[side, row + 1] = cosine * lower - sine * upper
