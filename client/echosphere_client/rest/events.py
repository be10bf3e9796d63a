"""Reading decisions from server-sent events, across broken connections."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import orjson

from echosphere_client.backoff import Backoff
from echosphere_client.decisions import Decisions
from echosphere_client.errors import Unavailable, from_body
from echosphere_client.readers import Progress
from echosphere_client.rest.call import Call, model_path
from echosphere_client.rest.stream_calls import acknowledgement


class EventReader:
    """Turns the bytes of an event stream into decisions, and remembers where to resume.

    For a named reader it also gives the acknowledgements to make, each after the batches that it
    covers. It is lazy, so by then the consumer has finished with those.
    """

    def __init__(
        self,
        name: str,
        after: str | None,
        reader: str | None,
        expire_seconds: float | None,
        idle_seconds: float | None,
        patience: float,
    ) -> None:
        self._name, self._reader, self._expire_seconds = name, reader, expire_seconds
        self._query: dict[str, Any] = {"layout": "columns", "idle_seconds": idle_seconds}
        self._query |= {"after": after, "reader": reader, "expire_seconds": expire_seconds}
        self._pending = bytearray()
        self._progress = Progress()
        self._ended = False
        self.backoff = Backoff(patience)

    def call(self) -> Call[Any]:
        self._pending.clear()
        return Call("GET", model_path(self._name, "/decisions"), query=self._query)

    def feed(self, chunk: bytes) -> Iterator[Decisions | Call[Any]]:
        # Not `iter_lines`, which also breaks at separators that a label may hold, such as U+2028.
        self._pending += chunk
        if b"\n" not in chunk:
            return
        *events, rest = bytes(self._pending).split(b"\n\n")
        self._pending[:] = rest
        for event in events:
            fields = dict(line.partition(b": ")[::2] for line in event.split(b"\n"))
            if fields.get(b"event") == b"error":
                raise from_body(orjson.loads(fields[b"data"]))
            self.backoff.reset()
            self._ended = fields.get(b"event") == b"idle"
            is_batch = b"id" in fields and b"data" in fields
            if b"id" in fields:
                self._query["after"] = cursor = fields[b"id"].decode()
            if is_batch:
                yield Decisions(fields[b"data"], cursor)
                self._progress.finished = cursor
            yield from self._due(idle=not is_batch)

    def closing(self) -> Iterator[Call[Any]]:
        """A last try at acknowledging, when the consumer stops early."""
        return (replace(call, retried=False) for call in self._due(idle=True))

    def check_ended(self) -> None:
        if not self._ended:
            raise Unavailable("the service closed the decision stream")

    def _due(self, *, idle: bool) -> Iterator[Call[Any]]:
        if self._reader is not None and (cursor := self._progress.due(idle=idle)):
            yield acknowledgement(self._name, self._reader, cursor, self._expire_seconds)
            self._progress.acknowledged()
