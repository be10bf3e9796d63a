"""Every error as one JSON shape."""

from typing import Any

import orjson
from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from echosphere.errors import InputError
from echosphere_client.errors import (
    BadInput,
    LimitExceeded,
    ServiceError,
    Unauthorized,
    UploadStalled,
)
from echosphere_client.keys import NAME_RULE
from echosphere_service.metrics import Metrics
from echosphere_service.wire.answers import refusal_of

HANDLED = (ServiceError, InputError, MemoryError, RequestValidationError, HTTPException)


def json_response(document: Any, status: int = 200) -> Response:
    body = orjson.dumps(document, option=orjson.OPT_SERIALIZE_NUMPY)
    return Response(body, status, media_type="application/json")


def error_response(raised: Exception, metrics: Metrics) -> Response:
    error = _translated(raised)
    body, status, headers = error.body(), error.status, {}
    if isinstance(raised, HTTPException):  # no such path, or no such method on it
        body["error"], status, headers = (
            "bad_request",
            raised.status_code,
            {**(raised.headers or {})},
        )
    if error.passes:
        headers["Retry-After"] = "1"
    if isinstance(error, UploadStalled):
        headers["Connection"] = "close"
    if isinstance(error, Unauthorized):
        headers["WWW-Authenticate"] = "Bearer"
    metrics.refusals.labels(body["error"]).inc()
    response = json_response(body, status)
    response.headers.update(headers)
    return response


def unrouted(request: Request, error: Exception) -> Exception:
    """A path under the models that leads nowhere may hold a name with a slash."""
    tail = request.scope["path"].removeprefix("/v1/models/")
    if not isinstance(error, HTTPException) or error.status_code != 404 or tail.startswith("/"):
        return error
    rule = f"a model name must be {NAME_RULE}"
    if request.method == "PUT":
        return BadInput(f"{tail[:100]!r} is no model name: {rule}")
    return HTTPException(404, f"there is no such call, and {rule}")


def _translated(error: Exception) -> ServiceError:
    if isinstance(error, ServiceError):
        return error
    if isinstance(error, InputError):
        return refusal_of(error, error.row)
    if isinstance(error, MemoryError):
        return LimitExceeded("the server has too little memory for this call; send less at a time")
    if isinstance(error, RequestValidationError):
        # Never the input itself: it may be large, or a NaN that JSON cannot hold.
        fault = error.errors()[0]
        return BadInput(f"{'.'.join(map(str, fault['loc'][1:])) or 'body'}: {fault['msg']}")
    return BadInput(str(getattr(error, "detail", error)))
