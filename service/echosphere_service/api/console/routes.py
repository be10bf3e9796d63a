"""What the console asks of the service, beyond the calls that any client makes."""

import time
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field

from echosphere import Settings
from echosphere_client.limits import MAX_TEXT
from echosphere_service.api.console import live
from echosphere_service.api.console.rollback_preview import RollbackPreview, preview
from echosphere_service.api.console.track_table import MAX_LISTED, State, Wanted
from echosphere_service.api.errors import json_response
from echosphere_service.api.requests import NamedModel, Reviewed, asked

router = APIRouter(prefix="/v1", tags=["console"])


class Live(BaseModel):
    time: float
    incarnation: str = Field(description="Changes when the model is deleted and made again.")
    decisions: list[dict[str, Any]] = Field(description="The latest that are kept, newest first.")
    tracks: list[dict[str, Any]] = Field(description=f"Up to {MAX_LISTED}, and `track` itself.")
    matching_tracks: int = Field(description="How many pass `state`, `label` and `search`.")
    verdicts: list[dict[str, Any]] = Field(description="How many tracks have each, unfiltered.")
    waterfall: dict[str, Any] | None = Field(description="`levels` is base64, a byte a pixel.")
    echo: dict[str, Any] | None = Field(description="The latest, and its nearest stored sample.")


class Access(BaseModel):
    access: Literal["write", "read", "open"] = Field(description="Open if the service has no keys.")


def _text(description: str) -> Any:
    return Query(max_length=MAX_TEXT, description=description)


@router.get("/models/{name}/live", response_model=Live)
def latest_echoes(
    review: Reviewed,
    track: Annotated[str, _text("Draw only this track's echoes.")] = "",
    state: Annotated[State | None, Query(description="List only tracks in this state.")] = None,
    label: Annotated[str, _text("List only tracks recognized as this class.")] = "",
    search: Annotated[str, _text("List only tracks with this in their ids.")] = "",
) -> Response:
    """A waterfall, the latest echo over its nearest stored sample, decisions and tracks."""
    wanted = Wanted(track or None, state, label or None, search)
    replica = review.replica
    # Labels are read first, so that the model has every class that they name.
    ledger = review.labels.late()
    drawn = live.view(replica.catch_up(), review.recent.read(), ledger, wanted)
    about = {"time": time.time(), "incarnation": str(replica.stored.incarnation)}
    return json_response(about | drawn)


@router.get("/models/{name}/rollback-preview", response_model=RollbackPreview)
async def preview_rollback(
    replica: NamedModel,
    request: Request,
    version: Annotated[
        int | None, Query(ge=0, le=2**53, description="By default the one before the latest.")
    ] = None,
) -> Response:
    """What a rollback to a version would take away and bring back. Changes nothing."""

    def compare() -> dict[str, Any]:
        now = replica.catch_up()
        then = replica.model_at(max(now.version - 1, 0) if version is None else version)
        return preview(now, then).model_dump()

    return await asked(request, compare)


@router.get("/settings")
def settings_schema() -> dict[str, Any]:
    """The JSON Schema of a model's settings."""
    return Settings.model_json_schema()


@router.get("/access")
async def key_access(request: Request) -> Access:
    """What the key of this call allows."""
    return Access(access=request.scope["access"])
