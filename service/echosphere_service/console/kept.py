"""Recent echoes with the decisions that they got: as a record in storage, and as a table."""

from collections.abc import Iterable
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from echosphere import Decisions
from echosphere.arrays import Array, Bools, Float32s, Float64s, Int32s, Int64s
from echosphere.enrolment.groups import track_numbers
from echosphere.files.container import pack, unpack
from echosphere_client.cursors import Record
from echosphere_client.echoes import Echoes

_METADATA_BYTES = 64


class Sighting(NamedTuple):
    """The part of one served batch that is to be kept."""

    time: float
    echoes: Echoes
    decisions: Decisions
    rows: Int64s | None  # of `decisions`, if `echoes` are not the whole batch
    streamed: bool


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


def encode(sightings: list[Sighting]) -> bytes:
    """One record, from sightings that agree in their cells and in the model's classes."""
    batches = [each.echoes for each in sightings]
    sizes = [len(echoes) for echoes in batches]

    def decided(name: str) -> Array:
        parts = ((getattr(each.decisions, name), each.rows) for each in sightings)
        return joined(
            (part if part is None or rows is None else part[rows]) for part, rows in parts
        )

    def given(name: str) -> list[Any]:
        parts = (getattr(echoes, name) or [None] * len(echoes) for echoes in batches)
        return list(chain.from_iterable(parts))

    def joined(parts: Iterable[Array | None], blank: float = -1) -> Array:
        whole = list(zip(parts, sizes, strict=True))
        if all(part is None for part, _ in whole):
            return np.full(sum(sizes), blank)
        return np.concatenate([np.full(n, blank) if part is None else part for part, n in whole])

    magnitudes = np.abs(np.concatenate([echoes.profiles for echoes in batches]))
    magnitudes /= magnitudes.max(axis=1, keepdims=True)
    labelled = np.array([label is not None for label in given("labels")])
    labelled |= np.repeat([echoes.negative for echoes in batches], sizes)
    taught = labelled & np.repeat([each.streamed for each in sightings], sizes)
    codes = [*map(decided, ("nearest_index", "rejected", "track_index", "track_code")), taught]
    values = [*map(decided, ("p_value", "aspect", "snr_db"))]
    values.append(joined((echoes.aspects for echoes in batches), np.nan))
    header = {"classes": sightings[0].decisions.classes, "ids": given("ids")}
    arrays = {
        "times": np.repeat([each.time for each in sightings], sizes),
        "profiles": magnitudes.astype(np.float16),
        "codes": np.array(codes, np.int32),
        "values": np.array(values, np.float32),
    }
    return pack(header | {"tracks": given("tracks")}, arrays)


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
