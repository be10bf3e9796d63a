"""How much every process has decided lately, and how quickly."""

import math
import threading
from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import Any, NamedTuple

import numpy as np
import orjson

from echosphere import Recognizer
from echosphere.arrays import Array
from echosphere.recognition.aspects import HintCheck
from echosphere_service.metrics import SourceMetrics
from echosphere_service.replication.replica import Replica
from echosphere_service.review.journals import Items, JournalCopy, one_by_one
from echosphere_service.storage.interface import Commit
from echosphere_service.storage.streams import ACTIVITY
from echosphere_service.wire.deciding import Decided

TICK_SECONDS = 0.5
_SHOWN_SECONDS = 60
_CURRENT_SECONDS = 3
_HINTED_BATCHES = 64  # the latest of a tick, whose hints are checked


@dataclass(slots=True)
class _Count:
    echoes: int = 0
    rejected: int = 0
    kept: int = 0
    seconds: list[float] = field(default_factory=list)  # of each batch


class Tick(NamedTuple):
    """One process's work on one model, in the half second that began at `time`."""

    time: float
    calibration: str
    echoes: int
    rejected: int
    kept: int
    median_seconds: float
    longest_seconds: float
    false_reject_rate: float | None = None  # format 1 has none
    hints: str | None = None  # what is wrong with the aspect hints, if anything


class Activity:
    def __init__(self, replica: Replica) -> None:
        self._replica, self._lock = replica, threading.Lock()
        self._counts: defaultdict[tuple[str, float], _Count] = defaultdict(_Count)
        self._hints, self._hinted = HintCheck(), deque[tuple[Array, ...]](maxlen=_HINTED_BATCHES)
        decode = one_by_one(lambda data: Tick(*orjson.loads(data)))
        self._ticks = JournalCopy[Items[Tick]](replica, ACTIVITY, [], decode)

    def count(
        self, source: SourceMetrics, by: Recognizer, decided: Decided, kept: int, seconds: float
    ) -> None:
        decisions, hints = decided.decisions, decided.echoes.aspects
        echoes, rejected = len(decisions), int(np.count_nonzero(decisions.rejected))
        source.count(echoes, rejected, seconds)
        with self._lock:
            count = self._counts[decisions.calibration, by.settings.false_reject_rate]
            count.echoes += echoes
            count.rejected += rejected
            count.kept += kept
            count.seconds.append(seconds)
            if hints is not None:
                self._hinted.append((hints, decisions.aspect, decisions.rejected))

    def store(self, moment: float) -> None:
        with self._lock:
            counts, self._counts = self._counts, defaultdict(_Count)
            hinted, self._hinted = self._hinted, deque(maxlen=_HINTED_BATCHES)
        commit, mismatch = Commit(), None
        if hinted:
            columns = map(np.concatenate, zip(*hinted, strict=True))
            mismatch = self._hints.add(*columns).mismatch()
        for (kind, rate), count in counts.items():
            latency = round(median(count.seconds), 6), round(max(count.seconds), 6)
            tick = [
                moment,
                kind,
                count.echoes,
                count.rejected,
                count.kept,
                *latency,
                rate,
                mismatch,
            ]
            commit.add(ACTIVITY, orjson.dumps(tick))
        if counts:
            self._replica.storage.commit(self._replica.stored, commit)

    def ticks(self) -> list[Tick]:
        """Those of all processes."""
        return [tick for _, tick in self._ticks.read()]


def summarize(ticks: Sequence[Tick], now: float) -> dict[str, Any]:
    """The figures of the last few seconds, and of each second in the last minute."""
    # A second is shown once every process has had time to store its ticks.
    end = math.floor(now - TICK_SECONDS / 2)
    seconds: list[list[Tick]] = [[] for _ in range(_SHOWN_SECONDS)]
    for tick in ticks:
        if 0 < (age := end - math.floor(tick.time)) <= _SHOWN_SECONDS:
            seconds[-age].append(tick)
    current = [tick for second in seconds[-_CURRENT_SECONDS:] for tick in second]
    echoes = sum(tick.echoes for tick in current)
    return {
        "echoes_per_second": echoes / _CURRENT_SECONDS,
        "kept_share": sum(tick.kept for tick in current) / echoes if echoes else None,
        "latency_seconds": _latency(current),
        "longest_latency_seconds": max((tick.longest_seconds for tick in current), default=None),
        "history": {
            "echoes": [sum(tick.echoes for tick in second) for second in seconds],
            "rejected": [sum(tick.rejected for tick in second) for second in seconds],
            "latency_seconds": [_latency(second) for second in seconds],
        },
    }


def _latency(ticks: list[Tick]) -> float | None:
    return median(tick.median_seconds for tick in ticks) if ticks else None
