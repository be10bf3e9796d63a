"""The few stored samples that are worth comparing with an echo in full.

Sketches are scanned sixteen at a time, and each class keeps its best sample in each lane. That
needs no branch and no heap. Neighbours in aspect lie in different lanes, so they do not push each
other out. Sketches are coarse: the true nearest sample survives two times in three, and nine times
in ten a survivor is within 1.5 times its distance, which is enough to find the best class.
"""

import numpy as np

from echosphere.arrays import Float32s, Int32s, Int64s
from echosphere.kernels.alignment import LANES
from echosphere.kernels.jit import compiled, inlined
from echosphere.kernels.simd import (
    Lanes,
    Pointer,
    add,
    add_pair_products,
    floats_at,
    if_less,
    least,
    load,
    multiply_add,
    offset,
    splat,
    store,
    sums_as_floats,
)
from echosphere.recognition.search.distance import line_in, row_of
from echosphere.recognition.search.packing import (
    BLOCK_LENGTH,
    FIRST_LANE,
    NOWHERE,
    PAIRS,
    PLACES,
    SIZE,
    SKETCH_SIZE,
    SKETCHES,
    Packed,
)
from echosphere.recognition.search.queries import Queries, is_near
from echosphere.recognition.search.sketches import FAR, sketch

CONTENDERS = 6  # classes on a shortlist
CANDIDATES = 10  # samples of each
# Echoes that share one pass over the sketches. Fixed: `_scan_tile` has a sum for each.
_TILE = 8
# Echoes that go through one class's sketches while those are in the cache.
_GROUP = 8 * _TILE
_BLOCKS = PLACES // LANES
# Per echo and class: sixteen best distances, then the blocks that they are in.
_BEST = 2 * LANES


def shortlist(bank: Packed, queries: Queries) -> tuple[Int32s, Int32s, Int64s]:
    """Each echo's contending classes and their candidates' places, best first, padded with −1.

    Also an order of the echoes in which neighbours tend to have the same candidates.
    """
    count, classes = len(queries.floors), len(bank.starts) - 1
    contenders = np.empty((count, CONTENDERS), np.int32)
    places = np.empty((count, CONTENDERS, CANDIDATES), np.int32)
    # Echoes with similar noise and hints share a tile.
    levels = np.empty(count, np.int64)
    keys = _sort_keys(bank, queries, levels)
    order = keys.argsort() if count > 1 else np.zeros(count, np.int64)
    work = np.empty(
        (min(count + _TILE, _GROUP) + 1, SKETCH_SIZE + classes * _BEST + LANES), np.float32
    )
    _shortlist(bank, queries, levels, order, work, contenders, places)
    return contenders, places, order


@compiled
def _sort_keys(bank: Packed, queries: Queries, levels: Int64s) -> Float32s:
    keys = np.empty(len(levels), np.float32)
    for row in range(len(levels)):
        level = 0
        for above in range(1, len(bank.floors)):
            level += 2 * queries.floors[row] > bank.floors[above - 1] + bank.floors[above]
        hint = queries.hints[row]
        levels[row], keys[row] = level, 400 * level + (380 if np.isnan(hint) else hint)
    return keys


@compiled
def _shortlist(
    bank: Packed,
    queries: Queries,
    levels: Int64s,
    order: Int64s,
    scratch: Float32s,
    contenders: Int32s,
    places: Int32s,
) -> None:
    first, work, step = 0, line_in(scratch), scratch.shape[1]
    while first < len(order):
        level, end = levels[order[first]], first + 1
        while end < min(len(order), first + _GROUP) and levels[order[end]] == level:
            end += 1
        for at in range(end - first):
            features, own = row_of(queries.features, order[first + at]), offset(work, at * step)
            sketch(features, bank.floors[level], bank.cells, bank.axes, own)
            for member in range(len(bank.starts) - 1):
                store(own, SKETCH_SIZE + member * _BEST, splat(FAR))
        tile = 1 if queries.left_out.shape[1] else _TILE
        for member in range(len(bank.starts) - 1):
            for at in range(first, end, tile):
                rows = order[at : min(at + tile, end)]
                _scan(bank, queries, rows, level, member, offset(work, (at - first) * step), step)
        for at in range(first, end):
            _collect(
                bank, offset(work, (at - first) * step), contenders[order[at]], places[order[at]]
            )
        first = end


