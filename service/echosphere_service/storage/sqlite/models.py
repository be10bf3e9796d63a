"""Models, their logs and their snapshots in SQLite."""

import time

from echosphere_client.keys import TRAINING
from echosphere_service.storage.models import NOTE_BYTES, NOTES, LogWrite, StoredModel
from echosphere_service.storage.sqlite.database import Database
from echosphere_service.storage.sqlite.journals import SQLiteJournals

_LOG = "log"


class SQLiteModels:
    def __init__(self, database: Database, journals: SQLiteJournals) -> None:
        self._database, self._run, self._journals = database, database.run, journals
        self._writers: dict[int, tuple[str, float]] = {}

    def names(self) -> list[str]:
        with self._database.reading():
            return [name for (name,) in self._run("SELECT name FROM models ORDER BY name")]

    def find(self, name: str) -> StoredModel | None:
        columns = "name, incarnation, settings, partitions, version, snapshot_version, origin"
        with self._database.reading():
            rows = self._run(f"SELECT {columns} FROM models WHERE name = ?", name)
        return StoredModel(*rows[0]) if rows else None

    def create(self, name: str, settings: bytes, partitions: int) -> tuple[StoredModel, bool]:
        with self._database.writing():
            if model := self.find(name):
                return model, False
            incarnation = time.time_ns() // 1000
            self._run(
                "INSERT INTO models (incarnation, name, settings, partitions) VALUES (?, ?, ?, ?)",
                *(incarnation, name, settings, partitions),
            )
            rows = [(incarnation, queue) for queue in range(TRAINING, partitions)]
            self._database.run_many("INSERT INTO queues (model, queue) VALUES (?, ?)", rows)
        return StoredModel(name, incarnation, settings, partitions), True

    def delete(self, name: str) -> bool:
        return self._database.remove(name)

    def log(self, model: StoredModel, version: int, commit: LogWrite) -> bool:
        """Within a commit, on a log at `version`. False, with nothing written, if fenced off."""
        if not commit.updates and not commit.notes:
            return True
        if version != commit.version or not self._may_write(model, commit.writer):
            return False
        key = model.incarnation
        for version, data in enumerate(commit.updates, commit.version + 1):
            self._run("INSERT INTO records VALUES (?, ?, ?, ?)", key, _LOG, version, data)
            statement = "UPDATE models SET version = ?, origin = ? WHERE incarnation = ?"
            self._run(statement, version, commit.origin, key)
        self._journals.add(key, NOTES, commit.notes, NOTE_BYTES)
        if commit.receipt:
            self._database.remember(model, f"learned:{commit.receipt[0]}", commit.receipt[1])
        self._writers.pop(key, None)
        self._database.announce((key, _LOG))
        return True

    def _may_write(self, model: StoredModel, writer: str) -> bool:
        holder, expiry = self._writers.get(model.incarnation, (writer, 0))
        return holder == writer or expiry <= time.monotonic()

    def reserve(self, model: StoredModel, writer: str, seconds: float) -> bool:
        with self._database.on(model):
            if free := self._may_write(model, writer):
                self._writers[model.incarnation] = (writer, time.monotonic() + seconds)
            return free

    def receipt(self, model: StoredModel, key: str) -> bytes | None:
        with self._database.on(model):
            return self._database.recall(model, f"learned:{key}")

    def updates(
        self, model: StoredModel, after: int, count: int, wait: float = 0
    ) -> list[tuple[int, bytes]]:
        return self._journals.rows(model, _LOG, after, count, wait)

    def snapshot(self, model: StoredModel) -> bytes | None:
        with self._database.on(model):
            rows = self._run("SELECT data FROM snapshots WHERE model = ?", model.incarnation)
        return rows[0][0] if rows else None

    def save_snapshot(self, model: StoredModel, version: int, data: bytes) -> None:
        key, where = model.incarnation, "WHERE incarnation = ?"
        with self._database.on(model, write=True):
            [(previous,)] = self._run(f"SELECT snapshot_version FROM models {where}", key)
            if previous < version:
                self._journals.trim(key, _LOG, previous + 1)
                self._run("REPLACE INTO snapshots VALUES (?, ?)", key, data)
                self._run(f"UPDATE models SET snapshot_version = ? {where}", version, key)
