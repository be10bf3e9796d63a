"""Status, late labels and unknown targets."""

import asyncio
import time
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from echosphere_service.api.errors import json_response
from echosphere_service.api.models import schemas
from echosphere_service.api.requests import (
    IdempotencyKey,
    Watched,
    document_in,
    on_threads,
    repeatable,
)
from echosphere_service.api.schemas import json_body
from echosphere_service.review import activity, labelling, notes

router = APIRouter(prefix="/v1/models/{name}", tags=["review"])

_LISTED_RECORDS = 10
_LABELS_EXAMPLE = {"ids": ["pulse-1"], "labels": ["jet"]}


@router.get("/status", response_model=schemas.Status)
def status(watch: Watched) -> Response:
    """Rate, latency, backlog, drift and running accuracy."""
    recognizer, now = watch.replica.catch_up(), time.time()
    records = watch.standing(recognizer)
    return json_response(
        {
            "time": now,
            "version": recognizer.version,
            "backlog": watch.replica.backlog(),
            **activity.summarize(watch.ticks.read(), now),
            "drift": watch.drift().model_dump(),
            "score": notes.running_score(records),
            "lessons": [record.described() for record in records[::-1][:_LISTED_RECORDS]],
        }
    )


@router.get("/unknowns", response_model=schemas.Unknowns)
async def unknown_targets(
    watch: Watched,
    request: Request,
    paced: Annotated[
        bool, Query(description="Accept an answer some seconds old, to spare the stream.")
    ] = False,
) -> Response:
    """Recent echoes that the model rejects, in groups that seem to be one kind of target each."""

    def offer() -> dict[str, Any]:
        if not paced:
            watch.tap.store_echoes()
        recognizer = watch.replica.catch_up()
        return watch.offers.make(recognizer, watch.echoes(), watch.standing(recognizer), paced)

    if not paced:
        await asyncio.sleep(request.app.state.watches.lag())
    return json_response(await on_threads(request.app.state.learning, offer))


@router.post(
    "/labels",
    response_model=schemas.Labelled,
    openapi_extra=json_body(labelling.Labelling, _LABELS_EXAMPLE),
)
async def label(
    watch: Watched, request: Request, idempotency_key: IdempotencyKey = None
) -> Response:
    """Label recent echoes by id or by track, or name groups of unknown ones, as one update."""
    wanted, state = document_in(request, labelling.Labelling), request.app.state
    select = partial(run_in_threadpool, labelling.select, watch, wanted)
    # Another process may still hold the echoes that it decided in the last half second.
    if wanted.tracks or ((selection := await select()).missing and wanted.ids):
        await asyncio.sleep(state.watches.lag())
        selection = await select()
    step = partial(labelling.teach, watch, wanted, selection)
    write = partial(watch.replica.transact, step, repeatable(request, idempotency_key))
    return json_response(await on_threads(state.learning, write))


@router.post(
    "/labels/undo",
    response_model=schemas.Undone,
    openapi_extra=json_body(schemas.Undoing, {"version": None}),
)
async def undo(
    watch: Watched, request: Request, idempotency_key: IdempotencyKey = None
) -> Response:
    """Take back one labels call: its samples, its scores, and its hold on the echoes."""
    step = partial(labelling.undo, watch, document_in(request, schemas.Undoing).version)
    write = partial(watch.replica.transact, step, repeatable(request, idempotency_key))
    return json_response(await on_threads(request.app.state.learning, write))
