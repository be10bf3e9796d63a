"""The bodies of calls on a model, and the shapes that the OpenAPI document shows."""

from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from echosphere import Settings
from echosphere.arrays import Array
from echosphere_service.review.drift import Drift
from echosphere_service.review.labels.selection import Kind
from echosphere_service.wire.decode import one_profile
from echosphere_service.wire.document import Name, Profile


class Updated(BaseModel):
    """The new version, and a summary of what changed."""

    model_config = ConfigDict(extra="allow")
    version: int


class Calibrated(Updated):
    kept: int = Field(description="Echoes that are kept, to be scored again as the model grows.")
    calibration: Literal["none", "estimated", "measured"]
    supported_false_reject_rate: float | None = Field(description="Null without a threshold.")
    warning: str | None = Field(default=None, description="Why no threshold was measured.")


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
    supported_false_reject_rate: float | None = Field(
        description="The setting, or a higher rate if the calibration has too few echoes for it."
    )
    classes: list[dict[str, Any]] = Field(description="Samples, frames and aspect gaps of each.")


class Unlearning(BaseModel):
    """Either the update whose samples are to go, or the class."""

    model_config = ConfigDict(strict=True, extra="forbid")
    version: int | None = Field(default=None, ge=1, le=2**53)
    label: Name | None = None


class Changes(BaseModel):
    """The settings to change, with their new values."""

    model_config = ConfigDict(extra="allow")


class Trade(BaseModel):
    version: int
    false_reject_rate: float = Field(description="As it is set now.")
    trade: list[dict[str, Any]] = Field(description="For each rate, unknown_rejected.")


class RollingBack(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid")
    version: int = Field(ge=0, le=2**53)


class PastUpdate(Updated):
    """With the members that the call was answered with, such as `stored` or `created`."""

    time: float = Field(description="Unix time.")
    kind: str


class History(BaseModel):
    version: int
    oldest: int = Field(description="The oldest version that can be rolled back to or exported.")
    updates: list[PastUpdate] = Field(description="Newest first.")


class Explaining(BaseModel):
    """One of `profile`, `id` and `serial`."""

    model_config = ConfigDict(strict=True, extra="forbid")
    profile: Profile | None = Field(default=None, description="Values, or those of each channel.")
    imaginary: Profile | None = None
    id: Name | None = Field(default=None, description="Of a recent echo.")
    serial: int | None = Field(default=None, ge=0, le=2**53, description="As `/live` gives it.")
    aspect: float | None = Field(default=None, description="A hint, in degrees.")
    cell_metres: float | None = Field(default=None, description="Of `profile`.")

    @model_validator(mode="after")
    def _one(self) -> Self:
        if [self.profile, self.id, self.serial].count(None) != 2:
            raise ValueError("give either a profile or the id of a recent echo")
        if self.imaginary is not None and len(self.imaginary) != len(self.profile or ()):
            raise ValueError("imaginary must be as long as the profile")
        return self

    def values(self) -> Array | None:
        return None if self.profile is None else one_profile(self.profile, self.imaginary)


class Explained(BaseModel):
    model_config = ConfigDict(extra="allow")
    version: int
    label: str | int | None
    nearest: str | int | None
    rejected: bool
    reason: str | None
    probability: float | None
    score: float | None
    p_value: float | None
    threshold: float | None = Field(description="The score below which this echo is rejected.")
    classes: list[dict[str, Any]] = Field(description="The best first.")
    frame: dict[str, Any] | None
    samples: list[dict[str, Any]] = Field(description="The stored ones that it matched.")
    cells: list[dict[str, Any]] = Field(description="Those that disagree most first.")
    served: dict[str, Any] | None = Field(description="A recent echo's decision at the time.")


class NamedCall(BaseModel):
    """A labels call, by the version that it answered with."""

    model_config = ConfigDict(strict=True, extra="forbid")
    version: int | None = Field(
        default=None, ge=1, le=2**53, description="Null means the one made, redone or undone last."
    )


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
    corrected: int = Field(description="Those of them that had another label.")
    repeated: int = Field(description="Echoes that had this label already, and were left alone.")
    created: list[str | int] = Field(description="Classes that are new.")
    missing: list[str | int] = Field(description="Ids or tracks of which nothing is kept.")
    score: Score


class Undone(BaseModel):
    version: int
    undone: int | None = Field(description="Null if there was nothing to undo.")
    removed: int = Field(description="Samples.")


class Redone(BaseModel):
    version: int
    redone: int | None = Field(description="Null if there was nothing to redo.")
    learned: int = Field(description="Echoes.")
    created: list[str | int]


class Group(BaseModel):
    group: str = Field(description="Opaque. Give it to the labels call.")
    echoes: int
    ids: list[str] = Field(description="Of those that have one.")
    tracks: list[str] = Field(description="Those with the most echoes first.")
    taught: dict[str, list[str]] = Field(description="By class, those that were named before.")
    nearest: str | int | None = Field(description="The known class that it is most like.")
    last_seen: float = Field(description="Unix time.")
    profile: list[float] | list[list[float]] = Field(
        description="One of its echoes, in dB below the peak."
    )


class Unknowns(BaseModel):
    version: int
    groups: list[Group] = Field(description="The largest first.")
    smaller_groups: int = Field(description="How many more there are.")


class LabelCall(BaseModel):
    version: int = Field(description="Names the call, also after an undo and a redo.")
    time: float
    kind: Kind
    labels: list[str]
    echoes: int
    tracks: list[str] = Field(description="The first few.")
    ids: list[str] = Field(description="The first few, of a call that gave ids.")
    named: int | None = Field(default=None, description="How many ids, or else tracks, in all.")
    created: list[str | int]
    undone: bool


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
    lessons: list[LabelCall] = Field(description="The latest labels calls, newest first.")
