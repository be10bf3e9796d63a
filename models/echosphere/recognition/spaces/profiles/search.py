"""Every class's match to each echo: scan all, compare the nearest in full, fit the contenders."""

from typing import NamedTuple

import numpy as np

from echosphere.arrays import Array, Float32s, Int64s
from echosphere.kernels.alignment import LANES
from echosphere.kernels.jit import as_int, compiled, lean
from echosphere.kernels.simd import offset
from echosphere.profiles.steps import list_least
from echosphere.recognition.constants import (
    CLEAR_RATIO,
    CONTENDERS,
    NEIGHBOURS,
    OFFSET_CELLS,
    OFFSET_GROWTH,
    SIZE_WEIGHT,
    THINNEST,
)
from echosphere.recognition.spaces.profiles.class_fit import (
    Query,
    fetch,
    fit_class,
    fit_room,
    template_of,
)
from echosphere.recognition.spaces.profiles.distance import LEAST_DISTANCE, Shape, match, start_of
from echosphere.recognition.spaces.profiles.packing import Index
from echosphere.recognition.spaces.profiles.shortlist import (
    Candidates,
    Hint,
    blocks_in,
    blocks_to_rescan,
    choose,
    compare_all,
    keep_to,
    rescan,
    scan,
)
from echosphere.recognition.spaces.profiles.sketches import SKETCH_LENGTH, sketch
from echosphere.recognition.spaces.profiles.templates import MARGIN, set_shape, shape_room
from echosphere.recognition.spaces.space import FREE, HINTED, level_of

_NEVER_FIRST = 1e-4  # more than rounding, for an estimate that ties with the fits


class _Work(NamedTuple):
    wrapped: Float32s  # the echo's shape
    room: Float32s  # its sketches, and then what a fit needs
    allowances: Float32s  # by class, for its size
    starts: Int64s  # by class, in `by_block`
    by_block: Float32s
    rough: Float32s  # by class, the least distance of the scan
    listed: Int64s  # the classes that it finds nearest; all that follows has a row for each
    nearest: Float32s  # the distance to a class's nearest template
    order: Int64s
    blocks: Int64s
    distances: Float32s
    shifts: Float32s
    numbers: Int64s  # of the templates in a fit
    moves: Int64s  # and their shifts


