"""How long to wait before trying again."""

import math
import random
import time
from collections.abc import Callable
from typing import TypeVar

from echosphere_client.errors import ServiceError

Result = TypeVar("Result")

_FIRST_PAUSE = 0.02
_LONGEST_PAUSE = 1.0
_JITTER = random.SystemRandom()  # leaves the caller's own seeded generator alone


class Backoff:
    """Pauses that double, with jitter so that callers who failed together come back apart."""

    def __init__(self, patience: float = math.inf) -> None:
        self._patience = patience
        self.reset()

    def reset(self) -> None:
        self._pause = _FIRST_PAUSE
        self._deadline: float | None = None

    @property
    def failing(self) -> bool:
        return self._deadline is not None

    def pause(self) -> float:
        if self._deadline is None:
            self._deadline = time.monotonic() + self._patience
        pause, self._pause = self._pause, min(2 * self._pause, _LONGEST_PAUSE)
        return pause * _JITTER.uniform(0.5, 1)

    def pause_after(self, error: ServiceError) -> float:
        """The next pause. Raises `error` if it will not pass, or if patience has run out."""
        pause = self.pause()
        if not error.passes or time.monotonic() + pause > (self._deadline or 0):
            raise error
        return pause


def persist(attempt: Callable[[], Result], patience: float) -> Result:
    backoff = Backoff(patience)
    while True:
        try:
            return attempt()
        except ServiceError as error:
            time.sleep(backoff.pause_after(error))
