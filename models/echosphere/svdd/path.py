"""The exact path from one optimal sphere to the next.

With g = (R² − d²)/2, a sphere is optimal when g ≥ 0 wherever α can rise and g ≤ 0 wherever it can
fall. A sample that breaks this, or is being removed, has its α moved while the boundary set keeps
g = 0 and Σα = 1. Everything is linear in that α up to a breakpoint, where one sample joins or
leaves the boundary set (Cauwenberghs and Poggio 2001; Tax and Laskov 2003).
"""

import math
from typing import cast

import numpy as np

from echosphere.arrays import Bools, Float64s
from echosphere.kernels.jit import compiled
from echosphere.kernels.loops import PRECOMPUTED, Formula
from echosphere.svdd.boundary import (
    ALPHA,
    DIAGONAL,
    LEVEL,
    LIMIT,
    MARGIN,
    SCALE,
    SIZE,
    STEPS,
    Arrays,
    fill_column,
    join,
    leave,
    measure,
)
from echosphere.svdd.factor import solve_backward, solve_forward

# How far g may stray past zero, as a share of the scale, before it counts as a breakpoint. Without
# this slack a copy of a boundary sample would join and leave for ever on rounding alone.
SLACK = 1e-12
_ROUNDING = 1e-12  # relative, in α

# Keeping every other sample optimal along the way is quickest for one update. For a whole batch it
# meets far more breakpoints than letting samples cross and giving each a turn afterwards.
_WATCHED_MOVES = 4

# No sample. A plain −1 is a type of its own to numba, which would compile each callee twice.
_NONE = cast(int, np.int64(-1))


@compiled
def _make_feasible(arrays: Arrays, formula: Formula, count: int, cap: float, full: bool) -> None:
    """Scale α under `cap` and share out what is missing from 1. With `full`, every α is `cap`."""
    values = arrays.values
    largest, kept = 0.0, 0.0
    for i in range(count):
        arrays.slots[i] = -1
        if values[LIMIT, i] > 0.0:
            kept += values[ALPHA, i]
            if values[ALPHA, i] > largest:
                largest = values[ALPHA, i]
    arrays.scalars[SIZE] = 0.0
    arrays.scalars[STEPS] += 1.0
    ratio = cap / largest if largest > 0.0 and (full or largest > cap) else 1.0
    for i in range(count):
        values[ALPHA, i] *= ratio
        values[MARGIN, i] = ratio * values[MARGIN, i] + 0.5 * (ratio - 1.0) * values[DIAGONAL, i]
    missing = 1.0 - ratio * kept
    column = np.empty(count)
    for i in range(count):
        change = values[LIMIT, i] - values[ALPHA, i]
        if full or change <= missing + _ROUNDING * cap:
            values[ALPHA, i] = values[LIMIT, i]
        else:
            change = missing if missing > _ROUNDING * cap else 0.0
            values[ALPHA, i] += change
        if values[LIMIT, i] > 0.0:
            missing -= change
        if abs(change) > _ROUNDING * cap:
            fill_column(arrays, formula, count, i, column)
            for j in range(count):
                values[MARGIN, j] += change * column[j]


@compiled
def _anchor(values: Float64s, count: int, mover: int, sign: float) -> int:
    """With no boundary set only R can move. The first sample it meets that can trade weight."""
    anchor, best = mover, -math.inf
    for i in range(count):
        can_trade = values[ALPHA, i] > 0.0 if sign > 0.0 else values[ALPHA, i] < values[LIMIT, i]
        if values[LIMIT, i] > 0.0 and (can_trade or i == mover) and sign * values[MARGIN, i] > best:
            anchor, best = i, sign * values[MARGIN, i]
    return anchor


@compiled
def _find_rates(
    arrays: Arrays, count: int, column: Float64s, beta: Float64s, rates: Float64s, spare: Float64s
) -> float:
    """Rates, per unit of the moving α, of the boundary α (`beta`), each g and the level."""
    slots, cross, members, carried = arrays.slots, arrays.cross, arrays.members, arrays.carried
    size = int(arrays.scalars[SIZE])
    shortfall, norm = 1.0, 0.0
    for place in range(size):
        shortfall -= carried[0, place] * carried[1, place]
        norm += carried[0, place] * carried[0, place]
    level_rate = shortfall / norm
    for place in range(size):
        beta[place] = -carried[1, place] - level_rate * carried[0, place]
    solve_backward(arrays.factor, size, beta)
    for place in range(size):
        spare[slots[members[place]]] = beta[place]
    for i in range(count):
        rate = 0.0
        if slots[i] < 0:
            rate = column[i] + level_rate
            for slot in range(size):
                rate += cross[i, slot] * spare[slot]
        rates[i] = rate
    return level_rate


