"""Recent echoes as storage formats 1 and 2 wrote them, until newer ones have pushed them out."""

from typing import Any

import numpy as np

from echosphere.arrays import Array
from echosphere.container import unpack
from echosphere.recognition.decisions import UNLIKE
from echosphere_client.cursors import Record
from echosphere_service.review.recent import records as now
from echosphere_service.review.recent.records import PREDICTED, SENT, Part, keys_of

_CODES = ("nearest", "rejected", "track_nearest", "track_codes", "negative")
_VALUES = ("p_values", "estimated_aspects", "estimated_snr_db")


def parts_of(records: list[Record], idle_seconds: float) -> list[Part]:
    """Echoes count as accepted when they were decided, and tracks begin where they had paused."""
    parts, seen, stamp = [], dict[int, float](), 0.0
    for cursor, data in records:
        header, arrays = unpack(data)
        if "passed" in header:
            times, entered = arrays["track_times"], arrays["track_entry_times"]
            keys = 2 * arrays["tracks"].view("<u4").astype(np.int64) + np.isnan(entered)
            spans = zip(
                np.diff(arrays["id_ends"], prepend=0), 1e6 * arrays["id_times"], strict=True
            )
            pieces = [b"", b"", arrays["ids"].tobytes(), np.array([*spans], now.SPAN).tobytes()]
        else:
            times, entered = arrays["times"], arrays.get("entry_times", arrays["times"])
            rows = _rows(header, arrays, cursor.offset)
            rows["sources"] = np.where(np.isnan(entered), PREDICTED, SENT)
            keys = keys_of(header["tracks"], rows["sources"])
            header |= {"shape": arrays["profiles"].shape[1:], "aspects": [*arrays["values"][-1]]}
            header["given"] = dict(header)
            pieces = [rows.tobytes(), arrays["profiles"].tobytes(), b"", b""]
        begun = []
        for key, time, entry in zip(keys.tolist(), times.tolist(), entered.tolist(), strict=True):
            moment, pause = (time, 0) if key % 2 else (entry, idle_seconds)
            if abs(moment - seen.get(key, -np.inf)) > pause:
                begun.append((key, 1e6 * time))
            seen[key] = moment
        stamp = max(stamp, 1e6 * np.append(times, arrays.get("id_times", [])).max(initial=0))
        parts.append(Part._make([stamp, header, *pieces, np.array(begun, now.BEGINNING).tobytes()]))
    return parts


def _rows(header: dict[str, Any], arrays: dict[str, Array], end: int) -> Array:
    rows, times = np.zeros(len(arrays["times"]), now.ROW), arrays["times"]
    for name, column in zip(_CODES + _VALUES, [*arrays["codes"], *arrays["values"]], strict=False):
        rows[name] = column
    rows["probabilities"] = rows["track_probabilities"] = np.nan
    rows["reason_codes"] = np.where(rows["rejected"], UNLIKE, -1)
    # One flag stood for both a label and a negative example.
    rows["negative"] &= [label is None for label in header.get("labels") or [None]]
    rows["serials"], rows["versions"] = np.arange(end - len(rows), end), arrays.get("versions", -1)
    rows["accepted"], rows["decided_at"], rows["peaks"] = 1e6 * times, times, 1
    return rows
