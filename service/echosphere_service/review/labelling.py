"""Learning from echoes that were decided before their labels were known, and taking that back."""

import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from echosphere import Recognizer
from echosphere.arrays import Int64s
from echosphere.errors import InputError
from echosphere_client.errors import BadInput, Conflict
from echosphere_service.replication.replica import Draft
from echosphere_service.review import notes
from echosphere_service.review.kept import Kept
from echosphere_service.review.unknowns import serials_in
from echosphere_service.review.watch import Watch
from echosphere_service.wire.answers import refusal_of
from echosphere_service.wire.document import Name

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


class Selection(NamedTuple):
    echoes: Kept  # all that are kept
    rows: Int64s
    entries: Int64s  # for each row, the place in the call's list that names it
    missing: list[str | int]


def select(watch: Watch, wanted: Labelling) -> Selection:
    watch.tap.store_echoes()
    echoes, (kind, names) = watch.echoes(), wanted.named
    texts = [str(name) for name in names]
    if len(set(texts)) < len(texts):
        seen: dict[str, int] = {}
        entry = next(at for at, text in enumerate(texts) if seen.setdefault(text, at) != at)
        raise BadInput(f"{kind} lists this twice", entry)
    found: Sequence[Sequence[int]]
    if kind == "groups":
        found = _rows_of_groups(echoes, texts, watch.replica.stored.incarnation)
    elif kind == "tracks":
        found = _rows_of_tracks(echoes, texts, watch.replica.recognizer.settings.track_idle_seconds)
    else:
        # A producer may use an id again, and then means the latest echo.
        latest = dict(zip(echoes.ids.tolist(), range(echoes.size), strict=True))
        found = [[latest[text]] if text and text in latest else [] for text in texts]
    entries: dict[int, int] = {}
    for entry, rows in enumerate(found):
        for row in rows:
            if str(wanted.labels[entries.setdefault(row, entry)]) != str(wanted.labels[entry]):
                raise BadInput("this gives an echo a second, different label", entry)
    missing = [name for name, rows in zip(names, found, strict=True) if not rows]
    chosen = np.array(sorted(entries.items()), np.int64).reshape(-1, 2)
    return Selection(echoes, chosen[:, 0], chosen[:, 1], missing)


def _rows_of_groups(echoes: Kept, tokens: list[str], incarnation: int) -> list[list[int]]:
    serials = (serials_in(token, incarnation, entry) for entry, token in enumerate(tokens))
    return [np.flatnonzero(np.isin(echoes.serials, own)).tolist() for own in serials]


def _rows_of_tracks(echoes: Kept, tracks: list[str], idle_seconds: float) -> list[list[int]]:
    """Each track since it last started afresh."""
    wanted, members = set(tracks) - {""}, dict[str, list[int]]()
    rows = np.flatnonzero([track in wanted for track in echoes.tracks.tolist()])
    runs = echoes.take(rows).runs(idle_seconds).tolist()
    latest = dict(zip(echoes.tracks[rows].tolist(), runs, strict=True))
    for row, track, run in zip(rows.tolist(), echoes.tracks[rows].tolist(), runs, strict=True):
        if run == latest[track]:
            members.setdefault(track, []).append(row)
    return [members.get(track, []) for track in tracks]


def teach(watch: Watch, wanted: Labelling, selection: Selection, draft: Draft) -> dict[str, Any]:
    """The step of a transaction. A label committed since the draft began would fence it off."""
    kind, recognizer = wanted.named[0], draft.recognizer
    fresh = ~notes.learned(selection.echoes, watch.standing(recognizer))[selection.rows]
    echoes, entries = selection.echoes.take(selection.rows[fresh]), selection.entries[fresh]
    if kind == "groups" and (selection.missing or not echoes.size):
        raise Conflict("this group has been named already, or its echoes are no longer kept")
    labels = [wanted.labels[entry] for entry in entries]
    texts = [str(label) for label in labels]
    outcomes = np.empty(0, np.int32) if kind == "groups" else notes.outcomes_of(echoes, texts)
    answer = {
        "version": recognizer.version,
        "learned": echoes.size,
        "repeated": len(fresh) - echoes.size,
        "missing": selection.missing,
        "score": notes.score(outcomes),
    }
    if not echoes.size:
        return answer
    given = echoes.profiles.astype(np.float32), labels, echoes.aspects, echoes.tracks
    try:
        answer |= draft.add(lambda current: current.plan_learn(*given))
    except InputError as error:
        entry = None if error.row is None else int(entries[error.row])
        raise refusal_of(error, entry) from None
    version, names = draft.recognizer.version, sorted(set(texts))
    note = notes.Note(kind, version, time.time(), names, echoes.serials, outcomes)
    draft.commit.notes.append(note.to_bytes())
    return answer


def undo(watch: Watch, version: int | None, draft: Draft) -> dict[str, Any]:
    """The step of a transaction. Afterwards its echoes can be labelled again."""
    versions = [record.version for record in watch.standing(draft.recognizer)]
    if version is None and not versions:
        return {"version": draft.recognizer.version, "undone": None, "removed": 0}
    version = versions[-1] if version is None else version
    if version not in versions:
        raise Conflict(f"update {version} is not a late label or enrolment that still stands")
    answer = {"version": draft.recognizer.version, "undone": version, "removed": 0}
    # The update may have held only repeats, or its samples may have gone since.
    with suppress(InputError):
        answer |= draft.add(partial(Recognizer.plan_unlearn, version=version))
    draft.commit.notes.append(notes.undoing(version).to_bytes())
    return answer
