"""The three journals of a model's labels: notes, what was taught directly, and the shelf.

A busy stream of labelled echoes has a journal of its own, so that it cannot push out the notes that
an undo needs.
"""

import struct
from typing import Any

import numpy as np

from echosphere import Recognizer
from echosphere.arrays import Int64s
from echosphere.container import pack, unpack
from echosphere.recognition.learning.update import Update
from echosphere.recognition.model.samples import StoredSamples
from echosphere_client.cursors import Record
from echosphere_service.replication.replica import Draft, Replica
from echosphere_service.review.journals import Items, JournalCopy, one_by_one
from echosphere_service.review.labels.facts import HELD, Facts, Note, facts, label_keys
from echosphere_service.review.labels.ledger import Ledger
from echosphere_service.storage.interface import Commit
from echosphere_service.storage.streams import NOTES, SHELF, TAUGHT

_VERSION = struct.Struct("<q")


def is_earlier_format(data: bytes) -> bool:
    return data.startswith(b"ECHOSPHR")


def _with_notes(
    held: tuple[Items[Note], Ledger], records: list[Record], oldest: int
) -> tuple[Items[Note], Ledger]:
    records = [record for record in records if not is_earlier_format(record.data)]
    items = one_by_one(Note.from_bytes)(held[0], records, oldest)
    notes = [note for _, note in items]
    return items, Ledger(notes, notes[0].version - 1 if oldest > 0 and notes else 0)


class LabelStore:
    def __init__(self, replica: Replica) -> None:
        self._replica = replica
        nothing: Any = []
        self._notes = JournalCopy(replica, NOTES, (nothing, Ledger([])), _with_notes)
        self.taught = JournalCopy[Items[bytes]](replica, TAUGHT, nothing, one_by_one(bytes))

    def late(self) -> Ledger:
        """Enough for the calls and their score, but not to say what an echo has."""
        return self._notes.read()[1]

    def ledger(self) -> Ledger:
        return self.late().with_taught([data for _, data in self.taught.read()])

    def note_learning(
        self, draft: Draft, update: Update, labels: list[Any], serials: Int64s | None
    ) -> None:
        """For echoes that came with their labels. Those that cannot be named have serial `HELD`."""
        samples, version = update.stand_in_ids, update.version
        serials = np.full(len(samples), HELD) if serials is None else serials
        named, new = serials != HELD, np.isin(samples, update.stored_ids)
        # A new sample that no fact mentions stays anyway.
        holding = np.flatnonzero(~named & (~new | np.isin(samples, samples[named])))
        holding = holding[np.unique(samples[holding], return_index=True)[1]]
        if not len(rows := np.append(np.flatnonzero(named), holding)):
            return
        stated = facts(len(rows), serial=serials[rows], sample=samples[rows], owned=new[rows])
        stated["label"] = label_keys(labels[row] for row in rows.tolist())
        stated["call"] = stated["version"] = version
        # What holds a sample must be kept as long as the notes that could release it.
        noted = ~new[rows]
        if noted.any():
            noted &= np.isin(stated["sample"], self.late().written["sample"])
        if noted.any():
            draft.commit.add(NOTES, Note("taught", version).stating(stated[noted]).to_bytes())
        if not noted.all():
            draft.commit.add(TAUGHT, stated[~noted].tobytes())

    def from_shelf(self, shelved: Facts, recognizer: Recognizer) -> StoredSamples:
        """Those of these samples that are still there."""
        parts, wanted = [], dict(shelved[["sample", "version"]].tolist())
        nothing: Items[bytes] = []
        shelf = JournalCopy(self._replica, SHELF, nothing, one_by_one(bytes))
        versions = set(wanted.values())
        for _, data in shelf.read() if wanted else ():
            if (version := _VERSION.unpack_from(data)[0]) in versions:
                texts, arrays = unpack(data[_VERSION.size :])
                columns = arrays | {name: np.array(each, object) for name, each in texts.items()}
                rows = [wanted.get(own) == version for own in columns["ids"].tolist()]
                parts.append([columns[name][rows] for name in StoredSamples._fields])
                versions.remove(version)
        if not parts:
            return recognizer.samples_among([])
        return StoredSamples._make(map(np.concatenate, zip(*parts, strict=True)))


def shelve(commit: Commit, version: int, samples: StoredSamples) -> None:
    if len(samples.ids):
        columns = samples._asdict()
        texts = {name: each.tolist() for name, each in columns.items() if each.dtype == object}
        arrays = {name: each for name, each in columns.items() if name not in texts}
        commit.add(SHELF, _VERSION.pack(version) + pack(texts, arrays))
