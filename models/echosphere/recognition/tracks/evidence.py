"""Evidence that builds up over the looks of a track.

A track holds a weighted mean score for each of a few classes. A look counts by how much it
differs from the track's recent ones, and old looks fade, so a repeated echo never weighs more than
one look and a track can follow a change of target.
"""

from collections.abc import MutableMapping
from typing import NamedTuple

import numpy as np

from echosphere.arrays import Array, Float32s, Float64s, Int32s, Int64s
from echosphere.kernels.jit import compiled, inlined
from echosphere.recognition.rejection.p_values import Verdicts

TrackMemory = MutableMapping[str, bytes]
UNDECIDED, RECOGNIZED, UNKNOWN = range(3)

_FADE = 0.85  # of all evidence, per look
# Looks whose signatures differ by this share of the class spacing count as independent.
_INDEPENDENT_SPACINGS = 0.05
# The rest are in spreads: a known echo's median score less the 5% quantile.
_LOWEST_SCORE, _HIGHEST_SCORE = -3.0, 3.0  # of one look, from the rejection threshold
_LARGEST_DEFICIT = 2.0  # of a class behind the look's best
_RECOGNIZED_ABOVE = 1.0  # summed scores, from the threshold
_UNKNOWN_BELOW = -1.5
_LEAD_NEEDED = 0.75  # summed, over the second class

RANKS_USED = 2  # classes of each look
_SLOTS = 6
_RECENT = 6
SIGNATURE_SIZE = 24
# A state is a row of float64: these fields, then the keys and credits of the classes in its slots,
# then the recent signatures as float32.
_TIME, _LOOKS, _WEIGHT, _SUM, _KEYS = range(5)
_CREDITS = _KEYS + _SLOTS
_SIGNATURES = _CREDITS + _SLOTS
_LENGTH = _SIGNATURES + _RECENT * SIGNATURE_SIZE // 2
_NEW = bytes(8 * _LENGTH)


class Scales(NamedTuple):
    threshold: float
    spread: float
    spacing: float
    idle_seconds: float
    calibrated: bool


class TrackVerdicts(NamedTuple):
    nearest: Int32s
    score: Float32s
    code: Array


def no_track_verdicts(count: int) -> TrackVerdicts:
    nothing = np.full(count, np.nan, np.float32)
    return TrackVerdicts(np.full(count, -1, np.int32), nothing, np.full(count, -1, np.int8))


def signatures_of(features: Float32s, cells: int) -> Float32s:
    """Low harmonics' magnitudes, which depend on neither shift nor gain nor the model's version."""
    harmonics = np.abs(np.fft.rfft(features[:, :cells])[:, : SIGNATURE_SIZE + 1])
    signatures = np.zeros((len(features), SIGNATURE_SIZE), np.float32)
    signatures[:, : harmonics.shape[1] - 1] = harmonics[:, 1:] / harmonics[:, :1]
    return signatures


def follow(
    tracks: list[str],
    times: Float64s,
    signatures: Float32s,
    verdicts: Verdicts,
    class_keys: Int64s,
    scales: Scales,
    memory: TrackMemory,
) -> TrackVerdicts:
    """Each track's verdict as of each echo. `memory` is brought up to date."""
    numbers = {"": -1}
    owners = np.array([numbers.setdefault(track, len(numbers) - 1) for track in tracks], np.int64)
    names = list(numbers)[1:]
    stored = (memory.get(name, _NEW) for name in names)
    joined = bytearray().join(state if len(state) == len(_NEW) else _NEW for state in stored)
    states = np.frombuffer(joined, np.float64).reshape(len(names), _LENGTH)
    result = no_track_verdicts(len(tracks))
    recent = states.view(np.float32)
    _follow(owners, times, signatures, verdicts, class_keys, scales, states, recent, result)
    for name, state in zip(names, states, strict=True):
        memory[name] = state.tobytes()
    return result


