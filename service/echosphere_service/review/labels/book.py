"""One process's copy of a model's label records, and what is asked of them."""

from collections import deque
from itertools import islice
from typing import Any, NamedTuple

from echosphere import Recognizer
from echosphere_client.cursors import Record
from echosphere_client.errors import Conflict
from echosphere_service.replication.notes import Note
from echosphere_service.replication.replica import Replica
from echosphere_service.review.kept import Kept
from echosphere_service.review.labels.records import NO_OUTCOME, LabelCall, LabelRecords
from echosphere_service.review.labels.scores import ACCURACY_WINDOW, score
from echosphere_service.review.mirrors import Mirror
from echosphere_service.storage.models import NOTE_BYTES, NOTES

_LISTED_CALLS = 10


class Held(NamedTuple):
    """What a model holds of one echo."""

    labelled: bool
    label: str | None  # None if it has none, or if that is not on record
    classes: frozenset[str] | None  # in which it may be a sample; None means any


_UNLABELLED = Held(False, None, frozenset())


def classes_of(recognizer: Recognizer) -> frozenset[str]:
    return frozenset(map(str, recognizer.classes_.tolist()))


def listed(call: LabelCall, classes: frozenset[str]) -> bool:
    """Whether there is anything in a call to undo or to redo."""
    known = call.undone or not classes.isdisjoint(map(str, call.note.labels))
    return known and bool(call.records)


class LabelBook(Mirror[LabelRecords]):
    """The records change in place, so they are to be used only within `held`."""

    _summary: tuple[frozenset[str], dict[str, Any]] | None

    def __init__(self, replica: Replica) -> None:
        super().__init__(replica, NOTES, NOTE_BYTES)

    def labels_of(self, echoes: Kept, recognizer: Recognizer) -> list[Held]:
        classes = classes_of(recognizer)
        columns = (echoes.serials, echoes.versions, echoes.taught, echoes.labels)
        with self.held() as records:
            rows = zip(*(column.tolist() for column in columns), strict=True)
            return [_held(records, classes, *row) for row in rows]

    def labelled(self, recognizer: Recognizer, echoes: Kept) -> list[bool]:
        return [each.labelled for each in self.labels_of(echoes, recognizer)]

    def enrolments(self) -> list[int]:
        """The calls that named groups, and still stand."""
        with self.held() as records:
            calls = (call for call in records.calls.values() if call.note.kind == "groups")
            return [call.note.version for call in calls if call.records and not call.undone]

    def summary(self, recognizer: Recognizer) -> dict[str, Any]:
        """The running score and the latest calls, as `/status` gives them."""
        classes = classes_of(recognizer)
        with self.held() as records:
            if self._summary is None or self._summary[0] != classes:
                self._summary = classes, _summarized(records, classes)
            return self._summary[1]

    def check_whole(self, version: int) -> None:
        """A correction is several updates, and a rollback must not stop between them."""
        with self.held():
            for _, note in self._notes:
                if note.before < version < note.after:
                    raise Conflict(
                        f"version {version} is the middle of one labels call; "
                        f"roll back to {note.before} or to {note.after}"
                    )

    def _clear(self) -> None:
        self._notes: deque[tuple[int, Note]] = deque()  # each with the offset of its end
        self._records = LabelRecords()
        self._summary = None
        self._expired_through = 0

    def _add(self, record: Record, oldest: int) -> None:
        note, end = Note.from_bytes(record.data), record.cursor.offset
        if end - len(record.data) != (self._notes[-1][0] if self._notes else 0):
            self._clear()  # storage no longer keeps the notes before this one
            self._expired_through = note.before
        self._notes.append((end, note))
        while self._notes[0][0] < oldest:
            self._records.expire(expired := self._notes.popleft()[1])
            self._expired_through = max(self._expired_through, expired.after)
        if note.kind == "rollback":
            self._records = LabelRecords.after([each for _, each in self._notes])
        else:
            self._records.add(note)
        self._records.forget_before(self._expired_through)
        self._summary = None

    def _contents(self) -> LabelRecords:
        return self._records


def _held(
    records: LabelRecords,
    classes: frozenset[str],
    serial: int,
    version: int,
    taught: bool,
    sent_label: str | int | None,
) -> Held:
    stack, on_record = records.stack(serial), version >= records.recorded_since
    if not stack and not taught and on_record:
        return _UNLABELLED
    sources = [sent_label] * taught + [record.label for record in (stack or ())[-1:]]
    label = None if not sources or sources[-1] is None else str(sources[-1])
    if stack:
        labelled = label is None or label in classes
    else:
        labelled = taught and stack is None and version >= records.intact_since
    within = frozenset(map(str, sources)) if on_record and None not in sources else None
    return Held(labelled, label if labelled else None, within)


def _summarized(records: LabelRecords, classes: frozenset[str]) -> dict[str, Any]:
    outcomes = (
        record.outcome
        for call in reversed(records.calls.values())
        if len(call.note.outcomes) and listed(call, classes)
        for _, record in reversed(list(records.current(call)))
        if record.outcome != NO_OUTCOME and (record.label is None or str(record.label) in classes)
    )
    calls = (call for call in reversed(records.calls.values()) if listed(call, classes))
    return {
        "score": score(list(islice(outcomes, ACCURACY_WINDOW))),
        "lessons": [call.described() for call in islice(calls, _LISTED_CALLS)],
    }