@compiled
def _first_to_join(
    values: Float64s, scalars: Float64s, count: int, rates: Float64s, sign: float, step: float
) -> tuple[int, float]:
    """The sample that would cross the sphere within `step`, or −1, and the step that reaches it.

    Samples already on the wrong side are passed over: each has its own turn as the mover.
    """
    slack = SLACK * scalars[SCALE]
    first, with_slack = _NONE, step
    for i in range(count):
        rate, gap = sign * rates[i], values[MARGIN, i] + scalars[LEVEL]
        if rate > 0.0 and values[ALPHA, i] > 0.0 and values[LIMIT, i] > 0.0:
            gap = -gap
        elif rate < 0.0 and values[ALPHA, i] < values[LIMIT, i]:
            rate = -rate
        else:
            continue
        if gap >= -2.0 * slack and gap + slack < with_slack * rate:
            first, with_slack = i, (gap + slack) / rate
            step = gap / rate if gap > 0.0 else 0.0
    return first, step


@compiled
def _move(
    arrays: Arrays, formula: Formula, count: int, mover: int, sign: float, watch: bool
) -> None:
    """Move one α up or down to the boundary or to its bound. Stops early if the factor is full.

    With `watch`, other samples join the boundary set as they reach the sphere.
    """
    values, members, scalars = arrays.values, arrays.members, arrays.scalars
    column, other, beta = np.empty(count), np.empty(count), np.empty(count)
    rates, solved = np.empty(count), arrays.carried[1]
    size = int(scalars[SIZE])
    fill_column(arrays, formula, count, mover, column)
    for place in range(size):
        solved[place] = column[members[place]] + scalars[SCALE]
    solve_forward(arrays.factor, size, solved)
    # Ties could cycle. Past this many breakpoints none may join, so the boundary set only shrinks.
    patience = scalars[STEPS] + 2 * count + 16 if watch else 0.0
    while scalars[SIZE] < len(members):
        size = int(scalars[SIZE])
        scalars[STEPS] += 1.0
        if size == 0:
            joiner = _anchor(values, count, mover, sign)
            if values[LIMIT, joiner] == 0.0:
                return
            scalars[LEVEL] = -values[MARGIN, joiner]
        else:
            level_rate = _find_rates(arrays, count, column, beta, rates, other)
            bound = values[LIMIT, mover] if sign > 0.0 else 0.0
            step, joiner, leaver = sign * (bound - values[ALPHA, mover]), _NONE, _NONE
            gap = -sign * (values[MARGIN, mover] + scalars[LEVEL])
            if values[LIMIT, mover] > 0.0 and rates[mover] > 0.0 and gap < step * rates[mover]:
                step, joiner = gap / rates[mover] if gap > 0.0 else 0.0, mover
            for place in range(size):
                alpha, rate = values[ALPHA, members[place]], sign * beta[place]
                room = values[LIMIT, members[place]] - alpha if rate > 0.0 else alpha
                if room < step * abs(rate):
                    step, joiner, leaver = room / abs(rate) if room > 0.0 else 0.0, _NONE, place
            if scalars[STEPS] < patience:
                own_rate, rates[mover] = rates[mover], 0.0
                first, step = _first_to_join(values, scalars, count, rates, sign, step)
                rates[mover] = own_rate
                if first >= 0:
                    joiner, leaver = first, _NONE
            step *= sign
            scalars[LEVEL] += step * level_rate
            for i in range(count):
                values[MARGIN, i] += step * (rates[i] - level_rate)
            for place in range(size):
                values[ALPHA, members[place]] += step * beta[place]
            values[ALPHA, mover] += step
            if leaver >= 0:
                rose = sign * beta[leaver] > 0.0
                values[ALPHA, members[leaver]] = values[LIMIT, members[leaver]] if rose else 0.0
                leave(arrays, count, leaver, other)
                continue
            if joiner < 0:
                values[ALPHA, mover] = bound
                return
        if joiner == mover:
            join(arrays, count, mover, column, solved, 0.0)
            return
        fill_column(arrays, formula, count, joiner, other)
        for place in range(size):
            beta[place] = other[members[place]] + scalars[SCALE]
        solve_forward(arrays.factor, size, beta)
        join(arrays, count, joiner, other, beta, column[joiner])


