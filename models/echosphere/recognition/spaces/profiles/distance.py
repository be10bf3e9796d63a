"""The squared distance between a shape and a template, at their best relative shift."""

from typing import NamedTuple

import numpy as np

from echosphere.arrays import Float32s
from echosphere.kernels.alignment import LANES
from echosphere.kernels.jit import compiled, lean
from echosphere.kernels.simd import (
    Pointer,
    floats_at,
    load,
    load_bytes,
    multiply_add,
    offset,
    splat,
    store,
    total,
)
from echosphere.recognition.spaces.profiles.templates import (
    FIRST_BYTE,
    MARGIN,
    head_of,
    parabola,
    shape_room,
    width_of,
)

_F = np.float32
# As a share of the shape's squared norm. Bytes resolve no less, and distances are logged.
LEAST_DISTANCE = 1e-5


class Shape(NamedTuple):
    cells: Pointer  # into a wrapped shape
    width: int
    squares: float  # summed over it
    summed: float
    slides: bool


@lean
def start_of(values: Float32s) -> Pointer:
    return floats_at(values.ctypes.data)


@lean
def match(shape: Shape, template: Pointer, around: int) -> tuple[float, int, float]:
    """The distance, and the best shift's whole and fractional part.

    The seven shifts about `around` are written out, so that their sums stay in registers.
    """
    moved = offset(shape.cells, -around)
    a = b = c = d = e = f = g = splat(0)
    for at in range(0, shape.width, LANES):
        value = load_bytes(template, FIRST_BYTE + at)
        a = multiply_add(value, load(moved, at + 3), a)
        b = multiply_add(value, load(moved, at + 2), b)
        c = multiply_add(value, load(moved, at + 1), c)
        d = multiply_add(value, load(moved, at), d)
        e = multiply_add(value, load(moved, at - 1), e)
        f = multiply_add(value, load(moved, at - 2), f)
        g = multiply_add(value, load(moved, at - 3), g)
    products = total(a), total(b), total(c), total(d), total(e), total(f), total(g)
    best, step = products[1], 1
    for other in range(2, 6):
        better = products[other] > best
        best, step = products[other] if better else best, other if better else step
    if not shape.slides:
        best, step = products[3], 3
    slope = (products[step + 1] - products[step - 1]) / _F(2)
    curve = max(best + best - products[step + 1] - products[step - 1], abs(slope), _F(1e-20))
    part = slope / curve * _F(shape.slides)
    best += part * slope / _F(2)
    head = head_of(template)
    product = head.step * best + head.low * shape.summed
    return shape.squares + head.squares - 2 * product, around + step - 3, part


@lean
def set_residual(
    shape: Pointer, template: Pointer, width: int, shift: int, part: float, into: Pointer
) -> None:
    """The template, moved by a parabola through three cells, less the shape."""
    step, low, weights = head_of(template).step, splat(head_of(template).low), parabola(part)
    before, after = splat(step * weights[0]), splat(step * weights[2])
    middle, first = splat(step * weights[1]), FIRST_BYTE + shift
    for at in range(0, width, LANES):
        value = multiply_add(load(shape, at), splat(-1), low)
        value = multiply_add(before, load_bytes(template, first + at - 1), value)
        value = multiply_add(middle, load_bytes(template, first + at), value)
        store(into, at, multiply_add(after, load_bytes(template, first + at + 1), value))


@lean
def set_from_template(template: Float32s, wrapped: Float32s) -> Pointer:
    """Write the wrapped shape of a template, and point at its first cell."""
    source, target = start_of(template), start_of(wrapped)
    head = head_of(source)
    for at in range(0, len(wrapped), LANES):
        values = load_bytes(source, FIRST_BYTE - MARGIN + at)
        store(target, at, multiply_add(values, splat(head.step), splat(head.low)))
    return offset(target, MARGIN)


def shift_distances(templates: Float32s, others: Float32s, slides: bool = True) -> Float32s:
    """Distances between all rows of two arrays of templates. What bytes cannot resolve is zero."""
    # The loop reads raw memory, so anything else would give wrong values in silence.
    for rows in (templates, others):
        if rows.dtype != np.float32 or rows.ndim != 2 or not rows.flags.c_contiguous:
            raise TypeError("templates must be C-ordered rows of float32")
    cells = 4 * others.shape[1] - FIRST_BYTE - MARGIN
    if templates.shape[1] != others.shape[1] or cells <= 0 or cells % LANES:
        raise TypeError("these are not templates of one length")
    distances = np.empty((len(templates), len(others)), np.float32)
    _fill_distances(templates, others, slides, distances)
    return distances


@compiled
def _fill_distances(
    templates: Float32s, others: Float32s, slides: bool, distances: Float32s
) -> None:
    wrapped = shape_room(width_of(templates))
    for row in range(len(templates)):
        cells, head = set_from_template(templates[row], wrapped), head_of(templates[row])
        sums = np.float64(head.squares), np.float64(head.summed)
        shape = Shape(cells, width_of(others), sums[0], sums[1], slides)
        for at in range(len(others)):
            found = match(shape, start_of(others[at]), 0)[0]
            distances[row, at] = found if found > LEAST_DISTANCE * shape.squares else 0.0
    wrapped[0] = 0  # a pointer keeps nothing alive, so this holds the array until here
