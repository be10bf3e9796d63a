"""What every request passes first: Host, Origin, API key, and the size of its body.

Plain ASGI, since a request for one echo costs less than a pass through Starlette's middleware.
"""

import asyncio
import hmac
import time
from functools import lru_cache
from io import BytesIO
from urllib.parse import unquote

from pydantic import SecretStr
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from echosphere.errors import InputError
from echosphere_client.errors import (
    BadInput,
    Forbidden,
    LimitExceeded,
    ServiceError,
    Unauthorized,
    Unavailable,
    UploadStalled,
)
from echosphere_client.keys import checked_name
from echosphere_client.limits import MAX_BODY_BYTES, MAX_JSON_BYTES
from echosphere_service.api.errors import error_response
from echosphere_service.config import Config
from echosphere_service.metrics import Metrics

BINARY = b"application/octet-stream"
MAX_SMALL_BODY_BYTES = 1 << 20
MAX_HELD_BYTES = 2 * MAX_BODY_BYTES

# These hold nothing of any model. The console's page asks for the key itself.
_OPEN_PATHS = frozenset(
    {"/", "/healthz", "/readyz", "/docs", "/docs/", "/openapi.json", "/favicon.ico"}
)
_OPEN_FOLDER = "/console/"
_LOOPBACK_NAMES = ("localhost", "127.0.0.1", "[::1]")
_TAKES_PROFILES = ("/predict", "/detect", "/learn", "/calibrate", "/echoes")
# Routes that read their own bodies piece by piece, and limit them.
_STREAMED = ("/import",)
_READ_KEY_POSTS = ("predict", "explain", "detect")

# A body may pause for this long, and must keep up this rate between pauses.
STALL_SECONDS = 20.0
_LEAST_BYTES_PER_SECOND = 16 << 10
# A timer costs a tenth of such a call, and the call holds next to nothing if it stalls.
_UNTIMED_BYTES = 16 << 10


