"""What could not be served, kept with its reason in a form that can be sent again."""

import time
from base64 import b64decode, b64encode
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import orjson

from echosphere_client.cursors import Cursor, Record
from echosphere_client.echoes import Echoes, Fields
from echosphere_client.keys import TRAINING
from echosphere_client.limits import MAX_ENTRY_BYTES
from echosphere_client.submission import SendKey, Submission, entry_rows
from echosphere_service.storage.interface import Storage
from echosphere_service.storage.models import StoredModel
from echosphere_service.storage.streams import DEAD_LETTERS, Entry

_MOST_FIELDS = 64
_LETTERS_PER_READ = 16


def _letter(partition: int, reason: str, fields: Fields, **about: Any) -> bytes:
    size = sum(map(len, fields)) + sum(map(len, fields.values()))
    entry = None
    if size <= MAX_ENTRY_BYTES and len(fields) <= _MOST_FIELDS:
        # Latin-1 gives any bytes a name, and takes them back unchanged.
        entry = {name.decode("latin-1"): b64encode(data).decode() for name, data in fields.items()}
    where = {"partition": None if partition == TRAINING else partition, "time": time.time()}
    return orjson.dumps({"reason": reason, **about, **where, "fields": entry})


def entry_letter(partition: int, entry: Entry, reason: str) -> bytes:
    """For a whole entry, whose echoes may not even be readable."""
    entry_id, fields = entry
    ids = [fields[b"id"][:512].decode(errors="replace")] if b"id" in fields else []
    with suppress(ValueError, LookupError, TypeError):
        if len(fields[b"json"]) < 1 << 20:
            ids = [
                name for name in orjson.loads(fields[b"json"])["ids"] if type(name) in (str, int)
            ]
    return _letter(partition, reason, fields, ids=ids, entry=entry_id.decode())


def row_letters(partition: int, echoes: Echoes, faults: Mapping[int, str]) -> Iterator[bytes]:
    """One letter for the rows with each cause."""
    rows = defaultdict(list)
    for row in sorted(faults):
        rows[faults[row]].append(row)
    step = entry_rows(echoes)
    for cause, alike in rows.items():
        for start in range(0, len(alike), step):
            bad = echoes.take(alike[start : start + step])
            yield _letter(partition, cause, bad.fields(), ids=bad.ids, entry=None)


def stored_letters(storage: Storage, model: StoredModel, after: Cursor | None) -> Iterator[Record]:
    """Those that are there now. Later ones are left out, or a replay might never end."""
    end = storage.journals.end(model, DEAD_LETTERS)
    while records := storage.journals.read(model, DEAD_LETTERS, after, _LETTERS_PER_READ):
        for record in records:
            if record.cursor > end:
                return
            yield record
        after = records[-1].cursor


def replay(storage: Storage, model: StoredModel, wanted: set[Cursor] | None) -> int:
    """Put letters back where they came from. One that fails again becomes a new letter."""
    count = 0
    for cursor, data in stored_letters(storage, model, None):
        letter = orjson.loads(data)
        if letter["fields"] is None or (wanted is not None and cursor not in wanted):
            continue
        fields = {
            name.encode("latin-1"): b64decode(text) for name, text in letter["fields"].items()
        }
        partition = TRAINING if letter["partition"] is None else letter["partition"]
        # The key keeps a letter from going back twice, whoever else is replaying it.
        storage.queues.enqueue(
            model, Submission([(partition, fields)], SendKey(f"dead letter {cursor}"))
        )
        storage.journals.discard(model, DEAD_LETTERS, cursor)
        count += 1
    return count
