"""Which recent echoes each update learned from, and how they had been decided.

A note is committed with its update. So no echo is scored or learned twice, whichever process is
asked, and whenever one dies.
"""

import time
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from echosphere.arrays import Bools, Int32s, Int64s
from echosphere.container import pack, unpack
from echosphere_client.cursors import Record
from echosphere_service.review.kept import Kept

ACCURACY_WINDOW = 1_000
# The first three are of classes that the model knew when it decided.
OUTCOMES = ("named", "misnamed", "rejected", "new_rejected", "new_misnamed")
NAMED, MISNAMED, REJECTED, NEW_REJECTED, NEW_MISNAMED = range(len(OUTCOMES))

Kind = Literal["ids", "tracks", "groups", "undo"]


class Note(NamedTuple):
    kind: Kind
    version: int  # that learned the echoes, or that an undo takes back
    time: float
    labels: list[str]
    serials: Int64s
    outcomes: Int32s  # empty for groups: they were picked for being rejected

    def described(self) -> dict[str, Any]:
        shown = {name: getattr(self, name) for name in ("version", "time", "kind", "labels")}
        return shown | {"echoes": len(self.serials)}

    def to_bytes(self) -> bytes:
        header = self._asdict()
        return pack(header, {name: header.pop(name) for name in ("serials", "outcomes")})


def decode(record: Record) -> Note:
    header, arrays = unpack(record.data)
    return Note(**header, **arrays)  # type: ignore[arg-type]


def undoing(version: int) -> Note:
    return Note("undo", version, time.time(), [], np.empty(0, np.int64), np.empty(0, np.int32))


def standing(notes: Sequence[Note], classes: Sequence[str | int]) -> list[Note]:
    """The label records that have not been undone, nor unlearned with their classes."""
    undone, known = {note.version for note in notes if note.kind == "undo"}, set(map(str, classes))
    return [note for note in notes if note.version not in undone and known & {*note.labels}]


def learned(echoes: Kept, records: Sequence[Note]) -> Bools:
    used = np.concatenate([echoes.serials[:0], *(note.serials for note in records)])
    return echoes.taught | np.isin(echoes.serials, used)


def outcomes_of(echoes: Kept, labels: list[str]) -> Int32s:
    """Scores the decisions that were served, which no later label can have touched."""
    known = [label in classes for label, classes in zip(labels, echoes.classes, strict=True)]
    right = [label == str(nearest) for label, nearest in zip(labels, echoes.nearest, strict=True)]
    of_known = np.where(echoes.rejected, REJECTED, np.where(right, NAMED, MISNAMED))
    of_new = np.where(echoes.rejected, NEW_REJECTED, NEW_MISNAMED)
    return np.where(known, of_known, of_new).astype(np.int32)


def score(outcomes: Int32s) -> dict[str, Any]:
    counts = np.bincount(outcomes, minlength=len(OUTCOMES)).tolist()
    accuracy = (counts[NAMED] + counts[NEW_REJECTED]) / len(outcomes) if len(outcomes) else None
    return {
        "echoes": len(outcomes),
        "accuracy": accuracy,
        **dict(zip(OUTCOMES, counts, strict=True)),
    }


def running_score(records: Sequence[Note]) -> dict[str, Any]:
    parts = [np.empty(0, np.int32), *(note.outcomes for note in records)]
    return score(np.concatenate(parts)[-ACCURACY_WINDOW:])