class Gate:
    """Leaves the whole body in `scope["body"]`, and whether it is raw in `scope["binary"]`.

    `scope["access"]` is "write", "read", or "open" on a path that needs no key.
    """

    def __init__(self, app: ASGIApp, config: Config, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics
        self._write_key, self._read_key = _secret(config.api_key), _secret(config.read_key)
        # Beyond loopback the names of this machine are unknown, and the key keeps pages out.
        names = (*_LOOPBACK_NAMES, config.host, *config.allowed_hosts)
        checked = config.local or config.allowed_hosts
        self._hosts = {name.lower().encode() for name in names} if checked else None
        self._held_bytes = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        headers, held = dict(scope["headers"]), 0
        try:
            self._check_source(scope, headers)
            scope["access"] = self._access(scope, headers)
            if b"%2" in scope["raw_path"] and scope["raw_path"].startswith(b"/v1/models/"):
                # Routes would take an encoded slash for the end of the name.
                checked_name(unquote(scope["raw_path"].split(b"/")[3]))
            encoding = headers.get(b"content-encoding", b"")
            if encoding.lower() not in (b"", b"identity"):
                shown = encoding[:50].decode(errors="replace")
                raise BadInput(f"the body has Content-Encoding {shown!r}; send it uncompressed")
            scope["binary"] = headers.get(b"content-type", b"").lower().startswith(BINARY)
            if scope["method"] == "POST" and scope["path"].endswith(_STREAMED):
                scope["body"] = b""
                return await self._app(scope, _timed(receive), send)
            _check_size(scope, declared := int(headers.get(b"content-length", 0)))
            small = declared <= _UNTIMED_BYTES and b"transfer-encoding" not in headers
            take = receive if small else _timed(receive)
            with BytesIO() as body:  # grows in place, where joining chunks would double them
                more = True
                while more:
                    message = await take()
                    if message["type"] == "http.disconnect":
                        return None
                    size, more = (
                        body.write(message.get("body", b"")),
                        message.get("more_body", False),
                    )
                    held += size
                    self._held_bytes += size
                    if held > MAX_SMALL_BODY_BYTES:
                        _check_size(scope, held)
                        if self._held_bytes > MAX_HELD_BYTES:
                            raise Unavailable(f"calls in progress hold {MAX_HELD_BYTES:,} bytes")
                scope["body"] = body.getvalue()
            await self._app(scope, _replaying(scope["body"], receive), send)
        except (ServiceError, InputError, MemoryError) as error:
            await error_response(error, self._metrics)(scope, receive, send)
        finally:
            self._held_bytes -= held
            scope.pop("body", None)  # an idle connection keeps its last scope

    def _check_source(self, scope: Scope, headers: dict[bytes, bytes]) -> None:
        """A page elsewhere betrays itself by its Origin or, if it rebinds its name, its Host."""
        host = headers.get(b"host", b"").lower()
        if self._hosts is not None and _without_port(host) not in self._hosts:
            raise Forbidden("this Host is not allowed; add it with --allowed-host")
        if b"origin" not in headers:
            return
        origin = headers[b"origin"].lower().partition(b"://")[2]
        # A Host without a port on any port but 80 has come through a proxy, which may drop it.
        proxied = _without_port(origin) == host and scope["server"][1] != 80
        same_site = headers.get(b"sec-fetch-site", b"same-origin") == b"same-origin"
        if origin != host and not (proxied and same_site):
            raise Forbidden("requests from a page of another origin are not allowed")

    def _access(self, scope: Scope, headers: dict[bytes, bytes]) -> str:
        if self._write_key is None:
            return "write"
        path, reads = scope["path"], scope["method"] in ("GET", "HEAD")
        if reads and (path in _OPEN_PATHS or path.startswith(_OPEN_FOLDER)):
            return "open"
        scheme, _, key = headers.get(b"authorization", b"").partition(b" ")
        if scheme.lower() == b"bearer":
            if hmac.compare_digest(key, self._write_key):
                return "write"
            if self._read_key is not None and hmac.compare_digest(key, self._read_key):
                if reads or _changes_no_model(scope):
                    return "read"
                raise Forbidden("this API key may only read")
        raise Unauthorized("send a valid API key, as 'Authorization: Bearer KEY'")


def _changes_no_model(scope: Scope) -> bool:
    match scope["method"], scope["path"].split("/"):
        case "POST", ["", "v1", "models", _, call]:
            return call in _READ_KEY_POSTS
        case "PUT", ["", "v1", "models", _, "readers", _]:
            return True
    return False


def posted_model(scope: Scope, call: str) -> str | None:
    """The name in `POST /v1/models/{name}/{call}`, or None for any other request."""
    match scope["method"], scope["path"].split("/"):
        case "POST", ["", "v1", "models", name, last] if last == call:
            return str(name)
    return None


def predicted_model(scope: Scope) -> str | None:
    return posted_model(scope, "predict")


def _timed(receive: Receive) -> Receive:
    """Each byte buys time, up to one pause, so that not even a trickle holds memory for good."""
    credit: float | None = STALL_SECONDS

    async def take() -> Message:
        nonlocal credit
        if credit is None:  # the body is whole
            return await receive()
        began = time.monotonic()
        try:
            async with asyncio.timeout(credit):
                message = await receive()
        except TimeoutError:
            raise UploadStalled("the body of this call stopped arriving") from None
        earned = len(message.get("body", b"")) / _LEAST_BYTES_PER_SECOND
        left = min(STALL_SECONDS, credit + earned - (time.monotonic() - began))
        credit = left if message.get("more_body") else None
        return message

    return take


def _secret(key: SecretStr | None) -> bytes | None:
    return None if key is None else key.get_secret_value().encode()


@lru_cache(maxsize=16)
def _without_port(host: bytes) -> bytes:
    name, _, port = host.rpartition(b":")
    return name if port.isdigit() else host


def _check_size(scope: Scope, size: int) -> None:
    if size <= MAX_SMALL_BODY_BYTES:
        return
    tail = scope["path"] if scope["method"] == "POST" else ""
    if not tail.endswith(_TAKES_PROFILES):
        what, limit = "the body of this call", MAX_SMALL_BODY_BYTES
    elif scope["binary"]:
        what, limit = "a binary body", MAX_BODY_BYTES
    else:
        what, limit = "a JSON body", MAX_JSON_BYTES
    if size > limit:
        raise LimitExceeded(f"{what} is limited to {limit:,} bytes")


def _replaying(body: bytes, receive: Receive) -> Receive:
    pending: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return pending.pop() if pending else await receive()

    return replay
