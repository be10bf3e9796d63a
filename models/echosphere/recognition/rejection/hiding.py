"""The stored samples that are hidden from an echo while it serves to calibrate."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from echosphere.arrays import Array, Float32s, Int32s
from echosphere.recognition.model.bank import Bank
from echosphere.recognition.model.geometry import features_of
from echosphere.recognition.model.samples import Samples
from echosphere.recognition.search.distance import shift_distances
from echosphere.recognition.search.packing import NOWHERE, PLACES

_MOST_HIDDEN = 48
# Distances are in class spacings. An echo this close to a stored one is the same echo.
_SAME_ECHO = 0.01
# A sample and its neighbouring pulses, which a new pass would not find.
_PULSES, _PULSES_WITHIN = 3, 0.7
# The many pulses of one dwell share an aspect. Without one, they arrived together and are alike:
# within this distance or, as noise moves them all apart, this many times the nearest one's.
_DWELL_DEGREES = 0.05
_DWELL_ARRIVALS, _DWELL_WITHIN, _DWELL_RATIO = 32, 0.6, 1.5


class _Nearest(NamedTuple):
    """For the echoes `rows` of one class, that class's nearest samples, nearest first."""

    rows: Array
    places: Array
    distances: Float32s
    aspects: Float32s
    ids: Array


def hide_copies(bank: Bank, magnitudes: Float32s, classes: Array) -> Int32s:
    """For echoes of a separate recording, which the model may have learned since."""
    hidden = np.full((len(classes), _MOST_HIDDEN), NOWHERE, np.int32)
    for near in _nearest(bank, magnitudes, classes):
        _put(hidden, near, near.distances <= _SAME_ECHO)
    return _trimmed(hidden)


def hide_own_pass(bank: Bank, samples: Samples, classes: Array) -> tuple[Int32s, Float32s]:
    """For stored samples. Also each one's distance to the nearest sample that is left."""
    hidden = np.full((len(classes), _MOST_HIDDEN), NOWHERE, np.int32)
    left = np.empty(len(classes), np.float32)
    for near in _nearest(bank, samples.magnitudes, classes):
        aspects, ids = samples.aspects[near.rows, None], samples.ids[near.rows, None]
        nearest = near.distances[:, :2].max(axis=1, keepdims=True)
        alike = near.distances <= np.maximum(_DWELL_WITHIN, _DWELL_RATIO * nearest)
        together = alike & (np.abs(near.ids - ids) <= _DWELL_ARRIVALS)
        chosen = np.where(
            np.isnan(aspects), together, abs(near.aspects - aspects) <= _DWELL_DEGREES
        )
        # A class that is all one dwell has nothing else to be compared with.
        chosen[chosen.all(axis=1)] = False
        chosen[:, :_PULSES] |= near.distances[:, :_PULSES] <= _PULSES_WITHIN
        _put(hidden, near, chosen)
        left[near.rows] = np.where(chosen, np.inf, near.distances).min(axis=1)
    return _trimmed(hidden), left


def _nearest(bank: Bank, magnitudes: Float32s, classes: Array) -> Iterator[_Nearest]:
    features, packed = features_of(bank.space.settings, magnitudes)[0], bank.packed
    spacing = np.float32(bank.space.geometry.scale.spacing)
    for member in np.unique(classes).tolist():
        rows, frames = np.flatnonzero(classes == member), bank.frames_of(bank.labels[member])
        numbered = enumerate(frames.values(), packed.starts[member])
        places = np.concatenate([at * PLACES + np.arange(f.samples.size) for at, f in numbered])
        own = np.concatenate([frame.features for frame in frames.values()])
        aspects = np.concatenate([frame.samples.aspects for frame in frames.values()])
        ids = np.concatenate([frame.samples.ids for frame in frames.values()])
        distances = shift_distances(features[rows], own, packed.cells, packed.stride) / spacing
        order = distances.argsort(axis=1)[:, :_MOST_HIDDEN]
        distances = np.take_along_axis(distances, order, 1)
        yield _Nearest(rows, places[order], distances, aspects[order], ids[order])


def _put(hidden: Int32s, near: _Nearest, chosen: Array) -> None:
    hidden[near.rows, : chosen.shape[1]] = np.where(chosen, near.places, NOWHERE)


def _trimmed(hidden: Int32s) -> Int32s:
    """Without the columns that no echo needs, as the search reads them all for each block."""
    width = (hidden != NOWHERE).sum(axis=1).max()
    return np.ascontiguousarray(np.sort(hidden, axis=1)[:, hidden.shape[1] - width :])
