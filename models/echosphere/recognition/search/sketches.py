"""Sketches: a shape's coordinates on a few principal axes, as 16-bit integers."""

import numpy as np

from echosphere.arrays import Float32s
from echosphere.kernels.alignment import LANES
from echosphere.kernels.jit import compiled, lean
from echosphere.kernels.simd import Pointer, add, from_bits, load, multiply_add, splat, store, total
from echosphere.recognition.search.distance import set_from_template, start_of
from echosphere.recognition.search.templates import shape_room, width_of

_F = np.float32
AXES = 2 * LANES  # fixed: `sketch` keeps them in two vectors
PAIRS = AXES // 2
# A sketch is PAIRS float32 places that each hold two coordinates, then these.
SQUARES, UNIT = PAIRS, PAIRS + 1
SKETCH_LENGTH = PAIRS + 2
_NORM = 32_000


@lean
def sketch(shape: Pointer, axes: Float32s, into: Pointer) -> None:
    """`axes` is (cells, AXES). `into` needs room for AXES values."""
    basis = start_of(axes)
    low = high = next_low = next_high = splat(0)
    # Two cells a turn give four independent sums.
    for cell in range(0, len(axes), 2):
        at, value, following = cell * AXES, splat(shape[cell]), splat(shape[cell + 1])
        low = multiply_add(value, load(basis, at), low)
        high = multiply_add(value, load(basis, at + LANES), high)
        next_low = multiply_add(following, load(basis, at + 2 * LANES), next_low)
        next_high = multiply_add(following, load(basis, at + 3 * LANES), next_high)
    low, high = add(low, next_low), add(high, next_high)
    store(into, 0, low)
    store(into, LANES, high)
    squares = total(multiply_add(low, low, multiply_add(high, high, splat(1e-20))))
    scale = _F(_NORM) / np.sqrt(squares)
    for pair in range(PAIRS):
        even, odd = np.rint(scale * into[2 * pair]), np.rint(scale * into[2 * pair + 1])
        into[pair] = from_bits(int(odd) << 16 | int(even) & 0xFFFF)
    into[SQUARES], into[UNIT] = squares, 1 / scale


def sketches_of(templates: Float32s, axes: Float32s) -> Float32s:
    """(levels, templates, SKETCH_LENGTH)"""
    sketches = np.empty((*templates.shape[:2], SKETCH_LENGTH), np.float32)
    _fill(templates, axes, np.empty(AXES, np.float32), sketches)
    return sketches


@compiled
def _fill(templates: Float32s, axes: Float32s, work: Float32s, sketches: Float32s) -> None:
    wrapped = shape_room(width_of(templates))
    for level in range(len(templates)):
        for row in range(templates.shape[1]):
            sketch(set_from_template(templates[level, row], wrapped), axes, start_of(work))
            for at in range(SKETCH_LENGTH):
                sketches[level, row, at] = work[at]
    wrapped[0] = 0  # a pointer keeps nothing alive, so this holds the array until here
