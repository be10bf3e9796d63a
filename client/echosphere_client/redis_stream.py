"""Send echoes and read decisions straight through Redis, with no HTTP in between."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Generator
from contextlib import closing, suppress
from functools import partial, wraps
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from numpy.typing import ArrayLike

from echosphere_client.backoff import persist
from echosphere_client.cursors import Cursor, Record, with_gap
from echosphere_client.decisions import Decisions
from echosphere_client.echoes import Echoes, Names, gather
from echosphere_client.errors import ModelNotFound, ReaderNotFound, ServiceError
from echosphere_client.keys import checked_name
from echosphere_client.readers import Lease, Progress, ReaderChange
from echosphere_client.redis_link import RedisLink
from echosphere_client.submission import Dispatch, SendKey, SendKeys, accepted

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_READ_COUNT = 64
_READ_SECONDS = 0.25


class RedisStream:
    """A producer and decision reader on Redis. It may be shared by threads, and used after a fork.

    Parameters
    ----------
    url : str
        The service's Redis, or any node of its cluster.
    patience : float
        Seconds for which an outage or a full backlog is waited out. A retry never doubles an echo.

    Examples
    --------
    With a model named `m` in a service on that Redis::

        with RedisStream("redis://127.0.0.1:6379") as stream:
            cursor = stream.cursor("m")
            stream.send("m", [1, 2, 8, 3, 1, 1, 1, 1], tracks="t7")
            for batch in stream.decisions("m", cursor, idle_seconds=1):
                print(batch.ids, batch.nearest)
    """

    def __init__(self, url: str, *, patience: float = 10.0) -> None:
        self._link = RedisLink(url)
        self._patience = patience
        self._send_keys = SendKeys()
        self._layouts: dict[str, list[int]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the connections."""
        self._link.close()

    def send(
        self,
        name: str,
        profiles: ArrayLike,
        aspects: ArrayLike | None = None,
        tracks: Names | None = None,
        *,
        sensors: Names | None = None,
        ids: Names | None = None,
        labels: Names | None = None,
        snr_db: ArrayLike | None = None,
        times: ArrayLike | None = None,
        cell_metres: ArrayLike | None = None,
        detect: bool = False,
        negative: bool = False,
        top: int = 0,
        key: str | None = None,
    ) -> list[str]:
        """As `Client.send`, except that a bad row becomes a dead letter instead of an error."""
        given = {"aspects": aspects, "tracks": tracks, "ids": ids, "labels": labels}
        echoes = gather(
            profiles,
            sensors=sensors,
            snr_db=snr_db,
            times=times,
            cell_metres=cell_metres,
            detect=detect,
            negative=negative,
            top=top,
            **given,
        )
        with self._send_keys.next(key) as send_key:
            return persist(partial(self._send, name, echoes, send_key), self._patience)

    def _send(self, name: str, echoes: Echoes, send_key: SendKey) -> list[str]:
        known = self._layouts.get(name)
        incarnation, partitions = layout = known or self._link.numbers(
            checked_name(name), "partitions"
        )
        self._layouts[name] = layout
        dispatch = Dispatch(echoes, partitions, send_key)
        try:
            outcomes = self._link.enqueue(name, incarnation, partitions, [dispatch.submission])
        except ModelNotFound:
            # The model may have been made again, with other partitions.
            self._layouts.pop(name, None)
            return self._send(name, echoes, send_key)
        return dispatch.ids(accepted(outcomes))

    def cursor(self, name: str) -> str:
        """The end of the decision stream. Take it before sending, and read on from it."""
        return str(self._end(name))

    def decisions(
        self,
        name: str,
        after: str | None = None,
        *,
        reader: str | None = None,
        expire_seconds: float | None = None,
        idle_seconds: float | None = None,
    ) -> Generator[Decisions, None, None]:
        """As `Client.decisions`."""
        with closing(self._polls(name, after, reader, expire_seconds, idle_seconds)) as polls:
            yield from (batch for batch in polls if batch is not None)

    def readers(self, name: str) -> list[dict[str, Any]]:
        """As `Client.readers`."""
        return self._readers(name, self._end(name), ReaderChange())

    def acknowledge(
        self,
        name: str,
        reader: str,
        cursor: str | None = None,
        *,
        expire_seconds: float | None = None,
    ) -> dict[str, Any]:
        """As `Client.acknowledge`."""
        end = self._end(name)
        offset = None if cursor is None else Cursor.within(cursor, end).offset
        change = ReaderChange("place", checked_name(reader, "reader"), offset, expire_seconds)
        return self._readers(name, end, change)[0]

    def remove_reader(self, name: str, reader: str) -> None:
        """As `Client.remove_reader`."""
        self._readers(name, self._end(name), ReaderChange("remove", reader))

    def dead_letters(self, name: str, *, after: str | None = None) -> list[dict[str, Any]]:
        """As `Client.dead_letters`."""
        start = None if after is None else Cursor.parse(after)
        gap = persist(partial(self._link.trimmed_letters, checked_name(name)), self._patience)
        records: list[Record] = []
        while more := self._read(name, "dead", records[-1].cursor if records else start, 0):
            records += more
        return [record.document() for record in with_gap(records, *gap, start)]

    def _readers(self, name: str, end: Cursor, change: ReaderChange) -> list[dict[str, Any]]:
        found = persist(partial(self._link.readers, name, end.incarnation, change), self._patience)
        return [reader.document() for reader in found]

    def _end(self, name: str) -> Cursor:
        end = partial(self._link.journal_end, checked_name(name), "decisions")
        return persist(end, self._patience)

    def _read(self, name: str, journal: str, after: Cursor | None, wait: float) -> list[Record]:
        read = partial(self._link.journal, name, journal, after, _READ_COUNT, wait)
        return persist(read, self._patience)

    def _polls(
        self,
        name: str,
        after: str | None,
        reader: str | None,
        expire_seconds: float | None,
        idle_seconds: float | None,
    ) -> Generator[Decisions | None, None, None]:
        """Each batch, and None after each short wait in vain."""
        progress, lease = Progress(), Lease(None)

        def acknowledge(*, idle: bool) -> None:
            if reader is not None and (finished := progress.due(idle=idle)):
                self.acknowledge(name, reader, finished, expire_seconds=expire_seconds)
                progress.acknowledged()
            elif reader is not None and lease.due():
                with suppress(ReaderNotFound):
                    self._readers(name, self._end(name), ReaderChange("move", reader))

        if reader is not None:
            known = any(each["name"] == reader for each in self.readers(name))
            start = None if known else after
            own = self.acknowledge(name, reader, start, expire_seconds=expire_seconds)
            after = own["cursor"] if after in (None, "now") else after
            lease = Lease(own["expire_seconds"])
        cursor = None if after is None else Cursor.within(after, self._end(name))
        idle = math.inf if idle_seconds is None else idle_seconds
        deadline = time.monotonic() + idle
        try:
            while True:
                wait = min(_READ_SECONDS, deadline - time.monotonic())
                records = self._read(name, "decisions", cursor, wait)
                for record in records:
                    record.check_follows(cursor)
                    cursor = record.cursor
                    yield Decisions(record.data, str(cursor))
                    progress.finished, deadline = str(cursor), time.monotonic() + idle
                    acknowledge(idle=False)
                if not records:
                    end = self._end(name)  # raises if the model has gone
                    (cursor or end).check_within(end)
                    acknowledge(idle=True)
                    if time.monotonic() >= deadline:
                        return
                    yield None
        except GeneratorExit:
            with suppress(ServiceError):
                acknowledge(idle=True)


