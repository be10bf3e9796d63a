"""What is stored of echoes that are not kept: hashes of their ids and tracks.

A label for an id that has been used again must not reach the earlier echo, just because the later
one was sampled away. A hash that happens to match can only make a label report an echo missing.
"""

import zlib
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from echosphere.arrays import Array, Bools, Float64s, Int32s, Int64s
from echosphere.container import pack

_FILTER_MASK = (1 << 20) - 1


class PassedBatch(NamedTuple):
    """A served batch of which only the rows `kept` go into the store."""

    time: float
    ids: list[Any] | None
    tracks: list[Any] | None
    entry_times: Float64s | None
    kept: Int64s


class Passed(NamedTuple):
    ids: Int32s
    id_ends: Int64s  # where each batch's ids end
    id_times: Float64s  # of each batch
    tracks: Int32s  # each track's last echo since the record before
    track_times: Float64s
    track_entry_times: Float64s


def encode(batches: Sequence[PassedBatch]) -> bytes:
    named = [batch for batch in batches if batch.ids]
    tracked = [batch for batch in batches if batch.tracks]
    passed = Passed(*_passed_ids(named), *_passed_tracks(tracked))
    return pack({"passed": True}, passed._asdict())


def last_times_of_ids(passed: Sequence[Passed], ids: list[str]) -> Float64s:
    """When an echo with each of these ids was last passed over. Minus infinity if never."""
    wanted, places = np.unique(_hashes(ids), return_inverse=True)
    times = np.full(len(wanted), -np.inf)
    for part, rows, found in _matches(passed, "ids", wanted):
        np.maximum.at(times, found, part.id_times[part.id_ends.searchsorted(rows, "right")])
    return times[places]


def looks_of_tracks(passed: Sequence[Passed], tracks: list[str]) -> tuple[Array, Array, Array]:
    """The track, time and entry time of each look at these tracks that was passed over."""
    wanted, places = np.unique(_hashes(tracks), return_inverse=True)
    names: list[list[str]] = [[] for _ in wanted]
    for track, place in zip(tracks, places.tolist(), strict=True):
        names[place].append(track)
    looks = [
        (track, part.track_times[row], part.track_entry_times[row])
        for part, rows, found in _matches(passed, "tracks", wanted)
        for row, place in zip(rows.tolist(), found.tolist(), strict=True)
        for track in names[place]
    ]
    table = np.array(looks, object).reshape(-1, 3)
    return table[:, 0], table[:, 1].astype(float), table[:, 2].astype(float)


def _matches(
    passed: Sequence[Passed], column: str, wanted: Int32s
) -> Iterable[tuple[Passed, Int64s, Int64s]]:
    """Each part's rows that hold one of the rising hashes `wanted`, and which one."""
    # There may be millions, and one look-up in a table rules nearly all of them out.
    possible = np.zeros(_FILTER_MASK + 1, bool)
    possible[wanted & _FILTER_MASK] = True
    for part in passed:
        hashes = getattr(part, column)
        if len(rows := np.flatnonzero(possible[hashes & _FILTER_MASK])):
            found = np.minimum(wanted.searchsorted(hashes[rows]), len(wanted) - 1)
            equal = wanted[found] == hashes[rows]
            yield part, rows[equal], found[equal]


def _passed_ids(batches: list[PassedBatch]) -> tuple[Int32s, Int64s, Float64s]:
    ids, sizes, kept = _end_to_end(batches, [batch.ids or [] for batch in batches])
    ends = np.cumsum(sizes - np.array([len(batch.kept) for batch in batches], np.int64))
    return _hashes(ids)[~kept], ends, np.array([batch.time for batch in batches], np.float64)


def _passed_tracks(batches: list[PassedBatch]) -> tuple[Int32s, Float64s, Float64s]:
    """A track's last look is enough: a pause before any other is also a pause before that."""
    tracks, sizes, kept = _end_to_end(batches, [batch.tracks or [] for batch in batches])
    last = dict(zip(tracks, range(len(tracks)), strict=True))
    last.pop(None, None)
    rows = np.fromiter(last.values(), np.int64, len(last))
    times = np.repeat(np.array([batch.time for batch in batches], np.float64), sizes)
    entry_times = [np.empty(0)] + [
        np.full(size, np.nan) if batch.entry_times is None else batch.entry_times
        for batch, size in zip(batches, sizes.tolist(), strict=True)
    ]
    hashes, rows = _hashes(list(last))[~kept[rows]], rows[~kept[rows]]
    return hashes, times[rows], np.concatenate(entry_times)[rows]


def _end_to_end(
    batches: list[PassedBatch], columns: list[list[Any]]
) -> tuple[list[Any], Int64s, Bools]:
    """One column of all batches, each batch's size, and which of the rows are kept."""
    sizes = np.array(list(map(len, columns)), np.int64)
    kept, starts = np.zeros(sizes.sum(), bool), (np.cumsum(sizes) - sizes).tolist()
    for batch, start in zip(batches, starts, strict=True):
        if len(batch.kept):
            kept[batch.kept + start] = True
    return list(chain.from_iterable(columns)), sizes, kept


def _hashes(names: Sequence[Any]) -> Int32s:
    try:
        checksums = np.fromiter(map(zlib.crc32, map(str.encode, names)), np.uint32, len(names))
    except TypeError:  # some are integers or None, which is the slower case
        return _hashes(list(map(str, names)))
    return checksums.view(np.int32)
