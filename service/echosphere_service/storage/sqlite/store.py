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
        self.capacity = capacity
        self._readers = Readers(database)
        self._letters = Letters(database, capacity)
        self.journals = SQLiteJournals(database, self._readers, self._letters)
        self.models = SQLiteModels(database, self.journals)
        self.queues = SQLiteQueues(database, capacity, self._readers)

    def close(self) -> None:
        self._database.close()

    def check(self) -> list[str]:
        self._database.check_room()
        return []

    def commit(self, model: StoredModel, commit: Commit) -> bool:
        key, span, capacity = model.incarnation, commit.consumed, self.capacity
        with self._database.on(model, write=True) as version:
            if span and self.queues.cursor(key, span.partition) != span.after:
                return False
            most_lag = WORKERS_LAG * capacity.decision_bytes
            unread, behind = self._readers.slowest(key, most_lag)
            if behind and commit.decisions:
                raise refusal("reader", behind)
            if commit.is_logged and not self.models.log(model, version, commit):
                return False
            for journal, records in commit.records.items():
                self.journals.add(key, journal, records, capacity.kept_of(journal))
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
                needed = end if unread is None else unread + 1
                self.journals.trim(key, DECISIONS, min(end - capacity.decision_bytes, needed))
            if letters := commit.dead_letters:
                ends = self.journals.extend(key, DEAD_LETTERS, [data for data, _ in letters])
                commit.trimmed_letters = self._letters.note(key, letters, ends)
            if commit.training:
                with self.queues.tails(key) as tails:
                    for fields in commit.training:
                        tails.push(TRAINING, fields)
        return True
