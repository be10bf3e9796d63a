"""A REST call as data, so that one description serves the blocking and the async client."""

import secrets
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import wraps
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar, overload
from urllib.parse import quote

import orjson

from echosphere_client.echoes import Echoes
from echosphere_client.keys import checked_name

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Document = dict[str, Any]


@dataclass
class Call(Generic[Result]):
    method: str
    path: str
    read: Callable[[bytes], Result] = orjson.loads
    query: dict[str, Any] = field(default_factory=dict)
    headers: dict[str, str] = field(default_factory=dict)
    body: bytes | None = None
    keyed: bool = False  # whether it needs one of the client's `SendKeys`
    retried: bool = True
    slow: bool = False  # whether it may take longer than the client's timeout

    def json(self, document: Document) -> "Call[Result]":
        self.headers["Content-Type"] = "application/json"
        self.body = orjson.dumps(document, option=orjson.OPT_SERIALIZE_NUMPY)
        return self

    def binary(self, body: bytes) -> "Call[Result]":
        self.headers["Content-Type"] = "application/octet-stream"
        self.body = body
        return self

    def echoes(self, echoes: Echoes) -> "Call[Result]":
        fields = echoes.fields()
        header, profiles = fields.pop(b"json", b""), fields.pop(b"profiles")
        self.query |= {name.decode(): value.decode() for name, value in fields.items()}
        if header:
            # Padding keeps the values aligned in the server's memory.
            header += b" " * (-len(header) % 16)
            self.query["json_bytes"] = len(header)
        return self.binary(header + profiles)

    def once(self, key: str | None) -> "Call[Result]":
        """Make retries harmless."""
        self.headers["Idempotency-Key"] = secrets.token_hex(16) if key is None else quote(key)
        return self


class Blocking:
    """A client whose calls return their results."""


class Awaiting:
    """A client whose calls are awaited."""


class operation(Generic[Arguments, Result]):
    """A method that makes its call on a `Client`, and is awaitable on an `AsyncClient`."""

    def __init__(self, describe: Callable[Concatenate[Any, Arguments], Call[Result]]) -> None:
        @wraps(describe)
        def method(client: Any, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Any:
            return client.make(describe(client, *args, **kwargs))

        self._method = method

    @overload
    def __get__(self, client: Blocking, owner: type) -> Callable[Arguments, Result]: ...
    @overload
    def __get__(self, client: Awaiting, owner: type) -> Callable[Arguments, Awaitable[Result]]: ...
    def __get__(self, client: Any, owner: type) -> Any:
        return self._method.__get__(client, owner)


def model_path(name: str, tail: str = "") -> str:
    return f"/v1/models/{quote(checked_name(name))}{tail}"


def member(name: str) -> Callable[[bytes], Any]:
    return lambda body: orjson.loads(body)[name]
