"""The view that the console draws."""

import time
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, Field

from echosphere_client.limits import MAX_TEXT
from echosphere_service.api.console import live
from echosphere_service.api.errors import json_response
from echosphere_service.api.requests import (
    Watched,
)

router = APIRouter(prefix="/v1/models/{name}", tags=["console"])


class Live(BaseModel):
    time: float
    decisions: list[dict[str, Any]] = Field(description="The latest that are kept, newest first.")
    tracks: list[dict[str, Any]]
    waterfall: dict[str, Any] | None = Field(description="`levels` is base64, a byte a pixel.")
    echo: dict[str, Any] | None = Field(description="The latest, and its nearest stored sample.")


@router.get("/live", response_model=Live)
def latest_echoes(
    watch: Watched,
    track: Annotated[str | None, Query(max_length=MAX_TEXT, description="Only this one.")] = None,
) -> Response:
    """A waterfall, the latest echo over its nearest stored sample, decisions and tracks."""
    drawn = live.view(watch.replica.recognizer, watch.echoes(), track or None)
    return json_response({"time": time.time()} | drawn)
