"""Named readers: consumers for whom decisions are kept until they acknowledge them."""

import math
import time
from typing import Any, Literal, NamedTuple

from echosphere_client.cursors import Cursor
from echosphere_client.errors import CursorExpired, LimitExceeded, ReaderNotFound, ServiceError
from echosphere_client.limits import MAX_READERS

_ACKNOWLEDGE_SECONDS = 0.25


class Reader(NamedTuple):
    name: str
    cursor: Cursor  # it has acknowledged everything up to here
    lag_bytes: int
    expire_seconds: float | None
    offered: int  # the offset through which it has been sent decisions, without a gap

    def document(self) -> dict[str, Any]:
        shown = self._asdict() | {"cursor": str(self.cursor)}
        del shown["offered"]
        return shown


class ReaderChange(NamedTuple):
    """To `place` a reader is to `move` it, or to make it if need be. It only ever moves forward.

    An `offer` notes how far it has been sent decisions. Any change puts off its expiry.
    """

    action: Literal["list", "offer", "move", "place", "remove"] = "list"
    name: str = ""
    offset: int | None = None
    expire_seconds: float | None = None

    def refusal(self, outcome: str) -> ServiceError:
        if outcome == "missing":
            return ReaderNotFound(f"there is no reader named {self.name!r}")
        if outcome == "many":
            return LimitExceeded(f"a model is limited to {MAX_READERS} readers")
        return CursorExpired(f"decisions after the cursor of {self.name!r} are no longer kept")


class Lease:
    """When a reader that is connected must next be heard from, so that it does not expire."""

    def __init__(self, expire_seconds: float | None) -> None:
        self._seconds = math.inf if expire_seconds is None else expire_seconds / 4
        self._renewed = time.monotonic()

    def due(self) -> bool:
        """True once in each period."""
        if due := time.monotonic() > self._renewed + self._seconds:
            self._renewed = time.monotonic()
        return due


class Progress:
    """What a consumer has finished with. Each acknowledgement is a disk write, so they are few."""

    def __init__(self) -> None:
        self.finished: str | None = None
        self._acknowledged: str | None = None
        self._last = time.monotonic()

    def due(self, *, idle: bool = False) -> str | None:
        """The cursor to acknowledge now, if any."""
        waited = idle or time.monotonic() - self._last > _ACKNOWLEDGE_SECONDS
        return self.finished if waited and self.finished != self._acknowledged else None

    def acknowledged(self) -> None:
        self._acknowledged, self._last = self.finished, time.monotonic()
