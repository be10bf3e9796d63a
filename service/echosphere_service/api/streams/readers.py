"""Named readers, for whom decisions are kept until they acknowledge them."""

from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Path, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from echosphere_client.cursors import Cursor
from echosphere_client.errors import Forbidden, ReaderNotFound
from echosphere_client.keys import checked_name
from echosphere_client.readers import Reader, ReaderChange
from echosphere_service.api.errors import json_response
from echosphere_service.api.requests import NamedModel, document_in
from echosphere_service.api.schemas import json_body
from echosphere_service.replication.replica import Replica
from echosphere_service.storage.streams import DECISIONS

router = APIRouter(prefix="/v1/models/{name}/readers", tags=["streams"])

ReaderName = Annotated[str, Path(openapi_examples={"display": {"value": "display"}})]


class Acknowledgement(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid")
    cursor: str | None = Field(
        default=None, description="Or `now`. Null starts a new reader at the oldest that is kept."
    )
    expire_seconds: float | None = Field(
        default=None, ge=1, le=1e9, description="Remove the reader once it is silent for so long."
    )


class NamedReader(BaseModel):
    name: str
    cursor: str = Field(description="It has acknowledged everything up to here.")
    lag_bytes: int
    expire_seconds: float | None


class NamedReaders(BaseModel):
    readers: list[NamedReader]


def _readers(replica: Replica) -> list[Reader]:
    return replica.storage.journals.readers(replica.stored, ReaderChange())


def _placed(
    replica: Replica, request: Request, name: str, cursor: Cursor | None, seconds: float | None
) -> Reader:
    """A reader can hold producers up and can miss decisions, so the read key may do neither.

    It makes no reader, and moves one only over what has been sent under that name.
    """
    name, offset = checked_name(name, "reader"), None if cursor is None else cursor.offset
    change = ReaderChange("place", name, offset, seconds)
    if request.scope["access"] != "write":
        own = next((reader for reader in _readers(replica) if reader.name == name), None)
        if own is None:
            raise Forbidden(f"{change.refusal('missing')}, and this API key may only read")
        check_offered(own, cursor)
        change = ReaderChange("move", name, offset)
    return replica.storage.journals.readers(replica.stored, change)[0]


def check_offered(reader: Reader, cursor: Cursor | None) -> None:
    if cursor is not None and cursor.offset > reader.offered:
        raise Forbidden(
            f"reader {reader.name!r} has not been sent the decisions up to {cursor}, "
            "and this API key may not skip any"
        )


def joined(
    replica: Replica, request: Request, name: str, start: Cursor | None, seconds: float | None
) -> Reader:
    """The reader of this name, left where it is, or made at `start`."""
    known = any(reader.name == name for reader in _readers(replica))
    return _placed(replica, request, name, None if known else start, seconds)


def offer(replica: Replica, name: str, through: Cursor) -> None:
    """A reader that has been removed goes on as one without a name."""
    with suppress(ReaderNotFound):
        replica.storage.journals.readers(
            replica.stored, ReaderChange("offer", name, through.offset)
        )


@router.get("", response_model=NamedReaders)
def list_readers(replica: NamedModel) -> Response:
    """With Redis, these are the consumer groups of the decision stream."""
    return json_response({"readers": [reader.document() for reader in _readers(replica)]})


@router.put(
    "/{reader}",
    response_model=NamedReader,
    openapi_extra=json_body(Acknowledgement, {"cursor": "now", "expire_seconds": 60}),
)
def acknowledge(replica: NamedModel, reader: ReaderName, request: Request) -> Response:
    """Move a reader forward to a cursor, and make it if it is new. It never moves back."""
    wanted = document_in(request, Acknowledgement)
    end = replica.storage.journals.end(replica.stored, DECISIONS)
    cursor = None if wanted.cursor is None else Cursor.within(wanted.cursor, end)
    own = _placed(replica, request, reader, cursor, wanted.expire_seconds)
    return json_response(own.document())


# A consumer group on Redis may have any name.
@router.get("/{reader:path}", response_model=NamedReader)
def describe_reader(replica: NamedModel, reader: ReaderName) -> Response:
    for each in _readers(replica):
        if each.name == reader:
            return json_response(each.document())
    raise ReaderChange(name=reader).refusal("missing")


@router.delete("/{reader:path}", status_code=204)
def remove_reader(replica: NamedModel, reader: ReaderName) -> None:
    """Stop keeping decisions for a reader."""
    replica.storage.journals.readers(replica.stored, ReaderChange("remove", reader))
