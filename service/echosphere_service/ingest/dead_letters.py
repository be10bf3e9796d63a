"""What could not be served, kept with its reason in a form that can be sent again.

An echo is malformed if no model could take it, and otherwise sound. Letters never hold up other
echoes. Once sound ones fill their room, producers of more are refused, and they are trimmed only
for one that cannot be refused: see `Capacity.sound_letter_bytes`.
"""

import logging
import time
from base64 import b64decode, b64encode
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import takewhile
from typing import Any

import orjson

from echosphere import Recognizer
from echosphere_client.cursors import Cursor, Record, with_gap
from echosphere_client.echoes import Echoes, Fields
from echosphere_client.keys import TRAINING
from echosphere_client.limits import MAX_ENTRY_BYTES
from echosphere_client.submission import ACCEPTED, SendKey, Submission, entry_rows
from echosphere_service.ingest.arrivals import unreadable
from echosphere_service.replication.replica import Replica
from echosphere_service.storage.interface import Commit, Storage
from echosphere_service.storage.models import StoredModel
from echosphere_service.storage.streams import DEAD_LETTERS, Entry, Letter
from echosphere_service.wire.deciding import row_faults

log = logging.getLogger(__name__)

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


def entry_letter(partition: int, entry: Entry, reason: str, *, sound: bool) -> Letter:
    """For a whole entry, whose echoes may not even be readable."""
    ids = [name for name in unreadable(partition, entry).echoes.ids or () if name is not None]
    return Letter(_letter(partition, reason, entry[1], ids=ids, entry=entry[0].decode()), sound)


def row_letters(
    recognizer: Recognizer, partition: int, echoes: Echoes, faults: Mapping[int, str]
) -> Iterator[Letter]:
    """One letter for the rows with each cause."""
    # An empty model has no length, classes or settings of its own to refuse an echo for.
    empty = (Recognizer(features=kind) for kind in {"profile", recognizer.settings.features})
    malformed = set.intersection(*(set(row_faults(model, echoes)) for model in empty))
    rows = defaultdict(list)
    for row in sorted(faults):
        rows[faults[row], row not in malformed].append(row)
    step = entry_rows(echoes)
    for (cause, sound), alike in rows.items():
        for start in range(0, len(alike), step):
            bad = echoes.take(alike[start : start + step])
            yield Letter(_letter(partition, cause, bad.fields(), ids=bad.ids, entry=None), sound)


def count_letters(replica: Replica, commit: Commit) -> None:
    """After a commit that was written."""
    if commit.dead_letters:
        replica.metrics.dead_letters.inc(len(commit.dead_letters))
    if commit.trimmed_letters and (total := replica.metrics.count_trimmed(commit.trimmed_letters)):
        about = {"model": replica.name, "trimmed": total}
        log.warning("trimmed the oldest dead letters", extra=about)


def stored_letters(storage: Storage, model: StoredModel, after: Cursor | None) -> Iterable[Record]:
    """Those that are there now. Later ones are left out, or a replay might never end."""
    end = storage.journals.end(model, DEAD_LETTERS)

    def records(cursor: Cursor | None) -> Iterator[Record]:
        while more := storage.journals.read(model, DEAD_LETTERS, cursor, _LETTERS_PER_READ):
            yield from more
            cursor = more[-1].cursor

    present = takewhile(lambda record: record.cursor <= end, records(after))
    return with_gap(present, *storage.journals.trimmed_letters(model), after)


def remove(storage: Storage, model: StoredModel, wanted: set[Cursor] | None, replay: bool) -> int:
    """Drop letters, or put them back in their queues. One that fails again becomes a new letter."""
    count = 0
    for cursor, data in stored_letters(storage, model, None):
        if wanted is not None and cursor not in wanted:
            continue
        if replay:
            letter = orjson.loads(data)
            if letter["fields"] is None:
                continue
            fields = {key.encode("latin-1"): b64decode(b) for key, b in letter["fields"].items()}
            for name in (b"min_version", ACCEPTED):  # storage gives these afresh
                fields.pop(name, None)
            partition = TRAINING if letter["partition"] is None else letter["partition"]
            # The key keeps a letter from going back twice, whoever else is replaying it.
            once = SendKey(f"dead letter {cursor}")
            storage.queues.enqueue(model, Submission([(partition, fields)], once, exempt=True))
        storage.journals.discard_letter(model, cursor)
        count += 1
    return count
