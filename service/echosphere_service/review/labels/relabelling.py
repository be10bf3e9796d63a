"""Labels calls, their undo and their redo. Each function is the step of a transaction.

Each writes a note, and then makes one update of the difference: the samples that nothing holds any
longer leave, and those of the labels that now count are learned or come back from the shelf.
"""

import time
from typing import Any

import numpy as np

from echosphere.arrays import Array, Int64s
from echosphere.errors import InputError
from echosphere.recognition.learning.update import Update
from echosphere.recognition.model.samples import StoredSamples
from echosphere_client.errors import Conflict
from echosphere_service.replication.replica import Draft
from echosphere_service.review.labels.facts import (
    EVICTED,
    HELD,
    NO_LABEL,
    NO_OUTCOME,
    NO_SAMPLE,
    RELEASED,
    Facts,
    Note,
    facts,
    label_keys,
)
from echosphere_service.review.labels.ledger import Ledger
from echosphere_service.review.labels.scores import outcomes_of, score
from echosphere_service.review.labels.selection import Labelling, Selection
from echosphere_service.review.labels.store import LabelStore, shelve
from echosphere_service.storage.streams import NOTES
from echosphere_service.wire.answers import refusal_of
from echosphere_service.wire.deciding import plan_learning

_NAMES_SHOWN = 5


def label(
    store: LabelStore, wanted: Labelling, selection: Selection, draft: Draft
) -> dict[str, Any]:
    kind, ledger, version = wanted.named[0], store.ledger(), draft.recognizer.version + 1
    keys = label_keys(wanted.labels)[selection.entries]
    before = ledger.facts_of(selection.echoes.serials)
    rows = np.flatnonzero(
        before["label"] == NO_LABEL if kind == "groups" else before["label"] != keys
    )
    if kind == "groups" and (selection.missing or not len(rows)):
        raise Conflict("this group has been named already, or its echoes are no longer kept")
    table, entries = selection.echoes.take(rows), selection.entries[rows].tolist()
    labels = [wanted.labels[entry] for entry in entries]
    stated = facts(len(rows), serial=table.serials, label=keys[rows], call=version, version=version)
    # Groups were picked for being rejected, so they say nothing about accuracy.
    if kind != "groups":
        stated["outcome"] = outcomes_of(table, list(map(str, labels)))
    # These are noted again, as an undo may want them when their own record has gone.
    corrected = before[rows][before["label"][rows] != NO_LABEL]
    corrected["owned"] = False
    answer = {
        "version": version - 1,
        "learned": len(rows),
        "corrected": len(corrected),
        "repeated": len(keys) - len(rows),
        "missing": selection.missing,
        "created": [],
        "score": score(stated["outcome"][stated["outcome"] != NO_OUTCOME]),
    }
    if not len(rows):
        return answer
    note = Note(kind, version, version)
    after = ledger.after(note.stating(stated)) if len(corrected) else ledger
    leaving = ledger.released_by(after)
    try:
        echoes = table.echoes(draft.recognizer)
        update = plan_learning(draft.recognizer, echoes, labels, wanted.insist, leaving)
    except InputError as error:
        raise refusal_of(error, None if error.row is None else entries[error.row]) from None
    stated["sample"] = update.stand_in_ids
    stated["owned"] = np.isin(update.stand_in_ids, update.stored_ids)
    about = {
        "time": time.time(),
        "labels": sorted(set(map(str, labels))),
        "tracks": _some(table.tracks),
        "ids": _some(table.ids) if kind == "ids" else [],
        "named": len(set((table.ids if kind == "ids" else table.tracks).tolist()) - {""}),
        "created": update.summary["created"],
    }
    note = note._replace(about=about).stating(corrected, stated)
    return answer | _written(draft, update, note, leaving, kind="label")


def undo(store: LabelStore, call: int | None, draft: Draft) -> dict[str, Any]:
    """The labels that the call corrected count again, and the samples that it evicted return."""
    ledger, version = store.ledger(), draft.recognizer.version + 1
    if call is None:
        moves = reversed(ledger.notes)
        made = (n.subject for n in moves if n.kind == "redo" or n is ledger.calls.get(n.subject))
        call = next((each for each in made if each in ledger.calls), None)
    else:
        _check_named(ledger, call)
    if call is None or ledger.is_undone(call) or not len(ledger.made_by(call)):
        return {"version": version - 1, "undone": None, "removed": 0}
    note, withdrawn = Note("undo", version, call), ledger.current[ledger.current["call"] == call]
    after = ledger.after(note)
    revealed = after.facts_of(withdrawn["serial"][withdrawn["serial"] != HELD])
    revealed = revealed[revealed["label"] != NO_LABEL]
    evicted = ledger.made_by(call, evictions=True)["sample"]
    evicted = evicted[after.holds(evicted) | ~after.owns(evicted)]
    back, lost = _fetched(store, ledger, draft, revealed, evicted)
    revealed["label"][lost] = NO_LABEL
    withdrawn["version"], leaving = version, ledger.released_by(after)
    update = _reinstating(draft, back, leaving, revealed)
    effect = _written(draft, update, note.stating(withdrawn, revealed), leaving, call=call)
    return effect | {"undone": call}


