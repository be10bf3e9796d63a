"""The shapes and examples that the OpenAPI document shows.

Routes read their own bodies, which is several times quicker than letting FastAPI do it.
"""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from echosphere.limits import MAX_CHANNELS, MAX_CLASSES
from echosphere_client.echoes import DTYPES
from echosphere_client.limits import MAX_ROWS
from echosphere_service.wire.document import EchoDocument

RAW = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}

_NOSE_HEAVY = [0.1, 0.2, 3.0, 1.0, 0.6, 0.3, 0.1, 0.1]
_TWIN_PEAK = [0.1, 2.0, 0.2, 0.1, 0.2, 2.1, 0.2, 0.1]
UNLABELLED = {"profiles": [_NOSE_HEAVY], "ids": ["pulse-1"], "tracks": ["track-7"]}
LABELLED = {"profiles": [_NOSE_HEAVY, _TWIN_PEAK], "labels": ["jet", "prop"], "aspects": [10, 95]}


class Error(BaseModel):
    error: str = Field(description="A code, such as bad_input or backlog_full.")
    detail: str = Field(description="The row, if there is one, and the cause.")
    cause: str
    row: int | None = Field(description="Counted from zero.")


class Decision(BaseModel):
    id: str | int | None
    track: str | int | None
    time: float = Field(description="As given, or else when the echo arrived, in Unix seconds.")
    label: str | int | None = Field(description="Null if rejected.")
    nearest: str | int | None = Field(description="Null if the model is empty.")
    rejected: bool
    reason: Literal["unlike", "too_noisy", "aspect_not_covered", "negative", "no_model"] | None
    probability: float | None = Field(description="Of the nearest class, among the known ones.")
    score: float | None = Field(description="Higher fits better.")
    p_value: float | None
    aspect: float | None
    snr_db: float | None
    track_nearest: str | int | None = None
    track_probability: float | None = None
    track_score: float | None = None
    track_aspect: float | None = None
    track_state: Literal["undecided", "recognized", "unknown"] | None = None
    top_labels: list[str | int | None] = []
    top_probabilities: list[float | None] = []
    top_scores: list[float | None] = []


class Detection(Decision):
    row: int = Field(description="The place of its window in the call.")
    window: str | int | None = Field(description="The window's id. Its own is `window@cell`.")
    cell: int = Field(description="Its centre in the window.")
    length: int = Field(description="The cells over which it stands out.")


class Decided(BaseModel):
    version: int
    calibration: Literal["none", "estimated", "measured"]
    decisions: list[Decision] = Field(default=[], description="With layout=rows.")
    columns: dict[str, list[Any]] = Field(default={}, description="With layout=columns.")


class Detected(Decided):
    decisions: list[Detection] = Field(default=[], description="With layout=rows.")  # type: ignore[assignment]


class Accepted(BaseModel):
    ids: list[str | int] = Field(description="Each echo's id, in the order sent.")
    created: list[str | int] = Field(default=[], description="With labels: the new classes.")


class Letters(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid")
    cursors: list[str] | None = Field(default=None, description="Null means every dead letter.")


def json_body(kind: type[BaseModel], example: dict[str, Any]) -> dict[str, Any]:
    content = {"schema": kind.model_json_schema(), "example": example}
    return {"requestBody": {"content": {"application/json": content}}}


def _for_raw_body(name: str, description: str, **schema: Any) -> dict[str, Any]:
    return {"name": name, "in": "query", "description": f"Binary: {description}", "schema": schema}


def echo_body(example: dict[str, Any]) -> dict[str, Any]:
    operation = json_body(EchoDocument, example)
    operation["requestBody"]["content"] |= RAW
    operation["requestBody"]["required"] = True
    operation["parameters"] = [
        _for_raw_body("dtype", "the little-endian type.", enum=[name.decode() for name in DTYPES]),
        _for_raw_body("rows", "how many profiles.", type="integer", minimum=1, maximum=MAX_ROWS),
        _for_raw_body("channels", "in each row.", type="integer", minimum=1, maximum=MAX_CHANNELS),
        _for_raw_body("json_bytes", "length of the JSON before the values.", type="integer"),
        _for_raw_body("id", "the id of a single echo.", type="string"),
        _for_raw_body("track", "one track for every row.", type="string"),
        _for_raw_body("sensor", "one sensor for every row.", type="string"),
        _for_raw_body("label", "one label for every row.", type="string"),
        _for_raw_body("aspect", "one aspect for every row.", type="number"),
        _for_raw_body("snr_db", "one SNR for every row.", type="number"),
        _for_raw_body("time", "one time for every row, in seconds.", type="number"),
        _for_raw_body("cell_metres", "one cell size for every row.", type="number"),
        _for_raw_body("detect", "the rows are long windows.", type="boolean"),
        _for_raw_body("negative", "learn as none of the classes.", type="boolean"),
        _for_raw_body("top", "best classes to list.", type="integer", maximum=MAX_CLASSES),
    ]
    return operation
