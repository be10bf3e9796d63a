"""How much every process has decided lately, and how quickly."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import Any, NamedTuple

import orjson

from echosphere_client.cursors import Record
from echosphere_service.metrics import ModelMetrics

KEPT_BYTES = 256 << 10
TICK_SECONDS = 0.5
_SHOWN_SECONDS = 60
_CURRENT_SECONDS = 3


@dataclass(slots=True)
class Count:
    echoes: int = 0
    rejected: int = 0
    kept: int = 0
    batches: list[int] = field(default_factory=lambda: [0, 0])  # over REST, and on the stream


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


def encode(
    moment: float, counts: dict[tuple[str, float], Count], metrics: ModelMetrics
) -> list[bytes]:
    seconds: list[float] = []
    for source, own in enumerate((metrics.rest, metrics.stream)):
        if batches := sum(count.batches[source] for count in counts.values()):
            seconds += list(own.recent_seconds)[-batches:]
    latency = round(median(seconds), 6), round(max(seconds), 6)
    return [
        orjson.dumps([moment, kind, count.echoes, count.rejected, count.kept, *latency, rate])
        for (kind, rate), count in counts.items()
    ]


def decode(record: Record) -> Tick:
    return Tick(*orjson.loads(record.data))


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
