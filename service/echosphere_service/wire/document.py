"""Echoes as JSON: a REST body, or the `json` field of a stream entry."""

from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Discriminator, Field, Tag, ValidationError
from pydantic_core import from_json

from echosphere.limits import MAX_CLASSES
from echosphere_client.errors import BadInput, LimitExceeded
from echosphere_client.limits import MAX_JSON_BYTES, MAX_JSON_VALUES, MAX_ROWS

Parsed = TypeVar("Parsed", bound=BaseModel)

Name = str | Annotated[int, Field(ge=-(2**53), le=2**53)]
_Cells = Annotated[list[float], Field(fail_fast=True)]
_Matrix = Annotated[list[_Cells], Field(fail_fast=True)]
_Cube = Annotated[list[_Matrix], Field(fail_fast=True)]
_Names = Annotated[list[Name | None], Field(fail_fast=True)]
_Numbers = Annotated[list[float | None], Field(fail_fast=True)]
# Room for a real and an imaginary list in each row, and for brackets and colons within names.
_MAX_CONTAINERS = 8 * MAX_ROWS
_MAX_MEMBERS = 100
# For a value of the wrong type, where pydantic's own message would not help.
_ADVICE: dict[object, str] = {
    "profiles": "give a list of rows of plain numbers, even for one echo, and any imaginary parts "
    'as "imaginary". With channels, every row is a list of such lists',
    **dict.fromkeys(
        ("ids", "tracks", "labels", "sensors"), "give a list of text, or of integers such as 1"
    ),
}


def _depth(values: Any) -> str:
    """Choosing by the first value spares a second pass, and a fault of the form not meant."""
    first = values[0] if isinstance(values, list) and values else None
    return "channels" if isinstance(first, list) and first and type(first[0]) is list else "cells"


_Profiles = Annotated[
    Annotated[_Matrix, Tag("cells")] | Annotated[_Cube, Tag("channels")], Discriminator(_depth)
]

Profile = Annotated[
    Annotated[_Cells, Tag("cells")] | Annotated[_Matrix, Tag("channels")],
    Discriminator(lambda values: _depth([values])),
]


class EchoDocument(BaseModel):
    """Profiles, and columns with one value for each. In a column, null means not given."""

    model_config = ConfigDict(strict=True, extra="forbid")

    profiles: _Profiles | None = Field(
        default=None,
        description="Magnitudes, real parts or vectors: [echo][channel, if any][cell].",
    )
    imaginary: _Profiles | None = Field(default=None, description="Imaginary parts, if complex.")
    ids: _Names | None = Field(default=None, description="Returned with the decisions.")
    tracks: _Names | None = None
    sensors: _Names | None = Field(default=None, description="The radar that saw each echo.")
    labels: _Names | None = None
    aspects: _Numbers | None = Field(default=None, description="Degrees.")
    snr_db: _Numbers | None = Field(default=None, description="Estimated where not given.")
    times: _Numbers | None = Field(default=None, description="Seconds. Returned with decisions.")
    cell_metres: float | _Numbers | None = Field(
        default=None, description="The length of a range cell, for all or for each."
    )
    detect: bool = Field(default=False, description="These are long windows to find targets in.")
    negative: bool = Field(default=False, description="Learn these as none of the classes.")
    top: int = Field(
        default=0, ge=0, le=MAX_CLASSES, description="How many of the best classes to list."
    )


def parse(kind: type[Parsed], text: bytes) -> Parsed:
    """Raises an error that names the member and the row at fault."""
    if len(text) > _MAX_CONTAINERS:
        _check_size(text)
    try:
        # In two steps, as `model_validate_json` would hold a second tree of all the values.
        members = from_json(text)
    except ValueError as error:
        raise BadInput(f"Invalid JSON: {error}") from None
    if not isinstance(members, dict) or len(members) > _MAX_MEMBERS:
        raise BadInput(f"the JSON must be an object, with at most {_MAX_MEMBERS} members")
    try:
        return kind.model_validate(members)
    except ValidationError as error:
        fault = error.errors(include_input=False, include_url=False)[0]
        member, *within = fault["loc"] or (None,)
        cause = fault["msg"] if member is None else f"{str(member)[:50]}: {fault['msg']}"
        if member in _ADVICE and fault["type"].endswith("_type"):
            cause = f"{member}: {_ADVICE[member]}"
        raise BadInput(cause, next((at for at in within if isinstance(at, int)), None)) from None


def _check_size(text: bytes) -> None:
    """Counting marks is far quicker than parsing, and bounds the memory that parsing takes."""
    advice = "send a binary body, or fewer profiles at a time"
    if len(text) > MAX_JSON_BYTES:
        raise LimitExceeded(f"JSON is limited to {MAX_JSON_BYTES:,} bytes; {advice}")
    if text.count(b",") > MAX_JSON_VALUES:
        raise LimitExceeded(f"JSON is limited to {MAX_JSON_VALUES:,} values; {advice}")
    if text.count(b"[") + text.count(b"{") + text.count(b":") > _MAX_CONTAINERS:
        raise LimitExceeded(f"one call is limited to {MAX_ROWS:,} profiles")
