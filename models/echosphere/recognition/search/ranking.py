"""Rank the classes for each echo, from a shortlist or from every stored sample."""

import numpy as np

from echosphere.arrays import Float32s, Float64s, Int32s, Int64s
from echosphere.kernels.alignment import LANES, padded
from echosphere.kernels.jit import as_int, compiled, inlined
from echosphere.kernels.simd import prefetch
from echosphere.recognition.search.class_score import (
    BLENDED,
    CANDIDATE_COLUMNS,
    DISTANCE,
    Matches,
    Work,
    add_candidate,
    class_fit,
    clear_matches,
    empty_matches,
    features_at,
    file_match,
    flat_distance,
    sphere_distance,
    template_distance,
    terms_at,
    work_in,
)
from echosphere.recognition.search.distance import query_room, row_of, set_floors, set_query
from echosphere.recognition.search.packing import (
    NOWHERE,
    PLACES,
    SIZE,
    WEIGHT,
    Packed,
    check_layout,
)
from echosphere.recognition.search.queries import Queries, is_near
from echosphere.recognition.search.shortlist import CANDIDATES, CONTENDERS, shortlist

LEAST_RANKS = 2  # the best class and its rival
_FINALISTS = 3  # the most classes whose candidates are all compared
_HINTED_CONTENDERS = _FINALISTS
# A class whose first candidates are this many times as far as the best class's cannot win.
_OUT_OF_REACH = 2.0
_FIRST_LOOK = 3  # candidates of each contender that decide the finalists
# Cache lines of a candidate that are fetched ahead. The processor follows a longer row itself.
_LINES_AHEAD = 16


def search_shortlist(bank: Packed, queries: Queries, blend: float, ranks: int) -> Matches:
    """The best `ranks` classes. `blend` is the local template's share in a class's fit."""
    scratch = _scratch(bank, queries)
    contenders, places, turns = shortlist(bank, queries)
    matches = empty_matches(len(contenders), max(ranks, _FINALISTS))
    candidates = np.empty((CONTENDERS, CANDIDATES, CANDIDATE_COLUMNS))
    _refine(bank, queries, contenders, places, turns, blend, ranks, scratch, candidates, matches)
    return matches


def search_all(bank: Packed, queries: Queries, blend: float) -> tuple[Matches, Float64s]:
    """Every class, and the log of each echo's cosine to each sphere's centre.

    A frame that the hint rules out has a cosine of zero.
    """
    count = len(queries.floors)
    matches = empty_matches(count, len(bank.starts) - 1)
    cosines = np.full((count, len(bank.table)), -np.inf)
    candidates = np.empty((BLENDED + 1, CANDIDATE_COLUMNS))
    _exhaust(bank, queries, blend, _scratch(bank, queries), candidates, matches, cosines)
    return matches, cosines


def _scratch(bank: Packed, queries: Queries) -> Float32s:
    check_layout(len(bank.axes), queries.features)
    return np.zeros((3, padded(query_room(len(bank.axes), bank.stride))), np.float32)


@inlined
def _begin(bank: Packed, queries: Queries, row: int, scratch: Float32s, matches: Matches) -> Work:
    set_floors(queries.floors[row], bank.cells, scratch[1])
    set_query(row_of(queries.features, row), scratch[1], bank.cells, bank.stride, scratch[0])
    clear_matches(matches, row)
    return work_in(bank, scratch, queries.floors[row])


@inlined
def _fetch(bank: Packed, places: Int32s, first: int, end: int) -> None:
    width = len(bank.axes)
    for at in range(first, end):
        if places[at] != NOWHERE:
            sample = features_at(bank, as_int(places[at]), width)
            prefetch(terms_at(bank, as_int(places[at])), 0)
            for cell in range(0, min(width, _LINES_AHEAD * LANES), LANES):
                prefetch(sample, cell)


@inlined
def _compare(bank: Packed, work: Work, places: Int32s, held: int, end: int, into: Float64s) -> int:
    while held < end and places[held] != NOWHERE:
        add_candidate(bank, work, as_int(places[held]), into, held)
        held += 1
    return held


