"""How well an echo fits one class, given its distances to some of that class's samples."""

from typing import NamedTuple

import numpy as np

from echosphere.arrays import Float32s, Float64s, Int32s
from echosphere.kernels.alignment import LANES
from echosphere.kernels.jit import inlined
from echosphere.kernels.simd import (
    Pointer,
    floats_at,
    larger,
    load,
    multiply_add,
    offset,
    splat,
    store,
)
from echosphere.recognition.search.distance import LEAST_DISTANCE, SHIFTS, match, start_of
from echosphere.recognition.search.packing import (
    ASPECT,
    FEATURES,
    PLACES,
    REACH,
    TERMS,
    TERMS_EACH,
    WEIGHT,
    Packed,
)

BLENDED = 8  # nearest samples that form a class's local template
# Shifted samples can outdo the sphere's own centre, so its distance has a floor, in units of 1/γ.
_LEAST_SPHERE_DISTANCE = 0.05
_STRETCH_STEPS = 32  # length of a stretch that slides as one, in shift steps
_SHIFT_SHARE = 0.9  # below 1, so that a distance cannot vanish
_SAME_SIDE_DEGREES = 10.0
# A floor shrinks all distances, so γ grows by this much per unit of the floor's magnitude.
_NARROWING = 12.0

# Columns of a candidate.
PLACE, DISTANCE, SHIFT, SCALE, _TERM = range(5)
CANDIDATE_COLUMNS = 5


class Matches(NamedTuple):
    """The classes that fit each echo best, best first."""

    classes: Int32s  # (echoes, ranks), padded with −1
    fits: Float32s  # (echoes, ranks), higher is better
    distances: Float32s  # (echoes, ranks), to the class's nearest sample
    places: Int32s  # (echoes, ranks), of that sample
    aspects: Float32s  # (echoes, ranks)
    explained: Float32s  # (echoes,): the share of the echo's shape that the best template has


def empty_matches(count: int, ranks: int) -> Matches:
    numbers, values = np.empty((2, count, ranks), np.int32), np.empty((3, count, ranks), np.float32)
    return Matches(
        numbers[0], values[0], values[1], numbers[1], values[2], np.empty(count, np.float32)
    )


class Work(NamedTuple):
    """Scratch rows of one search, each as long as a wrapped query, and its kernel."""

    query: Pointer
    floors: Pointer
    template: Pointer
    width: int
    gamma: float