@compiled
def _follow(
    owners: Int64s,
    times: Float64s,
    signatures: Float32s,
    verdicts: Verdicts,
    class_keys: Int64s,
    scales: Scales,
    states: Float64s,
    recent: Float32s,
    result: TrackVerdicts,
) -> None:
    for row in range(len(owners)):
        if owners[row] < 0:
            continue
        state = states[owners[row]]
        if times[row] - state[_TIME] > scales.idle_seconds:
            for at in range(_SIGNATURES):
                state[at] = 0
        if not state[_LOOKS] or not times[row] < state[_TIME]:
            state[_TIME] = times[row]
        past = recent[owners[row], 2 * _SIGNATURES :]
        novelty = _novelty(signatures[row], past, int(state[_LOOKS]), scales.spacing)
        # At the least weight, a repeated look just makes up for what fades.
        weight = 1 - _FADE + _FADE * novelty
        _add_look(state, weight, verdicts, row, class_keys, scales)
        _decide(state, class_keys, scales, result, row)


@inlined
def _novelty(signature: Float32s, past: Float32s, looks: int, spacing: float) -> float:
    novelty = 1.0
    for look in range(min(looks, _RECENT)):
        distance = 0.0
        for at in range(SIGNATURE_SIZE):
            distance += 2 * (signature[at] - past[look * SIGNATURE_SIZE + at]) ** 2
        novelty = min(novelty, distance / (_INDEPENDENT_SPACINGS * spacing))
    for at in range(SIGNATURE_SIZE):
        past[looks % _RECENT * SIGNATURE_SIZE + at] = signature[at]
    return novelty


@inlined
def _add_look(
    state: Float64s, weight: float, verdicts: Verdicts, row: int, keys: Int64s, scales: Scales
) -> None:
    """A class's credit is 1 where it is the look's best, and falls to 0 at the largest deficit."""
    score = (verdicts.score[row] - scales.threshold) / scales.spread
    score = min(max(score, _LOWEST_SCORE), _HIGHEST_SCORE) if scales.calibrated else score
    state[_LOOKS] += 1
    state[_WEIGHT] = _FADE * state[_WEIGHT] + weight
    state[_SUM] = _FADE * state[_SUM] + weight * score
    for slot in range(_SLOTS):
        state[_CREDITS + slot] *= _FADE
    for rank in range(min(verdicts.classes.shape[1], RANKS_USED)):
        if verdicts.classes[row, rank] < 0:
            break
        key, chosen = keys[verdicts.classes[row, rank]], 0
        for slot in range(_SLOTS):
            if state[_KEYS + slot] == key:
                chosen = slot
                break
            chosen = slot if state[_CREDITS + slot] < state[_CREDITS + chosen] else chosen
        else:
            state[_KEYS + chosen], state[_CREDITS + chosen] = key, 0
        deficit = (verdicts.score[row] - verdicts.scores[row, rank]) / scales.spread
        state[_CREDITS + chosen] += weight * max(1 - deficit / _LARGEST_DEFICIT, 0)


@inlined
def _decide(state: Float64s, keys: Int64s, scales: Scales, result: TrackVerdicts, row: int) -> None:
    leader, credit, second = -1, 0.0, 0.0
    for slot in range(_SLOTS):
        own = state[_CREDITS + slot]
        if own > second:
            # A class that has been unlearned since is passed over.
            for member in range(len(keys)):
                if keys[member] == state[_KEYS + slot]:
                    if own > credit:
                        leader, credit, second = member, own, credit
                    else:
                        second = own
                    break
    summed = state[_SUM] - _LARGEST_DEFICIT * (state[_WEIGHT] - credit)
    code = UNDECIDED
    if scales.calibrated and summed <= _UNKNOWN_BELOW:
        code = UNKNOWN
    elif scales.calibrated and summed >= _RECOGNIZED_ABOVE:
        code = RECOGNIZED if _LARGEST_DEFICIT * (credit - second) >= _LEAD_NEEDED else UNDECIDED
    result.nearest[row], result.code[row] = leader, code
    result.score[row] = scales.threshold + scales.spread * summed / state[_WEIGHT]
