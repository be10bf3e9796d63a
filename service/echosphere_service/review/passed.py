"""What is stored of echoes that are not kept: hashes of their ids and tracks.

A label for an id that has been used again must not reach the earlier echo, just because the later
one was sampled away. A hash that happens to match can only make a label report an echo missing.
"""

import zlib
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from echosphere.arrays import Array, Float64s, Int32s, Int64s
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
    tracks: Int32s  # each track's last echo in a batch
    track_times: Float64s
    track_entry_times: Float64s


def encode(batches: Sequence[PassedBatch]) -> bytes:
    named = [batch for batch in batches if batch.ids]
    sizes = np.array([len(batch.ids or ()) for batch in named], np.int64)
    starts = (np.cumsum(sizes) - sizes).tolist()
    kept = [
        batch.kept + start for batch, start in zip(named, starts, strict=True) if len(batch.kept)
    ]
    ids = _hashes([name for batch in named for name in batch.ids or ()])
    looks = [look for batch in batches if batch.tracks for look in _last_looks(batch)]
    tracks, times, entry_times = zip(*looks, strict=True) if looks else ((), (), ())
    passed = Passed(
        np.delete(ids, np.concatenate(kept)) if kept else ids,
        np.cumsum(sizes - np.array([len(batch.kept) for batch in named], np.int64)),
        np.array([batch.time for batch in named], np.float64),
        _hashes(tracks),
        np.array(times, np.float64),
        np.array(entry_times, np.float64),
    )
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


def _last_looks(batch: PassedBatch) -> list[tuple[Any, float, float]]:
    tracks, times, kept = batch.tracks or [], batch.entry_times, set(batch.kept.tolist())
    return [
        (track, batch.time, np.nan if times is None else times[row])
        for track, row in dict(zip(tracks, range(len(tracks)), strict=True)).items()
        if row not in kept and track is not None
    ]


def _hashes(names: Sequence[Any]) -> Int32s:
    checksums = map(zlib.crc32, map(str.encode, map(str, names)))
    return np.fromiter(checksums, np.uint32, len(names)).view(np.int32)
