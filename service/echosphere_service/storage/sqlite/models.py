"""Models, their logs and their snapshots in SQLite."""

import time
from collections.abc import Sequence

from echosphere_client.keys import TRAINING
from echosphere_service.storage.models import (
    LogWrite,
    Snapshot,
    StoredModel,
    decode_snapshots,
    encode_snapshots,
)
from echosphere_service.storage.sqlite.database import Database
from echosphere_service.storage.sqlite.journals import SQLiteJournals

_LOG = "log"
_PIECE = "model = ? AND name = ?"


class SQLiteModels:
    def __init__(self, database: Database, journals: SQLiteJournals) -> None:
        self._database, self._run, self._journals = database, database.run, journals
        self._writers: dict[int, tuple[str, float]] = {}
        self._newest = 0

    def names(self) -> list[str]:
        with self._database.reading():
            return [name for (name,) in self._run("SELECT name FROM models ORDER BY name")]

    def find(self, name: str) -> StoredModel | None:
        columns = "name, incarnation, settings, partitions, version, snapshots, origin"
        with self._database.reading():
            rows = self._run(f"SELECT {columns} FROM models WHERE name = ?", name)
        if not rows:
            return None
        name, incarnation, settings, partitions, version, snapshots, origin = rows[0]
        kept = decode_snapshots(snapshots)
        return StoredModel(name, incarnation, settings, partitions, version, kept, origin)

    def create(self, name: str, settings: bytes, partitions: int) -> tuple[StoredModel, bool]:
        with self._database.writing():
            if model := self.find(name):
                return model, False
            # A clock may stand still for milliseconds, in which a model is deleted and made again.
            self._newest = incarnation = max(time.time_ns() // 1000, self._newest + 1)
            self._run(
                "INSERT INTO models (incarnation, name, settings, partitions) VALUES (?, ?, ?, ?)",
                *(incarnation, name, settings, partitions),
            )
            rows = [(incarnation, queue) for queue in range(TRAINING, partitions)]
            self._database.run_many("INSERT INTO queues (model, queue) VALUES (?, ?)", rows)
        return StoredModel(name, incarnation, settings, partitions), True

    def delete(self, name: str) -> bool:
        return self._database.remove(name)

    def was_lost(self, model: StoredModel) -> bool:
        return False  # only this process can change the file

    def log(self, model: StoredModel, version: int, commit: LogWrite) -> bool:
        """Within a commit, on a log at `version`. False, with nothing written, if fenced off."""
        if version != commit.version or not self._may_write(model, commit.writer):
            return False
        key = model.incarnation
        for version, data in enumerate(commit.updates, commit.version + 1):
            self._run("INSERT INTO records VALUES (?, ?, ?, ?)", key, _LOG, version, data)
            statement = "UPDATE models SET version = ?, origin = ? WHERE incarnation = ?"
            self._run(statement, version, commit.origin, key)
        if commit.receipt:
            self._database.remember(model, {f"learned:{commit.receipt[0]}": commit.receipt[1]})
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

    def keep_snapshots(self, model: StoredModel, newest: int, kept: Sequence[Snapshot]) -> bool:
        with self._database.on(model, write=True):
            replaced = self._run(
                "UPDATE models SET snapshots = ?, snapshot_version = ? "
                "WHERE incarnation = ? AND snapshot_version = ? RETURNING 1",
                *(encode_snapshots(kept), kept[-1].version, model.incarnation, newest),
            )
            if replaced:
                self._journals.trim(model.incarnation, _LOG, kept[0].version + 1)
        return bool(replaced)

    def put_piece(self, model: StoredModel, name: str, data: bytes) -> None:
        with self._database.on(model, write=True):
            self._run("REPLACE INTO pieces VALUES (?, ?, ?)", model.incarnation, name, data)

    def piece(self, model: StoredModel, name: str) -> bytes | None:
        with self._database.reading():
            rows = self._run(f"SELECT data FROM pieces WHERE {_PIECE}", model.incarnation, name)
        return rows[0][0] if rows else None

    def piece_names(self, model: StoredModel) -> list[str]:
        with self._database.on(model):
            rows = self._run("SELECT name FROM pieces WHERE model = ?", model.incarnation)
        return [name for (name,) in rows]

    def drop_pieces(self, model: StoredModel, names: Sequence[str]) -> None:
        # One at a time, so that the stream gets turns and a nearly full disk has room for it.
        for name in names:
            with self._database.writing():
                self._run(f"DELETE FROM pieces WHERE {_PIECE}", model.incarnation, name)