@inlined
def features_at(bank: Packed, place: int, width: int) -> Pointer:
    return offset(floats_at(bank.layout[place // PLACES, FEATURES]), place % PLACES * width)


@inlined
def terms_at(bank: Packed, place: int) -> Pointer:
    return offset(floats_at(bank.layout[place // PLACES, TERMS]), place % PLACES * TERMS_EACH)


@inlined
def add_candidate(bank: Packed, work: Work, place: int, candidates: Float64s, held: int) -> float:
    """Compare with the sample at `place`, and file it by distance among the `held` candidates.

    The last row of `candidates` is spare: what is pushed there is forgotten.
    """
    sample = features_at(bank, place, work.width)
    distance, shift, scale = match(work.query, sample, work.floors, bank.cells, bank.stride)
    at = min(held, len(candidates) - 1)
    while at and distance < candidates[at - 1, DISTANCE]:
        for column in range(_TERM):
            candidates[at, column] = candidates[at - 1, column]
        at -= 1
    candidates[at, PLACE], candidates[at, DISTANCE] = place, distance
    candidates[at, SHIFT], candidates[at, SCALE] = shift, scale
    return distance


@inlined
def sphere_distance(bank: Packed, work: Work, candidates: Float64s) -> float:
    """−log(cosine to the best sphere's centre) / γ, estimated from the candidates alone.

    Each frame's sum lacks the samples that are not candidates. A second estimate covers for them:
    the kernel to one sample, times that sample's own cosine to the centre.
    """
    nearest, best = candidates[0, DISTANCE], 0.0
    for at in range(len(candidates)):
        place = int(candidates[at, PLACE])
        kernel = np.exp(np.float32(work.gamma * (nearest - candidates[at, DISTANCE])))
        terms = terms_at(bank, place)
        candidates[at, _TERM] = summed = kernel * terms[WEIGHT]
        for earlier in range(at):
            same = int(candidates[earlier, PLACE]) // PLACES == place // PLACES
            summed += same * candidates[earlier, _TERM]
        best = max(best, summed, kernel * terms[REACH])
    return float(nearest - np.log(best) / work.gamma)


@inlined
def class_fit(work: Work, sphere: float, template: float, blend: float) -> float:
    """Minus the log of a weighted geometric mean of the two distances."""
    floored = max(sphere, 0.0) + _LEAST_SPHERE_DISTANCE / work.gamma
    return float(-(1 - blend) * np.log(floored) - blend * np.log(template))


@inlined
def template_distance(bank: Packed, work: Work, candidates: Float64s) -> float:
    """The distance to a weighted mean of the nearest samples, each at its own best shift.

    Averaging takes out the speckle that no single sample shares with the echo. Each stretch of
    the template may also slide a little, as parts of a target do when it turns or pitches.
    """
    template, cells, reach = work.template, bank.cells, SHIFTS * bank.stride
    for at in range(0, work.width + 2 * reach, LANES):
        store(template, at, splat(0))
    for rank in range(min(len(candidates), BLENDED)):
        sample = features_at(bank, int(candidates[rank, PLACE]), work.width)
        weight = splat(_weight(candidates, rank) * candidates[rank, SCALE])
        target = offset(template, int(candidates[rank, SHIFT]))
        for at in range(0, work.width, LANES):
            value = larger(load(sample, at), load(work.floors, at))
            store(target, at, multiply_add(weight, value, load(target, at)))
    for cell in range(2 * reach):
        template[cell] += template[cells + cell]
    squares = distance = np.float32(0)
    for cell in range(cells):
        squares += template[cell] * template[cell]
    scale = np.float32(1) / np.sqrt(squares)
    for cell in range(cells):
        template[cell] *= scale
        distance += (template[cell] - work.query[cell]) ** 2
    length = _STRETCH_STEPS * max(bank.stride, 1)
    for first in range(0, cells - 2, length):
        count = min(length, cells - 2 - first)
        distance -= _due_to_shift(offset(work.query, first), offset(template, first), count)
    return max(float(distance), LEAST_DISTANCE)


@inlined
def _due_to_shift(query: Pointer, template: Pointer, count: int) -> np.float32:
    """The part of the distance over cells 1 to `count` that a small shift would remove."""
    along, slopes = np.float32(0), np.float32(1e-20)
    for cell in range(count):
        slope = query[cell + 2] - query[cell] + template[cell + 2] - template[cell]
        along += slope * (template[cell + 1] - query[cell + 1])
        slopes += slope * slope
    return np.float32(_SHIFT_SHARE) * along * along / slopes


@inlined
def flat_distance(bank: Packed, work: Work) -> float:
    """The distance to a profile without any shape, which is what noise looks like on average."""
    level, distance = np.float32(1 / np.sqrt(bank.cells)), np.float32(0)
    for cell in range(bank.cells):
        distance += (work.query[cell] - level) ** 2
    return max(float(distance), LEAST_DISTANCE)


@inlined
def estimate_aspect(bank: Packed, candidates: Float64s) -> float:
    """A mean over the nearest samples, without those from a mirrored or opposite aspect."""
    anchor, turn, weights = np.nan, 0.0, 0.0
    for rank in range(min(len(candidates), BLENDED)):
        aspect = terms_at(bank, int(candidates[rank, PLACE]))[ASPECT]
        anchor = aspect if np.isnan(anchor) else anchor
        apart = aspect - anchor
        apart -= 360 * np.rint(apart / 360)
        if abs(apart) <= _SAME_SIDE_DEGREES:
            turn += _weight(candidates, rank) * apart
            weights += _weight(candidates, rank)
    mean = anchor + turn / weights
    return float(mean - 360 * np.floor(mean / 360))


@inlined
def file_match(
    bank: Packed, matches: Matches, row: int, rank: int, member: int, fit: float, found: Float64s
) -> None:
    """Put a class among the first `rank` + 1 matches of `row`, by fit. `found` has its samples."""
    while rank and fit > matches.fits[row, rank - 1]:
        copy_match(matches, row, rank - 1, matches, row, rank)
        rank -= 1
    matches.classes[row, rank], matches.fits[row, rank] = member, fit
    matches.distances[row, rank], matches.places[row, rank] = found[0, DISTANCE], found[0, PLACE]
    matches.aspects[row, rank] = estimate_aspect(bank, found)


@inlined
def copy_match(
    source: Matches, row: int, rank: int, target: Matches, to_row: int, to_rank: int
) -> None:
    target.classes[to_row, to_rank] = source.classes[row, rank]
    target.fits[to_row, to_rank] = source.fits[row, rank]
    target.distances[to_row, to_rank] = source.distances[row, rank]
    target.places[to_row, to_rank] = source.places[row, rank]
    target.aspects[to_row, to_rank] = source.aspects[row, rank]


@inlined
def clear_matches(matches: Matches, row: int) -> None:
    for rank in range(matches.classes.shape[1]):
        matches.classes[row, rank], matches.fits[row, rank] = -1, -np.inf
        matches.distances[row, rank] = np.inf


@inlined
def work_in(bank: Packed, scratch: Float32s, floor: float) -> Work:
    step = scratch.shape[1]
    first = start_of(scratch)
    gamma = bank.gamma * (1 + _NARROWING * floor ** (1 / bank.power))
    return Work(first, offset(first, step), offset(first, 2 * step), len(bank.axes), gamma)


@inlined
def _weight(candidates: Float64s, rank: int) -> float:
    return float((candidates[0, DISTANCE] / candidates[rank, DISTANCE]) ** 3)
