"""The recent echoes that a call names by id, track or group."""

from typing import Annotated, Literal, NamedTuple, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from echosphere.arrays import Int64s
from echosphere_client.errors import BadInput
from echosphere_service.review.recent.naming import rows_of_ids, rows_of_tracks, serials_in
from echosphere_service.review.recent.table import EchoTable, Recent
from echosphere_service.wire.document import Name

MAX_NAMED_GROUPS = 100
INSIST = "Make a new class even if it differs from another only in case or spacing."

Kind = Literal["ids", "tracks", "groups"]
_Names = Annotated[list[Name], Field(min_length=1, fail_fast=True)]


class Labelling(BaseModel):
    """One of `ids`, `tracks` and `groups`, and a label for each of its entries."""

    model_config = ConfigDict(strict=True, extra="forbid")

    ids: _Names | None = None
    tracks: _Names | None = None
    groups: Annotated[_Names, Field(max_length=MAX_NAMED_GROUPS)] | None = None
    labels: _Names
    insist: bool = Field(default=False, description=INSIST)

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


class Selection(NamedTuple):
    echoes: EchoTable
    entries: Int64s  # for each echo, the place in the call's list that names it
    missing: list[str | int]


def select(wanted: Labelling, recent: Recent, moment: float, incarnation: int) -> Selection:
    """As of the stamp `moment`: an echo that was accepted later cannot be meant."""
    kind, names = wanted.named
    texts = [str(name) for name in names]
    if len(set(texts)) < len(texts):
        seen: dict[str, int] = {}
        entry = next(at for at, text in enumerate(texts) if seen.setdefault(text, at) != at)
        raise BadInput(f"{kind} lists this twice", entry)
    if kind == "groups":
        serials = (serials_in(token, incarnation, entry) for entry, token in enumerate(texts))
        found = [recent.echoes.rows_of(own).tolist() for own in serials]
    else:
        found = (rows_of_ids if kind == "ids" else rows_of_tracks)(recent, texts, moment)
    entries: dict[int, int] = {}
    for entry, rows in enumerate(found):
        for row in rows:
            if str(wanted.labels[entries.setdefault(row, entry)]) != str(wanted.labels[entry]):
                raise BadInput("this gives an echo a second, different label", entry)
    missing = [name for name, rows in zip(names, found, strict=True) if not rows]
    chosen = np.array(sorted(entries.items()), np.int64).reshape(-1, 2)
    return Selection(recent.echoes.take(chosen[:, 0]), chosen[:, 1], missing)