@compiled
def _refine(
    bank: Packed,
    queries: Queries,
    contenders: Int32s,
    places: Int32s,
    turns: Int64s,
    blend: float,
    ranks: int,
    scratch: Float32s,
    candidates: Float64s,
    matches: Matches,
) -> None:
    held, order = np.empty(CONTENDERS, np.int64), np.empty(CONTENDERS, np.int64)
    none, few, every = as_int(0), as_int(_FIRST_LOOK), as_int(CANDIDATES)
    for row in turns:
        # A hint leaves so few samples in play that their sketches rank the classes well.
        open_to = CONTENDERS if np.isnan(queries.hints[row]) else _HINTED_CONTENDERS
        for at in range(open_to):
            _fetch(bank, places[row, at], none, few)
        work, count = _begin(bank, queries, row, scratch, matches), 0
        while count < min(max(open_to, ranks), CONTENDERS) and contenders[row, count] != NOWHERE:
            held[count] = _compare(bank, work, places[row, count], none, few, candidates[count])
            rank, nearest = count, candidates[count, 0, DISTANCE]
            while 0 < rank < open_to and nearest < candidates[order[rank - 1], 0, DISTANCE]:
                order[rank] = order[rank - 1]
                rank -= 1
            order[rank] = count
            count += 1
        finalists, reach = 0, _OUT_OF_REACH * candidates[order[0], 0, DISTANCE] if count else 0.0
        while finalists < min(count, _FINALISTS):
            if finalists >= LEAST_RANKS and candidates[order[finalists], 0, DISTANCE] > reach:
                break
            finalists += 1
        for rank in range(finalists):
            _fetch(bank, places[row, order[rank]], few, every)
        closest = np.inf
        for rank in range(max(finalists, min(count, ranks))):
            at = order[rank]
            if rank < finalists:
                held[at] = _compare(bank, work, places[row, at], held[at], every, candidates[at])
            found = candidates[at, : held[at]]
            template = template_distance(bank, work, found)
            fit = class_fit(work, sphere_distance(bank, work, found), template, blend)
            if rank < finalists:
                closest = min(closest, template)
            else:
                # Asking for more ranks must not change the first ones.
                fit = min(fit, matches.fits[row, finalists - 1])
            file_match(bank, matches, row, rank, as_int(contenders[row, at]), fit, found)
        matches.explained[row] = 1 - closest / flat_distance(bank, work)


@compiled
def _exhaust(
    bank: Packed,
    queries: Queries,
    blend: float,
    scratch: Float32s,
    candidates: Float64s,
    matches: Matches,
    cosines: Float64s,
) -> None:
    for row in range(len(cosines)):
        work, count, closest = _begin(bank, queries, row, scratch, matches), as_int(0), np.inf
        for member in range(len(bank.starts) - 1):
            held, best = as_int(0), -np.inf
            for frame in range(bank.starts[member], bank.starts[member + 1]):
                if not is_near(bank.table, frame, queries.hints[row], queries.tolerance):
                    continue
                # The sum is kept relative to its largest kernel, which alone would underflow.
                largest, summed = -np.inf, 0.0
                for place in range(frame * PLACES, frame * PLACES + bank.layout[frame, SIZE]):
                    if _is_left_out(queries.left_out, row, place):
                        continue
                    exponent = -work.gamma * add_candidate(bank, work, place, candidates, held)
                    held = min(held + 1, BLENDED)
                    weight = terms_at(bank, place)[WEIGHT]
                    if weight > 0 and exponent > largest:
                        largest, summed = exponent, summed * np.exp(largest - exponent) + weight
                    elif weight > 0:
                        summed += weight * np.exp(exponent - largest)
                cosines[row, frame] = largest + np.log(summed)
                best = max(best, cosines[row, frame])
            if held:
                found = candidates[:held]
                template = template_distance(bank, work, found)
                sphere = -best / work.gamma if best > -np.inf else found[0, DISTANCE]
                fit = class_fit(work, sphere, template, blend)
                file_match(bank, matches, row, count, member, fit, found)
                closest, count = min(closest, template), count + 1
        matches.explained[row] = 1 - closest / flat_distance(bank, work)


@inlined
def _is_left_out(left_out: Int32s, row: int, place: int) -> bool:
    found = False
    for at in range(left_out.shape[1]):
        found |= left_out[row, at] == place
    return found
