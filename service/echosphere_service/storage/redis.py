"""Storage on Redis or a Redis Cluster, shared by any number of processes."""

from collections.abc import Mapping, Sequence
from functools import cache
from importlib.resources import files
from typing import Any

from echosphere_client.cursors import Cursor, Record
from echosphere_client.errors import Misconfigured, ModelNotFound, StorageFull
from echosphere_client.keys import LESSONS, MODEL_NAMES, Keys
from echosphere_client.limits import KEY_SECONDS, MAX_PARTITIONS
from echosphere_client.parcel import Parcel
from echosphere_client.redis_link import RedisLink, Script, flattened
from echosphere_service.storage.interface import (
    CREWS,
    DEAD_LETTERS,
    DECISIONS,
    FORMAT,
    JOURNALS,
    NOTE_BYTES,
    NOTES,
    Capacity,
    Commit,
    Entry,
    StoredModel,
    check_format,
    entry_position,
)

_GONE = -1
_LAST_SEQUENCE = 2**64 - 1


@cache
def _script(name: str, when_full: bool) -> Script:
    """Scripts that drain the backlog must run `when_full`, or a full Redis would stay full."""
    folder = files("echosphere_service.storage") / "lua"
    prelude, body = ((folder / f"{part}.lua").read_text("utf-8") for part in ("prelude", name))
    return Script(f"#!lua{' flags=allow-oom' if when_full else ''}\n{prelude}\n{body}")


@cache
def _commit_keys(name: str, partition: int) -> tuple[str, ...]:
    keys = Keys(name)
    parts = (f"tracks:{partition}", DECISIONS, DEAD_LETTERS, "lessons", "log", NOTES, "writer")
    return (keys["model"], keys.queue(partition), *(keys[part] for part in parts))


def _successor(entry_id: bytes) -> str:
    milliseconds, sequence = entry_position(entry_id)
    if sequence == _LAST_SEQUENCE:
        return f"{milliseconds + 1}-0"
    return f"{milliseconds}-{sequence + 1}"


