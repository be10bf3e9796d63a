"""Storage in one SQLite file, for one process."""

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from echosphere_client.cursors import Cursor, Record
from echosphere_client.errors import ModelNotFound
from echosphere_client.keys import LESSONS
from echosphere_client.limits import KEY_SECONDS
from echosphere_client.parcel import Parcel, refusal
from echosphere_service.storage import sqlite_queues as queues
from echosphere_service.storage.database import Database
from echosphere_service.storage.interface import (
    DEAD_LETTERS,
    DECISIONS,
    NOTE_BYTES,
    NOTES,
    Capacity,
    Commit,
    Entry,
    StoredModel,
)

FILE_NAME = "echosphere.sqlite"

_LOG = "log"
_JOURNAL = "model = ? AND journal = ?"
_QUEUE = "model = ? AND queue = ?"


class SQLiteStorage:
    def __init__(self, folder: Path, capacity: Capacity) -> None:
        self._database = Database(folder / FILE_NAME)
        self._run = self._database.run
        self._capacity = capacity
        # Who works on a model matters only while this process lives: worker -> expiry.
        self._crews: defaultdict[tuple[int, str], dict[str, float]] = defaultdict(dict)
        self._writers: dict[int, tuple[str, float]] = {}

    def close(self) -> None:
        self._database.close()

    @contextmanager
    def _open(self, model: StoredModel, *, write: bool = False) -> Iterator[int]:
        """A transaction on a model that still exists. Gives its version."""
        with self._database.writing() if write else self._database.reading():
            rows = self._run("SELECT version FROM models WHERE incarnation = ?", model.incarnation)
            if not rows:
                raise ModelNotFound.named(model.name)
            yield rows[0][0]

    def check(self) -> list[str]:
        self.names()
        return []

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
            rows = [(incarnation, queue) for queue in range(LESSONS, partitions)]
            self._database.run_many("INSERT INTO queues (model, queue) VALUES (?, ?)", rows)
        return StoredModel(name, incarnation, settings, partitions), True

    def delete(self, name: str) -> bool:
        with self._database.writing():
            return bool(self._run("DELETE FROM models WHERE name = ? RETURNING 1", name))

    def commit(self, model: StoredModel, commit: Commit) -> bool:
        database, key, span = self._database, model.incarnation, commit.consumed
        with self._open(model, write=True) as version:
            if span and queues.cursor(database, key, span.partition) != span.after:
                return False
            if commit.updates or commit.notes:
                if version != commit.version or not self._may_write(model, commit.writer):
                    return False
                self._log(model, commit)
            if span:
                queues.consume(database, key, span)
                database.run_many(
                    f"DELETE FROM tracks WHERE {_QUEUE} AND track = ?",
                    [(key, span.partition, track) for track in commit.idle_tracks],
                )
                database.run_many(
                    "REPLACE INTO tracks VALUES (?, ?, ?, ?)",
                    [(key, span.partition, *item) for item in commit.tracks.items()],
                )
            self._append(key, DECISIONS, commit.decisions, self._capacity.decision_bytes)
            self._append(key, DEAD_LETTERS, commit.dead_letters, self._capacity.dead_letter_bytes)
            for fields in commit.lessons:
                queues.push(database, key, LESSONS, fields)
        return True

    def _log(self, model: StoredModel, commit: Commit) -> None:
        key = model.incarnation
        for version, data in enumerate(commit.updates, commit.version + 1):
            self._run("INSERT INTO records VALUES (?, ?, ?, ?)", key, _LOG, version, data)
            statement = "UPDATE models SET version = ?, origin = ? WHERE incarnation = ?"
            self._run(statement, version, commit.origin, key)
        self._append(key, NOTES, commit.notes, NOTE_BYTES)
        if commit.receipt:
            self._remember(model, f"learned:{commit.receipt[0]}", commit.receipt[1])
        self._writers.pop(key, None)
        self._database.announce((key, _LOG))

    def _may_write(self, model: StoredModel, writer: str) -> bool:
        holder, expiry = self._writers.get(model.incarnation, (writer, 0))
        return holder == writer or expiry <= time.monotonic()

    def reserve(self, model: StoredModel, writer: str, seconds: float) -> bool:
        with self._open(model):
            if free := self._may_write(model, writer):
                self._writers[model.incarnation] = (writer, time.monotonic() + seconds)
            return free

    def _remember(self, model: StoredModel, key: str, data: bytes) -> None:
        now = time.time()
        self._run("DELETE FROM receipts WHERE expires <= ?", now)
        row = (model.incarnation, key, now + KEY_SECONDS, data)
        self._run("REPLACE INTO receipts VALUES (?, ?, ?, ?)", *row)

    def _recall(self, model: StoredModel, key: str) -> bytes | None:
        query = "SELECT data FROM receipts WHERE model = ? AND key = ? AND expires > ?"
        rows = self._run(query, model.incarnation, key, time.time())
        return rows[0][0] if rows else None

    def receipt(self, model: StoredModel, key: str) -> bytes | None:
        with self._open(model):
            return self._recall(model, f"learned:{key}")

    def updates(
        self, model: StoredModel, after: int, count: int, wait: float = 0
    ) -> list[tuple[int, bytes]]:
        return self._records(model, _LOG, after, count, wait)

    def _records(
        self, model: StoredModel, journal: str, after: int, count: int, wait: float
    ) -> list[tuple[int, bytes]]:
        topic = (model.incarnation, journal)
        query = (
            f"SELECT position, data FROM records WHERE {_JOURNAL} AND position > ? "
            "ORDER BY position LIMIT ?"
        )
        return self._database.wait_for(topic, lambda: self._run(query, *topic, after, count), wait)

    def snapshot(self, model: StoredModel) -> bytes | None:
        with self._open(model):
            rows = self._run("SELECT data FROM snapshots WHERE model = ?", model.incarnation)
        return rows[0][0] if rows else None

    def save_snapshot(self, model: StoredModel, version: int, data: bytes) -> None:
        key, where = model.incarnation, "WHERE incarnation = ?"
        with self._open(model, write=True):
            [(previous,)] = self._run(f"SELECT snapshot_version FROM models {where}", key)
            if previous < version:
                self._trim(key, _LOG, previous + 1)
                self._run("REPLACE INTO snapshots VALUES (?, ?)", key, data)
                self._run(f"UPDATE models SET snapshot_version = ? {where}", version, key)

    def enqueue(self, model: StoredModel, parcel: Parcel) -> list[str]:
        claim = parcel.claim
        digest = parcel.digest() if claim else ""
        with self._open(model, write=True):
            if claim and (seen := self._recall(model, f"sent:{claim.key}")):
                sequence, first_digest, *places = seen.decode().split()
                if claim.sequence <= int(sequence):
                    if digest != first_digest:
                        raise refusal("reused")
                    return places
            entries, size = queues.size(self._database, model.incarnation)
            if entries >= self._capacity.backlog:
                raise refusal(f"{self._capacity.backlog} entries")
            if size >= self._capacity.backlog_bytes:
                raise refusal(f"{self._capacity.backlog_bytes} bytes")
            places = [
                f"{queue}-{queues.push(self._database, model.incarnation, queue, fields).decode()}"
                for queue, fields in parcel.entries
            ]
            if claim:
                receipt = " ".join([str(claim.sequence), digest, *places])
                self._remember(model, f"sent:{claim.key}", receipt.encode())
        return places

    def backlog(self, model: StoredModel) -> int:
        with self._database.reading():
            return queues.size(self._database, model.incarnation)[0]

    def resume(self, model: StoredModel, partition: int) -> tuple[bytes, dict[str, bytes]]:
        queue = (model.incarnation, partition)
        with self._open(model):
            tracks = self._run(f"SELECT track, state FROM tracks WHERE {_QUEUE}", *queue)
            return queues.cursor(self._database, *queue), dict(tracks)

    def read(
        self, model: StoredModel, after: Mapping[int, bytes], count: int, wait: float = 0
    ) -> dict[int, list[Entry]]:
        def arrived() -> dict[int, list[Entry]]:
            waiting = self._run("SELECT queue FROM queues WHERE model = ? AND entries", key)
            return {
                queue: entries
                for (queue,) in waiting
                if queue in after
                and (entries := queues.read(self._database, key, queue, after[queue], count))
            }

        key = model.incarnation
        return self._database.wait_for(queues.topic(key, min(after)), arrived, wait)

    def heartbeat(self, model: StoredModel, crew: str, worker: str, seconds: float) -> list[str]:
        with self._open(model):
            now, members = time.monotonic(), self._crews[model.incarnation, crew]
            members[worker] = now + seconds
            return sorted(member for member, expiry in members.items() if expiry > now)

    def mark(self, model: StoredModel, partition: int, entry: bytes, worker: str) -> int:
        queue = (model.incarnation, partition)
        with self._open(model, write=True):
            [(marks,)] = self._run(f"SELECT marks FROM queues WHERE {_QUEUE}", *queue)
            marked, *workers = marks.split(" ")
            begun = {worker, *(workers if marked == entry.decode() else ())}
            marks = " ".join([entry.decode(), *begun])
            self._run(f"UPDATE queues SET marks = ? WHERE {_QUEUE}", marks, *queue)
        return len(begun) - 1

    def unmark(self, model: StoredModel, partition: int) -> None:
        with self._database.writing():
            self._run(f"UPDATE queues SET marks = '' WHERE {_QUEUE}", model.incarnation, partition)

    def append(self, model: StoredModel, journal: str, data: Sequence[bytes], keep: int) -> None:
        with self._open(model, write=True):
            self._append(model.incarnation, journal, data, keep)

    def _append(self, key: int, journal: str, records: Sequence[bytes], keep: int) -> None:
        for data in records:
            [(end,)] = self._run(
                "INSERT INTO journals VALUES (?, ?, ?) ON CONFLICT DO UPDATE "
                "SET position = position + excluded.position RETURNING position",
                *(key, journal, len(data)),
            )
            self._trim(key, journal, end - keep)
            self._run("INSERT INTO records VALUES (?, ?, ?, ?)", key, journal, end, data)
            self._database.announce((key, journal))

    def _trim(self, key: int, journal: str, before: int) -> None:
        self._run(f"DELETE FROM records WHERE {_JOURNAL} AND position < ?", key, journal, before)

    def journal(
        self, model: StoredModel, journal: str, after: Cursor | None, count: int, wait: float = 0
    ) -> list[Record]:
        rows = self._records(model, journal, after.offset if after else 0, count, wait)
        return [Record(Cursor(model.incarnation, offset), data) for offset, data in rows]

    def journal_end(self, model: StoredModel, journal: str) -> Cursor:
        with self._open(model):
            query = f"SELECT position FROM journals WHERE {_JOURNAL}"
            rows = self._run(query, model.incarnation, journal)
        return Cursor(model.incarnation, rows[0][0] if rows else 0)

    def discard(self, model: StoredModel, journal: str, cursor: Cursor) -> None:
        with self._database.writing():
            statement = f"DELETE FROM records WHERE {_JOURNAL} AND position = ?"
            self._run(statement, cursor.incarnation, journal, cursor.offset)
