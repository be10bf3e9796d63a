"""The recent echoes that a call names by id, track or group."""

import re
from collections.abc import Sequence
from typing import Annotated, Literal, NamedTuple, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from echosphere.arrays import Int64s
from echosphere_client.errors import BadInput
from echosphere_service.review.kept import Kept, runs_of
from echosphere_service.review.passed import Passed, last_times_of_ids, looks_of_tracks
from echosphere_service.review.unknowns import serials_in
from echosphere_service.wire.document import Name

MAX_NAMED_GROUPS = 100
INSIST = "Make a new class even if it differs from another only in case or spacing."
_MADE_ID = re.compile(r"\d+-\d{13,}-\d+-\d+")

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
    echoes: Kept
    entries: Int64s  # for each echo, the place in the call's list that names it
    missing: list[str | int]


def never_reused(ids: Sequence[str | int]) -> bool:
    """Whether the service made all of these ids."""
    return all(_MADE_ID.fullmatch(str(name)) for name in ids)


def select(
    wanted: Labelling, echoes: Kept, passed: Sequence[Passed], idle_seconds: float, incarnation: int
) -> Selection:
    kind, names = wanted.named
    texts = [str(name) for name in names]
    if len(set(texts)) < len(texts):
        seen: dict[str, int] = {}
        entry = next(at for at, text in enumerate(texts) if seen.setdefault(text, at) != at)
        raise BadInput(f"{kind} lists this twice", entry)
    if kind == "groups":
        found = _rows_of_groups(echoes, texts, incarnation)
    elif kind == "tracks":
        found = _rows_of_tracks(echoes, passed, texts, idle_seconds)
    else:
        found = rows_of_ids(echoes, passed, texts)
    entries: dict[int, int] = {}
    for entry, rows in enumerate(found):
        for row in rows:
            if str(wanted.labels[entries.setdefault(row, entry)]) != str(wanted.labels[entry]):
                raise BadInput("this gives an echo a second, different label", entry)
    missing = [name for name, rows in zip(names, found, strict=True) if not rows]
    chosen = np.array(sorted(entries.items()), np.int64).reshape(-1, 2)
    return Selection(echoes.take(chosen[:, 0]), chosen[:, 1], missing)


def rows_of_ids(echoes: Kept, passed: Sequence[Passed], ids: list[str]) -> list[list[int]]:
    """Each id's latest echo, or nothing if that one was not kept."""
    rows = _rows_among(echoes.ids, ids)
    rows = rows[np.argsort(echoes.times[rows], kind="stable")]  # processes store theirs in turns
    latest = dict(zip(echoes.ids[rows].tolist(), rows.tolist(), strict=True))
    times = echoes.times[list(latest.values())]
    for name in np.array(list(latest), object)[last_times_of_ids(passed, list(latest)) >= times]:
        del latest[name]
    return [[latest[name]] if name in latest else [] for name in ids]


def _rows_of_groups(echoes: Kept, tokens: list[str], incarnation: int) -> list[list[int]]:
    serials = (serials_in(token, incarnation, entry) for entry, token in enumerate(tokens))
    return [echoes.rows_of(own).tolist() for own in serials]


def _rows_of_tracks(
    echoes: Kept, passed: Sequence[Passed], tracks: list[str], idle_seconds: float
) -> list[list[int]]:
    """Each track since it last started afresh, which may have been with an echo not kept."""
    rows = _rows_among(echoes.tracks, tracks)
    kept = (echoes.tracks[rows], echoes.times[rows], echoes.entry_times[rows])
    others = looks_of_tracks(passed, list(set(kept[0].tolist())))
    names, times, entry_times = map(np.concatenate, zip(kept, others, strict=True))
    runs = runs_of(names, times, entry_times, idle_seconds)
    order = np.argsort(runs)
    latest = dict(zip(names[order].tolist(), runs[order].tolist(), strict=True))
    members: dict[str, list[int]] = {}
    for row, track, run in zip(rows.tolist(), names.tolist(), runs.tolist(), strict=False):
        if run == latest[track]:
            members.setdefault(track, []).append(row)
    return [members.get(track, []) for track in tracks]


def _rows_among(column: np.ndarray, names: list[str]) -> Int64s:
    wanted = set(names) - {""}
    return np.flatnonzero(np.fromiter(map(wanted.__contains__, column.tolist()), bool))
