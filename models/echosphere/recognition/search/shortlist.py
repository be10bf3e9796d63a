"""The few templates of a class that are worth comparing with an echo in full.

Sketches lie in blocks of sixteen neighbours in aspect. All are scanned on the leading axes, and
the nearest blocks again on all axes and at three shifts. A class then keeps its best template in
each lane, which needs no branch and no heap. Two near templates can share a lane, and then the
farther is lost.
"""

from typing import NamedTuple

import numpy as np

from echosphere.arrays import Int64s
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
from echosphere.recognition.search.packing import ASPECTS, FAR, SIZE, SKETCHES
from echosphere.recognition.search.sketches import HALF, PAIRS, SKETCH_LENGTH, SQUARES, UNIT

_DOUBT = 1.5  # of a distance on the leading axes, so that it yields to one that was measured
_HALF_BLOCK = HALF * LANES
# A class's neighbours lie at a few aspects, so this many blocks and this share more hold them.
# Noise blurs the first scan, so it takes more again.
_LEAST_BLOCKS, _BLOCK_SHARE = 3, 6


class Hint(NamedTuple):
    aspect: float  # NaN rules nothing out
    tolerance: float


@lean
def scan(
    own: Int64s, level: int, query: Pointer, hint: Hint, distances: Pointer, by_block: Pointer
) -> float:
    """Write the distance on the leading axes to each template of the class `own`, and the least
    of each block. Gives the least of all."""
    blocks, best = _blocks(own), np.float32(FAR)
    sketches = offset(floats_at(own[SKETCHES]), 2 * level * blocks * _HALF_BLOCK)
    store(by_block, (blocks - 1) // LANES * LANES, splat(FAR))
    for block in range(blocks):
        half, sums = offset(sketches, block * _HALF_BLOCK), splat(0)
        for pair in range(PAIRS):
            sums = add_pair_products(load(half, pair * LANES), splat(query[pair]), sums)
        found = _distances(half, query, sums)
        if not np.isnan(hint.aspect):
            found = within(own, block * LANES, hint, found)
        store(distances, block * LANES, found)
        by_block[block] = least(found)
        best = by_block[block] if by_block[block] < best else best
    return float(best)


@lean
def rescan(
    own: Int64s,
    level: int,
    queries: Pointer,
    step: int,
    hint: Hint,
    chosen: Int64s,
    distances: Pointer,
    offsets: Pointer,
) -> None:
    """Measure the class's nearest blocks on all axes, and at their best shift.

    `queries` holds the sketches of a shape moved by −`step`, 0 and `step`, with room after them.
    A distance is the least of the parabola through those three, and `offsets`, which comes with
    the least distance of each block, gets the shift at which it is.
    """
    blocks, work = _blocks(own), offset(queries, 4 * LANES)
    sketches = offset(floats_at(own[SKETCHES]), 2 * level * blocks * _HALF_BLOCK)
    wanted = min(_LEAST_BLOCKS + level + blocks // _BLOCK_SHARE, LANES)
    count = choose(blocks, offsets, wanted, work, chosen)
    for rank in range(count):
        at, rest = chosen[rank] * LANES, offset(sketches, (blocks + chosen[rank]) * _HALF_BLOCK)
        before = middle = after = splat(0)
        for first in (0, HALF):
            half = rest if first else offset(rest, -blocks * _HALF_BLOCK)
            for pair in range(first, first + PAIRS):
                values = load(half, (pair - first) * LANES)
                before = add_pair_products(values, splat(queries[pair]), before)
                middle = add_pair_products(values, splat(queries[SKETCH_LENGTH + pair]), middle)
                after = add_pair_products(values, splat(queries[2 * SKETCH_LENGTH + pair]), after)
        before = _distances(rest, offset(queries, HALF), before)
        middle = _distances(rest, offset(queries, SKETCH_LENGTH + HALF), middle)
        after = _distances(rest, offset(queries, 2 * SKETCH_LENGTH + HALF), after)
        fall = multiply(multiply_add(after, splat(-1), before), splat(0.5))
        curve = multiply_add(middle, splat(-2), add(before, after))
        part = larger(smaller(divide(fall, larger(curve, splat(1e-20))), splat(1)), splat(-1))
        change = multiply(part, multiply_add(multiply(curve, part), splat(-0.5), fall))
        found = within(own, at, hint, multiply_add(change, splat(-1), middle))
        if not rank:
            # The other blocks are taken to be as much farther on all axes as the nearest is.
            gap = splat(max(least(found) - offsets[chosen[0]], 0))
            for other in range(0, own[SIZE], LANES):
                doubted = multiply_add(load(distances, other), splat(_DOUBT), gap)
                store(distances, other, doubted)
                store(offsets, other, splat(0))
        store(distances, at, found)
        store(offsets, at, multiply(part, splat(step)))


@lean
def _blocks(own: Int64s) -> int:
    return int((own[SIZE] + LANES - 1) // LANES)


@lean
def _distances(half: Pointer, query: Pointer, products: Lanes) -> Lanes:
    units = multiply(load(half, UNIT * LANES), splat(-2 * query[UNIT]))
    squares = add(load(half, SQUARES * LANES), splat(query[SQUARES]))
    return multiply_add(sums_as_floats(products), units, squares)


@lean
def within(own: Int64s, first: int, hint: Hint, distances: Lanes) -> Lanes:
    """The `distances` of a block, with FAR for the templates that the hint rules out."""
    turn = add(load(floats_at(own[ASPECTS]), first), splat(-hint.aspect))
    near, far = splat(hint.tolerance**2), splat((360 - hint.tolerance) ** 2)
    turn = multiply(turn, turn)
    # A comparison with NaN is false, so a missing aspect or hint rules nothing out.
    return if_less(near, turn, if_less(turn, far, splat(FAR), distances), distances)


@lean
def _best_by_lane(size: int, distances: Pointer, work: Pointer) -> Lanes:
    """Each lane's least distance. `work` gets them too, and then the block that each is in."""
    best, starts = splat(FAR), splat(0)
    for at in range(0, size, LANES):
        found = load(distances, at)
        best, starts = smaller(found, best), if_less(found, best, splat(at), starts)
    store(work, 0, best)
    store(work, LANES, starts)
    return best


@lean
def nearest_in(size: int, distances: Pointer, work: Pointer) -> int:
    lowest, found = least(_best_by_lane(size, distances, work)), 0
    for lane in range(LANES - 1, -1, -1):
        found = lane if work[lane] == lowest else found
    return int(work[LANES + found]) + found


@lean
def choose(size: int, distances: Pointer, wanted: int, work: Pointer, chosen: Int64s) -> int:
    """List up to `wanted` near templates, nearest first, and count them. `work` is 3 vectors."""
    best = _best_by_lane(size, distances, work)
    nearer = splat(0)
    for lane in range(LANES):
        nearer = add(nearer, if_less(splat(work[lane]), best, splat(1), splat(0)))
        chosen[lane] = -1
    store(work, 2 * LANES, nearer)
    count = 0
    for lane in range(LANES):
        if work[lane] < np.float32(FAR / 2):
            rank = int(work[2 * LANES + lane])
            while chosen[rank] >= 0:
                rank += 1
            chosen[rank], count = int(work[LANES + lane]) + lane, count + 1
    return min(count, wanted)
