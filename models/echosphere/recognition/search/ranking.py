"""Rank the classes for each echo: scan the sketches, then fit the classes that are near."""

from typing import Any, NamedTuple

import numpy as np

from echosphere.arrays import Array, Float32s, Int64s
from echosphere.kernels.alignment import LANES
from echosphere.kernels.jit import as_int, compiled, lean
from echosphere.kernels.simd import Pointer, floats_at, offset
from echosphere.recognition.constants import SECTORS, Constants
from echosphere.recognition.search.class_fit import (
    MOST_NEIGHBOURS,
    class_fit,
    fit_room,
)
from echosphere.recognition.search.distance import LEAST_DISTANCE, start_of
from echosphere.recognition.search.nearness import Packed, Work, measure
from echosphere.recognition.search.packing import ASPECTS, FAR, LEVEL, SIZE
from echosphere.recognition.search.shortlist import choose
from echosphere.recognition.search.templates import (
    MARGIN,
    Shaping,
    level_of,
    set_shape,
    shape_room,
)

_F = np.float32
LEAST_RANKS = 2  # the best class and its rival
RANKS = 6  # the most that are listed: five classes and the negative examples

# What is known of each listed class. With sectors, SECTORS more columns follow: how much worse
# than at its best the class fits in each.
CLASS, COST, DISTANCE, TEMPLATE, ASPECT, UNEXPLAINED, USED_LEVEL, SCATTER, FIRST_SECTOR = range(9)


class Queries(NamedTuple):
    features: Float32s
    snr_db: Float32s
    hints: Float32s  # NaN searches every aspect

    def take(self, rows: Array | slice) -> "Queries":
        return Queries(self.features[rows], self.snr_db[rows], self.hints[rows])


def rank_classes(bank: Packed, queries: Queries, ranks: int, sectors: bool = False) -> Float32s:
    """The best classes of each echo, (echoes, RANKS, columns). CLASS is −1 past the last.

    At least `ranks` are listed if there are so many.
    """
    features, snr_db, hints = queries
    if features.shape[1] != bank.shaping.turns.shape[1] or not features.flags.c_contiguous:
        raise TypeError("these are not C-ordered features of the bank's length")
    matches = np.empty((len(features), RANKS, FIRST_SECTOR + SECTORS * sectors), np.float32)
    fill_matches(plain_bank(bank), features, snr_db, hints, ranks, matches)
    return matches


def plain_bank(bank: Packed) -> tuple[Any, ...]:
    """numba takes microseconds to recognise a named tuple, so the loops are given plain ones."""
    table, axes, shaping, constants, tolerance, exhaustive = bank
    return table, axes, shaping[:], constants[:], tolerance, exhaustive


@compiled
def fill_matches(
    plain: Any,
    features: Float32s,
    snr_db: Float32s,
    hints: Float32s,
    ranks: int,
    matches: Float32s,
) -> None:
    bank = Packed(plain[0], plain[1], Shaping(*plain[2]), Constants(*plain[3]), plain[4], plain[5])
    table, starts = bank.table, np.zeros(len(bank.table) + 1, np.int64)
    for member in range(len(table)):
        starts[member + 1] = starts[member] + (table[member, SIZE] + LANES - 1) // LANES * LANES
    room = shape_room(2 * starts[-1] + fit_room(len(bank.axes)))
    distances = offset(start_of(room), MARGIN)
    listed = min(len(table), int(bank.constants.shortlisted + np.sqrt(len(table))))
    numbers = np.empty(2 * listed + LANES, np.int64)
    work = Work(
        shape_room(len(bank.axes)),
        starts,
        np.empty(len(table), np.float32),
        numbers[:listed],
        numbers[listed : 2 * listed],
        numbers[2 * listed :],
        distances,
        offset(distances, starts[-1]),
        offset(distances, 2 * starts[-1]),
    )
    _rank_rows(bank, features, snr_db, hints, ranks, work, matches)
    room[0] = 0  # a pointer keeps nothing alive, so this holds the array until here