@inlined
def _scan(
    bank: Packed, queries: Queries, rows: Int64s, level: int, member: int, work: Pointer, step: int
) -> None:
    # Rows are sorted by hint, with those that have none last.
    low, high = queries.hints[rows[0]], queries.hints[rows[-1]]
    middle, reach = (low + high) / 2, queries.tolerance + (high - low) / 2 + 0.01
    table, hinted = bank.table, not np.isnan(low)
    best, start = offset(work, SKETCH_SIZE + member * _BEST), bank.starts[member]
    for frame in range(start, bank.starts[member + 1]):
        wanted = (1 << len(rows)) - 1
        if hinted:
            if not is_near(table, frame, middle, reach):
                continue
            wanted = 0
            for at in range(len(rows)):
                wanted |= is_near(table, frame, queries.hints[rows[at]], queries.tolerance) << at
        blocks = (bank.layout[frame, SIZE] + LANES - 1) // LANES
        sketches = floats_at(bank.layout[frame, SKETCHES])
        for block in range(blocks):
            samples = offset(sketches, (level * blocks + block) * BLOCK_LENGTH)
            name, norms = splat((frame - start) * _BLOCKS + block), load(samples, 0)
            if len(rows) > 1:
                _scan_tile(samples, work, step, norms, name, best, wanted)
                continue
            if queries.left_out.shape[1]:
                spare, lane = offset(work, step - LANES), bank.layout[frame, FIRST_LANE]
                left_out = queries.left_out[rows[0]]
                norms = _without(norms, left_out, frame * _BLOCKS + block, lane, spare)
            sums = splat(0)
            for pair in range(PAIRS):
                sums = add_pair_products(load(samples, (1 + pair) * LANES), splat(work[pair]), sums)
            _keep(sums, norms, name, best, wanted)


@inlined
def _scan_tile(
    samples: Pointer,
    work: Pointer,
    step: int,
    norms: Lanes,
    name: Lanes,
    best: Pointer,
    wanted: int,
) -> None:
    """Integer sums are exact, so an echo gets the same answer in a tile as alone."""
    a = b = c = d = e = f = g = h = splat(0)
    for pair in range(PAIRS):
        values = load(samples, (1 + pair) * LANES)
        a = add_pair_products(values, splat(work[pair]), a)
        b = add_pair_products(values, splat(work[pair + step]), b)
        c = add_pair_products(values, splat(work[pair + 2 * step]), c)
        d = add_pair_products(values, splat(work[pair + 3 * step]), d)
        e = add_pair_products(values, splat(work[pair + 4 * step]), e)
        f = add_pair_products(values, splat(work[pair + 5 * step]), f)
        g = add_pair_products(values, splat(work[pair + 6 * step]), g)
        h = add_pair_products(values, splat(work[pair + 7 * step]), h)
    _keep(a, norms, name, best, wanted & 1)
    _keep(b, norms, name, offset(best, step), wanted & 2)
    _keep(c, norms, name, offset(best, 2 * step), wanted & 4)
    _keep(d, norms, name, offset(best, 3 * step), wanted & 8)
    _keep(e, norms, name, offset(best, 4 * step), wanted & 16)
    _keep(f, norms, name, offset(best, 5 * step), wanted & 32)
    _keep(g, norms, name, offset(best, 6 * step), wanted & 64)
    _keep(h, norms, name, offset(best, 7 * step), wanted & 128)


@inlined
def _keep(products: Lanes, norms: Lanes, name: Lanes, best: Pointer, wanted: int) -> None:
    if wanted:
        # Half the distance to sample b, less a constant of the echo q, is ‖b‖²/2 − q·b.
        distances, held = multiply_add(sums_as_floats(products), splat(-1), norms), load(best, 0)
        store(best, 0, if_less(distances, held, distances, held))
        store(best, LANES, if_less(distances, held, name, load(best, LANES)))


@inlined
def _without(norms: Lanes, left_out: Int32s, block: int, first_lane: int, spare: Pointer) -> Lanes:
    store(spare, 0, norms)
    for at in range(len(left_out)):
        if left_out[at] // LANES == block:
            spare[(left_out[at] + first_lane) % LANES] = FAR
    return load(spare, 0)


@inlined
def _collect(bank: Packed, work: Pointer, contenders: Int32s, places: Int32s) -> None:
    """Rank the classes, and the lanes of the best. The echo's spent sketch is the scratch space."""
    nearest, ranks = work, offset(work, LANES)
    for rank in range(CONTENDERS):
        contenders[rank], nearest[rank] = NOWHERE, FAR
    for member in range(len(bank.starts) - 1):
        distance, rank = least(load(work, SKETCH_SIZE + member * _BEST)), CONTENDERS - 1
        if distance < nearest[rank]:
            while rank and distance < nearest[rank - 1]:
                contenders[rank], nearest[rank] = contenders[rank - 1], nearest[rank - 1]
                rank -= 1
            contenders[rank], nearest[rank] = member, distance
    for rank in range(CONTENDERS):
        for candidate in range(CANDIDATES):
            places[rank, candidate] = NOWHERE
        if contenders[rank] == NOWHERE:
            continue
        best, nearer = offset(work, SKETCH_SIZE + contenders[rank] * _BEST), splat(0)
        for lane in range(LANES):
            nearer = add(nearer, if_less(splat(best[lane]), load(best, 0), splat(1), splat(0)))
        store(ranks, 0, nearer)
        for lane in range(LANES):
            candidate = int(ranks[lane])
            while candidate < CANDIDATES and places[rank, candidate] != NOWHERE:
                candidate += 1
            if candidate < CANDIDATES and best[lane] < np.float32(FAR):
                name = int(best[LANES + lane])
                frame = bank.starts[contenders[rank]] + name // _BLOCKS
                slot = name % _BLOCKS * LANES + (lane - bank.layout[frame, FIRST_LANE]) % LANES
                places[rank, candidate] = frame * PLACES + slot
