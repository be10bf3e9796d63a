"""Steps of a transaction that take samples away, each with the note that says so."""

import hashlib
from contextlib import suppress
from functools import partial
from typing import Any

from echosphere import Recognizer
from echosphere_client.errors import Conflict
from echosphere_service.replication.notes import Kind, Note
from echosphere_service.replication.replica import Draft, Plan, Replica, Step


def unlearning(version: int | None, label: str | int | None) -> Step:
    plan = partial(Recognizer.plan_unlearn, version=version, label=label)
    about = {"update": version} if label is None else {"label": label}
    return partial(_noted, plan, about, "unlearn", version or 0, [] if label is None else [label])


def rolling_back(past: Recognizer, kind: str = "rollback") -> Step:
    plan = partial(Recognizer.plan_restore, earlier=past)
    return partial(_noted, plan, {"kind": kind, "to": past.version}, "rollback", past.version, [])


def importing(replica: Replica, model: Recognizer) -> Step:
    """A model's own export is a rollback, so the late labels that it holds can still be undone."""
    with suppress(Conflict):
        if model.version and _same(past := replica.model_at(model.version), model):
            return rolling_back(past, "import")
    return partial(_noted, lambda current: current.plan_import(model), {}, "import", 0, [])


def _noted(
    plan: Plan, about: dict[str, Any], kind: Kind, version: int, labels: list[Any], draft: Draft
) -> dict[str, Any]:
    answer = draft.add(plan, **about)
    note = Note(kind, version, answer["version"] - 1, answer["version"], labels=labels)
    draft.commit.notes.append(note.to_bytes())
    return answer


def _same(one: Recognizer, other: Recognizer) -> bool:
    return one.describe() == other.describe() and _digest(one) == _digest(other)


def _digest(model: Recognizer) -> bytes:
    digest = hashlib.sha256()
    for piece in model.pieces():
        digest.update(piece)
    return digest.digest()
