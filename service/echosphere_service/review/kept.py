"""Recent echoes with the decisions that they got: as a record in storage, and as a table."""

from collections.abc import Sequence
from itertools import chain
from operator import attrgetter
from types import NoneType
from typing import Any, NamedTuple, cast

import numpy as np

from echosphere.arrays import Array, Bools, Float32s, Float64s, Int32s, Int64s
from echosphere.container import pack, unpack
from echosphere.enrolment.groups import track_numbers
from echosphere_client.cursors import Record
from echosphere_client.echoes import Echoes

_METADATA_BYTES = 64
_given = attrgetter("profiles", "ids", "tracks", "labels", "aspects", "negative")
_CODES = ("nearest_index", "rejected", "track_index", "track_code")
_VALUES = ("p_value", "aspect", "snr_db")
columns_of = attrgetter(*_CODES, *_VALUES)


class KeptBatch(NamedTuple):
    """The part of one served batch that is to be kept."""

    time: float
    streamed: bool
    classes: Sequence[str | int]
    echoes: Echoes
    decided: Sequence[Array | None]  # the `columns_of` its decisions


class Kept(NamedTuple):
    """One entry per echo in each column."""

    serials: Int64s  # rising, and the same in every process
    times: Float64s
    profiles: Array  # float16 magnitudes with a peak of 1
    ids: Array  # text, empty where there is none
    tracks: Array  # the same
    aspects: Float32s  # as the producer gave them
    taught: Bools  # came with a label, or as a negative example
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

    def runs(self, idle_seconds: float) -> Int64s:
        """Track numbers. An id that returns after its track has expired may be another target's."""
        numbers = track_numbers(self.tracks.tolist())
        order = np.argsort(numbers, kind="stable")
        afresh = (np.diff(numbers[order]) > 0) | (np.diff(self.times[order]) > idle_seconds)
        numbers[order] = np.append(0, np.cumsum(afresh))
        return numbers


NOTHING_KEPT = Kept(np.empty(0, np.int64), *(np.empty(0, bool) for _ in Kept._fields[1:]))


def bytes_per_echo(cells: int) -> int:
    return 2 * cells + _METADATA_BYTES


def encode(pending: list[KeptBatch]) -> bytes:
    """One record, from pending that agree in their cells and in the model's classes.

    There may be hundreds, of one echo each, so the work goes column by column.
    """
    times, streamed, classes, batches, decided = zip(*pending, strict=True)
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
    labelled = np.repeat(negative, sizes) | [label is not None for label in names(labels)]
    columns = list(map(numbers, zip(*decided, strict=True)))
    codes = [*columns[: len(_CODES)], labelled & np.repeat(streamed, sizes)]
    arrays = {
        "times": np.repeat(times, sizes),
        "profiles": magnitudes.astype(np.float16),
        "codes": np.array(codes, np.int32),
        "values": np.array([*columns[len(_CODES) :], numbers(aspects, np.nan)], np.float32),
    }
    return pack({"classes": classes[0], "ids": names(ids), "tracks": names(tracks)}, arrays)


def decode(record: Record) -> Kept:
    header, arrays = unpack(record.data)
    nearest, rejected, track_nearest, track_codes, taught = arrays["codes"]
    p_values, estimated_aspects, snr_db, aspects = arrays["values"]
    names, end = np.array([*header["classes"], None], object), record.cursor.offset
    return Kept(
        # A record has more bytes than echoes, so these never meet another record's.
        serials=np.arange(end - len(nearest), end),
        times=arrays["times"],
        profiles=arrays["profiles"],
        ids=_texts(header["ids"]),
        tracks=_texts(header["tracks"]),
        aspects=aspects,
        taught=taught > 0,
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
