"""Decisions as server-sent events."""

import time
from collections.abc import AsyncIterator
from typing import Annotated

import orjson
from fastapi import APIRouter, Depends, Header, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.sse import EventSourceResponse, ServerSentEvent

from echosphere_client.cursors import Cursor, Record
from echosphere_client.errors import ServiceError
from echosphere_service.api.requests import (
    NamedModel,
    TheService,
)
from echosphere_service.api.streams.feed import stored_decisions
from echosphere_service.storage.streams import DECISIONS
from echosphere_service.wire.answers import Layout, laid_out

router = APIRouter(prefix="/v1/models/{name}", tags=["streams"])


@router.get("/cursor")
def decision_cursor(replica: NamedModel) -> dict[str, str]:
    """The end of the decision stream now. Take it before sending, and read on from it."""
    return {"cursor": str(replica.storage.journals.end(replica.stored, DECISIONS))}


def _event(record: Record, layout: Layout) -> ServerSentEvent:
    data = record.data
    if layout == "rows":
        head = orjson.loads(data)
        data = laid_out(head, head.pop("columns"), layout)
    return ServerSentEvent(id=str(record.cursor), raw_data=data.decode())


async def _opening(
    replica: NamedModel,
    after: Annotated[
        str | None, Query(description="A cursor, or `now`. By default the oldest that is kept.")
    ] = None,
    last_event_id: Annotated[str | None, Header(description="Overrides `after`.")] = None,
) -> tuple[Cursor, list[Record], Cursor]:
    """Start, first records and end. Found before the answer begins, so a fault has its status."""
    end = await run_in_threadpool(replica.storage.journals.end, replica.stored, DECISIONS)
    after = last_event_id or after
    start = None if after is None else end if after == "now" else Cursor.parse(after)
    (start or end).check_within(end)
    first = await stored_decisions(replica, start)
    return first[0].previous if first else start or end, first, end


@router.get("/decisions", response_class=EventSourceResponse)
async def read_decisions(
    replica: NamedModel,
    request: Request,
    service: TheService,
    opening: Annotated[tuple[Cursor, list[Record], Cursor], Depends(_opening)],
    idle_seconds: Annotated[
        float, Query(ge=0, description="End when nothing has come for so long.", examples=[1])
    ] = 1e9,
    layout: Layout = "rows",
) -> AsyncIterator[ServerSentEvent]:
    """Server-sent events: one for each batch, shaped like the answer of predict."""
    cursor, records, end = opening
    # An id alone moves a reader's cursor, so that it resumes from here if nothing else comes.
    yield ServerSentEvent(id=str(cursor))
    heard = time.monotonic()
    with request.app.state.feeds.listening(replica, end) as feed:
        while not service.stopping.is_set():
            for record in records:
                yield _event(record, layout)
                cursor, heard = record.cursor, time.monotonic()
            try:
                records = await feed.after(cursor, heard + idle_seconds - time.monotonic())
            except ServiceError as error:
                yield ServerSentEvent(event="error", data=error.body())
                return
            if not records and time.monotonic() >= heard + idle_seconds:
                yield ServerSentEvent(event="idle")
                return
