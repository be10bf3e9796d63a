"""One process's copy of a journal that all processes write. It is read only when asked for."""

import threading
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Generic, TypeVar

import numpy as np

from echosphere.container import unpack
from echosphere_client.cursors import Cursor, Record
from echosphere_service.replication.replica import Replica
from echosphere_service.review import kept
from echosphere_service.review.kept import NOTHING_KEPT, Kept
from echosphere_service.review.passed import Passed
from echosphere_service.storage.streams import RECENT

Contents = TypeVar("Contents")
Item = TypeVar("Item")

_RECORDS_PER_READ = 32
_GROWTH = 1.25


class Mirror(ABC, Generic[Contents]):
    def __init__(self, replica: Replica, journal: str, keep: int) -> None:
        self._replica, self._journal, self._keep = replica, journal, keep
        self._cursor: Cursor | None = None
        self._lock = threading.RLock()
        self._clear()

    def read(self) -> Contents:
        """All that storage holds now."""
        storage, model = self._replica.storage, self._replica.stored
        with self._lock:
            end = storage.journals.end(model, self._journal)
            if self._cursor is not None and end < self._cursor:  # storage has lost writes
                self._cursor = None
                self._clear()
            while (self._cursor.offset if self._cursor else 0) < end.offset:
                records = storage.journals.read(
                    model, self._journal, self._cursor, _RECORDS_PER_READ
                )
                for record in records:
                    self._add(record, record.cursor.offset - self._keep)
                self._cursor = records[-1].cursor if records else end
            return self._contents()

    @contextmanager
    def held(self) -> Iterator[Contents]:
        """The same, and no other thread reads on until the block ends."""
        with self._lock:
            yield self.read()

    def release(self) -> None:
        with self._lock:
            self._cursor = None
            self._clear()

    @abstractmethod
    def _clear(self) -> None: ...

    @abstractmethod
    def _add(self, record: Record, oldest: int) -> None:
        """Take a record in, and drop those that ended before the offset `oldest`."""

    @abstractmethod
    def _contents(self) -> Contents: ...


class Items(Mirror[list[Item]]):
    """Each record as one item, oldest first."""

    def __init__(
        self, replica: Replica, journal: str, keep: int, decode: Callable[[Record], Item]
    ) -> None:
        super().__init__(replica, journal, keep)
        self._decode = decode

    def _clear(self) -> None:
        self._ends: deque[int] = deque()
        self._items: deque[Item] = deque()

    def _add(self, record: Record, oldest: int) -> None:
        self._items.append(self._decode(record))
        self._ends.append(record.cursor.offset)
        while self._ends[0] < oldest:
            self._ends.popleft()
            self._items.popleft()

    def _contents(self) -> list[Item]:
        return list(self._items)


class RecentEchoes(Mirror[Kept]):
    """The store of recent echoes as one table.

    Rows are only ever written past its end, so what was returned before stays as it was.
    """

    def __init__(self, replica: Replica, keep: int) -> None:
        super().__init__(replica, RECENT, keep)

    def with_passed(self) -> tuple[Kept, list[Passed]]:
        with self.held() as echoes:
            return echoes, [part for _, part in self._passed]

    def _clear(self) -> None:
        self._room, self._start, self._end = NOTHING_KEPT, 0, 0
        self._records: deque[tuple[int, int]] = deque()  # where each ends, and its echoes
        self._passed: deque[tuple[int, Passed]] = deque()

    def _add(self, record: Record, oldest: int) -> None:
        while self._records and self._records[0][0] < oldest:
            self._start += self._records.popleft()[1]
        while self._passed and self._passed[0][0] < oldest:
            self._passed.popleft()
        header, arrays = unpack(record.data)
        if "passed" in header:
            self._passed.append((record.cursor.offset, Passed(**arrays)))
            return
        new = kept.decode(header, arrays, record.cursor.offset)
        if new.profiles.shape[1:] != self._room.profiles.shape[1:]:
            # An import has changed the number of cells.
            self._room, self._start, self._end = NOTHING_KEPT, 0, 0
            self._records.clear()
        if self._end + new.size > self._room.size:
            held = self._contents()
            rows = int(_GROWTH * (held.size + new.size))
            self._room = Kept._make(np.empty((rows, *each.shape[1:]), each.dtype) for each in new)
            self._start = self._end = 0
            if held.size:
                self._write(held)
        self._write(new)
        self._records.append((record.cursor.offset, new.size))

    def _write(self, rows: Kept) -> None:
        place: list[Any] = list(self._room.take(slice(self._end, self._end + rows.size)))
        for column, values in zip(place, list(rows), strict=True):
            column[:] = values
        self._end += rows.size

    def _contents(self) -> Kept:
        return self._room.take(slice(self._start, self._end))
