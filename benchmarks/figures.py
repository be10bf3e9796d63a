"""A measured figure beside its target, and the timing that most figures rest on."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

TARGET = "target"


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    unit: str = "×"
    at_least: float | None = None
    at_most: float | None = None
    detail: str = ""

    @property
    def missed(self) -> bool:
        low = self.at_least is not None and not self.value >= self.at_least
        return low or (self.at_most is not None and not self.value <= self.at_most)

    @property
    def measured(self) -> str:
        if np.isnan(self.value):
            return "–"
        value = f"{self.value:,.0f}" if abs(self.value) >= 1000 else f"{self.value:.3g}"
        return value + self.unit

    @property
    def target(self) -> str:
        bounds = (("≥", self.at_least), ("≤", self.at_most))
        target = ", ".join(f"{sign} {at:.4g}{self.unit}" for sign, at in bounds if at is not None)
        return target + " MISSED" * self.missed

    def row(self) -> tuple[str, ...]:
        return self.name, self.measured, self.target, self.detail


def markdown(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(map(markdown_row, (head, ["---"] * len(head), *rows)))


def markdown_row(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |"


def table(figures: Iterable[Figure]) -> str:
    """The table for the terminal. `pages.publish` leaves its targets out of the docs."""
    return markdown(("figure", "measured", TARGET, "detail"), map(Figure.row, figures))


def seconds_each(
    *calls: Callable[[], object],
    rounds: int = 7,
    least: float = 0.1,
    clock: Callable[[], float] = time.perf_counter,
) -> list[float]:
    """Median seconds per call. The calls take turns, so that drift in the machine hits them all."""
    for call in calls:
        call()
    timings = np.empty((rounds, len(calls)))
    for turn in range(rounds):
        for column, call in enumerate(calls):
            count, start = 0, clock()
            while (elapsed := clock() - start) < least or not count:
                call()
                count += 1
            timings[turn, column] = elapsed / count
    return np.median(timings, axis=0).tolist()
