"""The loop of every background thread."""

import logging
import threading
from collections.abc import Callable

from echosphere_client.backoff import Backoff
from echosphere_client.errors import ModelNotFound, ServiceError

log = logging.getLogger(__name__)


class Repeating(threading.Thread):
    """Takes turns until `stop` is set or its model goes, and backs off while they fail.

    `fault` says why the last turn failed, and is None while all is well.
    """

    def __init__(self, name: str, turn: Callable[[], None], stop: threading.Event) -> None:
        super().__init__(name=name, daemon=True)
        self._turn = turn
        self._stopping = stop
        self.fault: str | None = None

    def run(self) -> None:
        backoff = Backoff()
        while not self._stopping.is_set():
            try:
                self._turn()
            except ModelNotFound:
                self._stopping.set()
            except Exception as error:
                if self.fault is None:
                    unexpected = not isinstance(error, ServiceError)
                    log.error("%s", error, extra={"task": self.name}, exc_info=unexpected)
                self.fault = str(error) if isinstance(error, ServiceError) else repr(error)
                self._stopping.wait(backoff.pause())
            else:
                if self.fault is not None:
                    log.info("recovered", extra={"task": self.name})
                    self.fault = None
                    backoff.reset()
