"""The echoes that an id, a track or a group means. The order of acceptance settles reuse."""

import base64
import re
import zlib
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from echosphere.arrays import Array, Float64s, Int64s
from echosphere_client.errors import BadInput
from echosphere_service.review.recent.records import (
    PLAIN_MICROSECONDS,
    PREDICTED,
    SENT,
    hashes_of,
    keys_of,
)
from echosphere_service.review.recent.table import Recent

MAX_GROUPED_ECHOES = 4_000
_MADE_ID = re.compile(r"\d+-\d{13,}-\d+-\d+")
_FILTER_MASK = (1 << 20) - 1


def never_reused(ids: Sequence[str | int]) -> bool:
    """Whether the service made all of these ids."""
    return all(_MADE_ID.fullmatch(str(name)) for name in ids)


def rows_of_ids(recent: Recent, ids: list[str], moment: float) -> list[list[int]]:
    """Each id's latest echo, or nothing unless that is kept and is known to be the latest."""
    accepted, sources = recent.echoes.accepted, recent.echoes.sources
    candidates = _rows_by_name(recent, recent.echoes.ids, ids, moment)
    passed = _last_passed(recent, list(candidates), moment).tolist()
    found = {}
    for (name, (*others, row)), rival in zip(candidates.items(), passed, strict=True):
        earliest = accepted[row] - PLAIN_MICROSECONDS * (sources[row] >= 0)
        rival = max([rival, *(accepted[at] for at in others if sources[at] != sources[row])])
        if earliest > max(rival, recent.horizon) or never_reused([name]):
            found[name] = [row]
    return [found.get(name, []) for name in ids]


def rows_of_tracks(recent: Recent, tracks: list[str], moment: float) -> list[list[int]]:
    """Each track since it last started afresh, which may have been with an echo not kept."""
    echoes = recent.echoes
    candidates = _rows_by_name(recent, echoes.tracks, tracks, moment)
    keys = np.array([keys_of(list(candidates), source) for source in (SENT, PREDICTED)]).T
    beginnings = recent.beginnings(keys.ravel())
    began = dict(beginnings[beginnings["accepted"] <= moment].tolist())
    accepted, found = np.ceil(echoes.accepted), {}
    for (name, rows), pair in zip(candidates.items(), keys.tolist(), strict=True):
        runs = []
        for predicted, key in enumerate(pair):
            start = np.ceil(began.get(key, -np.inf))
            own = [row for row in rows if (echoes.sources[row] == PREDICTED) == predicted]
            own = [row for row in own if accepted[row] >= start]
            runs.append((accepted[own[-1]] if own else start, own))
        # A model that was replaced by one of another length starts every track afresh.
        own = max(runs)[1]
        found[name] = [row for row in own if _fit_together(recent, row, own[-1])]
    return [found.get(name, []) for name in tracks]


def group_name(incarnation: int, serials: Int64s) -> str:
    """A group's name lists its echoes. So any process can enrol exactly what the user was shown."""
    numbers = np.append(incarnation, np.diff(serials, prepend=0)).astype("<i8")
    return base64.urlsafe_b64encode(zlib.compress(numbers.tobytes())).decode()


def serials_in(token: str, incarnation: int, row: int) -> Int64s:
    reader = zlib.decompressobj()
    try:
        data = reader.decompress(base64.urlsafe_b64decode(token), 8 * (MAX_GROUPED_ECHOES + 2))
        numbers = np.frombuffer(data, "<i8")
    except (ValueError, zlib.error):
        numbers = np.empty(0, np.int64)
    if not reader.eof or numbers[:1].tolist() != [incarnation]:
        raise BadInput("this is not a group that this model has offered", row)
    return np.cumsum(numbers[1:])


def _fit_together(recent: Recent, row: int, other: int) -> bool:
    echoes = recent.echoes
    return echoes.shapes[row] == echoes.shapes[other] or not np.isnan(echoes.cell_metres[row])


def _rows_by_name(
    recent: Recent, column: Array, names: list[str], moment: float
) -> dict[str, list[int]]:
    """The rows with each name that were accepted by `moment`, oldest first."""
    wanted, accepted = set(names) - {""}, recent.echoes.accepted
    named = np.fromiter(map(wanted.__contains__, column.tolist()), bool)
    rows = np.flatnonzero(named & (accepted <= moment))
    found = defaultdict(list)
    for row in rows[accepted[rows].argsort(kind="stable")].tolist():
        found[column[row]].append(row)
    return found


def _last_passed(recent: Recent, ids: list[str], moment: float) -> Float64s:
    """When the last echo with each id was accepted that is not kept. Minus infinity if none."""
    wanted, places = np.unique(hashes_of(ids), return_inverse=True)
    latest = np.full(len(wanted), -np.inf)
    # There may be millions, and one look-up in a table rules nearly all of them out.
    possible = np.zeros(_FILTER_MASK + 1, bool)
    possible[wanted & _FILTER_MASK] = True
    for part in recent.names:
        rows = np.flatnonzero(possible[part.hashes & _FILTER_MASK])
        found = np.minimum(wanted.searchsorted(part.hashes[rows]), len(wanted) - 1)
        accepted = part.span_accepted[part.span_ends.searchsorted(rows, "right")]
        equal = (wanted[found] == part.hashes[rows]) & (accepted <= moment)
        np.maximum.at(latest, found[equal], accepted[equal])
    return latest[places]
