"""The calls behind the console. Scripts may use them too."""

import asyncio
import time
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from echosphere_client.limits import MAX_TEXT
from echosphere_service.api.errors import json_response
from echosphere_service.api.requests import (
    IdempotencyKey,
    NamedModel,
    document_in,
    on_threads,
    repeatable,
)
from echosphere_service.api.schemas import json_body
from echosphere_service.console import activity, labelling, live, notes, schemas
from echosphere_service.console.watch import Watch

router = APIRouter(prefix="/v1/models/{name}", tags=["console"])

_LISTED_LESSONS = 10
_LABELS_EXAMPLE = {"ids": ["pulse-1"], "labels": ["jet"]}


async def _watch(replica: NamedModel, request: Request) -> Watch:
    watch: Watch = request.app.state.watches.of(replica)
    return watch


Watched = Annotated[Watch, Depends(_watch)]


@router.get("/status", response_model=schemas.Status)
def status(watch: Watched) -> Response:
    """Rate, latency, backlog, drift and running accuracy."""
    recognizer, now = watch.replica.catch_up(), time.time()
    lessons = watch.lessons(recognizer)
    return json_response(
        {
            "time": now,
            "version": recognizer.version,
            "backlog": watch.replica.backlog(),
            **activity.summarize(watch.ticks.read(), now),
            "drift": watch.drift().model_dump(),
            "score": notes.running_score(lessons),
            "lessons": [lesson.described() for lesson in lessons[::-1][:_LISTED_LESSONS]],
        }
    )


@router.get("/live", response_model=schemas.Live)
def latest_echoes(
    watch: Watched,
    track: Annotated[str | None, Query(max_length=MAX_TEXT, description="Only this one.")] = None,
) -> Response:
    """A waterfall, the latest echo over its nearest stored sample, decisions and tracks."""
    drawn = live.view(watch.replica.recognizer, watch.echoes(), track or None)
    return json_response({"time": time.time()} | drawn)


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
        return watch.offers.make(recognizer, watch.echoes(), watch.lessons(recognizer), paced)

    if not paced:
        await asyncio.sleep(request.app.state.watches.lag())
    return json_response(await on_threads(request.app.state.learning, offer))


@router.post(
    "/labels",
    response_model=schemas.Labelled,
    openapi_extra=json_body(schemas.Labelling, _LABELS_EXAMPLE),
)
async def label(
    watch: Watched, request: Request, idempotency_key: IdempotencyKey = None
) -> Response:
    """Label recent echoes by id or by track, or name groups of unknown ones, as one update."""
    wanted, state = document_in(request, schemas.Labelling), request.app.state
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