class RedisStorage:
    def __init__(self, url: str, capacity: Capacity) -> None:
        self._link = RedisLink(url)
        self._capacity = capacity
        self._limits = (
            "max_backlog",
            capacity.backlog,
            "max_backlog_bytes",
            capacity.backlog_bytes,
        )

    def close(self) -> None:
        self._link.close()

    def _on(self, key: str, command: str, *arguments: Any) -> Any:
        return self._link.call(key, command, key, *arguments)

    def _run(
        self,
        script: str,
        model: StoredModel,
        parts: Sequence[str],
        *arguments: Any,
        when_full: bool = True,
    ) -> Any:
        keys = [Keys(model.name)[part] for part in ("model", *parts)]
        reply = self._link.run(_script(script, when_full), keys, [model.incarnation, *arguments])
        if reply == _GONE:
            raise ModelNotFound.named(model.name)
        return reply

    def check(self) -> list[str]:
        info = self._link.call(MODEL_NAMES, "INFO", "server", "memory", "persistence")
        if info["maxmemory"] and info["maxmemory_policy"].startswith("allkeys"):
            raise Misconfigured(
                f"Redis has maxmemory-policy {info['maxmemory_policy']}, which would evict whole "
                "models and streams; set it to noeviction"
            )
        if not info["aof_enabled"]:
            return ["Redis has no append-only file, so its crash loses models and accepted echoes"]
        return []

    def names(self) -> list[str]:
        return sorted(name.decode() for name in self._on(MODEL_NAMES, "SMEMBERS"))

    def find(self, name: str) -> StoredModel | None:
        record = self._on(Keys(name)["model"], "HGETALL")
        if not record:
            return None
        check_format(int(record[b"format"]), f"model {name!r} in Redis")
        return StoredModel(
            name,
            int(record[b"incarnation"]),
            record[b"settings"],
            int(record[b"partitions"]),
            int(record[b"version"]),
            int(record.get(b"snapshot_version", 0)),
            record.get(b"origin", b"").decode(),
            {int(field[6:]): last for field, last in record.items() if field.startswith(b"stray:")},
        )

    def create(self, name: str, settings: bytes, partitions: int) -> tuple[StoredModel, bool]:
        keys = [Keys(name)["model"], *map(Keys(name).queue, range(partitions))]
        record = ["format", FORMAT, "settings", settings, "partitions", partitions]
        arguments = ["", *record, *self._limits]
        # In a cluster the names are on another node. Listing the model first survives a crash,
        # and listing it again survives a concurrent delete.
        self._on(MODEL_NAMES, "SADD", name)
        made = self._link.run(_script("create", False), keys, arguments)
        self._on(MODEL_NAMES, "SADD", name)
        if (model := self.find(name)) is None:
            raise ModelNotFound.named(name)
        return model, bool(made)

    def delete(self, name: str) -> bool:
        keys = Keys(name)
        parts = ["model", "log", "snapshot", "writer", *JOURNALS]
        parts += [f"crew:{crew}" for crew in CREWS]
        parts += [f"tracks:{partition}" for partition in range(MAX_PARTITIONS)]
        every = [*(keys[part] for part in parts), *map(keys.queue, range(LESSONS, MAX_PARTITIONS))]
        deleted = self._link.run(_script("delete", True), every, [""])
        self._on(MODEL_NAMES, "SREM", name)
        if self._on(keys["model"], "EXISTS"):
            self._on(MODEL_NAMES, "SADD", name)
        return bool(deleted)

    def commit(self, model: StoredModel, commit: Commit) -> bool:
        span = commit.consumed
        key, receipt = commit.receipt or ("", b"")
        arguments = [
            model.incarnation,
            *((*span, _successor(span.through)) if span else ("", "", "", "")),
            *(commit.version, commit.writer, commit.origin, receipt, KEY_SECONDS),
            *(self._capacity.decision_bytes, self._capacity.dead_letter_bytes, NOTE_BYTES),
        ]
        lists = (commit.updates, commit.notes, commit.decisions, commit.dead_letters)
        for items in (*lists, commit.idle_tracks):
            arguments += [len(items), *items]
        arguments += flattened(commit.tracks)
        for fields in commit.lessons:
            arguments += flattened(fields)
        keys = (*_commit_keys(model.name, span.partition if span else 0), _receipt(model, key))
        outcome = self._link.run(_script("commit", span is not None), keys, arguments)
        if outcome == _GONE:
            raise ModelNotFound.named(model.name)
        return bool(outcome)

    def reserve(self, model: StoredModel, writer: str, seconds: float) -> bool:
        key = Keys(model.name)["writer"]
        try:
            held = self._on(key, "SET", writer, "NX", "PX", max(1, round(1000 * seconds)))
        except StorageFull:
            return True  # only a courtesy: the commit is fenced without it
        return bool(held or self._on(key, "GET") == writer.encode())

    def receipt(self, model: StoredModel, key: str) -> bytes | None:
        receipt: bytes | None = self._on(_receipt(model, key), "GET")
        return receipt

    def updates(
        self, model: StoredModel, after: int, count: int, wait: float = 0
    ) -> list[tuple[int, bytes]]:
        records = self.journal(model, "log", Cursor(model.incarnation, after), count, wait)
        return [(cursor.offset, data) for cursor, data in records]

    def snapshot(self, model: StoredModel) -> bytes | None:
        data: bytes | None = self._on(Keys(model.name)["snapshot"], "GET")
        self.journal_end(model, DECISIONS)  # the snapshot could be a later model's
        return data

    def save_snapshot(self, model: StoredModel, version: int, data: bytes) -> None:
        self._run("snapshot", model, ["snapshot", "log"], version, data, when_full=False)

    def enqueue(self, model: StoredModel, parcel: Parcel) -> list[str]:
        return self._link.enqueue(model.name, model.incarnation, model.partitions, parcel)

    def backlog(self, model: StoredModel) -> int:
        # Lessons come last, as entries move there: one may be counted twice, but never missed.
        queues = map(Keys(model.name).queue, [*range(model.partitions), LESSONS])
        return sum(self._on(queue, "XLEN") for queue in queues)

    def resume(self, model: StoredModel, partition: int) -> tuple[bytes, dict[str, bytes]]:
        cursor, tracks = self._run("resume", model, [f"tracks:{partition}"], partition)
        return cursor, dict(zip(map(bytes.decode, tracks[::2]), tracks[1::2], strict=True))

    def read(
        self, model: StoredModel, after: Mapping[int, bytes], count: int, wait: float = 0
    ) -> dict[int, list[Entry]]:
        partitions = {_commit_keys(model.name, partition)[1]: partition for partition in after}
        cursors = {key: after[partition] for key, partition in partitions.items()}
        arrived = self._link.read(cursors, count, wait)
        return {partitions[key]: entries for key, entries in arrived.items()}

    def heartbeat(self, model: StoredModel, crew: str, worker: str, seconds: float) -> list[str]:
        arguments = (worker, round(1000 * seconds), *self._limits)
        members = self._run("heartbeat", model, [f"crew:{crew}"], *arguments)
        return sorted(member.decode() for member in members)

    def mark(self, model: StoredModel, partition: int, entry: bytes, worker: str) -> int:
        return int(self._run("mark", model, [], partition, entry, worker))

    def unmark(self, model: StoredModel, partition: int) -> None:
        self._on(Keys(model.name)["model"], "HDEL", f"marks:{partition}")

    def append(self, model: StoredModel, journal: str, data: Sequence[bytes], keep: int) -> None:
        self._run("append", model, [journal], journal, keep, *data, when_full=False)

    def journal(
        self, model: StoredModel, journal: str, after: Cursor | None, count: int, wait: float = 0
    ) -> list[Record]:
        records = self._link.journal(model.name, journal, after, count, wait)
        if records and records[0].cursor.incarnation != model.incarnation:
            raise ModelNotFound.named(model.name)
        return records

    def journal_end(self, model: StoredModel, journal: str) -> Cursor:
        end = self._link.journal_end(model.name, journal)
        if end.incarnation != model.incarnation:
            raise ModelNotFound.named(model.name)
        return end

    def discard(self, model: StoredModel, journal: str, cursor: Cursor) -> None:
        self._on(Keys(model.name)[journal], "XDEL", str(cursor))


def _receipt(model: StoredModel, key: str) -> str:
    return Keys(model.name)[f"learned:{model.incarnation}:{key}"]
