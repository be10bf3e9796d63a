"""The hook through which metrics and review see every decision."""

import logging
from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from echosphere import Decisions, Recognizer
from echosphere.arrays import Float64s
from echosphere_client.echoes import Echoes
from echosphere_service.replication.replica import Replica

log = logging.getLogger(__name__)


class Served(NamedTuple):
    """A committed batch of the stream, or a REST predict. `recognizer` is the version used."""

    replica: Replica
    recognizer: Recognizer
    echoes: Echoes
    decisions: Decisions
    source: Literal["stream", "rest"]
    times: Float64s | None = None  # that the tracks were followed by; only on the stream
    made_ids: bool = False  # whether the service made every id


# Called on the serving thread, so it must only note what it sees and return.
Observer = Callable[[Served], None]


def announce(served: Served, seconds: float, observers: list[Observer]) -> None:
    rejected = int(np.count_nonzero(served.decisions.rejected))
    getattr(served.replica.metrics, served.source).count(len(served.echoes), rejected, seconds)
    for observer in observers:
        try:
            observer(served)
        except Exception:
            log.exception("an observer failed", extra={"model": served.replica.name})
