"""How near a shape is to every template, roughly, and which classes are nearest."""

from typing import NamedTuple

import numpy as np

from echosphere.arrays import Float32s, Int64s
from echosphere.kernels.alignment import LANES
from echosphere.kernels.jit import lean
from echosphere.kernels.simd import Pointer, floats_at, least, load, offset, store
from echosphere.recognition.constants import Constants
from echosphere.recognition.search.class_fit import (
    fetch,
    templates_at,
)
from echosphere.recognition.search.distance import match
from echosphere.recognition.search.packing import FAR, SIZE
from echosphere.recognition.search.shortlist import Hint, nearest_in, rescan, scan, within
from echosphere.recognition.search.sketches import SKETCH_LENGTH, sketch
from echosphere.recognition.search.templates import (
    MARGIN,
    Shaping,
)


class Packed(NamedTuple):
    table: Int64s  # (classes, columns), as `packing` describes
    axes: Float32s
    shaping: Shaping
    constants: Constants
    tolerance: float  # of a hint, in degrees
    exhaustive: bool


class Work(NamedTuple):
    wrapped: Float32s  # the echo's shape
    starts: Int64s  # of each class in `distances` and `offsets`
    nearest: Float32s  # each class's least distance
    order: Int64s  # of the nearest classes
    firsts: Int64s  # their nearest templates
    chosen: Int64s
    distances: Pointer
    offsets: Pointer
    spare: Pointer


@lean
def measure(
    bank: Packed,
    shape: Pointer,
    squares: float,
    level: int,
    hint: float,
    work: Work,
) -> None:
    """Fill the distance to every template and the offset that gave it, and order the classes."""
    table, queries, step = bank.table, work.spare, _step_at(bank.constants, level)
    window, width = Hint(hint, bank.tolerance), len(bank.axes)
    for at in range(3):
        sketch(offset(shape, (1 - at) * step), bank.axes, offset(queries, at * SKETCH_LENGTH))
    for member in range(len(table)):
        first, middle = work.starts[member], offset(queries, SKETCH_LENGTH)
        rows = offset(work.distances, first), offset(work.offsets, first)
        work.nearest[member] = scan(table[member], level, middle, window, rows[0], rows[1])
        if bank.exhaustive:
            work.nearest[member] = _compare_all(bank, member, level, shape, squares, window, work)
    _put_in_order(work)
    if bank.exhaustive:
        return
    # A sketch leaves out detail, so the classes are ordered by their nearest template in full.
    for rank, member in enumerate(work.order):
        own, first = table[member], work.starts[member]
        rows = offset(work.distances, first), offset(work.offsets, first)
        rescan(own, level, queries, step, window, work.chosen, rows[0], rows[1])
        work.firsts[rank] = nearest_in(own[SIZE], rows[0], offset(queries, 4 * LANES))
        fetch(floats_at(templates_at(own, level)[work.firsts[rank]]), width)
    work.nearest[:] = FAR
    for rank, member in enumerate(work.order):
        template = floats_at(templates_at(table[member], level)[work.firsts[rank]])
        at = work.starts[member] + work.firsts[rank]
        if work.distances[at] < FAR / 2:
            found = match(shape, template, width, int(np.rint(work.offsets[at])))[0]
            work.nearest[member] = max(squares + found, 0.0)
    _put_in_order(work)


@lean
def _compare_all(
    bank: Packed, member: int, level: int, shape: Pointer, squares: float, hint: Hint, work: Work
) -> float:
    own, first, lowest = bank.table[member], work.starts[member], FAR
    addresses, step = templates_at(own, level), _step_at(bank.constants, level)
    for number in range(own[SIZE]):
        best = FAR
        for moved in (0, -step, step):
            distance = match(shape, floats_at(addresses[number]), len(bank.axes), moved)[0]
            if distance < best:
                best, work.offsets[first + number] = distance, moved
        work.distances[first + number] = max(squares + best, 0.0)
    for at in range(0, own[SIZE], LANES):
        found = within(own, at, hint, load(work.distances, first + at))
        store(work.distances, first + at, found)
        lowest = min(lowest, least(found))
    return lowest


@lean
def _step_at(constants: Constants, level: int) -> int:
    return min(int(constants.offset_cells + constants.offset_growth * level + 0.5), MARGIN - 4)


@lean
def _put_in_order(work: Work) -> None:
    order, nearest = work.order, work.nearest
    for member in range(len(nearest)):
        at = min(member, len(order))
        while at and nearest[member] < nearest[order[at - 1]]:
            if at < len(order):
                order[at] = order[at - 1]
            at -= 1
        if at < len(order):
            order[at] = member
