"""Reading decisions from server-sent events, across broken connections."""

from collections.abc import Iterator
from typing import Any

import orjson

from echosphere_client.backoff import Backoff
from echosphere_client.decisions import Decisions
from echosphere_client.errors import Unavailable, from_body
from echosphere_client.rest.call import Call, model_path


class EventReader:
    """Turns the bytes of an event stream into decisions, and remembers where to resume."""

    def __init__(
        self, name: str, after: str | None, idle_seconds: float | None, patience: float
    ) -> None:
        self._path = model_path(name, "/decisions")
        self._query = {"layout": "columns", "after": after, "idle_seconds": idle_seconds}
        self._pending = bytearray()
        self._ended = False
        self.backoff = Backoff(patience)

    def call(self) -> Call[Any]:
        self._pending.clear()
        return Call("GET", self._path, query=self._query)

    def feed(self, chunk: bytes) -> Iterator[Decisions]:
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
            if fields.get(b"event") == b"idle":
                self._ended = True
            elif b"id" in fields:
                self._query["after"] = cursor = fields[b"id"].decode()
                if b"data" in fields:
                    yield Decisions(fields[b"data"], cursor)

    def check_ended(self) -> None:
        if not self._ended:
            raise Unavailable("the service closed the decision stream")
