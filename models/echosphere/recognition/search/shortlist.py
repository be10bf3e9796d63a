"""The few templates of a class that are worth comparing with an echo in full.

Sketches are scanned sixteen at a time, and a class keeps its best template in each lane. That
needs no branch and no heap. Neighbours in aspect lie in different lanes, but two near templates
can share one, and then the farther is lost.
"""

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
from echosphere.recognition.search.sketches import AXES, PAIRS, SKETCH_LENGTH, SQUARES, UNIT


@lean
def scan(
    own: Int64s, level: int, queries: Pointer, step: int, distances: Pointer, offsets: Pointer
) -> float:
    """Write the sketch distance to each template of the class `own`, and give the least.

    `queries` holds the sketches of a shape moved by −`step`, 0 and `step`, AXES apart. A distance
    is the least of the parabola through those three, and `offsets` gets the shift at which it is.
    """
    blocks, best = (own[SIZE] + LANES - 1) // LANES, splat(FAR)
    for block in range(blocks):
        first = (level * blocks + block) * SKETCH_LENGTH * LANES
        sketches = offset(floats_at(own[SKETCHES]), first)
        before = middle = after = splat(0)
        for pair in range(PAIRS):
            values = load(sketches, pair * LANES)
            before = add_pair_products(values, splat(queries[pair]), before)
            middle = add_pair_products(values, splat(queries[AXES + pair]), middle)
            after = add_pair_products(values, splat(queries[2 * AXES + pair]), after)
        before = _distances(sketches, queries, before)
        middle = _distances(sketches, offset(queries, AXES), middle)
        after = _distances(sketches, offset(queries, 2 * AXES), after)
        fall = multiply(multiply_add(after, splat(-1), before), splat(0.5))
        curve = multiply_add(middle, splat(-2), add(before, after))
        part = smaller(divide(fall, larger(curve, splat(1e-20))), splat(1))
        part = larger(part, splat(-1))
        change = multiply(part, multiply_add(multiply(curve, part), splat(-0.5), fall))
        found = multiply_add(change, splat(-1), middle)
        store(distances, block * LANES, found)
        store(offsets, block * LANES, multiply(part, splat(step)))
        best = smaller(found, best)
    return float(least(best))


@lean
def _distances(sketches: Pointer, query: Pointer, products: Lanes) -> Lanes:
    units = multiply(load(sketches, UNIT * LANES), splat(-2 * query[UNIT]))
    squares = add(load(sketches, SQUARES * LANES), splat(query[SQUARES]))
    return multiply_add(sums_as_floats(products), units, squares)


@lean
def rule_out(own: Int64s, hint: float, tolerance: float, distances: Pointer) -> float:
    """Put templates beyond the hint's tolerance FAR away, and give the least distance left."""
    aspects, best = floats_at(own[ASPECTS]), splat(FAR)
    near, far = splat(tolerance**2), splat((360 - tolerance) ** 2)
    for at in range(0, own[SIZE], LANES):
        turn, held = add(load(aspects, at), splat(-hint)), load(distances, at)
        turn = multiply(turn, turn)
        # A comparison with NaN is false, so a missing aspect or hint rules nothing out.
        held = if_less(near, turn, if_less(turn, far, splat(FAR), held), held)
        store(distances, at, held)
        best = smaller(held, best)
    return float(least(best))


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
