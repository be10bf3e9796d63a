"""What a track remembers between echoes: its current dwell, and its belief about each class."""

from collections.abc import Mapping, MutableMapping
from typing import Any, NamedTuple

import numpy as np

from echosphere.arrays import Array, Float32s, Float64s, Int64s
from echosphere.kernels.jit import compiled
from echosphere.profiles.steps import copy, largest
from echosphere.recognition.constants import SECTORS, STRETCHES, Constants
from echosphere.recognition.search.dwells import (
    JOINS,
    NEW,
    REACH,
    REPEATS,
    add_pulse,
    compare_pulse,
)
from echosphere.recognition.search.nearness import Packed
from echosphere.recognition.search.ranking import Queries
from echosphere.recognition.search.templates import Shaping

TrackMemory = MutableMapping[str, bytes]
AFRESH = max(NEW, JOINS, REPEATS) + 1  # an echo that starts its track

SLOTS = 7  # classes that a track follows
BELIEF = np.dtype(
    [
        ("weight", np.float32),  # of all looks, faded
        ("base", np.float32),  # their weighted sum of scores without the lead
        ("dwell_base", np.float32),  # the mean of that over the latest dwell
        ("rest", np.float32),  # the deficit of any class without a slot
        ("leader", np.uint32),
        ("keys", np.uint32, SLOTS),
        ("deficits", np.uint16, SLOTS * STRETCHES * SECTORS),
    ],
    align=True,
)
# A state is the dwell's fields as float64, the beliefs before and with it, and its mean in bytes.
_TIME, _PULSES, _TOP, _STEP, _FIELDS = range(5)
BELIEFS, MEAN = 8 * _FIELDS, 8 * _FIELDS + 2 * BELIEF.itemsize


class Dwells(NamedTuple):
    """For each echo, its track's dwell with that echo in it."""

    owners: Int64s  # the track's number, or −1
    kinds: Int64s  # AFRESH, NEW, JOINS or REPEATS
    pulses: Int64s
    means: Float32s  # (echoes, length) features


class Tracks:
    """The states of the tracks of one call. A stored state of another layout starts afresh."""

    def __init__(
        self, tracks: list[str], times: Float64s, memory: Mapping[str, bytes], length: int
    ) -> None:
        numbers = {"": -1}
        owners = [numbers.setdefault(track, len(numbers) - 1) for track in tracks]
        self._owners, self._times, self._names = np.array(owners), times, list(numbers)[1:]
        new = bytes(MEAN + length + -(MEAN + length) % 8)
        stored = (memory.get(name, new) for name in self._names)
        joined = bytearray().join(state if len(state) == len(new) else new for state in stored)
        self.states = np.frombuffer(joined, np.uint8).reshape(-1, len(new))

    def gather(self, block: slice, queries: Queries, bank: Packed, idle_seconds: float) -> Dwells:
        owners, features = self._owners[block], queries.features
        counts = np.zeros((2, len(owners)), np.int64)
        dwells = Dwells(owners, counts[0], counts[1], np.empty_like(features))
        states, times = (self.states.view(np.float64), self.states), self._times[block]
        plain = bank.shaping[:], bank.constants[:], dwells[:]
        _gather(*states, times, idle_seconds, features, queries.snr_db, plain)
        return dwells

    def save(self, memory: TrackMemory) -> None:
        for name, state in zip(self._names, self.states, strict=False):
            memory[name] = state.tobytes()


@compiled
def _gather(
    fields: Float64s,
    states: Array,
    times: Float64s,
    idle_seconds: float,
    features: Float32s,
    snr_db: Float32s,
    plain: Any,
) -> None:
    shaping, constants, dwells = Shaping(*plain[0]), Constants(*plain[1]), Dwells(*plain[2])
    length = features.shape[1]
    wrapped = np.empty(length + 2 * REACH, np.float32)
    for row in range(len(features)):
        if dwells.owners[row] < 0:
            continue
        own, stored = fields[dwells.owners[row]], states[dwells.owners[row], MEAN:]
        pulses = 0.0 if times[row] - own[_TIME] > idle_seconds else own[_PULSES]
        if not pulses or not times[row] < own[_TIME]:
            own[_TIME] = times[row]
        mean, top, step = dwells.means[row], np.float32(own[_TOP]), np.float32(own[_STEP])
        for cell in range(length):
            mean[cell] = top - step * np.float32(stored[cell])
        kind, first = compare_pulse(
            features[row], mean, pulses, shaping, snr_db[row], constants, wrapped
        )
        kind = NEW if kind == JOINS and pulses >= constants.dwell_pulses else kind
        dwells.kinds[row] = kind if pulses else AFRESH
        if kind == NEW:
            pulses = 1.0
            copy(wrapped[first : first + length], mean)
        elif kind == JOINS:
            pulses += 1
            add_pulse(wrapped[first:], mean, pulses)
        own[_PULSES] = dwells.pulses[row] = pulses
        if kind != REPEATS:
            top = largest(mean)
            for cell in range(length):
                wrapped[cell] = top - mean[cell]
            step = max(largest(wrapped[:length]), np.float32(1e-9)) / np.float32(255)
            for cell in range(length):
                stored[cell] = np.uint8(np.int32(wrapped[cell] / step + np.float32(0.5)))
            own[_TOP], own[_STEP] = top, step