def redo(store: LabelStore, call: int | None, draft: Draft) -> dict[str, Any]:
    """The call's labels become the newest of their echoes."""
    ledger, version = store.ledger(), draft.recognizer.version + 1
    if call is None:
        undone = (note.subject for note in reversed(ledger.notes) if note.kind == "undo")
        call = next((each for each in undone if each in ledger.calls), None)
    else:
        _check_named(ledger, call)
    stated = facts(0) if call is None else ledger.withdrawn(call)
    now = ledger.facts_of(stated["serial"])["label"]
    stated = stated[(stated["serial"] == HELD) | (stated["label"] != now)]
    if call is None or not len(stated):
        return {"version": version - 1, "redone": None, "learned": 0, "created": []}
    back, lost = _fetched(store, ledger, draft, stated, np.empty(0, np.int64))
    if not len(stated := stated[~lost]):
        raise Conflict(
            f"the samples of labels call {call} are no longer kept; "
            f"only a rollback to before version {ledger.moves[call].version} brings it back"
        )
    stated["version"], note = version, Note("redo", version, call)
    leaving = ledger.released_by(ledger.after(note.stating(stated)))
    update = _reinstating(draft, back, leaving, stated)
    effect = _written(draft, update, note.stating(stated), leaving, call=call)
    return effect | {"redone": call, "learned": int((stated["serial"] != HELD).sum())}


def _check_named(ledger: Ledger, call: int) -> None:
    if call not in ledger.calls or not (ledger.is_undone(call) or len(ledger.made_by(call))):
        raise Conflict(f"update {call} is not a late label or enrolment that still stands")


def _fetched(
    store: LabelStore, ledger: Ledger, draft: Draft, wanted: Facts, others: Int64s
) -> tuple[StoredSamples, Array]:
    """What the shelf has of these samples, and which of the facts cannot have theirs back."""
    recognizer, ids = draft.recognizer, np.append(wanted["sample"], others)
    absent = np.setdiff1d(ids, recognizer.samples_among(ids).ids)
    back = store.from_shelf(shelved := ledger.shelved(absent), recognizer)
    spared = np.isin(back.ids, wanted["sample"]) | ~np.isin(back.versions, [*ledger.unlearned])
    back = StoredSamples._make(column[spared] for column in back)
    # A label outlives a sample that a full frame has evicted, but not its whole class.
    classes = label_keys([*recognizer.classes_.tolist(), *back.labels])
    dropped = np.setdiff1d(shelved["sample"][shelved["serial"] == RELEASED], back.ids)
    return back, np.isin(wanted["sample"], dropped) | ~np.isin(wanted["label"], classes)


def _reinstating(draft: Draft, back: StoredSamples, leaving: Int64s, stated: Facts) -> Update:
    update = draft.recognizer.plan_reinstate(back, replacing=leaving)
    stated["version"] = update.version
    # Samples that an earlier format left on the shelf get their ids only now.
    ids = dict(zip(back.ids.tolist(), update.stand_in_ids.tolist(), strict=True))
    stated["owned"] = stated["sample"] < NO_SAMPLE
    stated["sample"] = [ids.get(own, own) for own in stated["sample"].tolist()]
    return update


def _written(
    draft: Draft, update: Update, note: Note, leaving: Int64s, **about: Any
) -> dict[str, Any]:
    """Commit an update with its note, and shelve the samples that it takes away."""
    gone = draft.recognizer.samples_among(update.removed_ids)
    released = np.isin(gone.ids, leaving)
    shelved = facts(len(gone.ids), label=label_keys(gone.labels), sample=gone.ids, owned=released)
    shelved["serial"], shelved["version"] = np.where(released, RELEASED, EVICTED), note.version
    shelved["call"] = np.where(released, 0, note.subject)
    shelve(draft.commit, note.version, gone)
    draft.commit.add(NOTES, note.to_bytes() + shelved.tobytes())
    return draft.add(lambda _: update, **{"kind": note.kind} | about)


def _some(names: Array) -> list[str]:
    return [name for name in dict.fromkeys(names.tolist()) if name][:_NAMES_SHOWN]
