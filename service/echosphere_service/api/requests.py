"""What the routes take from a request."""

import asyncio
import zlib
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Any, TypeVar
from urllib.parse import unquote_to_bytes

from fastapi import Depends, Header, Path, Request, Response
from pydantic import BaseModel
from starlette.types import Scope

from echosphere_client.echoes import Echoes, Fields
from echosphere_client.errors import BadInput
from echosphere_client.limits import MAX_TEXT
from echosphere_client.submission import size_of
from echosphere_service.api.errors import json_response
from echosphere_service.replication.replica import Repeatable, Replica
from echosphere_service.review.model_review import Review
from echosphere_service.runtime.service import Service
from echosphere_service.wire.decode import decode, whole_number
from echosphere_service.wire.document import parse

Result = TypeVar("Result")
Parsed = TypeVar("Parsed", bound=BaseModel)


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


TheService = Annotated[Service, Depends(_service)]
ModelName = Annotated[str, Path(examples=["example"])]
IdempotencyKey = Annotated[
    str | None,
    Header(min_length=1, max_length=MAX_TEXT, description="A repeat with this key does nothing."),
]


def _replica(name: ModelName, service: TheService) -> Replica:
    return service.replica(name)


NamedModel = Annotated[Replica, Depends(_replica)]


async def _review(replica: NamedModel, service: TheService) -> Review:
    return service.review(replica)


Reviewed = Annotated[Review, Depends(_review)]


async def on_threads(pool: ThreadPoolExecutor, work: Callable[[], Result]) -> Result:
    return await asyncio.get_running_loop().run_in_executor(pool, work)


async def updated(request: Request, update: Callable[[], dict[str, Any]]) -> Response:
    return await in_turn(request, (request.path_params["name"], "updates"), update)


async def asked(request: Request, question: Callable[[], dict[str, Any]]) -> Response:
    """For a question that takes long to answer."""
    return await in_turn(request, (request.path_params["name"], "questions"), question)


async def in_turn(
    request: Request, queue: Hashable, work: Callable[[], dict[str, Any]]
) -> Response:
    return json_response(await request.app.state.turns.take(queue, work))


def query_fields(scope: Scope) -> Fields:
    pairs = (pair.partition(b"=") for pair in scope["query_string"].split(b"&") if pair)
    return {name: unquote_to_bytes(value.replace(b"+", b" ")) for name, _, value in pairs}


def echoes_in(scope: Scope, fields: Fields, cells: int | None) -> Echoes:
    """A call is a stream entry: its query holds the fields, and its body `json` and `profiles`."""
    body: Any = scope["body"]
    if not scope["binary"]:
        fields[b"json"] = body
    elif b"json_bytes" in fields:
        split = whole_number(fields, b"json_bytes", 0, len(body))
        del fields[b"json_bytes"]
        fields[b"json"], body = body[:split], memoryview(body)[split:]
    if scope["binary"]:
        fields[b"profiles"] = body
    stretches = decode([fields])
    echoes = next(stretches)
    # Whether rows of one shape suit the model is for the model to say.
    if (other := next(stretches, None)) is None:
        return echoes
    first, second = (size_of(each.profiles.shape[1:]) for each in (echoes, other))
    if echoes.profiles.shape[-1] != cells == other.profiles.shape[-1]:
        raise BadInput(f"the profile has {first} cells, not {second}", 0)
    raise BadInput(f"the profile has {second} cells, not {first}", len(echoes))


def document_in(request: Request, kind: type[Parsed]) -> Parsed:
    """The body as JSON, whatever its Content-Type. An empty one counts as `{}`."""
    return parse(kind, request.scope["body"] or b"{}")


def repeatable(request: Request, key: str | None) -> Repeatable | None:
    if key is None:
        return None
    address = request.scope["raw_path"] + request.scope["query_string"]
    return Repeatable(key, zlib.crc32(request.scope["body"], zlib.crc32(address)))
