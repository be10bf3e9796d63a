"""The library's decisions as JSON."""

from typing import Any, Literal

import numpy as np
import orjson

from echosphere import Decisions
from echosphere.errors import InputError, LimitError
from echosphere.recognition.decisions import TRACK_STATES
from echosphere_client.decisions import rows_of
from echosphere_client.echoes import Echoes
from echosphere_client.errors import BadInput, LimitExceeded

Layout = Literal["rows", "columns"]

_STATES = (*TRACK_STATES, None)


def encode(echoes: Echoes, decisions: Decisions, layout: Layout) -> bytes:
    head = {"version": decisions.version, "calibration": decisions.calibration}
    return laid_out(head, _columns(echoes, decisions), layout)


def laid_out(head: dict[str, Any], columns: dict[str, Any], layout: Layout) -> bytes:
    body = {"columns": columns} if layout == "columns" else {"decisions": rows_of(columns)}
    return orjson.dumps(head | body, default=np.ndarray.tolist, option=orjson.OPT_SERIALIZE_NUMPY)


def _columns(echoes: Echoes, decisions: Decisions) -> dict[str, Any]:
    names = (*decisions.classes, None)  # index -1 is no class
    nearest = [names[index] for index in decisions.nearest_index.tolist()]
    rejected = decisions.rejected.tolist()
    columns = {
        "id": echoes.ids or [None] * len(nearest),
        "track": echoes.tracks or [None] * len(nearest),
        "label": [None if out else name for name, out in zip(nearest, rejected, strict=True)],
        "nearest": nearest,
        "rejected": rejected,
        "score": decisions.score,
        "p_value": decisions.p_value,
        "aspect": decisions.aspect,
        "snr_db": decisions.snr_db,
    }
    if decisions.track_index is not None and decisions.track_code is not None:
        columns["track_nearest"] = [names[index] for index in decisions.track_index.tolist()]
        columns["track_score"] = decisions.track_score
        columns["track_state"] = [_STATES[code] for code in decisions.track_code.tolist()]
    if decisions.top_index is not None:
        columns["top_labels"] = np.array(names, dtype=object)[decisions.top_index].tolist()
        columns["top_scores"] = decisions.top_scores
    return columns


def refusal_of(error: InputError, row: int | None) -> BadInput:
    """The library's error as the service's own."""
    return (LimitExceeded if isinstance(error, LimitError) else BadInput)(error.cause, row)
