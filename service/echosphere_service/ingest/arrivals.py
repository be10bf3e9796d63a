"""A read of stream entries, decoded and joined into as few batches as their shapes allow."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import chain, groupby
from typing import Any

import numpy as np

from echosphere.arrays import Float64s
from echosphere_client.echoes import COLUMNS, TEXT_COLUMNS, Echoes
from echosphere_client.errors import BadInput, LimitExceeded
from echosphere_client.limits import MAX_ENTRY_BYTES
from echosphere_service.ingest.dead_letters import entry_letter
from echosphere_service.storage.streams import Entry, Letter, entry_position
from echosphere_service.wire.decode import decode, shape_of

_SUFFIXES = [f"-{row}" for row in range(1024)]


@dataclass(slots=True)
class Arrival:
    """Echoes that all have ids. `times` are those of their entries' ids, in seconds."""

    echoes: Echoes
    times: Float64s
    made_ids: bool

    def take(self, rows: Sequence[int]) -> "Arrival":
        times = self.times[np.asarray(rows, dtype=np.intp)]
        return Arrival(self.echoes.take(rows), times, self.made_ids)


def entry_seconds(entry_id: bytes) -> float:
    return entry_position(entry_id)[0] / 1000


def arrivals(partition: int, entries: list[Entry], dead_letters: list[Letter]) -> list[Arrival]:
    """The echoes in order. Entries that cannot be decoded are added to `dead_letters`."""
    if len(entries) == 1:
        return _decode(partition, entries, dead_letters)
    decoded: list[Arrival] = []
    for _, run in groupby(entries, lambda entry: shape_of(entry[1])):
        decoded += _decode(partition, list(run), dead_letters)
    return [
        _joined(list(alike))
        for _, alike in groupby(decoded, lambda arrival: kind_of(arrival.echoes))
    ]


def _decode(partition: int, run: list[Entry], dead_letters: list[Letter]) -> list[Arrival]:
    try:
        if sum(map(len, run[0][1].values())) > MAX_ENTRY_BYTES:
            raise LimitExceeded(f"a stream entry is limited to {MAX_ENTRY_BYTES:,} bytes")
        pieces = list(decode([fields for _, fields in run]))
    except BadInput as error:
        if len(run) == 1:
            dead_letters.append(entry_letter(partition, run[0], str(error), sound=False))
            return []
        return [each for entry in run for each in _decode(partition, [entry], dead_letters)]
    rows = sum(map(len, pieces)) // len(run)
    milliseconds = np.array([int(at.partition(b"-")[0]) for at, _ in run], np.float64)
    times = np.repeat(milliseconds / 1000, rows)
    decoded, start, made = [], 0, None
    for echoes in pieces:
        part = slice(start, start := start + len(echoes))
        made_ids = echoes.ids is None
        if echoes.ids is None or None in echoes.ids:
            made = made or _made_ids(partition, run, rows)
            echoes.ids = _filled(echoes.ids, made[part])
        decoded.append(Arrival(echoes, times[part], made_ids))
    return decoded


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
        echoes.profiles.shape[1],
        echoes.profiles.dtype,
        echoes.negative,
        echoes.detect,
        echoes.top,
    )


def _joined(alike: list[Arrival]) -> Arrival:
    if len(alike) == 1:
        return alike[0]
    times = np.concatenate([arrival.times for arrival in alike])
    made_ids = all(arrival.made_ids for arrival in alike)
    return Arrival(joined([arrival.echoes for arrival in alike]), times, made_ids)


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
