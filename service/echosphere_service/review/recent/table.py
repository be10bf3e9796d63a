"""The store of recent echoes as one process reads it: a table, and the names beside it."""

from collections.abc import Sequence
from itertools import chain, groupby, repeat
from math import prod
from typing import Any, NamedTuple

import numpy as np

from echosphere import Recognizer
from echosphere.arrays import Array, Float32s, Float64s, Int64s
from echosphere.enrolment.groups import track_numbers
from echosphere_client.echoes import COLUMNS, TEXT_COLUMNS, Echoes
from echosphere_client.errors import BadInput
from echosphere_service.review.recent.records import BEGINNING, ROW, SPAN, Part, keys_of


class EchoTable:
    """Columns by name, with one entry for each echo, in the order of storing.

    There are those of `ROW`, with classes by name, and those of `Echoes`, as the producer gave
    them. Ids and tracks are text, which is empty where there is none.
    """

    def __init__(self, columns: dict[str, Array]) -> None:
        self.columns, self.size = columns, len(columns["serials"])

    def __getattr__(self, name: str) -> Array:
        return self.columns[name]

    def take(self, rows: Array | slice | list[int]) -> "EchoTable":
        return EchoTable({name: column[rows] for name, column in self.columns.items()})

    def rows_of(self, serials: Int64s) -> Int64s:
        """The rows of those of these echoes that are kept."""
        rows = np.flatnonzero(np.isin(self.serials, serials))
        return np.sort(rows[np.unique(self.serials[rows], return_index=True)[1]])

    def alike(self, row: int) -> Int64s:
        """The rows whose profiles have the shape of this one's."""
        return np.flatnonzero([*map(self.shapes[row].__eq__, self.shapes.tolist())])

    def profiles(self) -> Float32s:
        """Of echoes that are all `alike`."""
        values, runs = prod(self.shapes[0]), groupby(self.shares, len)
        parts = [np.frombuffer(b"".join(run), f"<f{size // values}") for size, run in runs]
        shares = np.concatenate(parts).reshape(self.size, -1)
        return np.asarray(shares * self.peaks[:, None]).reshape(self.size, *self.shapes[0])

    def echoes(self, recognizer: Recognizer) -> Echoes:
        """With all that they came with. Those of several lengths are resampled to the model's."""
        given: dict[str, Any] = {}
        for name in COLUMNS:
            if name in TEXT_COLUMNS:
                values = [None if each == "" else each for each in self.columns[name].tolist()]
                given[name] = values if values.count(None) < self.size else None
            elif not np.isnan(self.columns[name]).all():
                given[name] = self.columns[name]
        if len(set(self.shapes.tolist())) == 1:
            return Echoes(self.profiles(), **given)
        rows = [self.take([row]) for row in range(self.size)]
        profiles = [recognizer.resample(row.profiles(), row.cell_metres) for row in rows]
        if len({profile.shape for profile in profiles}) > 1:
            raise BadInput(
                "these echoes differ in length or channels, so no model can learn them together"
            )
        given.pop("cell_metres", None)
        return Echoes(np.concatenate(profiles), **given)


class Names(NamedTuple):
    """What some records say beside their echoes."""

    end: int  # of the last of these records
    hashes: Array  # of ids that were passed over
    span_ends: Int64s  # in `hashes`
    span_accepted: Float64s
    beginnings: Array


