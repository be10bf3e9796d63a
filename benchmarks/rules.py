"""Write docs/rules.md: every decision rule on the same data."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits

from benchmarks.figures import markdown, seconds_each
from benchmarks.protocols import (
    KNOWN_AIRCRAFT,
    KNOWN_VEHICLES,
    Outcome,
    aircraft,
    outcome,
    trained,
    vehicles,
)
from echosphere.profiles.simulator import add_noise
from echosphere.recognition.rules.choice import RULES

DOCS = Path(__file__).parents[1] / "docs"
SNRS_DB = (30, 20, 15, 10, 5)
TRAINING_AIRCRAFT, TEST_AIRCRAFT = 5_000, 1_500


@dataclass(frozen=True)
class Result:
    accuracy: float
    open_set: Outcome
    microseconds: float
    curves: dict[str, list[Outcome]]


def run(**settings: str) -> Result:
    train, test, rng = vehicles("train"), vehicles("test"), np.random.default_rng(0)
    closed, seven = trained(train, **settings), trained(train.of(KNOWN_VEHICLES), **settings)
    flying = trained(aircraft(TRAINING_AIRCRAFT, 1).of(KNOWN_AIRCRAFT), **settings)
    curves = {
        "aircraft, white noise": [outcome(flying, aircraft(TEST_AIRCRAFT, 2, s)) for s in SNRS_DB],
        "aircraft, sea clutter": [
            outcome(flying, aircraft(TEST_AIRCRAFT, 2, 30, s)) for s in SNRS_DB
        ],
        "vehicles, white noise added": [
            outcome(seven, test.with_profiles(add_noise(test.profiles, s, rng))) for s in SNRS_DB
        ],
    }
    (seconds,) = seconds_each(partial(closed.recognize, test.profiles), rounds=3)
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


def advice(rules: dict[str, Result]) -> str:
    accurate = max(rules, key=lambda name: rules[name].accuracy)
    wary = max(rules, key=lambda name: rules[name].open_set.auroc)
    book = {name: result for name, result in rules.items() if name not in ("`blend`", "`cosine`")}
    best, default = max(book, key=lambda name: book[name].accuracy), rules["`blend`"]
    return (
        f"Use the default. On the vehicles the highest accuracy is that of {accurate}, and the "
        f"highest AUROC that of {wary}. The textbook's best rule, {best}, makes "
        f"{(100 - book[best].accuracy) / (100 - default.accuracy):.1f} times the default's errors "
        f"and takes {book[best].microseconds / default.microseconds:.0f} times as long."
    )


def page() -> str:
    rules = {f"`{rule}`": run(rule=rule) for rule in RULES}
    others = {
        "defaults": rules["`blend`"],
        '`noise="threshold"`, `rule="cosine"`': run(noise="threshold", rule="cosine"),
        '`noise="threshold"`': run(noise="threshold"),
        '`noise="off"`': run(noise="off"),
        '`framing="adaptive"`': run(framing="adaptive"),
        '`features="spectrum"`': run(features="spectrum"),
        "`exhaustive=True`": run(exhaustive=True),
    }
    draw(rules)
    levels = "\n\n".join(
        f"### {curve.capitalize()}\n\n{by_level(others, curve)}"
        for curve in others["defaults"].curves
    )
    return f"""# Decision rules compared

`scripts/bench rules` writes this page. [Recognition](recognition.md#decision-rules) defines the
rules, and [Performance](performance.md#method) the data and the machine.

## Which to use

{advice(rules)}

The textbook's rules lose because they divide by a sphere's radius. In a Gaussian feature space
every far echo is about equally distant from every centre, so the widest frame wins close calls.
They also search every frame, since a far frame can win. Their kernel width is the one that
cross-validated best for them on the training file, with distorted held-out echoes.

## On the vehicles

Accuracy and time are with all ten classes. The rest is with three classes unknown and 5% asked.

{summary(rules)}

## Against noise

Seven of ten classes are known. The aircraft are trained on {TRAINING_AIRCRAFT * 7 // 10:,}
echoes at 30 dB and tested on {TEST_AIRCRAFT:,}. Each echo's SNR is estimated.
Sea clutter is K-distributed.

![Accuracy and AUROC of each rule against SNR](rules.png)

## Other settings

`noise="threshold"` is the textbook's adaptive radius. It keeps known echoes from being rejected,
but compares noisy echoes with clean samples. It needs `rule="cosine"`: the default rule's
templates are smooth, and without noise matching the smoothest class wins.

{summary(others)}

Each cell below is accuracy / known rejected / unknown rejected, in percent.

{levels}
"""


if __name__ == "__main__":
    with threadpool_limits(1):
        (DOCS / "rules.md").write_text(page(), encoding="utf-8")
