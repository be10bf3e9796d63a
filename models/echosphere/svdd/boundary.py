"""The solver's arrays, and the upkeep of the boundary set within them.

The boundary set holds the samples that the path keeps exactly on the sphere. Only their kernel
columns are stored, so n samples with s on the boundary take O(ns) memory.
"""

from typing import NamedTuple

from echosphere.arrays import Float64s, Int64s
from echosphere.kernels.jit import compiled
from echosphere.kernels.loops import Formula, pair_value
from echosphere.svdd.factor import append_row, delete_row

# Added to the factor's diagonal, as a share of the scale, so that repeated samples cannot make it
# singular. It damps the steps and leaves the problem as it is.
_RIDGE = 1e-13

# Rows of `Arrays.values`, each with one entry per sample.
ALPHA = 0
DIAGONAL = 1  # k(x, x)
MARGIN = 2  # (Kα)ᵢ − k(xᵢ, xᵢ)/2; adding the level gives (R² − d²)/2
LIMIT = 3  # the most that α may be: C, or 0 for a sample on its way out

# Entries of `Arrays.scalars`.
SIZE = 0  # of the boundary set
LEVEL = 1  # (R² − αᵀKα)/2, the multiplier of Σα = 1
STEPS = 2  # since the margins were last computed afresh
SCALE = 3  # about the largest k(x, x); tolerances are shares of it


class Arrays(NamedTuple):
    """Room for n samples, s of them on the boundary. Few arrays, as each one slows compiling."""

    points: Float64s  # (n, cells), or the kernel matrix
    values: Float64s  # (4, n)
    slots: Int64s  # (n,) a boundary sample's column of `cross`, else −1
    cross: Float64s  # (n, s) kernel values against the boundary samples
    members: Int64s  # (s,) the boundary samples, in the factor's order
    factor: Float64s  # (s, s) of K + scale, which is definite if they are affinely independent
    carried: Float64s  # (2, s) R⁻ᵀ times the ones, and times the moving sample's column
    scalars: Float64s  # (4,)


@compiled
def measure(arrays: Arrays, formula: Formula, first: int, count: int) -> None:
    """Compute from the points all that is kept about samples `first` to `count`."""
    points, values, slots, cross = arrays.points, arrays.values, arrays.slots, arrays.cross
    for i in range(first, count):
        values[DIAGONAL, i] = pair_value(points, i, i, formula)
        margin = -0.5 * values[DIAGONAL, i]
        for j in range(count):
            if values[ALPHA, j] > 0.0 or slots[j] >= 0:
                value = pair_value(points, i, j, formula)
                margin += values[ALPHA, j] * value
                if slots[j] >= 0:
                    cross[i, slots[j]] = value
        values[MARGIN, i] = margin


@compiled
def fill_column(arrays: Arrays, formula: Formula, count: int, sample: int, out: Float64s) -> None:
    """out[i] = k(xᵢ, x_sample)."""
    points, slots, cross = arrays.points, arrays.slots, arrays.cross
    for i in range(count):
        out[i] = (
            cross[sample, slots[i]] if slots[i] >= 0 else pair_value(points, sample, i, formula)
        )


@compiled
def join(
    arrays: Arrays, count: int, sample: int, column: Float64s, solved: Float64s, moving: float
) -> None:
    """Put `sample` in the boundary set. `moving` is its kernel value with the moving sample."""
    size, scale = int(arrays.scalars[SIZE]), arrays.scalars[SCALE]
    cross = arrays.cross
    for i in range(count):
        cross[i, size] = column[i]
    arrays.carried[0, size] = 1.0
    arrays.carried[1, size] = moving + scale
    append_row(arrays.factor, size, arrays.carried, solved, column[sample] + scale, _RIDGE * scale)
    arrays.slots[sample] = size
    arrays.members[size] = sample
    arrays.scalars[SIZE] = size + 1


@compiled
def leave(arrays: Arrays, count: int, place: int, spare: Float64s) -> None:
    """Take members[place] out of the boundary set. The last column of `cross` fills its slot."""
    slots, cross, members = arrays.slots, arrays.cross, arrays.members
    last = int(arrays.scalars[SIZE]) - 1
    sample = members[place]
    slot = slots[sample]
    for i in range(count):
        cross[i, slot] = cross[i, last]
        if slots[i] == last:
            slots[i] = slot
    slots[sample] = -1
    for later in range(place, last):
        members[later] = members[later + 1]
    delete_row(arrays.factor, last + 1, arrays.carried, place, spare)
    arrays.scalars[SIZE] = last
