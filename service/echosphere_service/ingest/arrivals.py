"""A read of stream entries, decoded and joined into as few batches as their shapes allow."""

from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, groupby
from operator import attrgetter
from typing import Any

import numpy as np
import orjson

from echosphere.arrays import Array, Float64s, Int64s
from echosphere_client.echoes import COLUMNS, TEXT_COLUMNS, Echoes
from echosphere_client.errors import BadInput, LimitExceeded
from echosphere_client.limits import MAX_ENTRY_BYTES
from echosphere_client.submission import ACCEPTED, SUPERSEDED
from echosphere_service.review.labels.facts import HELD
from echosphere_service.review.recent.records import PLAIN_MICROSECONDS, SENT
from echosphere_service.storage.streams import Entry, entry_position
from echosphere_service.wire.decode import SERIALS, decode, shape_of

_SUFFIXES = [f"-{row}" for row in range(1024)]
_READABLE_BYTES = 1 << 20


@dataclass(slots=True)
class Arrival:
    """Echoes that all have ids, and a value for each in the arrays."""

    echoes: Echoes
    made_ids: bool
    times: Float64s  # of their entries' ids, in seconds
    accepted: Float64s  # storage's stamps, which order echoes across partitions
    sources: Array
    serials: Int64s  # on the training queue

    def take(self, rows: Sequence[int]) -> "Arrival":
        index = np.asarray(rows, dtype=np.intp)
        return Arrival(
            self.echoes.take(rows), self.made_ids, *(each[index] for each in _arrays(self))
        )


_arrays = attrgetter("times", "accepted", "sources", "serials")
Undecoded = list[tuple[Entry, str]]  # each with the reason


def entry_seconds(entry_id: bytes) -> float:
    return entry_position(entry_id)[0] / 1000


def arrivals(partition: int, entries: list[Entry], undecoded: Undecoded) -> list[Arrival]:
    """The echoes in order. Entries that cannot be decoded are added to `undecoded`."""
    if len(entries) == 1:
        return _decode(partition, entries, undecoded)
    decoded: list[Arrival] = []
    for _, run in groupby(entries, lambda entry: shape_of(entry[1])):
        decoded += _decode(partition, list(run), undecoded)
    return [
        _joined(list(alike))
        for _, alike in groupby(decoded, lambda arrival: kind_of(arrival.echoes))
    ]


def _decode(partition: int, run: list[Entry], undecoded: Undecoded) -> list[Arrival]:
    try:
        if sum(map(len, run[0][1].values())) > MAX_ENTRY_BYTES:
            raise LimitExceeded(f"a stream entry is limited to {MAX_ENTRY_BYTES:,} bytes")
        pieces = list(decode([fields for _, fields in run]))
    except BadInput as error:
        if len(run) == 1:
            undecoded.append((run[0], str(error)))
            return []
        return [each for entry in run for each in _decode(partition, [entry], undecoded)]
    rows = sum(map(len, pieces)) // len(run)
    arrays = _origins(partition, run, rows)
    decoded, start, made = [], 0, None
    for echoes in pieces:
        part = slice(start, start := start + len(echoes))
        made_ids = echoes.ids is None
        if echoes.ids is None or None in echoes.ids:
            made = made or _made_ids(partition, run, rows)
            echoes.ids = _filled(echoes.ids, made[part])
        decoded.append(Arrival(echoes, made_ids, *(each[part] for each in arrays)))
    return decoded


def unreadable(partition: int, entry: Entry) -> Arrival:
    """The ids and tracks of an entry that is set aside whole, as far as they can be read."""
    fields, columns = entry[1], []
    for name in ("ids", "tracks"):
        plain = fields.get(TEXT_COLUMNS[name])
        names: list[Any] = [] if plain is None else [plain[:512].decode(errors="replace")]
        with suppress(ValueError, LookupError, TypeError):
            listed = fields[b"json"] if len(fields[b"json"]) < _READABLE_BYTES else b""
            names = [each for each in orjson.loads(listed)[name] if type(each) in (str, int)]
        columns.append(names)
    rows = max(1, *map(len, columns))
    ids, tracks = (names + [None] * (rows - len(names)) for names in columns)
    bare = {name: value for name, value in fields.items() if name == ACCEPTED}
    arrays = _origins(partition, [(entry[0], bare)], rows)
    return Arrival(Echoes(np.empty((rows, 0)), ids, tracks), False, *arrays)


def _origins(partition: int, run: list[Entry], rows: int) -> list[Array]:
    """The arrays of an `Arrival`, for entries of one shape with so many rows each."""
    first, count = run[0][1], len(run) * rows
    milliseconds = np.array([int(at.partition(b"-")[0]) for at, _ in run], np.float64)
    try:
        stamps = np.array([int(fields[ACCEPTED][:16]) for _, fields in run], np.float64)
        source = SENT
    except (KeyError, ValueError):
        stamps, source = 1000 * milliseconds + PLAIN_MICROSECONDS, partition
    accepted, serials = stamps.repeat(rows), np.full(count, HELD)
    if SUPERSEDED in first and len(flags := _end_to_end(run, SUPERSEDED)) == count:
        accepted -= (np.frombuffer(flags, np.uint8) > 0) / 2
    if SERIALS in first and len(data := _end_to_end(run, SERIALS)) == 8 * count:
        serials = np.frombuffer(data, "<i8")
    return [(milliseconds / 1000).repeat(rows), accepted, np.full(count, source, np.int8), serials]


def _end_to_end(run: list[Entry], field: bytes) -> bytes:
    return b"".join([fields[field] for _, fields in run])


def _made_ids(partition: int, run: list[Entry], rows: int) -> list[str]:
    suffixes = _SUFFIXES[:rows]
    suffixes += [f"-{row}" for row in range(len(suffixes), rows)]
    places = [f"{partition}-{entry_id.decode()}" for entry_id, _ in run]
    return [place + suffix for place in places for suffix in suffixes]


def _filled(ids: list[Any] | None, made: list[str]) -> list[Any]:
    if ids is None:
        return made
    return [spare if own is None else own for own, spare in zip(ids, made, strict=True)]


def kind_of(echoes: Echoes) -> Hashable:
    """Batches of one kind can be joined."""
    return (
        echoes.profiles.shape[1:],
        echoes.profiles.dtype,
        echoes.negative,
        echoes.detect,
        echoes.top,
    )


def _joined(alike: list[Arrival]) -> Arrival:
    if len(alike) == 1:
        return alike[0]
    arrays = map(np.concatenate, zip(*map(_arrays, alike), strict=True))
    made_ids = all(arrival.made_ids for arrival in alike)
    return Arrival(joined([arrival.echoes for arrival in alike]), made_ids, *arrays)


def joined(batches: list[Echoes]) -> Echoes:
    sizes = list(map(len, batches))
    columns = {
        name: _joined_column([getattr(each, name) for each in batches], sizes, name in TEXT_COLUMNS)
        for name in COLUMNS
    }
    profiles = np.concatenate([echoes.profiles for echoes in batches])
    return replace(batches[0], profiles=profiles, **columns)


def _joined_column(parts: list[Any], sizes: list[int], text: bool) -> Any:
    if all(part is None for part in parts):
        return None
    blank: Any = None if text else np.nan
    whole = [[blank] * n if part is None else part for part, n in zip(parts, sizes, strict=True)]
    return list(chain.from_iterable(whole)) if text else np.concatenate(whole)
