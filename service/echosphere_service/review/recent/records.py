"""A batch as a record in the store of recent echoes.

It holds the echoes that are kept, whole. Of the others it holds what keeps a label from going to an
older echo of the same name: a hash of each id, and where each track began. A hash that happens to
match can only make a label report an echo missing.
"""

import zlib
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
import orjson

from echosphere import Decisions
from echosphere.arrays import Array, Float64s, Int64s
from echosphere_client.echoes import Echoes
from echosphere_service.storage.streams import STAMP

# An echo's source is one of these, or else the partition to which a plain XADD added it.
SENT, PREDICTED = -1, -2
# The order of a plain XADD is known to the millisecond, so it may be this much before `accepted`.
PLAIN_MICROSECONDS = 999

# For each column, the member of `Decisions` that it holds, and its type.
_DECIDED = {
    "versions": ("version", "<i8"),
    "nearest": ("nearest_index", "<i2"),
    "rejected": ("rejected", "?"),
    "reason_codes": ("reason_code", "i1"),
    "probabilities": ("probability", "<f4"),
    "p_values": ("p_value", "<f4"),
    "estimated_aspects": ("aspect", "<f4"),
    "estimated_snr_db": ("snr_db", "<f4"),
    "track_nearest": ("track_index", "<i2"),
    "track_probabilities": ("track_probability", "<f4"),
    "track_codes": ("track_code", "i1"),
}
_OWN = {"serials": "<i8", "accepted": "<f8", "sources": "i1", "decided_at": "<f8", "peaks": "<f4"}
ROW = np.dtype(
    [*_OWN.items(), ("negative", "?"), *((name, kind) for name, (_, kind) in _DECIDED.items())]
)
SPAN = np.dtype([("count", "<u4"), ("accepted", "<f8")])  # of ids that were accepted together
BEGINNING = np.dtype([("track", "<i8"), ("accepted", "<f8")])
NO_ROWS = np.empty(0, np.int64)
_COLUMN_BYTES, _HEADER_BYTES, _CLASS_BYTES = 24, 96, 12


class Batch(NamedTuple):
    echoes: Echoes
    decisions: Decisions | None  # None for echoes that became dead letters
    accepted: Float64s  # storage's stamps; infinite for that of the record itself
    sources: Array
    beginnings: list[tuple[Any, float]]  # each track that starts afresh, with its `accepted`
    made_ids: bool = False  # whether the service made every id, so that none is ever used again


class Part(NamedTuple):
    """A record cut into its pieces. Thousands of small ones are joined before any is decoded."""

    stamp: float
    header: dict[str, Any]
    rows: bytes
    profiles: bytes  # float16 as shares of each one's peak, or float32 with a peak of 1
    hashes: bytes  # of the ids of echoes that are not kept
    spans: bytes
    beginnings: bytes


def sizes_of(echoes: Echoes, decisions: Decisions, exact: bool) -> tuple[int, int]:
    """About how many bytes a record takes for each echo that it keeps, and besides."""
    each = (4 if exact else 2) * echoes.profiles[0].size + ROW.itemsize + _COLUMN_BYTES
    return each, _HEADER_BYTES + _CLASS_BYTES * len(decisions.classes)


def encode(batch: Batch, kept: Int64s, serials: Int64s, time: float, exact: bool = False) -> bytes:
    """Empty if there is nothing to say of this batch. Values are rounded, unless `exact`."""
    header: dict[str, Any] = {}
    pieces = [b""] * 5
    if len(kept) and batch.decisions is not None:
        whole = len(kept) == len(batch.echoes)
        echoes = batch.echoes if whole else batch.echoes.take(kept.tolist())
        values = np.abs(echoes.profiles) if echoes.profiles.dtype.kind == "c" else echoes.profiles
        header = {"classes": batch.decisions.classes, "shape": values.shape[1:]}
        header["given"], values = echoes.columns(), values.reshape(len(kept), -1)
        rows = np.empty(len(kept), ROW)
        peaks = np.ones((1, 1)) if exact else np.abs(values).max(axis=1, keepdims=True)
        own = serials, batch.accepted[kept], batch.sources[kept], time, peaks[:, 0]
        for name, column in zip([*_OWN, "negative"], [*own, echoes.negative], strict=True):
            rows[name] = column
        for name, (member, _) in _DECIDED.items():
            column = getattr(batch.decisions, member)
            column = column[kept] if isinstance(column, np.ndarray) and not whole else column
            rows[name] = -1 if column is None else column
        shares = (values / np.where(peaks, peaks, 1)).astype("<f4" if exact else "<f2")
        pieces[:2] = rows.tobytes(), shares.tobytes()
    if batch.echoes.ids and not batch.made_ids and len(kept) < len(batch.echoes):
        others = np.ones(len(batch.echoes), bool)
        others[kept] = False
        pieces[2:4] = hashes_of(batch.echoes.ids)[others].tobytes(), _spans(batch.accepted[others])
    if batch.beginnings:
        tracks, accepted = zip(*batch.beginnings, strict=True)
        beginnings = np.empty(len(tracks), BEGINNING)
        beginnings["track"], beginnings["accepted"] = keys_of(tracks, batch.sources[0]), accepted
        pieces[4] = beginnings.tobytes()
    if not any(pieces):
        return b""
    header["sizes"] = list(map(len, pieces))
    text = orjson.dumps(header, default=np.ndarray.tolist)
    return b"".join([text, b"\n", *pieces])


def delayed(record: bytes, seconds: float) -> bytes:
    """The same, for storing so long after its echoes came."""
    return b'{"delay":%d,%s' % (1e6 * seconds, record[1:])


def part_of(data: bytes) -> Part:
    start = data.index(b"\n", STAMP.size)
    header = orjson.loads(data[STAMP.size : start])
    ends = accumulate(header["sizes"], initial=start + 1)
    return Part(STAMP.unpack_from(data)[0], header, *(data[at:end] for at, end in pairwise(ends)))


def hashes_of(names: Sequence[Any]) -> Array:
    try:
        return np.fromiter(map(zlib.crc32, map(str.encode, names)), "<u4", len(names))
    except TypeError:  # some are integers or None, which is the slower case
        return hashes_of(list(map(str, names)))


def keys_of(tracks: Sequence[Any], sources: Array | int) -> Int64s:
    """A track in a predict call is never the stream's track of that name."""
    return 2 * hashes_of(tracks).astype(np.int64) + np.equal(sources, PREDICTED)


def _spans(accepted: Float64s) -> bytes:
    starts = np.flatnonzero(np.append(True, accepted[1:] != accepted[:-1]))
    spans = np.empty(len(starts), SPAN)
    spans["accepted"], spans["count"] = (
        accepted[starts],
        np.append(starts[1:], len(accepted)) - starts,
    )
    return spans.tobytes()
