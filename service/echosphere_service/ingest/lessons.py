"""Labelled and negative echoes from the stream.

The commit that publishes their decisions also queues them as lessons. A second worker learns
those, so that a slow update never holds up a decision.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from echosphere import Recognizer
from echosphere.errors import InputError
from echosphere.recognition.learning.update import Update
from echosphere_client.echoes import Echoes, Fields
from echosphere_client.keys import LESSONS
from echosphere_client.parcel import entry_rows
from echosphere_service.ingest.arrivals import arrivals
from echosphere_service.ingest.dead_letters import row_letters
from echosphere_service.ingest.worker import Lane
from echosphere_service.replica import Draft, Replica
from echosphere_service.storage.interface import Entry


def plan_lesson(echoes: Echoes, recognizer: Recognizer) -> Update:
    if echoes.negative:
        return recognizer.plan_negatives(echoes.profiles)
    return recognizer.plan_learn(echoes.profiles, labels_of(echoes), echoes.aspects, echoes.tracks)


def labels_of(echoes: Echoes) -> list[str | int]:
    if echoes.labels is None:
        raise InputError("labels are missing: give one for each profile")
    if None in echoes.labels:
        raise InputError("the label is missing", echoes.labels.index(None))
    return echoes.labels


def faults_in(recognizer: Recognizer, echoes: Echoes) -> dict[int, str]:
    """The cause for each row that could not be decided, or learned if it has a label."""
    faults = recognizer.find_faults(echoes.profiles, echoes.aspects, echoes.tracks, echoes.snr_db)
    if rows := _labelled(echoes):
        lesson = echoes.take(rows)
        found = recognizer.find_faults(lesson.profiles, labels=lesson.labels)
        faults |= {rows[row]: cause for row, cause in found.items()}
    return faults


def _labelled(echoes: Echoes) -> list[int]:
    return [row for row, label in enumerate(echoes.labels or ()) if label is not None]


def lesson_entries(echoes: Echoes) -> list[Fields]:
    rows = range(len(echoes)) if echoes.negative else _labelled(echoes)
    if not rows:
        return []
    lesson, step = replace(echoes, snr_db=None, top=0), entry_rows(echoes)
    return [lesson.take(rows[start : start + step]).fields() for start in range(0, len(rows), step)]


def learn_lessons(replica: Replica, lane: Lane, entries: list[Entry]) -> bool:
    """The job of the lessons' worker. Neighbouring lessons of one kind become one update."""

    def attempt(draft: Draft) -> bool | None:
        letters = draft.commit.dead_letters
        draft.commit.consumed = lane.span(entries)
        for arrival in arrivals(LESSONS, entries, letters):
            _learn(draft, arrival.echoes)
        if replica.publish(draft):
            replica.metrics.dead_letters.inc(len(letters))
            return True
        taken_over = replica.storage.resume(replica.stored, LESSONS)[0] != lane.cursor
        return False if taken_over else None

    return replica.write(attempt)


def _learn(draft: Draft, echoes: Echoes) -> None:
    """The model may have changed since these were checked, or they may clash with each other."""
    try:
        draft.add(partial(plan_lesson, echoes))
    except InputError as error:
        faults = faults_in(draft.recognizer, echoes)
        if not faults and len(echoes) > 1:
            rows, half = range(len(echoes)), len(echoes) // 2
            parts: list[Sequence[int]] = [rows[:half], rows[half:]]
        else:
            faults = faults or {0: error.cause}
            causes = {row: f"decided, but not learned: {cause}" for row, cause in faults.items()}
            draft.commit.dead_letters += row_letters(LESSONS, echoes, causes)
            parts = [[row for row in range(len(echoes)) if row not in faults]]
        for part in filter(None, parts):
            _learn(draft, echoes.take(part))
