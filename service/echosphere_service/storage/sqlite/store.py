"""The parts of SQLite storage, and the commit that writes to them all."""

from pathlib import Path

from echosphere_client.keys import TRAINING
from echosphere_client.submission import refusal
from echosphere_service.storage.interface import Commit, Storage
from echosphere_service.storage.models import StoredModel
from echosphere_service.storage.sqlite.database import Database
from echosphere_service.storage.sqlite.journals import SQLiteJournals
from echosphere_service.storage.sqlite.letters import Letters
from echosphere_service.storage.sqlite.models import SQLiteModels
from echosphere_service.storage.sqlite.queues import SQLiteQueues
from echosphere_service.storage.sqlite.readers import Readers
from echosphere_service.storage.streams import DEAD_LETTERS, DECISIONS, WORKERS_LAG, Capacity

FILE_NAME = "echosphere.sqlite"


class SQLiteStorage(Storage):
    models: SQLiteModels
    queues: SQLiteQueues
    journals: SQLiteJournals

    def __init__(self, folder: Path, capacity: Capacity) -> None:
        self._database = database = Database(folder / FILE_NAME)
        self._capacity = capacity
        self._readers = Readers(database)
        self._letters = Letters(database, capacity.dead_letter_bytes)
        self.journals = SQLiteJournals(database, self._readers, self._letters)
        self.models = SQLiteModels(database, self.journals)
        self.queues = SQLiteQueues(database, capacity, self._readers, self._letters)

    def close(self) -> None:
        self._database.close()

    def check(self) -> list[str]:
        self.check_writable()
        return []

    def check_writable(self) -> None:
        self.models.names()

    def commit(self, model: StoredModel, commit: Commit) -> bool:
        key, span, capacity = model.incarnation, commit.consumed, self._capacity
        with self._database.on(model, write=True) as version:
            if span and self.queues.cursor(key, span.partition) != span.after:
                return False
            slowest = self._readers.all(key)[:1] if commit.decisions else []
            if slowest and slowest[0].lag_bytes >= WORKERS_LAG * capacity.decision_bytes:
                raise refusal("reader", slowest[0].name)
            if any(letter.sound for letter in commit.dead_letters) and self._letters.full(key):
                raise refusal("letters")
            if not self.models.log(model, version, commit):
                return False
            if span:
                self.queues.consume(key, span, commit.clock)
                self._database.run_many(
                    "DELETE FROM tracks WHERE model = ? AND queue = ? AND track = ?",
                    [(key, span.partition, track) for track in commit.idle_tracks],
                )
                self._database.run_many(
                    "REPLACE INTO tracks VALUES (?, ?, ?, ?)",
                    [(key, span.partition, *item) for item in commit.tracks.items()],
                )
            if commit.decisions:
                end = self.journals.extend(key, DECISIONS, commit.decisions)[-1]
                unread = [reader.cursor.offset + 1 for reader in slowest]
                self.journals.trim(key, DECISIONS, min([end - capacity.decision_bytes, *unread]))
            if letters := commit.dead_letters:
                ends = self.journals.extend(key, DEAD_LETTERS, [data for data, _ in letters])
                commit.trimmed_letters = self._letters.note(key, letters, ends)
            if commit.training:
                with self.queues.tails(key) as tails:
                    for fields in commit.training:
                        tails.push(TRAINING, fields)
        return True
