"""The few templates of a class that are worth comparing with an echo in full.

Sketches lie in blocks of sixteen neighbours in aspect. All are scanned on the leading axes, and
the nearest blocks again on all axes and at three shifts.
"""

from typing import Any, NamedTuple

import numpy as np

from echosphere.arrays import Float32s, Int64s
from echosphere.kernels.alignment import LANES
from echosphere.kernels.jit import lean
from echosphere.kernels.simd import (
    Lanes,
    Pointer,
    add,
    add_pair_products,
    divide,
    floats_at,
    if_less,
    larger,
    least,
    load,
    multiply,
    multiply_add,
    offset,
    smaller,
    splat,
    store,
    sums_as_floats,
)
from echosphere.profiles.steps import list_least
from echosphere.recognition.spaces.profiles.class_fit import Query, template_of
from echosphere.recognition.spaces.profiles.distance import match, start_of
from echosphere.recognition.spaces.profiles.packing import FAR
from echosphere.recognition.spaces.profiles.sketches import (
    HALF,
    PAIRS,
    SKETCH_LENGTH,
    SQUARES,
    UNIT,
)

_HALF_BLOCK = HALF * LANES
# A class's neighbours lie at a few aspects, so this many blocks and this share more hold them.
# Noise blurs the first scan, so it takes more again.
_LEAST_BLOCKS, _BLOCK_SHARE = 3, 6


class Hint(NamedTuple):
    aspect: float  # NaN rules nothing out
    tolerance: float


class Candidates(NamedTuple):
    """Some blocks of one class, and for each template in them a distance and its shift."""

    blocks: Int64s
    distances: Float32s
    shifts: Float32s


@lean
def blocks_in(own: Any) -> int:
    return int((own["size"] + LANES - 1) // LANES)


@lean
def blocks_to_rescan(own: Any, level: int) -> int:
    return min(_LEAST_BLOCKS + level + blocks_in(own) // _BLOCK_SHARE, blocks_in(own), LANES)


@lean
def scan(own: Any, query: Query, by_block: Float32s) -> float:
    """Write each block's least distance on the leading axes, and give the least of all."""
    blocks, best, asked = blocks_in(own), np.float32(FAR), offset(query.sketches, SKETCH_LENGTH)
    sketches = offset(floats_at(own["sketches"]), 2 * query.level * blocks * _HALF_BLOCK)
    for block in range(blocks):
        half, sums = offset(sketches, block * _HALF_BLOCK), splat(0)
        for pair in range(PAIRS):
            sums = add_pair_products(load(half, pair * LANES), splat(asked[pair]), sums)
        by_block[block] = abs(least(_distances(half, asked, sums)))
        best = by_block[block] if by_block[block] < best else best
    return float(best)


@lean
def rescan(own: Any, query: Query, hint: Hint, by_block: Float32s, found: Candidates) -> None:
    """Measure the class's nearest blocks on all axes, at the least of the parabola through the
    query's three shifts."""
    blocks, asked = blocks_in(own), query.sketches
    sketches = offset(floats_at(own["sketches"]), 2 * query.level * blocks * _HALF_BLOCK)
    for block in range(0 if np.isnan(hint.aspect) else blocks):
        by_block[block] = least(_within(own, block, hint, splat(by_block[block])))
    list_least(by_block[:blocks], found.blocks)
    for rank, block in enumerate(found.blocks):
        rest = offset(sketches, (blocks + block) * _HALF_BLOCK)
        before = middle = after = splat(0)
        for first in (0, HALF):
            half = rest if first else offset(rest, -blocks * _HALF_BLOCK)
            for pair in range(first, first + PAIRS):
                values = load(half, (pair - first) * LANES)
                before = add_pair_products(values, splat(asked[pair]), before)
                middle = add_pair_products(values, splat(asked[SKETCH_LENGTH + pair]), middle)
                after = add_pair_products(values, splat(asked[2 * SKETCH_LENGTH + pair]), after)
        before = _distances(rest, offset(asked, HALF), before)
        middle = _distances(rest, offset(asked, SKETCH_LENGTH + HALF), middle)
        after = _distances(rest, offset(asked, 2 * SKETCH_LENGTH + HALF), after)
        fall = multiply(multiply_add(after, splat(-1), before), splat(0.5))
        curve = multiply_add(middle, splat(-2), add(before, after))
        part = larger(smaller(divide(fall, larger(curve, splat(1e-20))), splat(1)), splat(-1))
        change = multiply(part, multiply_add(multiply(curve, part), splat(-0.5), fall))
        lowest = larger(multiply_add(change, splat(-1), middle), splat(0))
        store(start_of(found.distances), rank * LANES, _within(own, block, hint, lowest))
        store(start_of(found.shifts), rank * LANES, multiply(part, splat(query.step)))


@lean
def compare_all(own: Any, query: Query, found: Candidates) -> None:
    """What `scan` and `rescan` approximate: every template of the class, in full."""
    found.distances[:] = FAR
    for number in range(own["size"]):
        found.blocks[number // LANES] = number // LANES
        for moved in (0, -query.step, query.step):
            distance = match(query.shape, template_of(own, query, number), moved)[0]
            if distance < found.distances[number]:
                found.distances[number], found.shifts[number] = abs(distance), moved


@lean
def keep_to(own: Any, hint: Hint, found: Candidates) -> None:
    distances = start_of(found.distances)
    for rank, block in enumerate(found.blocks):
        store(distances, rank * LANES, _within(own, block, hint, load(distances, rank * LANES)))


@lean
def choose(found: Candidates, numbers: Int64s, shifts: Int64s) -> int:
    """List the nearest templates' numbers and shifts, nearest first, and count them."""
    list_least(found.distances, numbers)
    for rank, at in enumerate(numbers):
        if found.distances[at] > FAR / 2:
            return rank
        numbers[rank] = found.blocks[at // LANES] * LANES + at % LANES
        shifts[rank] = np.rint(found.shifts[at])
    return len(numbers)


@lean
def _distances(half: Pointer, query: Pointer, products: Lanes) -> Lanes:
    units = multiply(load(half, UNIT * LANES), splat(-2 * query[UNIT]))
    squares = add(load(half, SQUARES * LANES), splat(query[SQUARES]))
    return multiply_add(sums_as_floats(products), units, squares)


@lean
def _within(own: Any, block: int, hint: Hint, distances: Lanes) -> Lanes:
    """The `distances` of a block, with FAR for the templates that the hint rules out."""
    turn = add(load(floats_at(own["aspects"]), block * LANES), splat(-hint.aspect))
    near, far = splat(hint.tolerance**2), splat((360 - hint.tolerance) ** 2)
    turn = multiply(turn, turn)
    # A comparison with NaN is false, so a missing aspect or hint rules nothing out.
    return if_less(near, turn, if_less(turn, far, splat(FAR), distances), distances)