@compiled
def settle(arrays: Arrays, formula: Formula, count: int, C: float) -> bool:
    """Reach the optimum over the samples whose limit is above zero, from any feasible α or none.

    False if the boundary set ran out of room: call again with more.
    """
    values, members, scalars = arrays.values, arrays.members, arrays.scalars
    wanted, largest = 0, 0.0
    for i in range(count):
        if values[LIMIT, i] > 0.0:
            wanted += 1
            if values[ALPHA, i] > largest:
                largest = values[ALPHA, i]
    full = C * wanted <= 1.0 + _ROUNDING
    cap = 1.0 / wanted if full else C
    for i in range(count):
        if values[LIMIT, i] > 0.0:
            values[LIMIT, i] = cap
    if full or largest == 0.0 or largest > cap * (1.0 + _ROUNDING):
        _make_feasible(arrays, formula, count, cap, full)
        if full:
            return True
    for place in range(int(scalars[SIZE]) - 1, -1, -1):
        if values[LIMIT, members[place]] == 0.0:
            leave(arrays, count, place, np.empty(count))
    for turn in range(100 * count + 1000):
        mover, sign, worst = _NONE, 0.0, 2.0 * SLACK * scalars[SCALE]
        for i in range(count):
            gap = values[MARGIN, i] + scalars[LEVEL] if values[LIMIT, i] > 0.0 else math.inf
            if arrays.slots[i] < 0:
                if gap > worst and values[ALPHA, i] > 0.0:
                    mover, sign, worst = i, -1.0, gap
                elif -gap > worst and values[ALPHA, i] < values[LIMIT, i]:
                    mover, sign, worst = i, 1.0, -gap
        if mover < 0:
            return True
        if scalars[SIZE] == len(members):
            return False
        _move(arrays, formula, count, mover, sign, turn < _WATCHED_MOVES)
    raise ArithmeticError("the sphere did not settle; is the kernel positive semi-definite?")


@compiled
def squared_radius(values: Float64s, count: int) -> tuple[float, float]:
    """R² and the centre's squared norm αᵀKα.

    The KKT conditions put R between the farthest sample whose α could rise and the nearest whose α
    could fall. Those agree if any α is free. Otherwise R² is midway, or the second if all α are C.
    """
    norm, inside, outside = 0.0, -math.inf, math.inf
    for i in range(count):
        alpha, limit, distance = values[ALPHA, i], values[LIMIT, i], -2.0 * values[MARGIN, i]
        norm += alpha * (values[MARGIN, i] + 0.5 * values[DIAGONAL, i])
        if alpha < limit - _ROUNDING and distance > inside:
            inside = distance
        if alpha > _ROUNDING and distance < outside:
            outside = distance
    radius = norm + (outside if inside == -math.inf else 0.5 * (inside + outside))
    return radius if 0.0 < radius < math.inf else 0.0, norm


@compiled
def move_to(gram: Float64s, alpha: Float64s, held: Bools, wanted: Bools, C: float) -> float:
    """Change `alpha` from the optimum over the rows `held` into that over the rows `wanted`.

    `gram` is their kernel matrix, computed in float64. C below 1/n counts as 1/n. Returns R².
    """
    count = len(alpha)
    room = count + 1
    values, scalars = np.empty((4, count)), np.empty(4)
    slots, members = np.empty(count, np.int64), np.empty(room, np.int64)
    scale = 1e-300
    for i in range(count):
        values[ALPHA, i] = alpha[i] if held[i] else 0.0
        values[LIMIT, i] = 1.0 if wanted[i] else 0.0
        slots[i] = -1
        if (held[i] or wanted[i]) and gram[i, i] > scale:
            scale = gram[i, i]
    scalars[SIZE], scalars[LEVEL], scalars[STEPS], scalars[SCALE] = 0.0, 0.0, 0.0, scale
    cross, factor, carried = np.empty((count, room)), np.empty((room, room)), np.empty((2, room))
    arrays = Arrays(gram, values, slots, cross, members, factor, carried, scalars)
    formula = (PRECOMPUTED, 0.0, 0.0, 0.0)
    measure(arrays, formula, np.int64(0), count)  # type: ignore[arg-type]
    settle(arrays, formula, count, C)
    for i in range(count):
        alpha[i] = values[ALPHA, i] if values[ALPHA, i] > 0.0 else 0.0
    return squared_radius(values, count)[0]
