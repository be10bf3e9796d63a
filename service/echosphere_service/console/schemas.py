"""The bodies of the console's calls, and the shapes that the OpenAPI document shows."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from echosphere_service.console.drift import Drift
from echosphere_service.ingest.document import Name

MAX_NAMED_GROUPS = 100

Kind = Literal["ids", "tracks", "groups"]
_Names = Annotated[list[Name], Field(min_length=1, fail_fast=True)]


class Labelling(BaseModel):
    """One of `ids`, `tracks` and `groups`, and a label for each of its entries."""

    model_config = ConfigDict(strict=True, extra="forbid")

    ids: _Names | None = None
    tracks: _Names | None = None
    groups: Annotated[_Names, Field(max_length=MAX_NAMED_GROUPS)] | None = None
    labels: _Names

    @property
    def named(self) -> tuple[Kind, list[str | int]]:
        return self._given()[0]

    def _given(self) -> list[tuple[Kind, list[str | int]]]:
        kinds: tuple[Kind, ...] = ("ids", "tracks", "groups")
        return [(kind, names) for kind in kinds if (names := getattr(self, kind))]

    @model_validator(mode="after")
    def _paired(self) -> Self:
        if len(self._given()) != 1:
            raise ValueError("give one of ids, tracks and groups")
        kind, names = self.named
        if len(names) != len(self.labels):
            raise ValueError(f"{len(self.labels)} labels for {len(names)} {kind}")
        return self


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


class Lesson(BaseModel):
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
    lessons: list[Lesson] = Field(description="The latest that can be undone, newest first.")


class Live(BaseModel):
    time: float
    decisions: list[dict[str, Any]] = Field(description="The latest that are kept, newest first.")
    tracks: list[dict[str, Any]]
    waterfall: dict[str, Any] | None = Field(description="`levels` is base64, a byte a pixel.")
    echo: dict[str, Any] | None = Field(description="The latest, and its nearest stored sample.")
