"""Every decision rule on the same data: the tables and the chart of docs/measurements/rules.md."""

import time
from dataclasses import dataclass
from functools import partial

from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits

from benchmarks.figures import markdown, seconds_each
from benchmarks.pages import DOCS, publish
from benchmarks.protocols import (
    KNOWN_AIRCRAFT,
    KNOWN_VEHICLES,
    Outcome,
    aircraft,
    outcome,
    targets,
    trained,
)
from echosphere.recognition.rules.choice import RULES

SNRS_DB = (30, 20, 10, 5)
CURVES = {
    "noise": "aircraft, white noise",
    "clutter": "aircraft, sea clutter",
    "vehicles": "cut-out vehicles, white noise added",
}
OTHER_SETTINGS = (
    ("noise", "threshold"),
    ("noise", "off"),
    ("framing", "adaptive"),
    ("features", "spectrum"),
)
TRAINING_AIRCRAFT, TEST_AIRCRAFT = 5_000, 1_000


@dataclass(frozen=True)
class Result:
    accuracy: float
    open_set: Outcome
    microseconds: float
    curves: dict[str, list[Outcome]]


def run(**settings: str) -> Result:
    train, test = targets("train"), targets("test")
    closed, seven = trained(train, **settings), trained(train.of(KNOWN_VEHICLES), **settings)
    flying = trained(aircraft(TRAINING_AIRCRAFT, 1).of(KNOWN_AIRCRAFT), **settings)
    curves = {
        CURVES["noise"]: [outcome(flying, aircraft(TEST_AIRCRAFT, 2, s)) for s in SNRS_DB],
        CURVES["clutter"]: [outcome(flying, aircraft(TEST_AIRCRAFT, 2, 30, s)) for s in SNRS_DB],
        CURVES["vehicles"]: [outcome(seven, test.with_noise(s)) for s in SNRS_DB],
    }
    recognize = partial(closed.recognize, test.profiles)
    (seconds,) = seconds_each(recognize, rounds=1, clock=time.process_time)
    each = 1e6 * seconds / len(test.labels)
    return Result(outcome(closed, test).accuracy, outcome(seven, test), each, curves)


def summary(results: dict[str, Result]) -> str:
    def row(name: str, result: Result) -> tuple[str, ...]:
        found = result.open_set
        quality = f"{result.accuracy:.1f}%", f"{found.auroc:.3f}"
        rejected = f"{found.false_rejects:.1f}%", f"{found.unknown_rejects:.0f}%"
        return name, *quality, *rejected, f"{result.microseconds:.0f}"

    head = "setting", "accuracy", "AUROC", "known rejected", "unknown rejected", "µs an echo"
    return markdown(head, map(row, results, results.values()))


def by_level(results: dict[str, Result], curve: str) -> str:
    def cell(point: Outcome) -> str:
        return f"{point.accuracy:.1f} / {point.false_rejects:.0f} / {point.unknown_rejects:.0f}"

    rows = ((name, *map(cell, result.curves[curve])) for name, result in results.items())
    return markdown(("setting", *(f"{snr} dB" for snr in SNRS_DB)), rows)


def draw(results: dict[str, Result]) -> None:
    figure = Figure(figsize=(11, 6), layout="constrained")
    axes = figure.subplots(2, 3, sharex=True, sharey="row")
    for name, result in results.items():
        for column, (curve, points) in enumerate(result.curves.items()):
            axes[0, column].plot(SNRS_DB, [p.accuracy for p in points], ".-", label=name.strip("`"))
            axes[1, column].plot(SNRS_DB, [p.auroc for p in points], ".-")
            axes[0, column].set_title(curve)
            axes[1, column].set_xlabel("signal over noise or clutter, dB")
    axes[0, 0].set_ylabel("accuracy, %")
    axes[1, 0].set_ylabel("unknown-class AUROC")
    figure.legend(
        *axes[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=7, frameon=False
    )
    figure.savefig(DOCS / "rules.png", dpi=80)


def main() -> None:
    rules = {f"`{rule}`": run(rule=rule) for rule in RULES}
    others = {"defaults": rules["`blend`"]} | {
        f'`{name}="{value}"`': run(**{name: value}) for name, value in OTHER_SETTINGS
    }
    draw(rules)
    tables = {"rules": summary(rules), "rules-settings": summary(others)}
    tables |= {f"rules-{n}": by_level(others, curve) for n, curve in CURVES.items()}
    for marker, table in tables.items():
        print(table, end="\n\n")
        publish(marker, table)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
