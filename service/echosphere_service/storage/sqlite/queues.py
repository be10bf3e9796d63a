"""Stream entries in SQLite, with ids like those of Redis."""

import struct
import time
from collections import defaultdict
from collections.abc import Mapping
from itertools import accumulate, chain, pairwise

from echosphere_client.echoes import Fields
from echosphere_client.submission import Submission, refusal
from echosphere_service.storage.models import StoredModel
from echosphere_service.storage.sqlite.database import Database
from echosphere_service.storage.streams import (
    Capacity,
    Entry,
    Span,
    entry_position,
)

_SEQUENCE_BITS = 16
_QUEUE = "model = ? AND queue = ?"


def topic(model: int, queue: int) -> tuple[int, bool]:
    """One worker waits on all of a model's partitions, and another on its training queue."""
    return model, queue >= 0


class SQLiteQueues:
    """`push`, `cursor` and `consume` need an open transaction."""

    def __init__(self, database: Database, capacity: Capacity) -> None:
        self._database, self._run, self._capacity = database, database.run, capacity
        # Who works on a model matters only while this process lives: worker -> expiry.
        self._workers: defaultdict[tuple[int, str], dict[str, float]] = defaultdict(dict)

    def enqueue(self, model: StoredModel, submission: Submission) -> list[str]:
        send_key = submission.send_key
        digest = submission.digest() if send_key else ""
        with self._database.on(model, write=True):
            if send_key and (seen := self._database.recall(model, f"sent:{send_key.key}")):
                sequence, first_digest, *places = seen.decode().split()
                if send_key.sequence <= int(sequence):
                    if digest != first_digest:
                        raise refusal("reused")
                    return places
            entries, size = self._size(model.incarnation)
            if entries >= self._capacity.backlog:
                raise refusal(f"{self._capacity.backlog} entries")
            if size >= self._capacity.backlog_bytes:
                raise refusal(f"{self._capacity.backlog_bytes} bytes")
            places = [
                f"{queue}-{self.push(model.incarnation, queue, fields).decode()}"
                for queue, fields in submission.entries
            ]
            if send_key:
                receipt = " ".join([str(send_key.sequence), digest, *places])
                self._database.remember(model, f"sent:{send_key.key}", receipt.encode())
        return places

    def backlog(self, model: StoredModel) -> int:
        with self._database.reading():
            return self._size(model.incarnation)[0]

    def resume(self, model: StoredModel, partition: int) -> tuple[bytes, dict[str, bytes]]:
        queue = (model.incarnation, partition)
        with self._database.on(model):
            tracks = self._run(f"SELECT track, state FROM tracks WHERE {_QUEUE}", *queue)
            return self.cursor(*queue), dict(tracks)

    def read(
        self, model: StoredModel, after: Mapping[int, bytes], count: int, wait: float = 0
    ) -> dict[int, list[Entry]]:
        def arrived() -> dict[int, list[Entry]]:
            waiting = self._run("SELECT queue FROM queues WHERE model = ? AND entries", key)
            return {
                queue: entries
                for (queue,) in waiting
                if queue in after and (entries := self._read(key, queue, after[queue], count))
            }

        key = model.incarnation
        return self._database.wait_for(topic(key, min(after)), arrived, wait)

    def heartbeat(self, model: StoredModel, role: str, worker: str, seconds: float) -> list[str]:
        with self._database.on(model):
            now, members = time.monotonic(), self._workers[model.incarnation, role]
            members[worker] = now + seconds
            return sorted(member for member, expiry in members.items() if expiry > now)

    def mark(self, model: StoredModel, partition: int, entry: bytes, worker: str) -> int:
        queue = (model.incarnation, partition)
        with self._database.on(model, write=True):
            [(marks,)] = self._run(f"SELECT marks FROM queues WHERE {_QUEUE}", *queue)
            marked, *workers = marks.split(" ")
            begun = {worker, *(workers if marked == entry.decode() else ())}
            marks = " ".join([entry.decode(), *begun])
            self._run(f"UPDATE queues SET marks = ? WHERE {_QUEUE}", marks, *queue)
        return len(begun) - 1

    def unmark(self, model: StoredModel, partition: int) -> None:
        with self._database.writing():
            self._run(f"UPDATE queues SET marks = '' WHERE {_QUEUE}", model.incarnation, partition)

    def push(self, model: int, queue: int, fields: Fields) -> bytes:
        data = _packed(fields)
        [(position,)] = self._run(
            "UPDATE queues SET last = max(last + 1, ?), entries = entries + 1, bytes = bytes + ? "
            f"WHERE {_QUEUE} RETURNING last",
            *(time.time_ns() // 1_000_000 << _SEQUENCE_BITS, len(data), model, queue),
        )
        self._run("INSERT INTO entries VALUES (?, ?, ?, ?)", model, queue, position, data)
        self._database.announce(topic(model, queue))
        return _entry_id(position)

    def cursor(self, model: int, queue: int) -> bytes:
        [(position,)] = self._run(f"SELECT cursor FROM queues WHERE {_QUEUE}", model, queue)
        return _entry_id(position)

    def _read(self, model: int, queue: int, after: bytes, count: int) -> list[Entry]:
        rows = self._run(
            f"SELECT position, fields FROM entries WHERE {_QUEUE} AND position > ? "
            "ORDER BY position LIMIT ?",
            *(model, queue, _position(after), count),
        )
        return [(_entry_id(position), _unpacked(data)) for position, data in rows]

    def consume(self, model: int, span: Span) -> None:
        through = _position(span.through)
        passed = (f"FROM entries WHERE {_QUEUE} AND position <= ?", model, span.partition, through)
        [(entries, size)] = self._run(
            f"SELECT count(*), total(length(fields)) {passed[0]}", *passed[1:]
        )
        self._run(f"DELETE {passed[0]}", *passed[1:])
        self._run(
            "UPDATE queues SET cursor = ?, entries = entries - ?, bytes = bytes - ? "
            f"WHERE {_QUEUE}",
            *(through, entries, int(size), model, span.partition),
        )

    def _size(self, model: int) -> tuple[int, int]:
        """How many entries wait, and their bytes."""
        query = "SELECT total(entries), total(bytes) FROM queues WHERE model = ?"
        [(entries, total)] = self._run(query, model)
        return int(entries), int(total)


def _entry_id(position: int) -> bytes:
    return b"%d-%d" % divmod(position, 1 << _SEQUENCE_BITS)


def _position(entry_id: bytes) -> int:
    milliseconds, sequence = entry_position(entry_id)
    return (milliseconds << _SEQUENCE_BITS) + sequence


def _packed(fields: Fields) -> bytes:
    """The number of strings, their lengths, and the strings."""
    strings = list(chain.from_iterable(fields.items()))
    head = struct.pack(f"<{1 + len(strings)}I", len(strings), *map(len, strings))
    return b"".join([head, *strings])


def _unpacked(data: bytes) -> Fields:
    [count] = struct.unpack_from("<I", data)
    ends = accumulate(struct.unpack_from(f"<{count}I", data, 4), initial=4 + 4 * count)
    strings = [data[start:end] for start, end in pairwise(ends)]
    return dict(zip(strings[::2], strings[1::2], strict=True))
