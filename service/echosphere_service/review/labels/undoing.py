"""Taking a labels call back, and making it stand again. Each function is a transaction's step.

While nothing else has changed the model, either is an exact rollback. After that, an undo removes
the call's samples and a redo learns its echoes again, so that what came since is kept.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal

import numpy as np

from echosphere import Recognizer
from echosphere_client.errors import Conflict
from echosphere_service.replication.notes import Note
from echosphere_service.replication.replica import Draft, Replica
from echosphere_service.review.kept import Kept
from echosphere_service.review.labels.book import LabelBook, classes_of, listed
from echosphere_service.review.labels.records import LabelCall, LabelRecords
from echosphere_service.review.labels.teaching import learn, relabel

Move = Literal["undo", "redo"]
Labels = dict[int, str | int]  # by the echo's serial


def undo(
    replica: Replica,
    book: LabelBook,
    recent: Callable[[], Kept],
    version: int | None,
    draft: Draft,
) -> dict[str, Any]:
    """Labels that the call corrected come back, and its other echoes can be labelled again."""
    before = draft.recognizer.version
    answer = {"version": before, "undone": None, "removed": 0}
    call, target = _wanted(book, draft.recognizer, "undo", version)
    if call is None:
        return answer
    name = call.note.version
    answer["undone"], about = name, {"kind": "undo", "call": name}
    if effect := _exactly(replica, draft, "undo", name, target):
        return answer | effect
    echoes = recent()
    with book.held() as records:
        versions = list({record.version for record in call.records.values()})
        corrected = _corrected(records, call, echoes)
    held = [draft.recognizer.samples(label) for label in call.note.labels]
    ids = np.concatenate([each.ids[np.isin(each.versions, versions)] for each in held])
    answer |= draft.add(partial(Recognizer.plan_unlearn, ids=ids), **about)
    relearned: dict[int, int] = {}
    # One update for each earlier call, so that an undo of that call removes only its own.
    for labels in corrected:
        kept = echoes.take(echoes.rows_of(np.array(sorted(labels))))
        if serials := kept.serials.tolist():
            effect = learn(draft, kept, [labels[serial] for serial in serials], True, **about)
            relearned |= dict.fromkeys(serials, effect["version"])
    after = draft.recognizer.version
    pairs = np.array([*relearned.items()], np.int64).reshape(-1, 2)
    note = Note("undo", name, before, after, serials=pairs[:, 0], versions=pairs[:, 1])
    draft.commit.notes.append(note.to_bytes())
    return answer | {"version": after}


def redo(
    replica: Replica,
    book: LabelBook,
    recent: Callable[[], Kept],
    version: int | None,
    draft: Draft,
) -> dict[str, Any]:
    before = draft.recognizer.version
    call, target = _wanted(book, draft.recognizer, "redo", version)
    if call is None:
        return {"version": before, "redone": None, "learned": 0, "created": []}
    name, classes = call.note.version, classes_of(draft.recognizer)
    with book.held():
        count, undone_at = len(call.records), call.moved.after
        labels = {at: each.label for at, each in call.records.items() if each.label is not None}
    if effect := _exactly(replica, draft, "redo", name, target):
        created = [each for each in draft.recognizer.classes_.tolist() if str(each) not in classes]
        return effect | {"redone": name, "learned": count, "created": created}
    echoes = recent()
    echoes = echoes.take(echoes.rows_of(np.array(sorted(labels), np.int64)))
    if not echoes.size:
        raise Conflict(
            f"the echoes of labels call {name} are no longer kept; "
            f"only a rollback to before version {undone_at} brings it back"
        )
    given = [labels[serial] for serial in echoes.serials.tolist()]
    held = book.labels_of(echoes, draft.recognizer)
    if not (rows := [row for row, each in enumerate(held) if each.label != str(given[row])]):
        return {"version": before, "redone": None, "learned": 0, "created": []}
    echoes = echoes.take(np.array(rows))
    given, held = [given[row] for row in rows], [held[row] for row in rows]
    effect = relabel(draft, echoes, given, held, insist=True, kind="redo", call=name)
    note = Note("redo", name, before, effect["version"], serials=echoes.serials)
    draft.commit.notes.append(note.to_bytes())
    return effect | {"redone": name, "learned": echoes.size}


def _wanted(
    book: LabelBook, recognizer: Recognizer, move: Move, version: int | None
) -> tuple[LabelCall | None, int | None]:
    """The call, unless there is nothing to do, and the version that is this move's exact result."""
    classes, undone = classes_of(recognizer), move == "redo"
    with book.held() as records:
        if version is None:
            calls = (c for c in records.calls.values() if c.undone == undone and listed(c, classes))
            call = max(calls, key=lambda each: each.moved.after, default=None)
        elif (call := records.calls.get(version)) is None or not (call.undone or call.records):
            raise Conflict(f"update {version} is not a late label or enrolment that still stands")
        if call is None or call.undone != undone or not call.records:
            return None, None
        exact = records.untouched_since(call, recognizer.version)
        return call, call.moved.before if exact else None


def _exactly(
    replica: Replica, draft: Draft, move: Move, name: int, target: int | None
) -> dict[str, Any] | None:
    if target is None or target < replica.oldest_version():
        return None
    before, past = draft.recognizer.version, replica.model_at(target)
    effect = draft.add(partial(Recognizer.plan_restore, earlier=past), kind=move, call=name)
    draft.commit.notes.append(Note(move, name, before, before + 1, exact=True).to_bytes())
    return effect


def _corrected(records: LabelRecords, call: LabelCall, echoes: Kept) -> list[Labels]:
    """The labels that a call replaced, by the call that gave them. The stream counts as one."""
    intact = echoes.take(np.flatnonzero(echoes.taught & (echoes.versions >= records.intact_since)))
    streamed = dict(zip(intact.serials.tolist(), intact.labels.tolist(), strict=True))
    found: dict[LabelCall | None, Labels] = {}
    for serial, _ in records.current(call):
        *below, _ = records.stack(serial) or ()
        source, label = (below[-1].call, below[-1].label) if below else (None, streamed.get(serial))
        if label is not None:
            found.setdefault(source, {})[serial] = label
    return list(found.values())
