"""One reader of a model's decisions, shared by all of its event streams."""

import asyncio
import threading
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from weakref import WeakSet

from fastapi.concurrency import run_in_threadpool

from echosphere_client.cursors import Cursor, Record
from echosphere_client.errors import ModelNotFound, ServiceError, Unavailable
from echosphere_service.replication.replica import Replica
from echosphere_service.storage.streams import DECISIONS

_RECORDS_PER_READ = 32
# What a listener takes at a time, and so holds while it does not read.
_LISTENER_BYTES = 256 << 10
_RECENT_BYTES = 4 << 20
_WAIT_SECONDS = 0.25


async def stored_decisions(replica: Replica, after: Cursor | None) -> list[Record]:
    journals, model = replica.storage.journals, replica.stored

    def read() -> list[Record]:
        window = journals.window(model, DECISIONS, after, _LISTENER_BYTES) if after else None
        return window or journals.read(model, DECISIONS, after, 1)

    records = await run_in_threadpool(read)
    if records:
        records[0].check_follows(after)
    return records


class Feed:
    """Keeps the newest records in memory. A listener that is further behind reads storage."""

    def __init__(self, replica: Replica, end: Cursor) -> None:
        self._replica, self._end = replica, end
        self._following: OrderedDict[Cursor, Record] = OrderedDict()
        self._arrival = asyncio.Event()
        self.listeners = 0
        self.error: ServiceError | None = None
        self.ended = threading.Event()
        loop = asyncio.get_running_loop()
        self.thread = threading.Thread(target=self._read, args=(loop, end), daemon=True)
        self.thread.start()

    def _read(self, loop: asyncio.AbstractEventLoop, after: Cursor) -> None:
        storage, model = self._replica.storage, self._replica.stored
        try:
            while not self.ended.is_set():
                if self._replica.closed.is_set():
                    raise ModelNotFound.named(model.name)
                records = storage.journals.read(
                    model, DECISIONS, after, _RECORDS_PER_READ, _WAIT_SECONDS
                )
                if records:
                    after = records[-1].cursor
                    with suppress(RuntimeError):  # the loop has closed
                        loop.call_soon_threadsafe(self._keep, records)
        except ServiceError as error:
            self.error = error

    def _keep(self, records: list[Record]) -> None:
        self._following |= {record.previous: record for record in records}
        self._end = records[-1].cursor
        while self._end.offset - next(iter(self._following), self._end).offset > _RECENT_BYTES:
            self._following.popitem(last=False)
        arrival, self._arrival = self._arrival, asyncio.Event()
        arrival.set()

    async def after(self, cursor: Cursor, seconds: float) -> list[Record]:
        """The next records, or none if there were none for a while."""
        if self.error is not None:
            raise self.error
        if cursor >= self._end:
            with suppress(TimeoutError):
                async with asyncio.timeout(min(seconds, _WAIT_SECONDS)):
                    await self._arrival.wait()
        records: list[Record] = []
        limit = cursor.offset + _LISTENER_BYTES
        while cursor.offset < limit and (record := self._following.get(cursor)):
            records.append(record)
            cursor = record.cursor
        if records or cursor >= self._end:
            return records
        return await stored_decisions(self._replica, cursor)


class Feeds:
    def __init__(self, most_listeners: int) -> None:
        self._most_listeners = most_listeners
        self._feeds: dict[Replica, Feed] = {}
        self._made: WeakSet[Feed] = WeakSet()

    def close(self) -> None:
        """Before storage closes."""
        for feed in list(self._made):
            feed.ended.set()
            feed.thread.join()

    @contextmanager
    def listening(self, replica: Replica, end: Cursor) -> Iterator[Feed]:
        if sum(feed.listeners for feed in self._made) >= self._most_listeners:
            raise Unavailable(f"this process is limited to {self._most_listeners} event streams")
        feed = self._feeds.get(replica)
        if feed is None or feed.error is not None:
            feed = self._feeds[replica] = Feed(replica, end)
            self._made.add(feed)
        feed.listeners += 1
        try:
            yield feed
        finally:
            feed.listeners -= 1
            if not feed.listeners:
                feed.ended.set()
                if self._feeds.get(replica) is feed:
                    del self._feeds[replica]