def _in_thread(
    method: Callable[Concatenate[RedisStream, Arguments], Result],
) -> Callable[Concatenate["AsyncRedisStream", Arguments], Awaitable[Result]]:
    @wraps(method)
    async def call(
        self: "AsyncRedisStream", /, *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Result:
        return await asyncio.to_thread(method, self._stream, *args, **kwargs)

    return call


class AsyncRedisStream:
    """`RedisStream` for asyncio.

    It calls Redis from threads, because redis-py's own asyncio client can swallow a cancellation.
    """

    def __init__(self, url: str, *, patience: float = 10.0) -> None:
        self._stream = RedisStream(url, patience=patience)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    close = _in_thread(RedisStream.close)
    send = _in_thread(RedisStream.send)
    cursor = _in_thread(RedisStream.cursor)
    dead_letters = _in_thread(RedisStream.dead_letters)
    readers = _in_thread(RedisStream.readers)
    acknowledge = _in_thread(RedisStream.acknowledge)
    remove_reader = _in_thread(RedisStream.remove_reader)

    async def decisions(
        self,
        name: str,
        after: str | None = None,
        *,
        reader: str | None = None,
        expire_seconds: float | None = None,
        idle_seconds: float | None = None,
    ) -> AsyncIterator[Decisions]:
        """As `Client.decisions`."""
        polls = self._stream._polls(name, after, reader, expire_seconds, idle_seconds)
        ended: Any = object()
        while (batch := await asyncio.to_thread(lambda: next(polls, ended))) is not ended:
            if batch is not None:
                try:
                    yield batch
                except GeneratorExit:
                    await asyncio.to_thread(polls.close)
                    return