@lean
def _rank_rows(
    bank: Packed,
    features: Float32s,
    snr_db: Float32s,
    hints: Float32s,
    ranks: int,
    work: Work,
    matches: Float32s,
) -> None:
    table, last, noisiest = bank.table, len(bank.shaping.levels) - 1, as_int(0)
    for member in range(len(table)):
        noisiest = max(noisiest, table[member, LEVEL])
    for row in range(len(features)):
        own, hint, found = min(level_of(snr_db[row]), last), np.float64(hints[row]), matches[row]
        # Noise belongs to the pair. All classes are first compared above the noisiest one's, so
        # that none is favoured, and then, if the leaders are far cleaner, above theirs.
        level = min(max(own, noisiest), last)
        while True:
            _rank_one(bank, features[row], level, hint, ranks, work, found)
            if found[0, CLASS] < 0 and not np.isnan(hint):
                hint = np.float64(np.nan)  # no class has been seen from there
                continue
            needed = own
            for rank in range(LEAST_RANKS):
                if found[rank, CLASS] >= 0:
                    needed = max(needed, table[int(found[rank, CLASS]), LEVEL])
            if needed >= level - 1:
                break
            level = needed


@lean
def _rank_one(
    bank: Packed,
    features: Float32s,
    level: int,
    hint: float,
    ranks: int,
    work: Work,
    found: Float32s,
) -> None:
    constants, width, order, nearest = bank.constants, len(bank.axes), work.order, work.nearest
    squares = set_shape(features, bank.shaping, level, work.wrapped)
    shape, least = offset(start_of(work.wrapped), MARGIN), LEAST_DISTANCE * squares + 1e-12
    measure(bank, shape, squares, level, hint, work)
    wanted = min(int(constants.neighbours), MOST_NEIGHBOURS)
    fitted = RANKS if bank.exhaustive else int(constants.contenders)
    reach, worst = np.inf if bank.exhaustive else constants.clear_ratio * nearest[order[0]], -np.inf
    found[:, CLASS], largest = -1, as_int(1)
    for member in range(len(bank.table)):
        largest = max(largest, bank.table[member, SIZE])
    for rank in range(min(len(order), RANKS)):
        member = order[rank]
        contends = rank < LEAST_RANKS or (rank < fitted and nearest[member] <= reach)
        followed = nearest[member] <= constants.track_ratio * nearest[order[0]]
        listed = contends or rank < ranks or (followed and found.shape[1] > FIRST_SECTOR)
        if nearest[member] > FAR / 2 or not listed:
            break
        own, distances = bank.table[member], offset(work.distances, work.starts[member])
        chosen = work.chosen[: choose(own[SIZE], distances, wanted, work.spare, work.chosen)]
        offsets = offset(work.offsets, work.starts[member])
        cost, left, distance, template, aspect, scatter = class_fit(
            own, level, shape, width, least, chosen, offsets, constants, work.spare
        )
        cost += constants.size_weight * np.log(max(own[SIZE] / largest, constants.thinnest))
        # Asking for more ranks must not change the first ones.
        cost = cost if contends else max(cost, worst)
        worst, at = max(worst, cost) if contends else worst, rank
        while at and _F(cost) < found[at - 1, COST]:
            for column in range(found.shape[1]):
                found[at, column] = found[at - 1, column]
            at -= 1
        entry = found[at]
        entry[CLASS], entry[COST], entry[ASPECT] = member, cost, aspect
        entry[DISTANCE], entry[TEMPLATE], entry[SCATTER] = distance, template, scatter
        entry[UNEXPLAINED], entry[USED_LEVEL] = left / (squares + 1e-20), level
        if len(entry) > FIRST_SECTOR:
            _set_sectors(own, distances, distances[chosen[0]], distance, entry[FIRST_SECTOR:])


@lean
def _set_sectors(
    own: Int64s, distances: Pointer, least: float, closest: float, sectors: Float32s
) -> None:
    """Each sector's least distance over the class's. What a sketch leaves out is added to both."""
    aspects, anywhere = floats_at(own[ASPECTS]), _F(FAR)
    sectors[:] = FAR
    for number in range(own[SIZE]):
        if np.isnan(aspects[number]):
            anywhere = min(anywhere, distances[number])
        else:
            at = min(np.uint32(aspects[number] * _F(SECTORS / 360)), np.uint32(SECTORS - 1))
            sectors[at] = min(sectors[at], distances[number])
    for sector in range(SECTORS):
        sectors[sector] = 1 + max(min(sectors[sector], anywhere) - least, 0) / closest
