"""A model's versions: their history, rolling back, and model files."""

import zlib
from functools import partial
from tempfile import SpooledTemporaryFile
from typing import IO, Annotated
from urllib.parse import quote

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from starlette.requests import ClientDisconnect

from echosphere.limits import MAX_MODEL_BYTES
from echosphere_client.errors import BadInput, LimitExceeded, StorageFull
from echosphere_client.keys import checked_name
from echosphere_service.api.errors import json_response
from echosphere_service.api.models import examples, schemas
from echosphere_service.api.requests import (
    IdempotencyKey,
    ModelName,
    NamedModel,
    TheService,
    document_in,
    in_turn,
    repeatable,
    updated,
)
from echosphere_service.api.schemas import RAW, json_body
from echosphere_service.replication import history
from echosphere_service.replication.pieces import PIECE_BYTES, recut
from echosphere_service.replication.replica import Repeatable, Step
from echosphere_service.review.labels import removals

router = APIRouter(prefix="/{name}")

MAX_LISTED_UPDATES = 10_000
_SPOOL_BYTES = 32 << 20


@router.get("/history", response_model=schemas.History)
def list_updates(
    replica: NamedModel,
    limit: Annotated[int, Query(ge=1, le=MAX_LISTED_UPDATES)] = 100,
    before: Annotated[int | None, Query(ge=1, description="Only versions below this.")] = None,
) -> Response:
    """The latest updates with their time, kind and effect, and how far a rollback can reach."""
    updates, record = (
        history.latest(replica.storage, replica.stored, limit, before),
        replica.record(),
    )
    window = {"version": record.version, "oldest": record.snapshots[0].version}
    return json_response(window | {"updates": updates})


@router.post(
    "/rollback",
    response_model=schemas.Updated,
    openapi_extra=json_body(schemas.RollingBack, examples.ROLL_BACK),
)
async def roll_back(
    replica: NamedModel, request: Request, idempotency_key: IdempotencyKey = None
) -> Response:
    """Make the model exactly what it was at a version, settings included, as a new version."""
    version = document_in(request, schemas.RollingBack).version

    def prepare() -> Step:
        return partial(removals.roll_back, replica.model_at(version), "rollback")

    return await updated(
        request, partial(replica.prepared, prepare, repeatable(request, idempotency_key))
    )


@router.get("/export", response_class=Response, responses={200: {"content": RAW}})
def export_model(
    replica: NamedModel,
    version: Annotated[int | None, Query(ge=0, description="By default the latest.")] = None,
) -> Response:
    """The model file."""
    model = replica.catch_up() if version is None else replica.model_at(version)
    headers = {"Content-Disposition": _attachment(f"{replica.name}-v{model.version}.model")}
    return StreamingResponse(recut(model.pieces()), 200, headers, "application/octet-stream")


def _attachment(name: str) -> str:
    """A header holds only ASCII, and `curl -OJ` reads only the plain form."""
    plain = f'attachment; filename="{quote(name)}"'
    return plain if name.isascii() else f"attachment; filename*=UTF-8''{quote(name)}"


@router.post(
    "/import",
    response_model=schemas.Updated,
    openapi_extra={"requestBody": {"required": True, "content": RAW}},
)
async def import_model(
    name: ModelName, request: Request, service: TheService, idempotency_key: IdempotencyKey = None
) -> Response:
    """Make or replace a model, settings included, from a model file."""
    checked_name(name)
    # The file waits on disk and is read when its turn comes, so uploads cannot exhaust memory.
    with SpooledTemporaryFile(_SPOOL_BYTES) as file:
        checksum = await _received(request, file)
        once = Repeatable(idempotency_key, checksum) if idempotency_key else None
        pieces = iter(partial(file.read, PIECE_BYTES), b"")
        return await in_turn(request, "imports", partial(service.import_file, name, pieces, once))


async def _received(request: Request, file: IO[bytes]) -> int:
    """Write the body to a file, and return the request's checksum."""
    checksum = zlib.crc32(request.scope["raw_path"] + request.scope["query_string"])
    declared = int(request.headers.get("content-length", 0))
    try:
        async for chunk in request.stream():
            if max(declared, file.tell() + len(chunk)) > MAX_MODEL_BYTES:
                raise LimitExceeded(f"a model file is limited to {MAX_MODEL_BYTES:,} bytes")
            checksum = zlib.crc32(chunk, checksum)
            await run_in_threadpool(file.write, chunk)
        file.seek(0)
    except ClientDisconnect:
        raise BadInput("the upload was cut short") from None
    except OSError as error:
        raise StorageFull(f"the upload does not fit in the temporary folder: {error}") from error
    return checksum
