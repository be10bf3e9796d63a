"""Stream entries in SQLite, with ids like those of Redis."""

import struct
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import accumulate, chain, pairwise

from echosphere_client.echoes import Fields
from echosphere_client.submission import Outcome, Submission, refusal
from echosphere_service.storage.models import StoredModel
from echosphere_service.storage.sqlite.database import Database
from echosphere_service.storage.sqlite.letters import Letters
from echosphere_service.storage.sqlite.readers import Readers
from echosphere_service.storage.streams import (
    Capacity,
    Entry,
    Queues,
    Span,
    entry_position,
)

_SEQUENCE_BITS = 16
_QUEUE = "model = ? AND queue = ?"


def topic(model: int, queue: int) -> tuple[int, bool]:
    """One worker waits on all of a model's partitions, and another on its training queue."""
    return model, queue >= 0


class SQLiteQueues(Queues):
    """`push`, `cursor` and `consume` need an open transaction."""

    def __init__(
        self, database: Database, capacity: Capacity, readers: Readers, letters: Letters
    ) -> None:
        self._readers, self._letters = readers, letters
        self._database, self._run, self._capacity = database, database.run, capacity
        # Who works on a model matters only while this process lives: worker -> expiry.
        self._workers: defaultdict[tuple[int, str], dict[str, float]] = defaultdict(dict)

    def enqueue_all(self, model: StoredModel, submissions: Sequence[Submission]) -> list[Outcome]:
        key, capacity = model.incarnation, self._capacity
        outcomes: list[Outcome] = []
        with self._database.on(model, write=True):
            reader = self._readers.behind(key, capacity.decision_bytes)
            for submission in submissions:
                outcome = self._repeated(model, submission)
                if outcome is None and not submission.exempt:
                    outcome = refusal("reader", reader) if reader else self._full(key)
                outcomes.append(self._accept(model, submission) if outcome is None else outcome)
        return outcomes

    def _repeated(self, model: StoredModel, submission: Submission) -> Outcome | None:
        send_key = submission.send_key
        if send_key and (seen := self._database.recall(model, f"sent:{send_key.key}")):
            sequence, digest, *places = seen.decode().split()
            if send_key.sequence <= int(sequence):
                return places if digest == submission.digest() else refusal("reused")
        return None

    def _full(self, model: int) -> Outcome | None:
        (entries, size), capacity = self._size(model), self._capacity
        if entries < capacity.backlog and size < capacity.backlog_bytes:
            return None
        if self._letters.full(model):
            return refusal("letters")
        if entries >= capacity.backlog:
            return refusal("backlog", f"{capacity.backlog} entries")
        return refusal("backlog", f"{capacity.backlog_bytes} bytes")

    def _accept(self, model: StoredModel, submission: Submission) -> list[str]:
        places = [
            f"{queue}-{self.push(model.incarnation, queue, fields).decode()}"
            for queue, fields in submission.entries
        ]
        if send_key := submission.send_key:
            receipt = " ".join([str(send_key.sequence), submission.digest(), *places])
            self._database.remember(model, f"sent:{send_key.key}", receipt.encode())
        return places

    def waiting(self, model: StoredModel) -> dict[int, tuple[bytes, bytes]]:
        first = "SELECT min(position) FROM entries WHERE model = q.model AND queue = q.queue"
        query = f"SELECT queue, ({first}), last FROM queues q WHERE model = ? AND entries"
        with self._database.on(model):
            rows = self._run(query, model.incarnation)
        return {queue: (_entry_id(first), _entry_id(last)) for queue, first, last in rows}

    def backlog(self, model: StoredModel) -> int:
        with self._database.reading():
            return self._size(model.incarnation)[0]

    def resume(self, model: StoredModel, partition: int) -> tuple[bytes, dict[str, bytes], str]:
        queue = (model.incarnation, partition)
        with self._database.on(model):
            tracks = self._run(f"SELECT track, state FROM tracks WHERE {_QUEUE}", *queue)
            [(clock,)] = self._run(f"SELECT clock FROM queues WHERE {_QUEUE}", *queue)
            return self.cursor(*queue), dict(tracks), clock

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

    def consume(self, model: int, span: Span, clock: str) -> None:
        through = _position(span.through)
        passed = (f"FROM entries WHERE {_QUEUE} AND position <= ?", model, span.partition, through)
        [(entries, size)] = self._run(
            f"SELECT count(*), total(length(fields)) {passed[0]}", *passed[1:]
        )
        self._run(f"DELETE {passed[0]}", *passed[1:])
        self._run(
            "UPDATE queues SET cursor = ?, clock = ?, entries = entries - ?, bytes = bytes - ? "
            f"WHERE {_QUEUE}",
            *(through, clock, entries, int(size), model, span.partition),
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
