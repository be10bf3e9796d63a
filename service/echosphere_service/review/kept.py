"""Recent echoes with the decisions that they got: as a record in storage, and as a table."""

from collections.abc import Sequence
from itertools import chain
from operator import attrgetter
from types import NoneType
from typing import Any, NamedTuple, cast

import numpy as np

from echosphere.arrays import Array, Bools, Float32s, Float64s, Int32s, Int64s
from echosphere.container import pack
from echosphere.enrolment.groups import track_numbers
from echosphere_client.echoes import Echoes

_METADATA_BYTES = 76
_given = attrgetter("profiles", "ids", "tracks", "labels", "aspects", "negative")
_CODES = ("nearest_index", "rejected", "track_index", "track_code")
_VALUES = ("p_value", "aspect", "snr_db")
columns_of = attrgetter(*_CODES, *_VALUES)


class KeptBatch(NamedTuple):
    """The part of one served batch that is to be kept."""

    time: float
    streamed: bool
    classes: Sequence[str | int]
    version: int
    echoes: Echoes
    entry_times: Float64s | None
    decided: Sequence[Array | None]  # the `columns_of` its decisions


class Kept(NamedTuple):
    """One entry per echo in each column."""

    serials: Int64s  # rising, and the same in every process
    times: Float64s  # when it was decided
    entry_times: Float64s  # when it came onto the stream; NaN over REST, and without a track
    versions: Int32s  # of the model that decided it; -1 in a format 1 record
    profiles: Array  # float16 magnitudes with a peak of 1
    ids: Array  # text, empty where there is none
    tracks: Array  # the same
    aspects: Float32s  # as the producer gave them
    taught: Bools  # came with a label, or as a negative example
    labels: Array  # the label that it came with, or None
    classes: Array  # the set of labels, as text, that the model knew at the time
    nearest: Array
    rejected: Bools
    p_values: Float32s
    estimated_aspects: Float32s
    snr_db: Float32s
    track_nearest: Array
    track_codes: Int32s

    @property
    def size(self) -> int:
        return len(self.serials)

    def take(self, rows: Array | slice) -> "Kept":
        return Kept._make(column[rows] for column in self)

    def rows_of(self, serials: Int64s) -> Int64s:
        """The rows of those of these echoes that are kept."""
        rows = self.serials.searchsorted(serials)
        within = rows < self.size
        return np.unique(rows[within][self.serials[rows[within]] == serials[within]])

    def runs(self, idle_seconds: float) -> Int64s:
        return runs_of(self.tracks, self.times, self.entry_times, idle_seconds)


def runs_of(tracks: Array, times: Float64s, entry_times: Float64s, idle_seconds: float) -> Int64s:
    """A number for each track, and a higher one whenever its id may be another target's.

    That is when the track has expired on the stream, and with every REST call.
    """
    numbers = track_numbers(tracks.tolist())
    order = np.lexsort((times, numbers))
    pauses = np.abs(np.diff(entry_times[order]))
    afresh = np.where(np.isnan(pauses), np.diff(times[order]) > 0, pauses > idle_seconds)
    numbers[order] = np.append(0, np.cumsum(afresh | (np.diff(numbers[order]) > 0)))
    return numbers


NOTHING_KEPT = Kept(*(np.empty(0, bool) for _ in Kept._fields))._replace(
    serials=np.empty(0, np.int64), times=np.empty(0), entry_times=np.empty(0)
)


def bytes_per_echo(cells: int) -> int:
    return 2 * cells + _METADATA_BYTES


def encode(pending: list[KeptBatch]) -> bytes:
    """One record, from batches that agree in their cells and in the model's classes.

    There may be hundreds, of one echo each, so the work goes column by column.
    """
    times, streamed, classes, versions, batches, entry_times, decided = zip(*pending, strict=True)
    profiles, ids, tracks, labels, aspects, negative = zip(*map(_given, batches), strict=True)
    sizes = list(map(len, profiles))

    def names(parts: Sequence[list[Any] | None]) -> list[Any]:
        if not any(parts):
            return [None] * sum(sizes)
        whole = (part or [None] * size for part, size in zip(parts, sizes, strict=True))
        return list(chain.from_iterable(whole))

    def numbers(parts: Sequence[Array | None], blank: float = -1) -> Array:
        kinds = set(map(type, parts))
        if kinds == {NoneType}:
            return np.full(sum(sizes), blank)
        if NoneType in kinds:
            pairs = zip(parts, sizes, strict=True)
            parts = [np.full(size, blank) if part is None else part for part, size in pairs]
        return np.concatenate(cast(Sequence[Array], parts))

    magnitudes = np.abs(np.concatenate(profiles))
    magnitudes /= magnitudes.max(axis=1, keepdims=True)
    # Over REST a label is not learned.
    taught = names(
        [own if on_stream else None for own, on_stream in zip(labels, streamed, strict=True)]
    )
    labelled = np.repeat(negative, sizes) | [label is not None for label in taught]
    columns = list(map(numbers, zip(*decided, strict=True)))
    codes = [*columns[: len(_CODES)], labelled & np.repeat(streamed, sizes)]
    arrays = {
        "times": np.repeat(times, sizes),
        "entry_times": numbers(entry_times, np.nan).astype(np.float64),
        "versions": np.repeat(np.array(versions, np.int32), sizes),
        "profiles": magnitudes.astype(np.float16),
        "codes": np.array(codes, np.int32),
        "values": np.array([*columns[len(_CODES) :], numbers(aspects, np.nan)], np.float32),
    }
    header = {"classes": classes[0], "ids": names(ids), "tracks": names(tracks)}
    return pack(header | {"labels": taught if labelled.any() else None}, arrays)


def decode(header: dict[str, Any], arrays: dict[str, Array], end: int) -> Kept:
    """From an unpacked record that ends at the offset `end`."""
    nearest, rejected, track_nearest, track_codes, taught = arrays["codes"]
    p_values, estimated_aspects, snr_db, aspects = arrays["values"]
    names = np.array([*header["classes"], None], object)
    return Kept(
        # A record has more bytes than echoes, so these never meet another record's.
        serials=np.arange(end - len(nearest), end),
        times=arrays["times"],
        entry_times=arrays.get("entry_times", arrays["times"]),
        versions=arrays.get("versions", np.full(len(nearest), -1, np.int32)),
        profiles=arrays["profiles"],
        ids=_texts(header["ids"]),
        tracks=_texts(header["tracks"]),
        aspects=aspects,
        taught=taught > 0,
        labels=np.array(header.get("labels") or [None] * len(nearest), object),
        classes=np.full(len(nearest), frozenset(map(str, header["classes"])), object),
        nearest=names[nearest],
        rejected=rejected > 0,
        p_values=p_values,
        estimated_aspects=estimated_aspects,
        snr_db=snr_db,
        track_nearest=names[track_nearest],
        track_codes=track_codes,
    )


def _texts(names: list[Any]) -> Array:
    return np.array(["" if name is None else str(name) for name in names], object)
