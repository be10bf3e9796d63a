"""The bodies of calls on a model, and the shapes that the OpenAPI document shows."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from echosphere import Settings
from echosphere_service.review.drift import Drift
from echosphere_service.review.labelling import Kind
from echosphere_service.wire.document import Name


class Updated(BaseModel):
    """The new version, and a summary of what changed."""

    model_config = ConfigDict(extra="allow")
    version: int


class Listed(BaseModel):
    name: str
    version: int
    partitions: int
    backlog: int = Field(description="Stream entries that wait for a decision or to be learned.")


class Listing(BaseModel):
    models: list[Listed]


class Described(Listed):
    model_config = ConfigDict(extra="allow")
    settings: Settings
    classes: list[dict[str, Any]] = Field(description="Samples, frames and aspect gaps of each.")


class Unlearning(BaseModel):
    """Either the update whose samples are to go, or the class."""

    model_config = ConfigDict(strict=True, extra="forbid")
    version: int | None = Field(default=None, ge=1, le=2**53)
    label: Name | None = None


class Undoing(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid")
    version: int | None = Field(default=None, ge=1, le=2**53, description="Null means the latest.")


class Score(BaseModel):
    """How echoes had been decided, now that their labels are known."""

    echoes: int
    accuracy: float | None = Field(description="The share that was named or new_rejected.")
    named: int
    misnamed: int
    rejected: int
    new_rejected: int = Field(description="Of a class that the model did not know then.")
    new_misnamed: int


class Labelled(BaseModel):
    version: int = Field(description="Of the update, or the current one if nothing was learned.")
    learned: int
    repeated: int = Field(description="Echoes that had a label already, and were left alone.")
    missing: list[str | int] = Field(description="Ids or tracks of which nothing is kept.")
    score: Score


class Undone(BaseModel):
    version: int
    undone: int | None = Field(description="Null if there was nothing to undo.")
    removed: int = Field(description="Samples.")


class Group(BaseModel):
    group: str = Field(description="Opaque. Give it to the labels call.")
    echoes: int
    ids: list[str] = Field(description="Of those that have one.")
    tracks: list[str] = Field(description="Those with the most echoes first.")
    nearest: str | int | None = Field(description="The known class that it is most like.")
    last_seen: float = Field(description="Unix time.")
    profile: list[float] = Field(description="One of its echoes, in dB below the peak.")


class Unknowns(BaseModel):
    version: int
    groups: list[Group] = Field(description="The largest first.")
    smaller_groups: int = Field(description="How many more there are.")


class LabelRecord(BaseModel):
    version: int
    time: float
    kind: Kind
    labels: list[str]
    echoes: int


class Status(BaseModel):
    """Figures of all processes together."""

    time: float
    version: int
    backlog: int
    echoes_per_second: float
    kept_share: float | None = Field(description="Of echoes, that go into the store.")
    latency_seconds: float | None = Field(description="The median over batches.")
    longest_latency_seconds: float | None
    history: dict[str, list[float | None]] = Field(description="By second, oldest first.")
    drift: Drift
    score: Score = Field(description="Of the latest 1,000 echoes with late labels.")
    lessons: list[LabelRecord] = Field(description="The latest that can be undone, newest first.")
