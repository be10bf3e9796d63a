"""The ASGI application of one process."""

import os
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, closing
from importlib.metadata import version
from weakref import WeakSet

from fastapi import FastAPI, Request, Response
from starlette.types import ASGIApp

from echosphere_service.api import health, schemas
from echosphere_service.api.console import page
from echosphere_service.api.documentation import DocumentedApi
from echosphere_service.api.errors import HANDLED, error_response, unrouted
from echosphere_service.api.gate import Gate
from echosphere_service.api.gauges import Gauges
from echosphere_service.api.models import lifecycle, predict, review
from echosphere_service.api.stored_metrics import StoredMetrics
from echosphere_service.api.streams import decisions, echoes, readers
from echosphere_service.api.streams.feed import Feeds
from echosphere_service.api.streams.intake import Intake
from echosphere_service.api.turns import Turns
from echosphere_service.runtime.service import Service


@asynccontextmanager
async def _threads(app: FastAPI) -> AsyncIterator[None]:
    with (
        ThreadPoolExecutor(4 + (os.cpu_count() or 1), "scoring") as app.state.scoring,
        closing(app.state.turns),
        closing(app.state.feeds),
    ):
        yield


def create_app(service: Service) -> ASGIApp:
    async def refuse(request: Request, error: Exception) -> Response:
        return error_response(unrouted(request, error), service.metrics)

    app = DocumentedApi(
        title="echosphere",
        summary="Recognition of radar range profiles that learns while it runs.",
        version=version("echosphere"),
        lifespan=_threads,
        exception_handlers=dict.fromkeys(HANDLED, refuse),
        responses={"default": {"model": schemas.Error, "description": "An error, with its cause"}},
    )
    app.state.service, app.state.feeds, app.state.quick = (
        service,
        Feeds(service.config.max_event_streams),
        WeakSet(),
    )
    app.state.turns = Turns(service.config.max_models)
    app.state.stored_metrics = StoredMetrics(service)
    service.metrics.stored.register(Gauges(service))
    for routes in (lifecycle, predict, echoes, decisions, readers, health, review):
        app.include_router(routes.router)
    page.attach(app)
    quick = predict.QuickPredict(app, service, app.state.quick)
    return Gate(Intake(quick, service), service.config, service.metrics)
