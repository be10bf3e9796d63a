"""The parts of SQLite storage, and the commit that writes to them all."""

from pathlib import Path

from echosphere_client.keys import TRAINING
from echosphere_service.storage.interface import Commit, Storage
from echosphere_service.storage.models import StoredModel
from echosphere_service.storage.sqlite.database import Database
from echosphere_service.storage.sqlite.journals import SQLiteJournals
from echosphere_service.storage.sqlite.models import SQLiteModels
from echosphere_service.storage.sqlite.queues import SQLiteQueues
from echosphere_service.storage.streams import DEAD_LETTERS, DECISIONS, Capacity

FILE_NAME = "echosphere.sqlite"


class SQLiteStorage(Storage):
    models: SQLiteModels
    queues: SQLiteQueues
    journals: SQLiteJournals

    def __init__(self, folder: Path, capacity: Capacity) -> None:
        self._database = database = Database(folder / FILE_NAME)
        self._capacity = capacity
        self.journals = SQLiteJournals(database)
        self.models = SQLiteModels(database, self.journals)
        self.queues = SQLiteQueues(database, capacity)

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
            if not self.models.log(model, version, commit):
                return False
            if span:
                self.queues.consume(key, span)
                self._database.run_many(
                    "DELETE FROM tracks WHERE model = ? AND queue = ? AND track = ?",
                    [(key, span.partition, track) for track in commit.idle_tracks],
                )
                self._database.run_many(
                    "REPLACE INTO tracks VALUES (?, ?, ?, ?)",
                    [(key, span.partition, *item) for item in commit.tracks.items()],
                )
            self.journals.add(key, DECISIONS, commit.decisions, capacity.decision_bytes)
            self.journals.add(key, DEAD_LETTERS, commit.dead_letters, capacity.dead_letter_bytes)
            for fields in commit.training:
                self.queues.push(key, TRAINING, fields)
        return True
