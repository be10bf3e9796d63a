"""The parts of Redis storage, and the commit that writes to them all."""

from typing import Any

from echosphere_client.errors import Misconfigured
from echosphere_client.keys import MODEL_NAMES, TRAINING, queue_part
from echosphere_client.redis_link import Script, decoded_refusal, flattened
from echosphere_service.storage.interface import Commit, Storage
from echosphere_service.storage.models import StoredModel
from echosphere_service.storage.redis.journals import MALFORMED, RedisJournals
from echosphere_service.storage.redis.models import RedisModels, log_inputs
from echosphere_service.storage.redis.queues import RedisQueues
from echosphere_service.storage.redis.scripts import ScriptedLink
from echosphere_service.storage.streams import (
    DEAD_LETTERS,
    DECISIONS,
    WORKERS_LAG,
    Capacity,
    entry_position,
)

# It writes nothing but might, so a replica refuses it.
_WRITER = Script("#!lua flags=allow-oom\nreturn 1")
_LAST_SEQUENCE = 2**64 - 1


def _successor(entry_id: bytes) -> str:
    milliseconds, sequence = entry_position(entry_id)
    if sequence == _LAST_SEQUENCE:
        return f"{milliseconds + 1}-0"
    return f"{milliseconds}-{sequence + 1}"


class RedisStorage(Storage):
    def __init__(self, url: str, capacity: Capacity) -> None:
        self._link = link = ScriptedLink(url)
        self.capacity = capacity
        self.journals = RedisJournals(link)
        self.models = RedisModels(link, self.journals, capacity)
        self.queues = RedisQueues(link, capacity)

    def close(self) -> None:
        self._link.close()

    def check(self) -> list[str]:
        self._link.run(_WRITER, [MODEL_NAMES], [])
        try:
            nodes = self._link.on_primaries("INFO", "memory", "persistence")
        except Misconfigured:
            return ["this Redis user may not run INFO, so eviction and persistence go unchecked"]
        for info in nodes:
            if info["maxmemory"] and info["maxmemory_policy"] != "noeviction":
                raise Misconfigured(
                    f"Redis has maxmemory-policy {info['maxmemory_policy']}, which would evict "
                    "models, streams or the keys that make a retry safe; set it to noeviction"
                )
        if not all(info["aof_enabled"] for info in nodes):
            return ["Redis has no append-only file, so its crash loses models and accepted echoes"]
        return []

    def commit(self, model: StoredModel, commit: Commit) -> bool:
        span, capacity = commit.consumed, self.capacity
        letters = [letter.data for letter in commit.dead_letters]
        soundness = "".join("01"[letter.sound] for letter in commit.dead_letters)
        arguments: list[Any] = [*span, _successor(span.through)] if span else [""] * 5
        arguments += [commit.clock, commit.lengths]
        arguments += [capacity.decision_bytes, WORKERS_LAG * capacity.decision_bytes]
        arguments += [capacity.dead_letter_bytes, capacity.sound_letter_bytes, soundness]
        for items in (commit.decisions, letters, commit.idle_tracks):
            arguments += [len(items), *items]
        arguments += [*flattened(commit.tracks), len(commit.training)]
        for fields in commit.training:
            arguments += flattened(fields)
        arguments.append(len(commit.records))
        for journal, records in commit.records.items():
            arguments += [journal, capacity.kept_of(journal), len(records), *records]
        partition = span.partition if span else 0
        parts = [queue_part(partition), f"tracks:{partition}", DECISIONS, DEAD_LETTERS]
        log_parts, log_arguments = log_inputs(model, commit) if commit.is_logged else ([], [])
        parts += [queue_part(TRAINING), MALFORMED, *commit.records, *log_parts]
        arguments += log_arguments
        # Draining frees room, and a model's notes must be upgraded before it can be served.
        urgent = bool(span) or (commit.is_logged and not commit.updates)
        reply = self._link.run_on(model, "log+commit", parts, *arguments, when_full=urgent)
        if isinstance(reply, list):
            raise decoded_refusal(*reply)
        commit.trimmed_letters = max(0, reply - 1)
        return bool(reply)
