"""Queues as Redis streams."""

from collections.abc import Mapping, Sequence
from typing import Any

from echosphere_client.keys import TRAINING, Keys, queue_part
from echosphere_client.limits import MAX_PARTITIONS
from echosphere_client.submission import Outcome, Submission
from echosphere_service.storage.models import StoredModel
from echosphere_service.storage.redis.journals import MALFORMED
from echosphere_service.storage.redis.scripts import ScriptedLink
from echosphere_service.storage.streams import (
    JOURNALS,
    ROLES,
    Capacity,
    Entry,
    Queues,
)

CREWS = [f"crew:{role}" for role in ROLES]


def limits(capacity: Capacity) -> list[Any]:
    """Fields of a model's record, from which producers that bypass HTTP read their limits."""
    return [
        *("max_backlog", capacity.backlog, "max_backlog_bytes", capacity.backlog_bytes),
        *("decision_bytes", capacity.decision_bytes),
        *("dead_letter_bytes", capacity.dead_letter_bytes),
    ]


def stream_keys(name: str) -> list[str]:
    """Every key that a model's streams can have."""
    keys, partitions = Keys(name), range(MAX_PARTITIONS)
    parts = [
        *JOURNALS,
        MALFORMED,
        *CREWS,
        *(f"tracks:{n}" for n in partitions),
    ]
    return [*(keys[part] for part in parts), *map(keys.queue, [TRAINING, *partitions])]


class RedisQueues(Queues):
    def __init__(self, link: ScriptedLink, capacity: Capacity) -> None:
        self._link, self._capacity = link, capacity

    def enqueue_all(self, model: StoredModel, submissions: Sequence[Submission]) -> list[Outcome]:
        return self._link.enqueue(model.name, model.incarnation, model.partitions, submissions)

    def waiting(self, model: StoredModel) -> tuple[dict[int, tuple[bytes, bytes]], int]:
        queues = range(TRAINING, model.partitions)
        ends, now = self._link.run_on(model, "waiting", list(map(queue_part, queues)))
        return {at: (own[0], own[1]) for at, own in zip(queues, ends, strict=True) if own}, now

    def backlog(self, model: StoredModel) -> int:
        # Training comes last, as entries move there: one may be counted twice, but never missed.
        queues = map(Keys(model.name).queue, [*range(model.partitions), TRAINING])
        return sum(self._link.on(queue, "XLEN") for queue in queues)

    def resume(self, model: StoredModel, partition: int) -> tuple[bytes, dict[str, bytes], str]:
        cursor, tracks, clock = self._link.run_on(
            model, "resume", [f"tracks:{partition}"], partition
        )
        return (
            cursor,
            dict(zip(map(bytes.decode, tracks[::2]), tracks[1::2], strict=True)),
            clock.decode(),
        )

    def read(
        self, model: StoredModel, after: Mapping[int, bytes], count: int, wait: float = 0
    ) -> dict[int, list[Entry]]:
        partitions = {Keys(model.name).queue(partition): partition for partition in after}
        cursors = {key: after[partition] for key, partition in partitions.items()}
        arrived = self._link.read(cursors, count, wait)
        return {partitions[key]: entries for key, entries in arrived.items()}

    def heartbeat(self, model: StoredModel, role: str, worker: str, seconds: float) -> list[str]:
        arguments = (worker, round(1000 * seconds), *limits(self._capacity))
        members = self._link.run_on(model, "heartbeat", [f"crew:{role}"], *arguments)
        return sorted(member.decode() for member in members)

    def mark(self, model: StoredModel, partition: int, entry: bytes, worker: str) -> int:
        return int(self._link.run_on(model, "mark", [], partition, entry, worker))

    def unmark(self, model: StoredModel, partition: int) -> None:
        self._link.on(Keys(model.name)["model"], "HDEL", f"marks:{partition}")
