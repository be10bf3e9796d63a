"""Which label each recent echo has now. It follows from the notes alone, in every process alike."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from echosphere_service.replication.notes import LABEL_KINDS, Note

NO_OUTCOME = -1


@dataclass(slots=True, eq=False)
class LabelRecord:
    """One label for one echo."""

    call: "LabelCall"
    label: str | int | None  # None in a format 1 note with several classes
    outcome: int
    version: int  # of the update that learned it


@dataclass(eq=False)
class LabelCall:
    """One call to `/labels`. The version that it first made is its name for good."""

    note: Note
    moved: Note  # the call itself, or its latest undo or redo
    records: dict[int, LabelRecord] = field(default_factory=dict)  # by the echo's serial
    undone: bool = False

    def described(self) -> dict[str, Any]:
        note = self.note
        return {
            "version": note.version,
            "time": note.time,
            "kind": note.kind,
            "labels": sorted(map(str, note.labels)),
            "echoes": len(self.records),
            **{name: note.shown.get(name, []) for name in ("tracks", "ids", "created")},
            "undone": self.undone,
        }


class LabelRecords:
    """An echo's records are a stack: a correction lies on top of the label that it replaced."""

    def __init__(self) -> None:
        self.calls: dict[int, LabelCall] = {}
        # Echoes decided before this version may be samples of which there is no record.
        self.recorded_since = 0
        # Labels that came on the stream before this version may have lost their samples.
        self.intact_since = 0
        self._stacks: dict[int, list[LabelRecord]] = {}
        self._same_as: dict[int, int] = {}

    @classmethod
    def after(cls, notes: Sequence[Note]) -> "LabelRecords":
        """From the notes, oldest first, that no rollback or import has since cut off."""
        records, lineage, through = cls(), [], float("inf")
        for note in reversed(notes):
            if note.after > through:
                continue
            if note.kind == "rollback":
                through = note.version
                records.intact_since = max(records.intact_since, note.after)
                continue
            lineage.append(note)
            if note.kind == "import":
                break
        for note in reversed(lineage):
            records.add(note)
        return records

    def stack(self, serial: int) -> Sequence[LabelRecord] | None:
        """An echo's records, the current one last. None if it never had a late label."""
        return self._stacks.get(serial)

    def current(self, call: LabelCall) -> Iterator[tuple[int, LabelRecord]]:
        """The records of a call that have been neither undone nor corrected."""
        if not call.undone:
            yield from (item for item in call.records.items() if self._on_top(*item))

    def untouched_since(self, call: LabelCall, version: int) -> bool:
        """Whether the model at `version` is just as the call, or its undo or redo, left it."""
        return call.moved.after > 0 and self._original(version) == self._original(call.moved.after)

    def add(self, note: Note) -> None:
        """Any note but a rollback's, for which there is `after`."""
        if note.kind in LABEL_KINDS:
            self._label(note)
        elif note.kind == "import":
            self.calls, self._stacks = {}, {}
            self.forget_before(note.after)
        elif note.kind == "unlearn":
            self.intact_since = max(self.intact_since, note.after)
            self._unlearn(_unlearned_by(note))
        elif call := self.calls.get(note.version):
            if note.exact:
                self._same_as[note.after] = self._original(call.moved.before)
            call.moved, call.undone = note, note.kind == "undo"
            (self._undo if call.undone else self._redo)(call, note)

    def expire(self, note: Note) -> None:
        """Forget a note that storage no longer keeps."""
        self._same_as.pop(note.after, None)
        if note.kind in LABEL_KINDS and (call := self.calls.pop(note.version, None)):
            for serial in note.serials.tolist():
                if stack := [
                    each for each in self._stacks.pop(serial, ()) if each.call is not call
                ]:
                    self._stacks[serial] = stack

    def forget_before(self, version: int) -> None:
        self.recorded_since = max(self.recorded_since, version)
        self.intact_since = max(self.intact_since, version)

    def _original(self, version: int) -> int:
        return self._same_as.get(version, version)

    def _on_top(self, serial: int, record: LabelRecord) -> bool:
        return self._stacks[serial][-1] is record

    def _label(self, note: Note) -> None:
        call = self.calls[note.version] = LabelCall(note, note)
        count, only = len(note.serials), note.labels[0] if len(note.labels) == 1 else None
        labels = [note.labels[row] for row in note.label_rows.tolist()] or [only] * count
        outcomes = note.outcomes.tolist() or [NO_OUTCOME] * count
        for serial, label, outcome in zip(note.serials.tolist(), labels, outcomes, strict=True):
            record = call.records[serial] = LabelRecord(call, label, outcome, note.after)
            self._stacks.setdefault(serial, []).append(record)

    def _undo(self, call: LabelCall, note: Note) -> None:
        relearned = dict(zip(note.serials.tolist(), note.versions.tolist(), strict=True))
        for serial, record in list(call.records.items()):
            stack, on_top = self._stacks[serial], self._on_top(serial, record)
            stack.remove(record)
            if not on_top:
                del call.records[serial]
            elif stack and serial in relearned:
                stack[-1].version = relearned[serial]
            elif not note.exact:
                self._remove(serial, list(stack))

    def _redo(self, call: LabelCall, note: Note) -> None:
        if not note.exact:
            call.records = {serial: call.records[serial] for serial in note.serials.tolist()}
        for serial, record in call.records.items():
            record.version = record.version if note.exact else note.after
            self._stacks.setdefault(serial, []).append(record)

    def _unlearn(self, gone: Callable[[LabelRecord], bool]) -> None:
        for serial, stack in self._stacks.items():
            # The labels under a correction lost their samples to it, so they do not come back.
            self._remove(serial, list(stack if stack and gone(stack[-1]) else filter(gone, stack)))

    def _remove(self, serial: int, records: Iterable[LabelRecord]) -> None:
        for record in records:
            self._stacks[serial].remove(record)
            del record.call.records[serial]


def _unlearned_by(note: Note) -> Callable[[LabelRecord], bool]:
    if not note.labels:
        return lambda record: record.version == note.version
    label = str(note.labels[0])
    return lambda record: (
        label in (record.call.note.labels if record.label is None else [str(record.label)])
    )