class Recent(NamedTuple):
    echoes: EchoTable
    names: tuple[Names, ...] = ()
    ends: Int64s = np.empty(0, np.int64)  # of each record
    stamps: Float64s = np.empty(0)
    # A record that is gone may have named any echo that was accepted before this.
    horizon: float = -np.inf

    def beginnings(self, keys: Int64s) -> Array:
        """Each time that one of these tracks started afresh, in order."""
        data = b"".join(part.beginnings.tobytes() for part in self.names)
        found = np.frombuffer(data, BEGINNING)
        found = found[np.isin(found["track"], keys)]
        return found[found["accepted"].argsort(kind="stable")]

    def runs(self) -> Int64s:
        """A number for each echo, which it shares with the others of its track since that began."""
        tracks = self.echoes.tracks.tolist()
        begun = self.beginnings(keys := keys_of(tracks, self.echoes.sources))
        keys = np.concatenate([begun["track"], keys])
        order = np.lexsort(
            (np.ceil(np.concatenate([begun["accepted"], self.echoes.accepted])), keys)
        )
        runs = np.empty(len(keys), np.int64)
        runs[order] = np.cumsum((order < len(begun)) | (np.diff(keys[order], prepend=-1) != 0))
        return runs[len(begun) :] * len(tracks) + track_numbers(tracks)

    def extended(self, parts: Sequence[Part], ends: list[int], oldest: int) -> "Recent":
        new = _table(parts, ends).columns
        columns = {
            name: np.concatenate([old, new[name]]) for name, old in self.echoes.columns.items()
        }
        echoes = EchoTable(columns).take(slice(columns["ends"].searchsorted(oldest), None))
        names = tuple(each for each in (*self.names, _names(parts, ends[-1])) if each.end >= oldest)
        kept = (all_ends := np.append(self.ends, ends)) >= oldest
        stamps = np.append(self.stamps, [part.stamp for part in parts])[kept]
        return Recent(echoes, names, all_ends[kept], stamps, stamps[0] if oldest > 0 else -np.inf)


def _joined(parts: Sequence[Part], piece: str, kind: np.dtype[Any]) -> tuple[Array, list[int]]:
    """One piece of all parts, with `accepted` as stamps, and how many entries each part gave."""
    pieces = [getattr(part, piece) for part in parts]
    rows = np.frombuffer(bytearray().join(pieces), kind)
    counts = [len(each) // kind.itemsize for each in pieces]
    stamps = np.repeat([part.stamp - part.header.get("delay", 0) for part in parts], counts)
    # Nothing was accepted after its record was written, whatever its entry claims.
    rows["accepted"] = np.minimum(rows["accepted"], stamps)
    return rows, counts


def _table(parts: Sequence[Part], ends: list[int]) -> EchoTable:
    rows, counts = _joined(parts, "rows", ROW)
    columns = {name: rows[name] for name in ROW.names or ()}
    columns["ends"] = np.repeat(np.array(ends, np.int64), counts)
    filled = [(part, count) for part, count in zip(parts, counts, strict=True) if count]

    def objects(values: Any) -> Array:
        return np.fromiter(values, object, len(rows))

    def of_records(member: str) -> Array:
        shared: dict[Any, Any] = {}
        values = ((tuple(part.header[member]), count) for part, count in filled)
        return objects(chain(*(repeat(shared.setdefault(each, each), n) for each, n in values)))

    columns["shapes"], columns["classes"] = of_records("shape"), of_records("classes")
    cut = ((part.profiles, len(part.profiles) // count) for part, count in filled)
    columns["shares"] = objects(
        data[at : at + size] for data, size in cut for at in range(0, len(data), size)
    )
    for name in ("nearest", "track_nearest"):
        pairs = zip(columns["classes"], rows[name].tolist(), strict=True)
        columns[name] = objects(None if index < 0 else classes[index] for classes, index in pairs)
    for name in COLUMNS:
        values = chain(*(part.header["given"].get(name) or [None] * n for part, n in filled))
        if name in ("ids", "tracks"):
            columns[name] = objects("" if each is None else str(each) for each in values)
        else:
            columns[name] = objects(values) if name in TEXT_COLUMNS else np.array([*values], float)
    return EchoTable(columns)


def _names(parts: Sequence[Part], end: int) -> Names:
    hashes = np.frombuffer(b"".join(part.hashes for part in parts), "<u4")
    spans, beginnings = _joined(parts, "spans", SPAN)[0], _joined(parts, "beginnings", BEGINNING)[0]
    return Names(end, hashes, spans["count"].cumsum(dtype=np.int64), spans["accepted"], beginnings)


NOTHING_RECENT = Recent(_table([], []))
