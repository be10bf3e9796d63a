"""How near a shape is to every template, roughly, and which classes are nearest."""

from typing import NamedTuple

import numpy as np

from echosphere.arrays import Float32s, Int64s
from echosphere.kernels.jit import lean
from echosphere.kernels.simd import Pointer, floats_at, offset
from echosphere.recognition.constants import Constants
from echosphere.recognition.search.class_fit import (
    fetch,
    templates_at,
)
from echosphere.recognition.search.distance import match
from echosphere.recognition.search.packing import FAR, SIZE
from echosphere.recognition.search.shortlist import nearest_in, rule_out, scan
from echosphere.recognition.search.sketches import AXES, sketch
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
    table, query, step = bank.table, work.spare, _step_at(bank.constants, level)
    for at in range(3):
        sketch(offset(shape, (1 - at) * step), bank.axes, offset(query, at * AXES))
    for member in range(len(table)):
        own, first = table[member], work.starts[member]
        distances = offset(work.distances, first)
        least = scan(own, level, query, step, distances, offset(work.offsets, first))
        if bank.exhaustive:
            _compare_all(bank, own, level, shape, squares, first, work)
        if bank.exhaustive or not np.isnan(hint):
            least = rule_out(own, hint, bank.tolerance, distances)
        work.nearest[member] = max(least, 0.0)
    _put_in_order(work)
    if bank.exhaustive:
        return
    # A sketch leaves out detail, so the classes are ordered by their nearest template in full.
    for rank, member in enumerate(work.order):
        distances = offset(work.distances, work.starts[member])
        work.chosen[rank] = nearest_in(table[member, SIZE], distances, query)
        fetch(floats_at(templates_at(table[member], level)[work.chosen[rank]]), len(bank.axes))
    work.nearest[:] = FAR
    for rank, member in enumerate(work.order):
        template = floats_at(templates_at(table[member], level)[work.chosen[rank]])
        at = work.starts[member] + work.chosen[rank]
        if work.distances[at] < FAR / 2:
            found = match(shape, template, len(bank.axes), int(np.rint(work.offsets[at])))[0]
            work.nearest[member] = max(squares + found, 0.0)
    _put_in_order(work)


@lean
def _compare_all(
    bank: Packed, own: Int64s, level: int, shape: Pointer, squares: float, first: int, work: Work
) -> None:
    addresses = templates_at(own, level)
    for number in range(own[SIZE]):
        best, step = FAR, _step_at(bank.constants, level)
        for moved in (0, -step, step):
            distance = match(shape, floats_at(addresses[number]), len(bank.axes), moved)[0]
            if distance < best:
                best, work.offsets[first + number] = distance, moved
        work.distances[first + number] = squares + best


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
