"""A track may see its target a little longer or shorter than the samples do.

Elevation foreshortens a profile, and another build of a type has another length. One look cannot
tell that from another class, but a track must keep to one stretch, and so it can.
"""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from echosphere.arrays import Float32s, Int64s
from echosphere.kernels.jit import compiled, lean
from echosphere.recognition.constants import SECTORS, STRETCHES, Constants
from echosphere.recognition.search.ranking import (
    CLASS,
    COST,
    FIRST_SECTOR,
    RANKS,
    USED_LEVEL,
    Queries,
)

_F = np.float32
_LOBES = 4


def over_stretches(
    looks: Queries,
    matches: Float32s,
    rank: Callable[[Queries], Float32s] | None,
    constants: Constants,
) -> Float32s:
    """`matches` of centred looks, with each class at its best stretch.

    From FIRST_SECTOR on, a class then has its excess cost at each stretch and in each sector.
    """
    close = matches[:, 1, COST] - matches[:, 0, COST] < constants.stretch_below_lead
    close &= (matches[:, 1, CLASS] >= 0) & (matches[:, 0, USED_LEVEL] <= constants.stretch_levels)
    rows = np.flatnonzero(close & (rank is not None))
    others = matches[:0]
    if rank is not None and len(rows):
        sides = looks.take(rows.repeat(STRETCHES - 1))
        taps = _taps(looks.features.shape[1], constants.stretch)
        _stretch(looks.features, rows, *taps, sides.features)
        others = rank(sides)
    merged = np.empty((len(matches), RANKS, FIRST_SECTOR + STRETCHES * SECTORS), np.float32)
    _merge(matches, rows, others, constants[:], merged)
    return merged


@lru_cache(maxsize=16)
def _taps(length: int, stretch: float) -> tuple[Int64s, Float32s]:
    """The cells and weights, (2, length, taps), that make a centred look longer and shorter.

    The windowed sinc is long, as one that smoothed noise would favour every stretch.
    """
    factors = np.array([1 + stretch, 1 / (1 + stretch)])[:, None, None]
    places = length // 2 + (np.arange(length)[:, None] - length // 2) / factors
    cells = np.floor(places).astype(np.int64) + np.arange(1 - _LOBES, _LOBES + 1)
    weights = np.sinc(cells - places) * np.sinc((cells - places) / _LOBES)
    return cells % length, (weights / weights.sum(axis=2, keepdims=True)).astype(np.float32)


@compiled
def _stretch(
    features: Float32s, rows: Int64s, cells: Int64s, weights: Float32s, into: Float32s
) -> None:
    for at in range(len(into)):
        source, side = features[rows[at // 2]], at % 2
        for cell in range(len(source)):
            value = _F(0)
            for tap in range(2 * _LOBES):
                value += weights[side, cell, tap] * source[np.uint64(cells[side, cell, tap])]
            into[at, cell] = value


@compiled
def _merge(
    matches: Float32s, rows: Int64s, others: Float32s, plain: tuple[float, ...], merged: Float32s
) -> None:
    constants, taken = Constants(*plain), 0
    for row in range(len(matches)):
        if taken < len(rows) and rows[taken] == row:
            lists = matches[row], others[2 * taken], others[2 * taken + 1]
            _merge_one(lists, constants.stretch, constants, merged[row])
            taken += 1
        else:
            _merge_one((matches[row], matches[row], matches[row]), 0.0, constants, merged[row])


@lean
def _merge_one(
    lists: tuple[Float32s, ...], stretch: float, constants: Constants, merged: Float32s
) -> None:
    # A longer profile has more cells to differ in, which is no sign of a worse fit.
    longer, price = np.log(1 + stretch), constants.stretch_price
    prices, count = (_F(0), _F(price - longer), _F(price + longer)), 0
    for side in range(STRETCHES if stretch else 1):
        for entry in lists[side]:
            if entry[CLASS] < 0:
                break
            cost, at = entry[COST] + prices[side], 0
            while at < count and merged[at, CLASS] != entry[CLASS]:
                at += 1
            if at == count < RANKS:
                count += 1
            elif cost >= merged[min(at, RANKS - 1), COST]:
                continue
            at = min(at, RANKS - 1)
            while at and cost < merged[at - 1, COST]:
                for column in range(FIRST_SECTOR):
                    merged[at, column] = merged[at - 1, column]
                at -= 1
            for column in range(FIRST_SECTOR):
                merged[at, column] = entry[column]
            merged[at, COST] = cost
    for rank in range(count, RANKS):
        merged[rank, CLASS] = -1
    for rank in range(count):
        for side in range(STRETCHES):
            found, excess = lists[side], merged[rank, FIRST_SECTOR + side * SECTORS :]
            at = 0
            while at < RANKS - 1 and found[at + 1, CLASS] >= 0:
                if found[at, CLASS] == merged[rank, CLASS]:
                    break
                at += 1
            # A class that is not listed at this stretch fits no better there than the last.
            listed = found[at, CLASS] == merged[rank, CLASS]
            worse = max(found[at, COST] + prices[side] - merged[rank, COST], _F(0))
            pull, ratios = _F(2 * constants.aspect_weight * listed), found[at, FIRST_SECTOR:]
            for sector in range(SECTORS):
                # The first term of the logarithm's series, which is bounded and vectorises.
                excess[sector] = worse + pull * (ratios[sector] - _F(1)) / (ratios[sector] + _F(1))
