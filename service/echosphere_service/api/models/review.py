"""Status, late labels and unknown targets."""

import asyncio
import time
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from echosphere_service.api.errors import json_response
from echosphere_service.api.models import schemas
from echosphere_service.api.models.waiting import until_learned, until_stored
from echosphere_service.api.requests import (
    IdempotencyKey,
    Watched,
    document_in,
    on_threads,
    repeatable,
    updated,
)
from echosphere_service.api.schemas import json_body
from echosphere_service.review import activity
from echosphere_service.review.labels import undoing
from echosphere_service.review.labels.selection import Labelling, Selection, never_reused, select
from echosphere_service.review.labels.teaching import teach
from echosphere_service.review.watch import Watch

router = APIRouter(prefix="/v1/models/{name}", tags=["review"])

_LABELS_EXAMPLE = {"ids": ["pulse-1"], "labels": ["jet"]}


@router.get("/status", response_model=schemas.Status)
def status(watch: Watched) -> Response:
    """Rate, latency, backlog, drift and running accuracy."""
    recognizer, now = watch.replica.catch_up(), time.time()
    return json_response(
        {
            "time": now,
            "version": recognizer.version,
            "backlog": watch.replica.backlog(),
            **activity.summarize(watch.ticks.read(), now),
            "drift": watch.drift().model_dump(),
            **watch.labels.summary(recognizer),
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
        echoes, recognizer = (
            watch.echoes() if paced else watch.latest()[0],
            watch.replica.catch_up(),
        )
        labelled = partial(watch.labels.labelled, recognizer)
        return watch.offers.make(recognizer, echoes, labelled, watch.labels.enrolments(), paced)

    if not paced:
        await asyncio.sleep(await run_in_threadpool(watch.lag))
    return json_response(await on_threads(request.app.state.learning, offer))


@router.post(
    "/labels",
    response_model=schemas.Labelled,
    openapi_extra=json_body(Labelling, _LABELS_EXAMPLE),
)
async def label(
    watch: Watched, request: Request, idempotency_key: IdempotencyKey = None
) -> Response:
    """Label recent echoes by id or by track, or name groups of unknown ones.

    Echoes that had another label are corrected.
    """
    wanted, replica = document_in(request, Labelling), watch.replica

    def find() -> Selection:
        idle_seconds = replica.catch_up().settings.track_idle_seconds
        return select(wanted, *watch.latest(), idle_seconds, replica.stored.incarnation)

    unique = wanted.groups or (wanted.ids and never_reused(wanted.ids))
    if not unique or ((selection := await run_in_threadpool(find)).missing and wanted.ids):
        await until_stored(watch)
        selection = await run_in_threadpool(find)
    if selection.echoes.taught.any():
        await until_learned(replica)
    step = partial(teach, watch.labels, wanted, selection)
    return await updated(
        request, partial(replica.transact, step, repeatable(request, idempotency_key))
    )


@router.post(
    "/labels/undo",
    response_model=schemas.Undone,
    openapi_extra=json_body(schemas.NamedCall, {"version": None}),
)
async def undo(
    watch: Watched, request: Request, idempotency_key: IdempotencyKey = None
) -> Response:
    """Take back one labels call. A call that is undone already stays so."""
    return await _moved(undoing.undo, watch, request, idempotency_key)


@router.post(
    "/labels/redo",
    response_model=schemas.Redone,
    openapi_extra=json_body(schemas.NamedCall, {"version": None}),
)
async def redo(
    watch: Watched, request: Request, idempotency_key: IdempotencyKey = None
) -> Response:
    """Make an undone labels call stand again. A call that stands stays as it is."""
    return await _moved(undoing.redo, watch, request, idempotency_key)


async def _moved(
    move: Callable[..., dict[str, Any]], watch: Watch, request: Request, key: str | None
) -> Response:
    version = document_in(request, schemas.NamedCall).version
    step = partial(move, watch.replica, watch.labels, watch.echoes, version)
    return await updated(request, partial(watch.replica.transact, step, repeatable(request, key)))
