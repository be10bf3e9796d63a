"""Decisions as server-sent events."""

import math
import time
from collections.abc import AsyncIterator
from typing import Annotated, NamedTuple

import orjson
from fastapi import APIRouter, Depends, Header, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.sse import EventSourceResponse, ServerSentEvent

from echosphere_client.cursors import Cursor, Record
from echosphere_client.errors import ServiceError
from echosphere_client.readers import Lease, Reader
from echosphere_service.api.requests import (
    NamedModel,
    TheService,
)
from echosphere_service.api.streams.feed import Feed, stored_decisions
from echosphere_service.api.streams.readers import check_offered, joined, offer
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


class _Opening(NamedTuple):
    cursor: Cursor
    records: list[Record]
    feed: Feed
    reader: Reader | None


async def _opening(
    replica: NamedModel,
    request: Request,
    after: Annotated[
        str | None,
        Query(description="A cursor, or `now`. By default the reader's, or the oldest kept."),
    ] = None,
    reader: Annotated[
        str | None, Query(description="Keep decisions until this reader acknowledges them.")
    ] = None,
    expire_seconds: Annotated[
        float | None, Query(ge=1, le=1e9, description="Remove the reader once silent for so long.")
    ] = None,
    last_event_id: Annotated[str | None, Header(description="Overrides `after`.")] = None,
) -> AsyncIterator[_Opening]:
    """All that can fail with a status of its own, which it must do before the answer begins."""
    end = await run_in_threadpool(replica.storage.journals.end, replica.stored, DECISIONS)
    after = last_event_id or after
    start = None if after is None else Cursor.within(after, end)
    with request.app.state.feeds.listening(replica, end) as feed:
        own = None
        if reader is not None:
            own = await run_in_threadpool(joined, replica, request, reader, start, expire_seconds)
            # A reader that connects again with `now` must still get what was kept for it.
            start = own.cursor if after in (None, "now") else start
            if request.scope["access"] != "write":
                check_offered(own, start)
        first = await stored_decisions(replica, start)
        yield _Opening(first[0].previous if first else start or end, first, feed, own)


@router.get("/decisions", response_class=EventSourceResponse)
async def read_decisions(
    replica: NamedModel,
    request: Request,
    service: TheService,
    opening: Annotated[_Opening, Depends(_opening)],
    idle_seconds: Annotated[
        float | None,
        Query(ge=0, description="End when nothing has come for so long.", examples=[1]),
    ] = None,
    limit: Annotated[
        int | None, Query(ge=1, description="End after so many batches.", examples=[10])
    ] = None,
    layout: Layout = "rows",
) -> AsyncIterator[ServerSentEvent]:
    """Server-sent events: one for each batch, shaped like the answer of predict."""
    cursor, records, feed, reader = opening
    lease, bounded = Lease(reader and reader.expire_seconds), request.scope["access"] != "write"
    idle, sent = math.inf if idle_seconds is None else idle_seconds, 0
    # An id alone moves a reader's cursor, so that it resumes from here if nothing else comes.
    yield ServerSentEvent(id=str(cursor))
    heard = time.monotonic()
    while not service.stopping.is_set():
        records, was_busy = records[: limit and limit - sent], bool(records)
        try:
            # The read key can acknowledge only what has been noted here first.
            if reader is not None and (lease.due() or (bounded and records)):
                through = records[-1].cursor if bounded and records else reader.cursor
                await run_in_threadpool(offer, replica, reader.name, through)
            for record in records:
                yield _event(record, layout)
                cursor, heard, sent = record.cursor, time.monotonic(), sent + 1
            if sent == limit:
                return
            records = await feed.after(cursor, heard + idle - time.monotonic())
        except ServiceError as error:
            yield ServerSentEvent(event="error", data=error.body())
            return
        if not records and time.monotonic() >= heard + idle:
            yield ServerSentEvent(event="idle", data={"cursor": str(cursor)})
            return
        if was_busy and not records:
            yield ServerSentEvent(comment="caught up")  # the moment for a reader to acknowledge
