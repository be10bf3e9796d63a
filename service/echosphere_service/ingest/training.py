"""Labelled and negative echoes from the stream.

The commit that publishes their decisions also puts them on the training queue. A second worker
learns them, so that a slow update never holds up a decision.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from echosphere import Recognizer
from echosphere.arrays import Int64s
from echosphere.errors import InputError, SimilarLabelError
from echosphere_client.echoes import Echoes, Fields
from echosphere_client.errors import BadInput
from echosphere_client.keys import TRAINING
from echosphere_client.submission import entry_rows
from echosphere_service.ingest.arrivals import Arrival, Undecoded, arrivals
from echosphere_service.ingest.dead_letters import count_letters, entry_letter, row_letters
from echosphere_service.ingest.worker import Assignment
from echosphere_service.replication.replica import Draft
from echosphere_service.review.labels.store import LabelStore
from echosphere_service.review.model_review import Review
from echosphere_service.storage.streams import Entry
from echosphere_service.wire.answers import refusal_of
from echosphere_service.wire.deciding import form_of, plan_learning, row_faults
from echosphere_service.wire.decode import SERIALS


def learn(
    store: LabelStore,
    echoes: Echoes,
    draft: Draft,
    *,
    serials: Int64s | None = None,
    insist: bool = False,
    **about: Any,
) -> dict[str, Any]:
    """The step of a transaction, for echoes that come with their labels or as negatives."""
    if echoes.negative:
        update = draft.recognizer.plan_negatives(echoes.profiles, **form_of(echoes))
    else:
        update = plan_learning(draft.recognizer, echoes, labels_of(echoes), insist)
        store.note_learning(draft, update, labels_of(echoes), serials)
    return draft.add(lambda _: update, **about)


def labels_of(echoes: Echoes) -> list[str | int]:
    if echoes.labels is None:
        raise BadInput("labels are missing: give one for each profile")
    if None in echoes.labels:
        raise BadInput("the label is missing", echoes.labels.index(None))
    return echoes.labels


def faults_in(recognizer: Recognizer, echoes: Echoes) -> dict[int, str]:
    """The cause for each row that could not be decided, or learned if it has a label."""
    faults = row_faults(recognizer, echoes)
    if rows := _labelled(echoes):
        labelled = echoes.take(rows)
        found = recognizer.find_faults(
            labelled.profiles, labels=labelled.labels, **form_of(labelled)
        )
        faults |= {rows[row]: cause for row, cause in found.items()}
    return faults


def new_classes(recognizer: Recognizer, echoes: Echoes) -> list[str | int]:
    """The classes that the labels among these echoes would create. Raises as learning would."""
    if not (rows := _labelled(echoes)):
        return []
    try:
        return recognizer.new_classes([label for label in echoes.labels or () if label is not None])
    except InputError as error:
        raise refusal_of(error, None if error.row is None else rows[error.row]) from None


def _labelled(echoes: Echoes) -> list[int]:
    return [row for row, label in enumerate(echoes.labels or ()) if label is not None]


def training_entries(echoes: Echoes, serials: Int64s) -> list[Fields]:
    rows = range(len(echoes)) if echoes.negative else _labelled(echoes)
    if not rows:
        return []
    labelled, step = replace(echoes, snr_db=None, top=0), entry_rows(echoes)
    parts = (rows[start : start + step] for start in range(0, len(rows), step))
    return [
        labelled.take(part).fields() | {SERIALS: serials[part].astype("<i8").tobytes()}
        for part in parts
    ]


def learn_entries(review: Review, assigned: Assignment, entries: list[Entry]) -> bool:
    """The job of the learners. Neighbouring entries of one kind become one update."""
    replica = review.replica

    def attempt(draft: Draft) -> bool | None:
        undecoded: Undecoded = []
        draft.commit.consumed = assigned.span(entries)
        for arrival in arrivals(TRAINING, entries, undecoded):
            _learn(review.labels, draft, arrival)
        for entry, reason in undecoded:
            draft.commit.dead_letters.append(entry_letter(TRAINING, entry, reason, sound=False))
        if replica.publish(draft):
            count_letters(replica, draft.commit)
            return True
        taken_over = replica.storage.queues.resume(replica.stored, TRAINING)[0] != assigned.cursor
        return False if taken_over else None

    return replica.write(attempt)


def _learn(store: LabelStore, draft: Draft, arrival: Arrival) -> None:
    """The model may have changed since these were checked, or they may clash with each other."""
    echoes = arrival.echoes
    try:
        learn(store, echoes, draft, serials=arrival.serials, source="stream")
    except (InputError, BadInput) as error:
        faults = faults_in(draft.recognizer, echoes)
        if isinstance(error, SimilarLabelError) and error.row is not None:
            labels = list(map(str, labels_of(echoes)))
            faults |= {
                row: error.cause for row, own in enumerate(labels) if own == labels[error.row]
            }
        if not faults and len(echoes) > 1:
            rows, half = range(len(echoes)), len(echoes) // 2
            parts: list[Sequence[int]] = [rows[:half], rows[half:]]
        else:
            faults = faults or {0: error.cause}
            causes = {row: f"decided, but not learned: {cause}" for row, cause in faults.items()}
            draft.commit.dead_letters += row_letters(draft.recognizer, TRAINING, echoes, causes)
            parts = [[row for row in range(len(echoes)) if row not in faults]]
        for part in filter(None, parts):
            _learn(store, draft, arrival.take(part))
