"""Every REST call, described once for the sync and the async client."""

import secrets
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import wraps
from typing import TYPE_CHECKING, Any, Concatenate, Generic, ParamSpec, TypeVar, overload
from urllib.parse import quote

import orjson
from numpy.typing import ArrayLike

from echosphere_client.decisions import Decisions
from echosphere_client.echoes import Echoes, Name, Names, gather
from echosphere_client.keys import checked_name

if TYPE_CHECKING:
    from echosphere_client.http import AsyncClient, Client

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
    claimed: bool = False  # whether it needs one of the client's `Claims`
    retried: bool = True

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


class operation(Generic[Arguments, Result]):
    """A method that makes its call on a `Client`, and is awaitable on an `AsyncClient`."""

    def __init__(self, describe: Callable[Concatenate[Any, Arguments], Call[Result]]) -> None:
        @wraps(describe)
        def method(client: Any, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Any:
            return client.make(describe(client, *args, **kwargs))

        self._method = method

    @overload
    def __get__(self, client: "Client", owner: type) -> Callable[Arguments, Result]: ...
    @overload
    def __get__(
        self, client: "AsyncClient", owner: type
    ) -> Callable[Arguments, Awaitable[Result]]: ...
    def __get__(self, client: Any, owner: type) -> Any:
        return self._method.__get__(client, owner)


def model_path(name: str, tail: str = "") -> str:
    return f"/v1/models/{quote(checked_name(name))}{tail}"


def _update(name: str, tail: str, key: str | None) -> Call[Document]:
    return Call[Document]("POST", model_path(name, tail)).once(key)


def _member(name: str) -> Callable[[bytes], Any]:
    return lambda body: orjson.loads(body)[name]


class Calls:
    """Profiles have shape (rows, cells) or (cells,), and may be complex.

    A `key` makes a write safe to repeat from another process or after a restart. The client's
    own retries are safe without one.
    """

    @operation
    def models(self) -> Call[list[Document]]:
        """The name, version and backlog of each model."""
        return Call("GET", "/v1/models", _member("models"))

    @operation
    def create(
        self, /, name: str, *, partitions: int | None = None, **settings: Any
    ) -> Call[Document]:
        """Make an empty model, unless one with these settings exists."""
        query = {"partitions": partitions}
        return Call[Document]("PUT", model_path(name), query=query).json(settings)

    @operation
    def describe(self, name: str) -> Call[Document]:
        """Version, settings, backlog, and each class's samples, frames and aspect gaps."""
        return Call("GET", model_path(name))

    @operation
    def delete(self, name: str) -> Call[None]:
        """Remove a model with its echoes, decisions and dead letters."""
        return Call("DELETE", model_path(name), lambda _: None)

    @operation
    def predict(
        self,
        name: str,
        profiles: ArrayLike,
        aspects: ArrayLike | None = None,
        tracks: Names | None = None,
        *,
        ids: Names | None = None,
        snr_db: ArrayLike | None = None,
        top: int = 0,
        min_version: int | None = None,
    ) -> Call[Decisions]:
        """Decide now. Tracks last for this call. `min_version` gives read-your-writes."""
        query = {"layout": "columns", "min_version": min_version}
        echoes = gather(profiles, aspects=aspects, tracks=tracks, ids=ids, snr_db=snr_db, top=top)
        return Call("POST", model_path(name, "/predict"), Decisions, query).echoes(echoes)

    @operation
    def learn(
        self,
        name: str,
        profiles: ArrayLike,
        labels: Names | Name,
        aspects: ArrayLike | None = None,
        tracks: Names | None = None,
        *,
        key: str | None = None,
    ) -> Call[Document]:
        """Learn labelled echoes as one update. The answer holds its `version`."""
        echoes = gather(profiles, labels=labels, aspects=aspects, tracks=tracks)
        return _update(name, "/learn", key).echoes(echoes)

    @operation
    def learn_negatives(
        self, name: str, profiles: ArrayLike, *, key: str | None = None
    ) -> Call[Document]:
        """Learn echoes that belong to none of the classes, such as clutter."""
        return _update(name, "/learn", key).echoes(gather(profiles, negative=True))

    @operation
    def calibrate(
        self,
        name: str,
        profiles: ArrayLike,
        labels: Names | Name,
        aspects: ArrayLike | None = None,
        tracks: Names | None = None,
        *,
        key: str | None = None,
    ) -> Call[Document]:
        """Measure the rejection threshold on a recording that the model has not learned."""
        echoes = gather(profiles, labels=labels, aspects=aspects, tracks=tracks)
        return _update(name, "/calibrate", key).echoes(echoes)

    @operation
    def unlearn(
        self,
        name: str,
        *,
        version: int | None = None,
        label: Name | None = None,
        key: str | None = None,
    ) -> Call[Document]:
        """Remove the samples of one update, or a whole class."""
        return _update(name, "/unlearn", key).json({"version": version, "label": label})

    @operation
    def export_model(self, name: str) -> Call[bytes]:
        """The model file, as `Recognizer.save` writes it."""
        return Call("GET", model_path(name, "/export"), bytes)

    @operation
    def import_model(self, name: str, data: bytes, *, key: str | None = None) -> Call[Document]:
        """Make or replace a model from a model file. With an earlier export, this rolls back."""
        return _update(name, "/import", key).binary(data)

    @operation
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
    ) -> Call[list[str]]:
        """Put all of these echoes on the stream, or none, and return their ids.

        Each gets one decision. Labelled and negative echoes are then learned.
        """
        given: Document = {"aspects": aspects, "tracks": tracks, "ids": ids, "labels": labels}
        call = Call("POST", model_path(name, "/echoes"), _member("ids"), claimed=key is None)
        call.echoes(gather(profiles, snr_db=snr_db, negative=negative, top=top, **given))
        return call if key is None else call.once(key)

    @operation
    def cursor(self, name: str) -> Call[str]:
        """The end of the decision stream. Take it before sending, and read on from it."""
        return Call("GET", model_path(name, "/cursor"), _member("cursor"))

    @operation
    def dead_letters(
        self, name: str, *, after: str | None = None, limit: int | None = None
    ) -> Call[list[Document]]:
        """What was set aside, oldest first. Each letter's `cursor` can be given as `after`."""
        query = {"after": after, "limit": limit}
        return Call("GET", model_path(name, "/dead-letters"), _member("dead_letters"), query)

    @operation
    def replay_dead_letters(self, name: str, cursors: list[str] | None = None) -> Call[int]:
        """Put dead letters, by default all, back on the stream, and return how many."""
        path = model_path(name, "/dead-letters/replay")
        return Call("POST", path, _member("replayed")).json({"cursors": cursors})

    @operation
    def readiness(self) -> Call[Document]:
        """Raises `Unavailable`, with the reason, unless the service is ready."""
        return Call("GET", "/readyz", retried=False)
