"""Status, late labels and unknown targets."""

import math
import time
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from echosphere_service.api.errors import json_response
from echosphere_service.api.models import examples, schemas
from echosphere_service.api.models.waiting import until_decided, until_learned
from echosphere_service.api.requests import (
    IdempotencyKey,
    Reviewed,
    asked,
    document_in,
    repeatable,
    updated,
)
from echosphere_service.api.schemas import json_body
from echosphere_service.review import activity
from echosphere_service.review.labels import relabelling
from echosphere_service.review.labels.selection import Labelling, Selection, select
from echosphere_service.review.model_review import Review
from echosphere_service.review.recent.naming import never_reused

router = APIRouter(prefix="/v1/models/{name}", tags=["review"])


@router.get("/status", response_model=schemas.Status)
def status(review: Reviewed) -> Response:
    """Rate, latency, backlog, drift and running accuracy."""
    recognizer, now = review.replica.catch_up(), time.time()
    return json_response(
        {
            "time": now,
            "version": recognizer.version,
            "backlog": review.replica.backlog(),
            **activity.summarize(review.activity.ticks(), now),
            "drift": review.drift().model_dump(),
            **review.labels.late().summary,
        }
    )


@router.get("/unknowns", response_model=schemas.Unknowns)
async def unknown_targets(
    review: Reviewed,
    request: Request,
    paced: Annotated[
        bool, Query(description="Accept an answer some seconds old, to spare the stream.")
    ] = False,
) -> Response:
    """Recent echoes that the model rejects, in groups that seem to be one kind of target each."""

    def offer() -> dict[str, Any]:
        recent = review.recent.read() if paced else review.latest()
        return review.offers.make(review.replica.catch_up(), recent, review.labels, paced)

    return await asked(request, offer)


@router.post(
    "/labels",
    response_model=schemas.Labelled,
    openapi_extra=json_body(Labelling, examples.LABEL),
)
async def label(
    review: Reviewed, request: Request, idempotency_key: IdempotencyKey = None
) -> Response:
    """Label recent echoes by id or by track, or name groups of unknown ones.

    Echoes that had another label are corrected.
    """
    wanted, replica = document_in(request, Labelling), review.replica

    def find(moment: float) -> Selection:
        return select(wanted, review.latest(), moment, replica.stored.incarnation)

    unique = wanted.groups or (wanted.ids and never_reused(wanted.ids))
    if not unique or (
        (selection := await run_in_threadpool(find, math.inf)).missing and wanted.ids
    ):
        selection = await run_in_threadpool(find, await until_decided(replica))
    if any(label is not None for label in selection.echoes.labels):
        await until_learned(replica)
    step = partial(relabelling.label, review.labels, wanted, selection)
    return await updated(
        request, partial(replica.transact, step, repeatable(request, idempotency_key))
    )


@router.post(
    "/labels/undo",
    response_model=schemas.Undone,
    openapi_extra=json_body(schemas.NamedCall, {"version": None}),
)
async def undo(
    review: Reviewed, request: Request, idempotency_key: IdempotencyKey = None
) -> Response:
    """Take back one labels call. A call that is undone already stays so."""
    return await _moved(relabelling.undo, review, request, idempotency_key)


@router.post(
    "/labels/redo",
    response_model=schemas.Redone,
    openapi_extra=json_body(schemas.NamedCall, {"version": None}),
)
async def redo(
    review: Reviewed, request: Request, idempotency_key: IdempotencyKey = None
) -> Response:
    """Make an undone labels call stand again. A call that stands stays as it is."""
    return await _moved(relabelling.redo, review, request, idempotency_key)


async def _moved(
    move: Callable[..., dict[str, Any]], review: Review, request: Request, key: str | None
) -> Response:
    version = document_in(request, schemas.NamedCall).version
    step = partial(move, review.labels, version)
    return await updated(request, partial(review.replica.transact, step, repeatable(request, key)))
