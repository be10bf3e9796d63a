"""How well a shape fits one class, given a few of that class's templates.

The shape is taken as an affine mix of the templates, slightly warped, plus white speckle. With the
residuals rᵢ = templateᵢ − shape as rows of R, and a ridge Λ that charges each weight for its
template's own speckle, the least of ‖Rᵀw‖² + wᵀΛw under Σw = 1 is 1 / 1ᵀ(RRᵀ + Λ)⁻¹1.
"""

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
from echosphere.recognition.constants import Constants
from echosphere.recognition.search.distance import match, set_residual
from echosphere.recognition.search.packing import ASPECTS, SCATTERS, SIZE, TEMPLATES, WEIGHTS

_F = np.float32
_WARPS = 4  # shift, contrast, and stretch of both halves alike and oppositely
_ONES = LANES - 1  # the lane that holds the right-hand side
MOST_NEIGHBOURS = _ONES - _WARPS
_SAME_SIDE_DEGREES = 10.0  # templates farther from the nearest are mirrored or opposite
_LINES_AHEAD = 6  # of a template; the processor follows a longer one by itself


@lean
def templates_at(own: Int64s, level: int) -> Pointer:
    """The addresses of a class's templates."""
    return integers_at(own[TEMPLATES] + 8 * level * own[SIZE])


@lean
def fetch(template: Pointer, width: int) -> None:
    for line in range(min(width // 64 + 2, _LINES_AHEAD)):
        prefetch(template, line * LANES)


@lean
def fit_room(width: int) -> int:
    return (LANES + 3) * width + (LANES + 1) * LANES


@lean
def class_fit(
    own: Int64s,
    level: int,
    shape: Pointer,
    width: int,
    least: float,
    chosen: Int64s,
    offsets: Pointer,
    constants: Constants,
    work: Pointer,
) -> tuple[float, float, float, int, float, float]:
    """The cost, the fit's distance, the nearest template's distance and number, aspect, scatter.

    `least` is the least distance that counts. `work` has `fit_room`.
    """
    count, addresses = len(chosen), templates_at(own, level)
    gram, rows = work, offset(work, (LANES + 1) * LANES)
    distances = offset(gram, LANES * LANES)
    for number in chosen:
        fetch(floats_at(addresses[number]), width)
    nearest = 0
    for at in range(count):
        template, row = floats_at(addresses[chosen[at]]), offset(rows, at * width)
        _, shift, part = match(shape, template, width, int(np.rint(offsets[chosen[at]])))
        set_residual(shape, template, width, shift, part, row)
        squares = splat(0)
        for cell in range(0, width, LANES):
            squares = multiply_add(load(row, cell), load(row, cell), squares)
        distances[at] = total(squares) + least
        nearest = at if distances[at] < distances[nearest] else nearest
    closest, weights, aspects = distances[nearest], floats_at(own[WEIGHTS]), floats_at(own[ASPECTS])
    kernels = turn = sides = scatter = shares = _F(0)
    for at in range(count):
        # The rational quadratic kernel, as speckle of unknown strength has heavy tails.
        kernel = (closest / distances[at]) ** 4
        kernels += kernel * weights[chosen[at]]
        scatter += kernel * floats_at(own[SCATTERS])[chosen[at]]
        shares += kernel
        apart = aspects[chosen[at]] - aspects[chosen[nearest]]
        apart -= _F(360) * np.rint(apart / _F(360))
        if abs(apart) <= _SAME_SIDE_DEGREES:
            turn, sides = turn + kernel * apart, sides + kernel
    aspect = aspects[chosen[nearest]] + turn / sides
    _set_warps(shape, offset(rows, nearest * width), width, constants, offset(rows, count * width))
    _set_gram(rows, count + _WARPS, width, gram)
    for at in range(count + _WARPS):
        ridge = constants.ridge * distances[at] ** 2 / closest if at < count else closest
        gram[at * LANES + at] += ridge
        gram[at * LANES + _ONES] = at < count
    fitted, share = _least_distance(gram, count + _WARPS), constants.sphere_share
    # Rounding can spoil the solution for an echo that is a copy of a template.
    fitted = fitted if closest / 100 < fitted < (1.01 + constants.ridge) * closest else closest
    sphere = closest / np.sqrt(np.sqrt(kernels))
    cost = np.log(_F(fitted)) + share * np.log(_F(sphere / fitted))
    aspect -= _F(360) * np.floor(aspect / _F(360))
    return cost, fitted, closest, chosen[nearest], aspect, float(scatter / shares)


@lean
def _set_warps(
    shape: Pointer, residual: Pointer, width: int, constants: Constants, rows: Pointer
) -> None:
    """How a shape changes under each warp. Slopes come from the echo and its nearest template."""
    stretched, middle, bent = offset(rows, width), offset(rows, 2 * width), offset(rows, 3 * width)
    for cell in range(0, width, LANES):
        store(middle, cell, multiply_add(load(residual, cell), splat(0.5), load(shape, cell)))
    slopes, moments, scale = _F(0), _F(1e-20), _F(np.sqrt(constants.warp) / 2)
    before = offset(middle, -1)
    for cell in range(width):
        rows[cell] = scale * (before[cell + 2] - before[cell])
    rows[0] = rows[width - 1] = 0
    for cell in range(width):
        stretched[cell] = rows[cell] * _F(np.int32(cell) - np.int32(width // 2))
        slopes, moments = slopes + rows[cell] ** 2, moments + stretched[cell] ** 2
    stretch, contrast = np.sqrt(slopes / moments), _F(np.sqrt(constants.contrast))
    for cell in range(width):
        stretched[cell] *= stretch
        middle[cell] = contrast * (shape[cell] + residual[cell])
        bent[cell] = stretched[cell] if np.int32(cell) > np.int32(width // 2) else -stretched[cell]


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
