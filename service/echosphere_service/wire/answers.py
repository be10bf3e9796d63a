"""The library's decisions as JSON."""

import time
from typing import Any, Literal

import numpy as np
import orjson

from echosphere import Decisions
from echosphere.arrays import Float64s
from echosphere.errors import InputError, LimitError, SimilarLabelError
from echosphere.recognition.decisions import REASONS, TRACK_STATES
from echosphere_client.decisions import rows_of
from echosphere_client.errors import BadInput, LimitExceeded, SimilarLabel
from echosphere_service.wire.deciding import Decided

Layout = Literal["rows", "columns"]

_RECORD_ROWS = 1024
_STATES, _REASONS = (*TRACK_STATES, None), (*REASONS, None)


def encode(decided: Decided, layout: Layout) -> bytes:
    """The answer to a call."""
    columns = _columns(decided, [time.time()] * len(decided.echoes))
    if decided.found is not None:
        columns["row"] = decided.found.row
    return laid_out(_head(decided.decisions), columns, layout)


def records_of(decided: Decided, arrived: Float64s) -> list[bytes]:
    """Records for the decision stream, each small enough for a slow reader to hold."""
    echoes, head, columns = decided.echoes, _head(decided.decisions), _columns(decided, arrived)
    rows = _RECORD_ROWS // (1 + echoes.top // 8)
    if len(echoes) <= rows:
        return [laid_out(head, columns, "columns")]
    parts = (slice(start, start + rows) for start in range(0, len(echoes), rows))
    cut = ({name: values[part] for name, values in columns.items()} for part in parts)
    return [laid_out(head, each, "columns") for each in cut]


def laid_out(head: dict[str, Any], columns: dict[str, Any], layout: Layout) -> bytes:
    body = {"columns": columns} if layout == "columns" else {"decisions": rows_of(columns)}
    return orjson.dumps(head | body, default=np.ndarray.tolist, option=orjson.OPT_SERIALIZE_NUMPY)


def _head(decisions: Decisions) -> dict[str, Any]:
    return {"version": decisions.version, "calibration": decisions.calibration}


def _columns(decided: Decided, arrived: Any) -> dict[str, Any]:
    echoes, decisions, found, windows = decided
    names = (*decisions.classes, None)  # index -1 is no class
    nearest = [names[index] for index in decisions.nearest_index.tolist()]
    rejected, times = decisions.rejected.tolist(), echoes.times
    columns = {
        "id": echoes.ids or [None] * len(nearest),
        "track": echoes.tracks or [None] * len(nearest),
        "time": arrived if times is None else np.where(np.isnan(times), arrived, times),
        "label": [None if out else name for name, out in zip(nearest, rejected, strict=True)],
        "nearest": nearest,
        "rejected": rejected,
        "reason": [_REASONS[code] for code in decisions.reason_code.tolist()],
        "probability": decisions.probability,
        "score": decisions.score,
        "p_value": decisions.p_value,
        "aspect": decisions.aspect,
        "snr_db": decisions.snr_db,
    }
    if found is not None:
        columns |= {"window": windows, "cell": found.cell, "length": found.length}
    if decisions.track_index is not None and decisions.track_code is not None:
        columns["track_nearest"] = [names[index] for index in decisions.track_index.tolist()]
        columns["track_probability"] = decisions.track_probability
        columns["track_score"] = decisions.track_score
        columns["track_aspect"] = decisions.track_aspect
        columns["track_state"] = [_STATES[code] for code in decisions.track_code.tolist()]
    if decisions.top_index is not None:
        columns["top_labels"] = np.array(names, dtype=object)[decisions.top_index].tolist()
        columns["top_probabilities"] = decisions.top_probabilities
        columns["top_scores"] = decisions.top_scores
    return columns


def refusal_of(error: InputError, row: int | None) -> BadInput:
    """The library's error as the service's own."""
    if isinstance(error, SimilarLabelError):
        return SimilarLabel(error.cause, row, error.known)
    return (LimitExceeded if isinstance(error, LimitError) else BadInput)(error.cause, row)
