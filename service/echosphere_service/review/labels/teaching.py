"""Learning from echoes that were decided before their labels were known."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from echosphere import Recognizer
from echosphere.arrays import Array, Bools, Float64s, Int64s
from echosphere.errors import InputError
from echosphere_client.errors import Conflict
from echosphere_service.replication.notes import Note
from echosphere_service.replication.replica import Draft
from echosphere_service.review.kept import Kept
from echosphere_service.review.labels.book import Held, LabelBook
from echosphere_service.review.labels.scores import outcomes_of, score
from echosphere_service.review.labels.selection import Labelling, Selection
from echosphere_service.wire.answers import refusal_of

_NAMES_SHOWN = 5
# Unit profiles this close are one echo. Rounding to float16 moves one by about a fifth of it.
_SAME_ECHO = 1e-3
_PROJECTIONS = 16


def teach(book: LabelBook, wanted: Labelling, selection: Selection, draft: Draft) -> dict[str, Any]:
    """The step of a transaction. A label committed since the draft began would fence it off."""
    kind, before = wanted.named[0], draft.recognizer.version
    given = [wanted.labels[entry] for entry in selection.entries.tolist()]
    held = book.labels_of(selection.echoes, draft.recognizer)
    if kind == "groups":
        rows = [row for row, each in enumerate(held) if not each.labelled]
        if selection.missing or not rows:
            raise Conflict("this group has been named already, or its echoes are no longer kept")
    else:
        rows = [row for row, each in enumerate(held) if each.label != str(given[row])]
    echoes = selection.echoes.take(np.array(rows, np.int64))
    labels, held = [given[row] for row in rows], [held[row] for row in rows]
    texts = [str(label) for label in labels]
    # Groups were picked for being rejected, so they say nothing about accuracy.
    outcomes = np.empty(0, np.int32) if kind == "groups" else outcomes_of(echoes, texts)
    answer: dict[str, Any] = {
        "version": before,
        "learned": len(rows),
        "corrected": sum(each.labelled for each in held),
        "repeated": len(given) - len(rows),
        "missing": selection.missing,
        "created": [],
        "score": score(outcomes),
    }
    if not rows:
        return answer
    try:
        answer |= relabel(draft, echoes, labels, held, insist=wanted.insist, kind="label")
    except InputError as error:
        entry = None if error.row is None else int(selection.entries[rows[error.row]])
        raise refusal_of(error, entry) from None
    distinct = dict(zip(texts, labels, strict=True))
    places = {text: place for place, text in enumerate(distinct)}
    shown = {"tracks": _some(echoes.tracks), "ids": _some(echoes.ids) if kind == "ids" else []}
    note = Note(
        kind,
        answer["version"],
        before,
        answer["version"],
        labels=list(distinct.values()),
        shown=shown | {"created": answer["created"]},
        serials=echoes.serials,
        label_rows=np.array([places[text] for text in texts if len(places) > 1], np.int32),
        outcomes=outcomes,
    )
    draft.commit.notes.append(note.to_bytes())
    return answer


def relabel(
    draft: Draft,
    echoes: Kept,
    labels: Sequence[str | int],
    held: Sequence[Held],
    insist: bool,
    **about: Any,
) -> dict[str, Any]:
    """Learn echoes, after taking them out of any other class that holds them."""
    removed = 0
    if len(ids := _misplaced(draft.recognizer, echoes, labels, held)):
        removed = draft.add(partial(Recognizer.plan_unlearn, ids=ids), kind="correction")["removed"]
    return learn(draft, echoes, labels, insist, **about) | {"removed": removed}


def learn(
    draft: Draft, echoes: Kept, labels: Sequence[str | int], insist: bool, **about: Any
) -> dict[str, Any]:
    given = echoes.profiles.astype(np.float32), list(labels), echoes.aspects, echoes.tracks
    return draft.add(lambda current: current.plan_learn(*given, insist=insist), **about)


def _misplaced(
    recognizer: Recognizer, echoes: Kept, labels: Sequence[str | int], held: Sequence[Held]
) -> Int64s:
    """Samples are matched by their profiles, which also finds those that the stream taught."""
    found, texts = [np.empty(0, np.int64)], np.array(list(map(str, labels)), object)
    if echoes.profiles.shape[1] not in (recognizer.cells, recognizer.profile_cells):
        return found[0]
    unrecorded = np.array([each.classes is None for each in held])
    suspects = {name for each in held for name in each.classes or ()}
    for name in map(str, recognizer.classes_.tolist()):
        if name in suspects or unrecorded.any():
            rows = (unrecorded | [name in (each.classes or ()) for each in held]) & (texts != name)
            if rows.any():
                samples = recognizer.samples(name)
                found.append(samples.ids[_among(samples.magnitudes, echoes.profiles[rows])])
    return np.concatenate(found)


def _among(profiles: Array, others: Array) -> Bools:
    from scipy.spatial import KDTree  # slow to import

    tree = KDTree(_projected(others))
    distances: Float64s = tree.query(_projected(profiles), distance_upper_bound=_SAME_ECHO)[0]
    return np.isfinite(distances)


def _projected(profiles: Array) -> Float64s:
    """A few random projections keep distances well enough, whatever the number of cells."""
    unit = np.abs(profiles).astype(np.float64)
    unit /= np.linalg.norm(unit, axis=1, keepdims=True)
    axes = np.random.default_rng(0).normal(0, _PROJECTIONS**-0.5, (unit.shape[1], _PROJECTIONS))
    return np.asarray(unit @ axes)


def _some(names: Array) -> list[str]:
    return [name for name in dict.fromkeys(names.tolist()) if name][:_NAMES_SHOWN]
