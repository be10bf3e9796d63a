"""Steps of a transaction that take samples away, each with the note that says so."""

import hashlib
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from echosphere import Recognizer
from echosphere.errors import InputError
from echosphere_client.errors import Conflict
from echosphere_service.replication.replica import Draft, Replica, Step
from echosphere_service.review.labels.facts import NO_OUTCOME, RELEASED, Note, facts
from echosphere_service.review.labels.store import LabelStore, shelve
from echosphere_service.storage.streams import NOTES


def unlearn(
    store: LabelStore, version: int | None, label: str | int | None, draft: Draft
) -> dict[str, Any]:
    """A class goes whole. An update's sample stays while it also stands for another's echoes."""
    recognizer, ledger = draft.recognizer, store.ledger()
    about: dict[str, Any] = {"update": version} if label is None else {"label": label}
    # The samples that a redo brings back are still those of its call.
    version = {n.version: n.subject for n in ledger.notes if n.kind == "redo"}.get(
        version or 0, version
    )
    note = Note("unlearn", recognizer.version + 1, version or 0, about)
    after = ledger.after(note)
    try:
        update = recognizer.plan_unlearn(version, label)
    except InputError:
        if label is not None or len(after.current) == len(ledger.current):
            raise
        update = recognizer.plan_unlearn(ids=[])  # all of its echoes were near copies
    own = update.removed_ids
    spared = own[after.holds(own) & (label is None)]
    leaving = np.union1d(np.setdiff1d(own, spared), ledger.released_by(after))
    if not np.array_equal(leaving, own):
        update = recognizer.plan_unlearn(ids=leaving)
    gone = recognizer.samples_among(leaving[ledger.may_want_back(leaving)])
    shelve(draft.commit, note.version, gone)
    ids = np.append(gone.ids, spared)
    released = facts(len(ids), serial=RELEASED, sample=ids, version=note.version, owned=True)
    draft.commit.add(NOTES, note.stating(released).to_bytes())
    return draft.add(lambda _: update, **about)


def roll_back(past: Recognizer, kind: str, draft: Draft) -> dict[str, Any]:
    answer = draft.add(partial(Recognizer.plan_restore, earlier=past), kind=kind, to=past.version)
    draft.commit.add(NOTES, Note("rollback", answer["version"], past.version).to_bytes())
    return answer


def importing(replica: Replica, store: LabelStore, model: Recognizer) -> Step:
    """A model's own export is a rollback, so the late labels that it holds can still be undone."""
    with suppress(Conflict):
        if model.version and _same(past := replica.model_at(model.version), model):
            return partial(roll_back, past, "import")
    return partial(_replace, store, model)


def _replace(store: LabelStore, model: Recognizer, draft: Draft) -> dict[str, Any]:
    """An echo keeps its label if the other model has its very sample, but the calls are gone."""
    ledger, update = store.ledger(), draft.recognizer.plan_import(model)
    held = draft.recognizer.samples_among(ledger.current["sample"]).ids
    kept = ledger.current[np.isin(ledger.current["sample"], np.setdiff1d(held, update.removed_ids))]
    kept["version"], kept["outcome"] = update.version, NO_OUTCOME
    kept["owned"] = ledger.owns(kept["sample"])
    draft.commit.add(NOTES, Note("import", update.version).stating(kept).to_bytes())
    return draft.add(lambda _: update)


def _same(one: Recognizer, other: Recognizer) -> bool:
    return one.describe() == other.describe() and _digest(one) == _digest(other)


def _digest(model: Recognizer) -> bytes:
    digest = hashlib.sha256()
    for piece in model.pieces():
        digest.update(piece)
    return digest.digest()
