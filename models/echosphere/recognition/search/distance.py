"""The squared distance between a shape and a template, at their best relative shift."""

import numpy as np

from echosphere.arrays import Float32s, Int64s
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
from echosphere.recognition.search.templates import (
    FIRST_BYTE,
    LOW,
    MARGIN,
    SQUARES,
    STEP,
    parabola,
    shape_room,
    width_of,
)

_F = np.float32
# As a share of the shape's squared norm. Bytes resolve no less, and distances are logged.
LEAST_DISTANCE = 1e-5


@lean
def start_of(values: Float32s) -> Pointer:
    return floats_at(values.ctypes.data)


@lean
def match(shape: Pointer, template: Pointer, width: int, around: int) -> tuple[float, int, float]:
    """The distance less the shape's squared norm, and the best shift's whole and fractional part.

    The seven shifts about `around` are written out, so that their sums stay in registers.
    """
    moved = offset(shape, -around)
    a = b = c = d = e = f = g = splat(0)
    for at in range(0, width, LANES):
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
    slope = (products[step + 1] - products[step - 1]) / _F(2)
    curve = max(best + best - products[step + 1] - products[step - 1], abs(slope), _F(1e-20))
    part = slope / curve
    best += part * slope / _F(2)
    return template[SQUARES] - _F(2) * template[STEP] * best, around + step - 3, part


@lean
def set_residual(
    shape: Pointer, template: Pointer, width: int, shift: int, part: float, into: Pointer
) -> None:
    """The template, moved by a parabola through three cells, less the shape."""
    step, low, weights = template[STEP], splat(template[LOW]), parabola(part)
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
    for at in range(0, len(wrapped), LANES):
        values = load_bytes(source, FIRST_BYTE - MARGIN + at)
        store(target, at, multiply_add(values, splat(template[STEP]), splat(template[LOW])))
    return offset(target, MARGIN)


@compiled
def distances_among(templates: Float32s, row: int, others: Int64s, into: Float32s) -> None:
    """From one row of checked `templates` to the rows `others`."""
    wrapped = shape_room(width_of(templates))
    shape = set_from_template(templates[row], wrapped)
    for at in range(len(others)):
        found = match(shape, start_of(templates[others[at]]), width_of(templates), 0)[0]
        into[at] = max(templates[row, SQUARES] + found, 0.0)
    wrapped[0] = 0  # a pointer keeps nothing alive, so this holds the array until here


def check_templates(*arrays: Float32s) -> None:
    """The loops read raw memory, so anything else would give wrong values in silence."""
    for rows in arrays:
        if rows.dtype != np.float32 or rows.ndim != 2 or not rows.flags.c_contiguous:
            raise TypeError("templates must be C-ordered rows of float32")
        cells = 4 * rows.shape[1] - FIRST_BYTE - MARGIN
        if rows.shape[1] != arrays[0].shape[1] or cells <= 0 or cells % LANES:
            raise TypeError("these are not templates of one length")


def shift_distances(templates: Float32s, others: Float32s) -> Float32s:
    """Distances between all rows of two arrays of templates."""
    check_templates(templates, others)
    result = np.empty((len(templates), len(others)), np.float32)
    both, rows = np.concatenate([others, templates]), np.arange(len(others))
    for row in range(len(templates)):
        distances_among(both, len(others) + row, rows, result[row])
    return result
