"""What each update did, for people. An entry is committed with its update."""

import time
from typing import Any

import orjson

from echosphere_client.cursors import Cursor
from echosphere_service.storage.interface import Storage
from echosphere_service.storage.models import StoredModel
from echosphere_service.storage.streams import HISTORY, HISTORY_BYTES

_STEP_BYTES = 32 << 10
_RECORDS_PER_READ = 512


def entry(effect: dict[str, Any]) -> bytes:
    return orjson.dumps({"version": effect["version"], "time": round(time.time(), 3), **effect})


def latest(
    storage: Storage, model: StoredModel, limit: int, before: int | None = None
) -> list[dict[str, Any]]:
    """Up to `limit` entries with versions below `before`, newest first."""
    found: list[dict[str, Any]] = []
    end = storage.journals.end(model, HISTORY).offset
    # A journal reads only forwards, so go back through it in steps.
    for stop in range(end, max(0, end - HISTORY_BYTES), -_STEP_BYTES):
        entries = map(orjson.loads, reversed(_ending_in(storage, model, stop - _STEP_BYTES, stop)))
        found += [each for each in entries if before is None or each["version"] < before]
        if len(found) >= limit:
            break
    return found[:limit]


def _ending_in(storage: Storage, model: StoredModel, start: int, stop: int) -> list[bytes]:
    found: list[bytes] = []
    after = Cursor(model.incarnation, max(0, start))
    while after.offset < stop and (
        records := storage.journals.read(model, HISTORY, after, _RECORDS_PER_READ)
    ):
        found += [record.data for record in records if record.cursor.offset <= stop]
        after = records[-1].cursor
    return found
