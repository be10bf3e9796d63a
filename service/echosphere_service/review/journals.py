"""One process's copy of a journal that all processes write. It is read only when asked for."""

import threading
import time
from collections.abc import Callable
from typing import Generic, TypeVar

from echosphere_client.cursors import Cursor, Record
from echosphere_service.replication.replica import Replica

Contents = TypeVar("Contents")
Item = TypeVar("Item")
# From the contents so far, new records, and the offset before which records have been trimmed.
Extend = Callable[[Contents, list[Record], int], Contents]
Items = list[tuple[int, Item]]  # each with the offset at which its record ends

_RECORDS_PER_READ = 256
_UNUSED_SECONDS = 60


class JournalCopy(Generic[Contents]):
    """Contents are replaced and never changed, so their readers need no lock."""

    def __init__(
        self, replica: Replica, journal: str, empty: Contents, extend: Extend[Contents]
    ) -> None:
        self._replica, self._journal, self._empty, self._extend = replica, journal, empty, extend
        self._start = Cursor(replica.stored.incarnation, 0)
        self._cursor, self._contents, self._used = self._start, empty, 0.0
        self._lock = threading.Lock()

    def read(self) -> Contents:
        """All that storage holds now."""
        storage, model = self._replica.storage, self._replica.stored
        with self._lock:
            end, self._used = storage.journals.end(model, self._journal), time.monotonic()
            if end < self._cursor:  # storage has lost writes
                self._cursor, self._contents = self._start, self._empty
            cursor, records = self._cursor, []
            while cursor < end:
                more = storage.journals.read(model, self._journal, cursor, _RECORDS_PER_READ)
                records += more
                cursor = more[-1].cursor if more else end
            if records:
                oldest = cursor.offset - storage.capacity.kept_of(self._journal)
                self._contents = self._extend(self._contents, records, oldest)
            self._cursor = cursor
            return self._contents

    def release_if_unused(self) -> None:
        if time.monotonic() - self._used > _UNUSED_SECONDS:
            with self._lock:
                self._cursor, self._contents = self._start, self._empty


def one_by_one(decode: Callable[[bytes], Item]) -> Extend[Items[Item]]:
    def extend(items: Items[Item], records: list[Record], oldest: int) -> Items[Item]:
        new = [(cursor.offset, decode(data)) for cursor, data in records]
        return [item for item in items + new if item[0] >= oldest]

    return extend
