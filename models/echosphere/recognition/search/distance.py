"""The distance between two profiles at their best relative shift.

Both are raised to a common noise floor and scaled to unit norm on the fly, so one stored copy
of a sample serves every noise level. Distances are squared: 2 − 2·cosine.
"""

import numpy as np

from echosphere.arrays import Float32s, Float64s, Int64s
from echosphere.kernels.alignment import LANES, padded
from echosphere.kernels.jit import compiled, inlined
from echosphere.kernels.simd import (
    Pointer,
    floats_at,
    larger,
    load,
    multiply_add,
    offset,
    splat,
    total,
)
from echosphere.recognition.search.packing import check_layout

SHIFTS = 3  # steps tried to each side. Fixed: `match` has a sum for each of the seven
LEAST_DISTANCE = 1e-10  # as distances are divided by and logged
# In float32, 2 − 2·cosine loses its digits below this.
_CANCELS_BELOW = 1e-3


def query_room(width: int, stride: int) -> int:
    return width + 2 * SHIFTS * stride


@inlined
def set_floors(floor: float, cells: int, floors: Float32s) -> None:
    """`floor` in each real cell. The padding stays zero, so that it adds nothing to any sum."""
    for cell in range(cells):
        floors[cell] = floor


@inlined
def set_query(row: Pointer, floors: Float32s, cells: int, stride: int, query: Float32s) -> None:
    """The floored unit vector of `row`, wrapped around so that each shift is a plain offset."""
    reach, squares = SHIFTS * stride, np.float32(0)
    middle = query[reach:]
    for cell in range(cells):
        middle[cell] = row[cell] if row[cell] > floors[cell] else floors[cell]
        squares += middle[cell] * middle[cell]
    scale = np.float32(1) / np.sqrt(squares)
    for cell in range(cells):
        middle[cell] *= scale
    for cell in range(reach):
        query[cell] = query[cells + cell]
        middle[cells + cell] = middle[cell]


@inlined
def match(
    query: Pointer, sample: Pointer, floors: Pointer, cells: int, stride: int
) -> tuple[float, int, float]:
    """Distance, the offset into `query` at which `sample` fits best, and 1 / the sample's norm."""
    squares = a = b = c = d = e = f = g = splat(0)
    for at in range(0, cells, LANES):
        value = larger(load(sample, at), load(floors, at))
        squares = multiply_add(value, value, squares)
        a = multiply_add(value, load(query, at), a)
        b = multiply_add(value, load(query, at + stride), b)
        c = multiply_add(value, load(query, at + 2 * stride), c)
        d = multiply_add(value, load(query, at + 3 * stride), d)
        e = multiply_add(value, load(query, at + 4 * stride), e)
        f = multiply_add(value, load(query, at + 5 * stride), f)
        g = multiply_add(value, load(query, at + 6 * stride), g)
    products = total(a), total(b), total(c), total(d), total(e), total(f), total(g)
    best, step = products[0], 0
    for other in range(1, 2 * SHIFTS + 1):
        better = products[other] > best
        best, step = products[other] if better else best, other if better else step
    scale = 1 / np.sqrt(np.float64(total(squares)))
    distance = 2 - 2 * best * scale
    if distance < _CANCELS_BELOW:
        shifted, unit, exact = offset(query, step * stride), np.float32(scale), np.float32(0)
        for cell in range(cells):
            floored = sample[cell] if sample[cell] > floors[cell] else floors[cell]
            exact += (unit * floored - shifted[cell]) ** 2
        distance = exact
    return max(distance, LEAST_DISTANCE), step * stride, scale


@inlined
def row_of(features: Float32s, row: int) -> Pointer:
    return floats_at(features.ctypes.data + row * features.strides[0])


@inlined
def start_of(values: Float32s) -> Pointer:
    return floats_at(values.ctypes.data)


@inlined
def line_in(scratch: Float32s) -> Pointer:
    """The first cache line that starts in `scratch`, which has LANES values to spare for this."""
    return floats_at(scratch.ctypes.data + -np.int64(scratch.ctypes.data) % (4 * LANES))


def scratch_for(features: Float32s, cells: int, stride: int, rows: int = 2) -> Float32s:
    """Room for the loops below, which read `features` through pointers once it is checked."""
    check_layout(padded(cells), features)
    return np.zeros((rows, query_room(features.shape[1], stride)), np.float32)


@inlined
def distances_to(
    features: Float32s,
    row: int,
    others: Int64s,
    cells: int,
    stride: int,
    scratch: Float32s,
    distances: Float64s,
) -> tuple[int, int]:
    """Fill `distances` from `row` to `others`. Returns where the least and the greatest are."""
    query, floors = scratch[0], scratch[1]
    set_query(row_of(features, row), floors, cells, stride, query)
    nearest = farthest = 0
    for at in range(len(others)):
        sample = row_of(features, others[at])
        distances[at] = match(start_of(query), sample, start_of(floors), cells, stride)[0]
        nearest = at if distances[at] < distances[nearest] else nearest
        farthest = at if distances[at] > distances[farthest] else farthest
    return nearest, farthest


def shift_distances(features: Float32s, others: Float32s, cells: int, stride: int) -> Float32s:
    """Distances between all rows of two feature arrays, with no noise floor."""
    check_layout(padded(cells), others)
    result = np.empty((len(features), len(others)), np.float32)
    scratch = scratch_for(features, cells, stride, 33)
    _shift_distances(features, others, cells, stride, scratch[1:], scratch[0], result)
    return result


@compiled
def _shift_distances(
    features: Float32s,
    others: Float32s,
    cells: int,
    stride: int,
    queries: Float32s,
    floors: Float32s,
    result: Float32s,
) -> None:
    # A few queries at a time stay in cache while the other rows stream past once.
    for first in range(0, len(features), len(queries)):
        count = min(len(queries), len(features) - first)
        for row in range(count):
            set_query(row_of(features, first + row), floors, cells, stride, queries[row])
        for other in range(len(others)):
            sample = row_of(others, other)
            for row in range(count):
                found = match(row_of(queries, row), sample, start_of(floors), cells, stride)
                result[first + row, other] = found[0]
