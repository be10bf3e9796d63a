"""Stream entries in SQLite, with ids like those of Redis. Each call needs an open transaction."""

import struct
import time
from itertools import accumulate, chain, pairwise

from echosphere_client.echoes import Fields
from echosphere_service.storage.database import Database
from echosphere_service.storage.interface import Entry, Span, entry_position

_SEQUENCE_BITS = 16
_QUEUE = "model = ? AND queue = ?"


def topic(model: int, queue: int) -> tuple[int, bool]:
    """One worker waits on all of a model's partitions, and another on its lessons."""
    return model, queue >= 0


def push(database: Database, model: int, queue: int, fields: Fields) -> bytes:
    data = _packed(fields)
    [(position,)] = database.run(
        "UPDATE queues SET last = max(last + 1, ?), entries = entries + 1, bytes = bytes + ? "
        f"WHERE {_QUEUE} RETURNING last",
        *(time.time_ns() // 1_000_000 << _SEQUENCE_BITS, len(data), model, queue),
    )
    database.run("INSERT INTO entries VALUES (?, ?, ?, ?)", model, queue, position, data)
    database.announce(topic(model, queue))
    return _entry_id(position)


def cursor(database: Database, model: int, queue: int) -> bytes:
    [(position,)] = database.run(f"SELECT cursor FROM queues WHERE {_QUEUE}", model, queue)
    return _entry_id(position)


def read(database: Database, model: int, queue: int, after: bytes, count: int) -> list[Entry]:
    rows = database.run(
        f"SELECT position, fields FROM entries WHERE {_QUEUE} AND position > ? "
        "ORDER BY position LIMIT ?",
        *(model, queue, _position(after), count),
    )
    return [(_entry_id(position), _unpacked(data)) for position, data in rows]


def consume(database: Database, model: int, span: Span) -> None:
    through = _position(span.through)
    passed = (f"FROM entries WHERE {_QUEUE} AND position <= ?", model, span.partition, through)
    [(entries, size)] = database.run(
        f"SELECT count(*), total(length(fields)) {passed[0]}", *passed[1:]
    )
    database.run(f"DELETE {passed[0]}", *passed[1:])
    database.run(
        f"UPDATE queues SET cursor = ?, entries = entries - ?, bytes = bytes - ? WHERE {_QUEUE}",
        *(through, entries, int(size), model, span.partition),
    )


def size(database: Database, model: int) -> tuple[int, int]:
    """How many entries wait, and their bytes."""
    query = "SELECT total(entries), total(bytes) FROM queues WHERE model = ?"
    [(entries, total)] = database.run(query, model)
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
