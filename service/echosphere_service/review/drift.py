"""Whether the share of echoes rejected is still one that the calibration would give."""

import math
from collections.abc import Sequence
from itertools import takewhile
from typing import Literal

from pydantic import BaseModel, Field

from echosphere_service.review.activity import Tick

LEAST_ECHOES = 100
WINDOW_ECHOES = 1_000
_SHORTEST_SECONDS, _LONGEST_SECONDS = 5, 300
# A threshold rests on a limited sample, so even known targets are rejected at another rate than
# the one asked. An estimated threshold is cautious, and may reject none of them.
_HIGHEST_FACTOR = 2.0
_LOWEST_FACTORS = {"estimated": 0.0, "measured": 0.25}
_LEAST_HIGHEST = 0.01
_DEVIATIONS = 3


class Drift(BaseModel):
    state: Literal["steady", "high", "low", "unmeasured"] = Field(
        description="Unmeasured without calibration, or with too few recent echoes."
    )
    echoes: int = Field(description="In the window.")
    rejection_rate: float | None = None
    lowest: float | None = Field(default=None, description="Of the calibrated range.")
    highest: float | None = None
    hints: str | None = Field(
        default=None, description="If aspect hints disagree with the model: the likely cause."
    )


def assess(ticks: Sequence[Tick], asked: float, now: float) -> Drift:
    """Judge the latest echoes that were decided under one kind of calibration, at this rate."""
    echoes = rejected = 0
    for tick in reversed(ticks):
        enough = echoes >= WINDOW_ECHOES and ticks[-1].time - tick.time >= _SHORTEST_SECONDS
        if (
            enough
            or now - tick.time > _LONGEST_SECONDS
            or tick.calibration != ticks[-1].calibration
            or tick.false_reject_rate not in (None, asked)
        ):
            break
        echoes, rejected = echoes + tick.echoes, rejected + tick.rejected
    latest = takewhile(lambda tick: now - tick.time < _SHORTEST_SECONDS, reversed(ticks))
    hints = next((tick.hints for tick in latest if tick.hints), None)
    rate = rejected / echoes if echoes else None
    if rate is None or echoes < LEAST_ECHOES or ticks[-1].calibration not in _LOWEST_FACTORS:
        return Drift(state="unmeasured", echoes=echoes, rejection_rate=rate, hints=hints)
    low = _LOWEST_FACTORS[ticks[-1].calibration] * asked
    high = max(_HIGHEST_FACTOR * asked, _LEAST_HIGHEST)
    lowest, highest = max(0, low - _chance(low, echoes)), min(1, high + _chance(high, echoes))
    return Drift(
        state="high" if rate > highest else "low" if rate < lowest else "steady",
        echoes=echoes,
        rejection_rate=rate,
        lowest=lowest,
        highest=highest,
        hints=hints,
    )


def _chance(rate: float, echoes: int) -> float:
    """Looks are correlated, so more of them than the window's least add no certainty."""
    return _DEVIATIONS * math.sqrt(rate * (1 - rate) / min(echoes, WINDOW_ECHOES))
