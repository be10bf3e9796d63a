"""Models, their logs and their snapshots in Redis."""

from collections.abc import Sequence
from typing import Any

from echosphere_client.cursors import Cursor
from echosphere_client.errors import ModelNotFound, StorageFull
from echosphere_client.keys import MODEL_NAMES, Keys
from echosphere_client.limits import KEY_SECONDS
from echosphere_service.storage.interface import FORMAT, check_format
from echosphere_service.storage.models import (
    LogWrite,
    Snapshot,
    StoredModel,
    decode_snapshots,
    encode_snapshots,
)
from echosphere_service.storage.redis.journals import RedisJournals
from echosphere_service.storage.redis.queues import CREWS, limits, stream_keys
from echosphere_service.storage.redis.scripts import ScriptedLink, script
from echosphere_service.storage.streams import HISTORY, Capacity

_LOG, _EARLIER_LOG = "updates", "log"
# A worker that was cut off from Redis for longer takes a deleted model for a lost one.
_DELETION_SECONDS = 30 * 86_400


class RedisModels:
    def __init__(self, link: ScriptedLink, journals: RedisJournals, capacity: Capacity) -> None:
        self._link, self._journals, self._capacity = link, journals, capacity

    def names(self) -> list[str]:
        return sorted(name.decode() for name in self._link.on(MODEL_NAMES, "SMEMBERS"))

    def find(self, name: str) -> StoredModel | None:
        record = self._link.on(Keys(name)["model"], "HGETALL")
        if not record:
            return None
        check_format(int(record[b"format"]), f"model {name!r} in Redis")
        if int(record[b"format"]) < FORMAT:
            earlier = StoredModel(name, int(record[b"incarnation"]), b"", 0)
            parts = ["snapshot", "pieces", _EARLIER_LOG, _LOG, *CREWS]
            self._link.run_on(earlier, "upgrade", parts, FORMAT)
            return self.find(name)
        return StoredModel(
            name,
            int(record[b"incarnation"]),
            record[b"settings"],
            int(record[b"partitions"]),
            int(record[b"version"]),
            decode_snapshots(record.get(b"snapshots", b"")),
            record.get(b"origin", b"").decode(),
            {int(field[6:]): last for field, last in record.items() if field.startswith(b"stray:")},
        )

    def create(self, name: str, settings: bytes, partitions: int) -> tuple[StoredModel, bool]:
        keys = [Keys(name)["model"], *map(Keys(name).queue, range(partitions))]
        record = ["format", FORMAT, "settings", settings, "partitions", partitions]
        arguments = ["", *record, *limits(self._capacity)]
        # In a cluster the names are on another node. Listing the model first survives a crash,
        # and listing it again survives a concurrent delete.
        self._link.on(MODEL_NAMES, "SADD", name)
        made = self._link.run(script("create", when_full=False), keys, arguments)
        self._link.on(MODEL_NAMES, "SADD", name)
        if (model := self.find(name)) is None:
            raise ModelNotFound.named(name)
        return model, bool(made)

    def delete(self, name: str) -> bool:
        keys = Keys(name)
        parts = "model", "deleted", _LOG, _EARLIER_LOG, "snapshot", "pieces", "writer"
        named = [*(keys[part] for part in parts), *stream_keys(name)]
        deleted = self._link.run(script("delete", when_full=True), named, ["", _DELETION_SECONDS])
        self._link.on(MODEL_NAMES, "SREM", name)
        if self._link.on(keys["model"], "EXISTS"):
            self._link.on(MODEL_NAMES, "SADD", name)
        return bool(deleted)

    def was_lost(self, model: StoredModel) -> bool:
        return int(self._link.on(Keys(model.name)["deleted"], "GET") or 0) < model.incarnation

    def reserve(self, model: StoredModel, writer: str, seconds: float) -> bool:
        key = Keys(model.name)["writer"]
        try:
            held = self._link.on(key, "SET", writer, "NX", "PX", max(1, round(1000 * seconds)))
        except StorageFull:
            return True  # only a courtesy: the commit is fenced without it
        return bool(held or self._link.on(key, "GET") == writer.encode())

    def receipt(self, model: StoredModel, key: str) -> bytes | None:
        receipt: bytes | None = self._link.on(Keys(model.name)[_receipt(model, key)], "GET")
        return receipt

    def updates(
        self, model: StoredModel, after: int, count: int, wait: float = 0
    ) -> list[tuple[int, bytes]]:
        records = self._journals.read(model, _LOG, Cursor(model.incarnation, after), count, wait)
        return [(cursor.offset, data) for cursor, data in records]

    def keep_snapshots(self, model: StoredModel, newest: int, kept: Sequence[Snapshot]) -> bool:
        arguments = newest, encode_snapshots(kept), kept[0].version, kept[-1].version
        return bool(self._link.run_on(model, "snapshot", [_LOG], *arguments))

    def put_piece(self, model: StoredModel, name: str, data: bytes) -> None:
        self._link.run_on(model, "piece", ["pieces"], name, data, when_full=False)

    def piece(self, model: StoredModel, name: str) -> bytes | None:
        data: bytes | None = self._link.on(Keys(model.name)["pieces"], "HGET", name)
        return data

    def piece_names(self, model: StoredModel) -> list[str]:
        names = self._link.on(Keys(model.name)["pieces"], "HKEYS")
        self._journals.end(model, HISTORY)  # they could be a later model's
        return [name.decode() for name in names]

    def drop_pieces(self, model: StoredModel, names: Sequence[str]) -> None:
        if names:
            self._link.on(Keys(model.name)["pieces"], "HDEL", *names)


def log_inputs(model: StoredModel, write: LogWrite) -> tuple[list[str], list[Any]]:
    """The keys and arguments that `log.lua` takes within a commit."""
    key, receipt = write.receipt or ("", b"")
    arguments: list[Any] = [write.version, write.writer, write.origin, receipt, KEY_SECONDS]
    return [_LOG, "writer", _receipt(model, key)], [*arguments, len(write.updates), *write.updates]


def _receipt(model: StoredModel, key: str) -> str:
    return f"learned:{model.incarnation}:{key}"