@compiled
def search(
    index: Index,
    features: Float32s,
    snr_db: Float32s,
    strengths: Float32s,
    least_level: int,
    hints: Float32s,
    matches: Array,
) -> None:
    """Fill `matches`, at each echo's own noise level or at `least_level` if that is noisier."""
    classes, width = index.classes, len(index.axes)
    starts, largest = np.zeros(len(classes) + 1, np.int64), as_int(1)
    for member in range(len(classes)):
        starts[member + 1] = starts[member] + blocks_in(classes[member])
        largest = max(largest, classes[member]["size"])
    allowances = np.empty(len(classes), np.float32)
    for member in range(len(classes)):
        share = max(classes[member]["size"] / largest, THINNEST)
        allowances[member] = SIZE_WEIGHT * np.log(share)
    listed = min(len(classes), int(CONTENDERS + 1 + np.sqrt(len(classes))))
    rows, blocks = (1, largest // LANES + 1) if index.exhaustive else (listed, LANES)
    work = _Work(
        shape_room(width),
        shape_room(4 * LANES + fit_room(width))[MARGIN:],
        allowances,
        starts,
        np.empty(starts[-1], np.float32),
        np.empty(len(classes), np.float32),
        np.empty(listed, np.int64),
        np.empty(listed, np.float32),
        np.empty(listed, np.int64),
        np.empty((rows, blocks), np.int64),
        np.empty((rows, blocks * LANES), np.float32),
        np.empty((rows, blocks * LANES), np.float32),
        np.empty(NEIGHBOURS, np.int64),
        np.empty(NEIGHBOURS, np.int64),
    )
    for row in range(len(features)):
        level = min(max(level_of(snr_db[row]), least_level), len(index.shaping.floors) - 1)
        hint = Hint(np.float64(hints[row]) if len(hints) else np.nan, index.tolerance)
        strength = strengths[row] * index.shaping.heights[level]
        _match_one(index, features[row], strength, level, hint, work, matches[row])
    work.wrapped[0] = work.room[0] = 0  # a pointer keeps nothing alive, so this holds the arrays


@lean
def _match_one(
    index: Index,
    features: Float32s,
    strength: np.float32,
    level: int,
    hint: Hint,
    work: _Work,
    matches: Array,
) -> None:
    classes, free = index.classes, matches[FREE]
    squares = set_shape(features, strength, index.shaping, level, work.wrapped)
    width, slides = len(index.axes), index.shaping.cells_per_radian > 0
    step = slides * min(int(OFFSET_CELLS + OFFSET_GROWTH * level + 0.5), MARGIN - 4)
    cells, sketches = offset(start_of(work.wrapped), MARGIN), start_of(work.room)
    shape = Shape(cells, width, squares, width * np.float64(strength), slides)
    query = Query(shape, start_of(index.shaping.ramp), level, step, sketches)
    for view in matches:
        for found in view:
            found["cost"] = found["distance"] = np.inf
            found["template"], found["aspect"], found["level"] = -1, np.nan, level
            found["scatter"] = found["unexplained"] = 0
    contenders = len(classes) if index.exhaustive else _shortlist(index, query, work)
    for rank in range(contenders):
        row = 0 if index.exhaustive else work.order[rank]
        member = rank if index.exhaustive else work.listed[row]
        own, near = classes[member], _candidates(index, member, level, row, work)
        for view in range(1 if np.isnan(hint.aspect) else 2):
            if index.exhaustive and view == FREE:
                compare_all(own, query, near)
            elif index.exhaustive:
                keep_to(own, hint, near)
            elif view == HINTED:
                rescan(own, query, hint, work.by_block[work.starts[member] :], near)
            count = choose(near, work.numbers, work.moves)
            if count > 0:
                found, room = matches[view, member], offset(sketches, 4 * LANES)
                fit_class(
                    own, query, work.numbers[:count], work.moves, index.soft_share, room, found
                )
                found["cost"] += work.allowances[member]
    if contenders < len(classes):
        _estimate_rest(work, contenders, free)


@lean
def _candidates(index: Index, member: int, level: int, row: int, work: _Work) -> Candidates:
    own = index.classes[member]
    count = blocks_in(own) if index.exhaustive else blocks_to_rescan(own, level)
    return Candidates(
        work.blocks[row][:count],
        work.distances[row][: count * LANES],
        work.shifts[row][: count * LANES],
    )


@lean
def _shortlist(index: Index, query: Query, work: _Work) -> int:
    """List and order the nearest classes, find their candidates, and count those worth a fit."""
    classes, anywhere, firsts = index.classes, Hint(np.nan, 0.0), work.order
    for at in range(3):
        moved = offset(query.shape.cells, (1 - at) * query.step)
        sketch(moved, index.axes, offset(query.sketches, at * SKETCH_LENGTH))
    for member in range(len(classes)):
        work.rough[member] = scan(classes[member], query, work.by_block[work.starts[member] :])
    list_least(work.rough, work.listed)
    # A sketch leaves out detail, so the classes are ordered by their nearest template in full.
    for row, member in enumerate(work.listed):
        own, near = classes[member], _candidates(index, member, query.level, row, work)
        rescan(own, query, anywhere, work.by_block[work.starts[member] :], near)
        choose(near, firsts[row : row + 1], work.moves)
        work.nearest[row] = work.moves[0]
        fetch(template_of(own, query, firsts[row]), query.shape.width)
    for row, member in enumerate(work.listed):
        template = template_of(classes[member], query, firsts[row])
        distance = match(query.shape, template, int(work.nearest[row]))[0]
        work.nearest[row] = max(distance, LEAST_DISTANCE * query.shape.squares) + 1e-12
    list_least(work.nearest, work.order)
    count, reach = 0, CLEAR_RATIO * work.nearest[work.order[0]]
    for row in work.order[:CONTENDERS]:
        count += count < 2 or work.nearest[row] <= reach  # the best always has a rival
    return count


@lean
def _estimate_rest(work: _Work, fitted: int, free: Array) -> None:
    """Any other class costs more than the fitted ones on average, by as much as it is farther."""
    usual, farthest = 0.0, work.nearest[work.order[-1]]
    for row in work.order[:fitted]:
        usual += (free[work.listed[row]]["cost"] - np.log(work.nearest[row])) / fitted
    if len(work.listed) < len(free):
        beyond = work.rough[work.listed[-1]]
        for member in range(len(free)):
            work.rough[member] = farthest + abs(work.rough[member] - beyond)
    for row, member in enumerate(work.listed):
        work.rough[member] = work.nearest[row]
    for member, found in enumerate(free):
        if found["template"] < 0:
            found["cost"] = usual + np.log(work.rough[member]) + _NEVER_FIRST
