"""How a call travels: blocking, or under asyncio."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from typing import Any, Self, TypeVar

import httpx

from echosphere_client.backoff import Backoff
from echosphere_client.decisions import Decisions
from echosphere_client.errors import BadInput, ServiceError, Unavailable, from_body
from echosphere_client.rest.call import Awaiting, Blocking, Call
from echosphere_client.rest.events import EventReader
from echosphere_client.rest.model_calls import ModelCalls
from echosphere_client.rest.review_calls import ReviewCalls
from echosphere_client.rest.stream_calls import StreamCalls
from echosphere_client.submission import SendKeys

Result = TypeVar("Result")

DEFAULT_URL = "http://127.0.0.1:8000"
_CHUNK_BYTES = 1 << 20


class _Chunks(httpx.SyncByteStream, httpx.AsyncByteStream):
    """httpx copies what is left of a chunk after each write, so one large chunk takes seconds."""

    def __init__(self, body: bytes) -> None:
        self._body = body

    def __iter__(self) -> Iterator[bytes]:
        for start in range(0, len(self._body), _CHUNK_BYTES):
            yield self._body[start : start + _CHUNK_BYTES]

    async def __aiter__(self) -> AsyncIterator[bytes]:
        for chunk in self:
            yield chunk


class _Connection(ModelCalls, StreamCalls, ReviewCalls):
    _http: Any
    _transport: type[httpx.Client] | type[httpx.AsyncClient]

    def __init__(
        self,
        url: str = DEFAULT_URL,
        *,
        api_key: str | None = None,
        timeout: float = 120.0,
        patience: float = 10.0,
    ) -> None:
        """An outage or a full backlog is waited out for `patience` seconds."""
        if not url.startswith(("http://", "https://")):
            raise BadInput(f"the service's address must look like {DEFAULT_URL}")
        headers = {"Authorization": f"Bearer {api_key}"} if api_key else {}
        waits = httpx.Timeout(timeout, connect=5.0)
        self._http = self._transport(base_url=url, headers=headers, timeout=waits)
        self._patience = patience
        self._send_keys = SendKeys()

    def _request(self, call: Call[Any]) -> httpx.Request:
        query = {name: value for name, value in call.query.items() if value is not None}
        request: httpx.Request = self._http.build_request(
            call.method, call.path, params=query, headers=call.headers, content=call.body
        )
        if call.body is not None and len(call.body) > _CHUNK_BYTES:
            request.stream = _Chunks(call.body)
        return request

    @contextmanager
    def _attempts(self, call: Call[Any]) -> Iterator[Backoff]:
        backoff = Backoff(self._patience if call.retried else 0)
        if not call.keyed:
            yield backoff
            return
        with self._send_keys.next() as send_key:
            call.once(send_key.key).headers["Idempotency-Sequence"] = str(send_key.sequence)
            yield backoff

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except httpx.TransportError as error:
            address = self._http.base_url.netloc.decode()
            raise Unavailable(f"no answer from the service at {address}: {error}") from error


def _content(response: httpx.Response) -> bytes:
    if response.is_success:
        return response.content
    try:
        error = from_body(response.json())
    except (ValueError, KeyError, TypeError):  # a proxy's answer, or another program's
        kind = Unavailable if response.status_code in (502, 503, 504) else ServiceError
        error = kind(f"HTTP {response.status_code}: {response.text[:200]}")
    raise error


class Client(_Connection, Blocking):
    """A blocking client. Thread-safe."""

    _transport = httpx.Client

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def make(self, call: Call[Result]) -> Result:
        with self._attempts(call) as backoff:
            while True:
                try:
                    with self._reaching():
                        return call.read(_content(self._http.send(self._request(call))))
                except ServiceError as error:
                    time.sleep(backoff.pause_after(error))

    def decisions(
        self, name: str, after: str | None = None, *, idle_seconds: float | None = None
    ) -> Iterator[Decisions]:
        """Each batch of decisions after a cursor, or from the oldest that is kept.

        Ends when nothing has come for `idle_seconds`. Raises `CursorExpired` rather than skip any.
        """
        reader = EventReader(name, after, idle_seconds, self._patience)
        while True:
            try:
                with self._reaching():
                    response = self._http.send(self._request(reader.call()), stream=True)
                    try:
                        if not response.is_success:
                            response.read()
                            _content(response)
                        for chunk in response.iter_bytes():
                            yield from reader.feed(chunk)
                    finally:
                        response.close()
                return reader.check_ended()
            except ServiceError as error:
                time.sleep(reader.backoff.pause_after(error))


class AsyncClient(_Connection, Awaiting):
    """`Client` for asyncio, with the same calls."""

    _transport = httpx.AsyncClient

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._http.aclose()

    async def make(self, call: Call[Result]) -> Result:
        with self._attempts(call) as backoff:
            while True:
                try:
                    with self._reaching():
                        return call.read(_content(await self._http.send(self._request(call))))
                except ServiceError as error:
                    await asyncio.sleep(backoff.pause_after(error))

    async def decisions(
        self, name: str, after: str | None = None, *, idle_seconds: float | None = None
    ) -> AsyncIterator[Decisions]:
        """As `Client.decisions`."""
        reader = EventReader(name, after, idle_seconds, self._patience)
        while True:
            try:
                with self._reaching():
                    response = await self._http.send(self._request(reader.call()), stream=True)
                    try:
                        if not response.is_success:
                            await response.aread()
                            _content(response)
                        async for chunk in response.aiter_bytes():
                            for decisions in reader.feed(chunk):
                                yield decisions
                    finally:
                        await response.aclose()
                reader.check_ended()
                return
            except ServiceError as error:
                await asyncio.sleep(reader.backoff.pause_after(error))
