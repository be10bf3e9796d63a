"""The streams over HTTP: echoes in, decisions out, and dead letters."""

import math
import time
from collections.abc import AsyncIterator
from itertools import islice
from typing import Annotated

import orjson
from fastapi import APIRouter, Header, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse

from echosphere_client.cursors import Cursor, Record
from echosphere_client.errors import BadInput, ServiceError
from echosphere_client.parcel import Claim, Dispatch
from echosphere_service.answers import Layout, laid_out
from echosphere_service.api import schemas
from echosphere_service.api.errors import json_response
from echosphere_service.api.feed import stored_decisions
from echosphere_service.api.requests import (
    IdempotencyKey,
    ModelName,
    NamedModel,
    TheService,
    document_in,
    echoes_in,
    query_fields,
)
from echosphere_service.ingest import dead_letters
from echosphere_service.ingest.lessons import faults_in
from echosphere_service.storage.interface import DECISIONS

router = APIRouter(prefix="/v1/models/{name}", tags=["streams"])

_KEEP_ALIVE_SECONDS = 10


@router.post(
    "/echoes",
    status_code=202,
    response_model=schemas.Accepted,
    openapi_extra=schemas.echo_body(schemas.UNLABELLED),
)
def send_echoes(
    name: ModelName,
    request: Request,
    service: TheService,
    idempotency_key: IdempotencyKey = None,
    idempotency_sequence: Annotated[
        int, Header(ge=0, le=2**53, description="Raise it to use a key again for the next send.")
    ] = 0,
) -> Response:
    """Put all of these echoes on the stream, or none. Each then gets exactly one decision."""
    replica = service.replica(name)
    recognizer = replica.recognizer
    echoes = echoes_in(request.scope, query_fields(request.scope), recognizer.cells)
    if faults := faults_in(recognizer, echoes):
        raise BadInput(faults[min(faults)], min(faults))
    claim = None if idempotency_key is None else Claim(idempotency_key, idempotency_sequence)
    dispatch = Dispatch(echoes, replica.stored.partitions, claim)
    places = service.storage.enqueue(replica.stored, dispatch.parcel)
    return json_response({"ids": dispatch.ids(places)}, 202)


@router.get("/cursor")
def decision_cursor(replica: NamedModel) -> dict[str, str]:
    """The end of the decision stream now. Take it before sending, and read on from it."""
    return {"cursor": str(replica.storage.journal_end(replica.stored, DECISIONS))}


def _event(record: Record, layout: Layout) -> bytes:
    data = record.data
    if layout == "rows":
        head = orjson.loads(data)
        data = laid_out(head, head.pop("columns"), layout)
    return b"id: %d-%d\ndata: %s\n\n" % (*record.cursor, data)


@router.get(
    "/decisions",
    response_class=StreamingResponse,
    responses={200: {"content": {"text/event-stream": {}}}},
)
async def read_decisions(
    replica: NamedModel,
    request: Request,
    service: TheService,
    after: Annotated[
        str | None, Query(description="A cursor, or `now`. By default the oldest that is kept.")
    ] = None,
    last_event_id: Annotated[str | None, Header(description="Overrides `after`.")] = None,
    idle_seconds: Annotated[
        float | None,
        Query(ge=0, description="End when nothing has come for so long.", examples=[1]),
    ] = None,
    layout: Layout = "rows",
) -> StreamingResponse:
    """Server-sent events: one for each batch, shaped like the answer of predict."""
    end = await run_in_threadpool(service.storage.journal_end, replica.stored, DECISIONS)
    after = last_event_id or after
    start = None if after is None else end if after == "now" else Cursor.parse(after)
    (start or end).check_within(end)
    first = await stored_decisions(replica, start)
    idle = math.inf if idle_seconds is None else idle_seconds

    async def events() -> AsyncIterator[bytes]:
        records, cursor = first, first[0].previous if first else start or end
        # An id alone moves a reader's cursor, so that it resumes from here if nothing else comes.
        yield f"id: {cursor}\n\n".encode()
        heard = spoke = time.monotonic()
        with request.app.state.feeds.listening(replica, end) as feed:
            while not service.stopping.is_set():
                if records:
                    yield b"".join([_event(record, layout) for record in records])
                    cursor = records[-1].cursor
                    heard = spoke = time.monotonic()
                elif time.monotonic() - spoke > _KEEP_ALIVE_SECONDS:
                    yield b": waiting\n\n"
                    spoke = time.monotonic()
                try:
                    records = await feed.after(cursor, heard + idle - time.monotonic())
                except ServiceError as error:
                    yield b"event: error\ndata: %s\n\n" % orjson.dumps(error.body())
                    return
                if not records and time.monotonic() >= heard + idle:
                    yield b"event: idle\n\n"
                    return

    headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
    return StreamingResponse(events(), media_type="text/event-stream", headers=headers)


@router.get("/dead-letters")
def list_dead_letters(
    replica: NamedModel,
    after: Annotated[str | None, Query(description="The cursor of the last letter seen.")] = None,
    limit: Annotated[int | None, Query(ge=1, le=2**31, description="By default, all.")] = None,
) -> Response:
    """What could not be served, oldest first, with the reason."""
    cursor = None if after is None else Cursor.parse(after)
    records = islice(dead_letters.stored_letters(replica.storage, replica.stored, cursor), limit)
    return json_response({"dead_letters": [record.document() for record in records]})


@router.post("/dead-letters/replay", openapi_extra=schemas.json_body(schemas.Replaying, {}))
def replay_dead_letters(replica: NamedModel, request: Request) -> dict[str, int]:
    """Put dead letters back on the stream. One that fails again becomes a new letter."""
    cursors = document_in(request, schemas.Replaying).cursors
    wanted = None if cursors is None else set(map(Cursor.parse, cursors))
    return {"replayed": dead_letters.replay(replica.storage, replica.stored, wanted)}
