"""Send echoes and read decisions straight through Redis, with no HTTP in between."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from functools import partial, wraps
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from numpy.typing import ArrayLike

from echosphere_client.backoff import persist
from echosphere_client.cursors import Cursor, Record
from echosphere_client.decisions import Decisions
from echosphere_client.echoes import Echoes, Names, gather
from echosphere_client.errors import ModelNotFound
from echosphere_client.keys import checked_name
from echosphere_client.redis_link import RedisLink
from echosphere_client.submission import Dispatch, SendKey, SendKeys

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_READ_COUNT = 64
_READ_SECONDS = 0.5


class RedisStream:
    """A producer and decision reader on Redis or a cluster. Thread-safe.

    An outage or a full backlog is waited out for `patience` seconds. A retry never doubles an echo.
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
        self._link.close()

    def send(
        self,
        name: str,
        profiles: ArrayLike,
        aspects: ArrayLike | None = None,
        tracks: Names | None = None,
        *,
        ids: Names | None = None,
        labels: Names | None = None,
        snr_db: ArrayLike | None = None,
        negative: bool = False,
        top: int = 0,
        key: str | None = None,
    ) -> list[str]:
        """As `Client.send`, except that a bad row becomes a dead letter instead of an error."""
        given = {"aspects": aspects, "tracks": tracks, "ids": ids, "labels": labels}
        echoes = gather(profiles, snr_db=snr_db, negative=negative, top=top, **given)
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
            return dispatch.ids(
                self._link.enqueue(name, incarnation, partitions, dispatch.submission)
            )
        except ModelNotFound:
            # The model may have been made again, with other partitions.
            self._layouts.pop(name, None)
            return self._send(name, echoes, send_key)

    def cursor(self, name: str) -> str:
        """The end of the decision stream. Take it before sending, and read on from it."""
        return str(self._end(name))

    def decisions(
        self, name: str, after: str | None = None, *, idle_seconds: float | None = None
    ) -> Iterator[Decisions]:
        """As `Client.decisions`."""
        for batches in self._polls(name, after, idle_seconds):
            yield from batches

    def dead_letters(self, name: str) -> list[dict[str, Any]]:
        """Every dead letter that is kept, oldest first."""
        self._end(name)
        records: list[Record] = []
        while more := self._read(name, "dead", records[-1].cursor if records else None, 0):
            records += more
        return [record.document() for record in records]

    def _end(self, name: str) -> Cursor:
        end = partial(self._link.journal_end, checked_name(name), "decisions")
        return persist(end, self._patience)

    def _read(self, name: str, journal: str, after: Cursor | None, wait: float) -> list[Record]:
        read = partial(self._link.journal, name, journal, after, _READ_COUNT, wait)
        return persist(read, self._patience)

    def _polls(
        self, name: str, after: str | None, idle_seconds: float | None
    ) -> Iterator[list[Decisions]]:
        cursor = None if after is None else Cursor.parse(after)
        idle = math.inf if idle_seconds is None else idle_seconds
        deadline = time.monotonic() + idle
        while True:
            wait = min(_READ_SECONDS, deadline - time.monotonic())
            if records := self._read(name, "decisions", cursor, wait):
                records[0].check_follows(cursor)
                cursor = records[-1].cursor
                yield [Decisions(data, str(at)) for at, data in records]
                deadline = time.monotonic() + idle
                continue
            end = self._end(name)  # raises if the model has gone
            (cursor or end).check_within(end)
            if time.monotonic() >= deadline:
                return
            yield []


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

    async def decisions(
        self, name: str, after: str | None = None, *, idle_seconds: float | None = None
    ) -> AsyncIterator[Decisions]:
        polls = self._stream._polls(name, after, idle_seconds)
        while (batches := await asyncio.to_thread(lambda: next(polls, None))) is not None:
            for decisions in batches:
                yield decisions
