"""A measured figure beside its target, and the timing that most figures rest on."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np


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

    def row(self) -> tuple[str, ...]:
        bounds = (("≥", self.at_least), ("≤", self.at_most))
        target = ", ".join(f"{sign} {at:g}{self.unit}" for sign, at in bounds if at is not None)
        value = f"{self.value:,.0f}" if abs(self.value) >= 1000 else f"{self.value:.3g}"
        miss = " **missed**" if self.missed else ""
        return self.name, f"{value}{self.unit}{miss}", target, self.detail


def markdown(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (head, ["---"] * len(head), *rows))


def table(figures: Iterable[Figure]) -> str:
    return markdown(("figure", "measured", "target", "detail"), map(Figure.row, figures))


def seconds_each(*calls: Callable[[], object], rounds: int = 7, least: float = 0.1) -> list[float]:
    """Median seconds per call. The calls take turns, so that drift in the machine hits them all."""
    for call in calls:
        call()
    timings = np.empty((rounds, len(calls)))
    for turn in range(rounds):
        for column, call in enumerate(calls):
            count, start = 0, time.perf_counter()
            while (elapsed := time.perf_counter() - start) < least or not count:
                call()
                count += 1
            timings[turn, column] = elapsed / count
    return np.median(timings, axis=0).tolist()
