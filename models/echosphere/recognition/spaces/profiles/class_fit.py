"""How well a shape fits one class, given a few of that class's templates.

The shape is taken as an affine mix of the templates, slightly warped, plus white speckle. With the
residuals rᵢ = templateᵢ − shape as rows of R, and a ridge Λ that charges each weight for its
template's own speckle, the least of ‖Rᵀw‖² + wᵀΛw under Σw = 1 is 1 / 1ᵀ(RRᵀ + Λ)⁻¹1.
"""

from typing import Any, NamedTuple

import numpy as np

from echosphere.arrays import Int64s
from echosphere.kernels.alignment import LANES
from echosphere.kernels.jit import lean
from echosphere.kernels.simd import (
    Pointer,
    floats_at,
    integers_at,
    load,
    multiply_add,
    offset,
    prefetch,
    splat,
    store,
    total,
)
from echosphere.recognition.constants import NEIGHBOURS, RIDGE, WARP
from echosphere.recognition.spaces.profiles.distance import (
    LEAST_DISTANCE,
    Shape,
    match,
    set_residual,
)

_F = np.float32
_WARPS = 3  # shift, and stretch of both halves alike and oppositely
_ONES = LANES - 1  # the lane that holds the right-hand side
assert NEIGHBOURS + _WARPS <= _ONES
_SAME_SIDE_DEGREES = 10.0  # templates farther from the nearest are mirrored or opposite
_LINES_AHEAD = 6  # of a template; the processor follows a longer one by itself


class Query(NamedTuple):
    shape: Shape
    ramp: Pointer  # as the shaping's
    level: int
    step: int
    sketches: Pointer  # of the shape moved by −`step`, 0 and `step`


@lean
def template_of(own: Any, query: Query, number: int) -> Pointer:
    return floats_at(integers_at(own["templates"])[query.level * own["size"] + number])


@lean
def fetch(template: Pointer, width: int) -> None:
    for line in range(min(width // 64 + 2, _LINES_AHEAD)):
        prefetch(template, line * LANES)


@lean
def fit_room(width: int) -> int:
    return (LANES + 3) * width + (LANES + 1) * LANES


@lean
def fit_class(
    own: Any,
    query: Query,
    numbers: Int64s,
    shifts: Int64s,
    soft_share: float,
    work: Pointer,
    found: Any,
) -> None:
    """Fill the MATCH `found` from these templates of the class `own`. `work` has `fit_room`."""
    shape, width, count = query.shape.cells, query.shape.width, len(numbers)
    gram, rows = work, offset(work, (LANES + 1) * LANES)
    distances, nearest = offset(gram, LANES * LANES), 0
    for number in numbers:
        fetch(template_of(own, query, number), width)
    for at in range(count):
        template, row = template_of(own, query, numbers[at]), offset(rows, at * width)
        _, shift, part = match(query.shape, template, shifts[at])
        set_residual(shape, template, width, shift, part, row)
        squares = splat(0)
        for cell in range(0, width, LANES):
            squares = multiply_add(load(row, cell), load(row, cell), squares)
        distances[at] = total(squares) + LEAST_DISTANCE * query.shape.squares + 1e-12
        nearest = at if distances[at] < distances[nearest] else nearest
    closest, aspects = distances[nearest], floats_at(own["aspects"])
    kernels = turn = sides = scatter = _F(0)
    for at in range(count):
        # The rational quadratic kernel, as speckle of unknown strength has heavy tails.
        kernel = (closest / distances[at]) ** 4
        kernels += kernel
        scatter += kernel * floats_at(own["scatters"])[numbers[at]]
        apart = aspects[numbers[at]] - aspects[numbers[nearest]]
        apart -= _F(360) * np.rint(apart / _F(360))
        if abs(apart) <= _SAME_SIDE_DEGREES:
            turn, sides = turn + kernel * apart, sides + kernel
    aspect = aspects[numbers[nearest]] + turn / sides
    _set_warps(query, offset(rows, nearest * width), offset(rows, count * width))
    _set_gram(rows, count + _WARPS, width, gram)
    for at in range(count + _WARPS):
        ridge = RIDGE * distances[at] ** 2 / closest if at < count else closest
        gram[at * LANES + at] += ridge
        gram[at * LANES + _ONES] = at < count
    fitted = _least_distance(gram, count + _WARPS)
    # Rounding can spoil the solution for an echo that is a copy of a template.
    fitted = fitted if closest / 100 < fitted < (1.01 + RIDGE) * closest else closest
    soft = closest / np.sqrt(np.sqrt(kernels))
    found["cost"] = np.log(_F(fitted)) + soft_share * np.log(_F(soft / fitted))
    found["distance"], found["template"] = closest, numbers[nearest]
    found["aspect"] = aspect - _F(360) * np.floor(aspect / _F(360))
    detail = abs(query.shape.squares - query.shape.summed**2 / width)
    found["scatter"], found["unexplained"] = scatter / kernels, fitted / (detail + 1e-20)


@lean
def _set_warps(query: Query, residual: Pointer, rows: Pointer) -> None:
    """How a shape changes under each warp. Slopes come from the echo and its nearest template."""
    shape, width = query.shape.cells, query.shape.width
    stretched, bent = offset(rows, width), offset(rows, 2 * width)
    for cell in range(0, width, LANES):  # `bent` holds the mean of the two until it is needed
        store(bent, cell, multiply_add(load(residual, cell), splat(0.5), load(shape, cell)))
    slopes, moments, scale = _F(0), _F(1e-20), _F(query.shape.slides * np.sqrt(WARP) / 2)
    before = offset(bent, -1)
    for cell in range(width):
        rows[cell] = scale * (before[cell + 2] - before[cell])
    rows[0] = rows[width - 1] = 0
    for cell in range(width):
        stretched[cell] = rows[cell] * query.ramp[cell]
        slopes, moments = slopes + rows[cell] ** 2, moments + stretched[cell] ** 2
    stretch = np.sqrt(slopes / moments)
    for cell in range(width):
        stretched[cell] *= stretch
        bent[cell] = stretched[cell] if query.ramp[cell] > 0 else -stretched[cell]


@lean
def _set_gram(rows: Pointer, count: int, width: int, gram: Pointer) -> None:
    """The upper triangle, four columns at a time. What it puts past the last one is never used."""
    for row in range(count):
        own = offset(rows, row * width)
        store(gram, row * LANES, splat(0))
        for first in range(row, count, 4):
            other, a, b, c, d = offset(rows, first * width), splat(0), splat(0), splat(0), splat(0)
            for cell in range(0, width, LANES):
                value = load(own, cell)
                a = multiply_add(value, load(other, cell), a)
                b = multiply_add(value, load(other, cell + width), b)
                c = multiply_add(value, load(other, cell + 2 * width), c)
                d = multiply_add(value, load(other, cell + 3 * width), d)
            products = total(a), total(b), total(c), total(d)
            for at in range(min(4, count - first)):
                gram[row * LANES + first + at] = products[at]


@lean
def _least_distance(gram: Pointer, count: int) -> float:
    """By Gaussian elimination on the upper triangle, a whole row at a time."""
    summed = _F(0)
    for row in range(count):
        values, scale = load(gram, row * LANES), _F(-1) / gram[row * LANES + row]
        summed -= gram[row * LANES + _ONES] ** 2 * scale
        for other in range(row + 1, count):
            factor = splat(gram[row * LANES + other] * scale)
            store(gram, other * LANES, multiply_add(factor, values, load(gram, other * LANES)))
    return float(1 / summed)
